"""Diffs and outside text on their way to an editor."""

import random
from pathlib import Path

from markdown_it import MarkdownIt

from sisyphus_agents.protocol.text import clip, fenced
from sisyphus_agents.workspace.files.diffs import unified
from sisyphus_tui.acp.content import changes

LINES = ["", "a", "-- a/x", "++ b/x", "@@ -1 +1 @@", "\\ No newline at end of file", "é\r", "\x0c", "```", "````"]


def text(chance):
    return "\n".join(chance.choices(LINES, k=chance.randint(1, 4))) + chance.choice(["", "\n"])


def test_a_small_diff_gives_back_both_sides():
    chance = random.Random(1)
    for old, new in ((text(chance), text(chance)) for _ in range(500)):
        if old != new:
            (change,) = changes(unified("my file", old, new), Path("/project"))
            assert (change.path, change.old_text, change.new_text) == ("/project/my file", old, new)


def test_a_diff_that_was_cut_is_not_passed_off_as_a_whole_one():
    (shown,) = changes(clip(unified("x", None, "line\n" * 100), 200), Path("/project"))
    assert "bytes cut here" in shown.content.text


def test_no_text_gets_out_of_its_fence():
    chance = random.Random(2)
    for _ in range(200):
        assert [token.type for token in MarkdownIt().parse(fenced(text(chance)))] == ["fence"]
