"""The diff view, by key."""

import random
from pathlib import Path

import pytest
from rich.cells import cell_len

from sisyphus_agents.protocol.board import SessionChange
from sisyphus_agents.protocol.diffs import ChangedFile, FileDiff, Hunk
from sisyphus_agents.protocol.proof import Finding
from sisyphus_tui.app.diff.commenting import open_session
from sisyphus_tui.app.diff.page import Page
from sisyphus_tui.app.diff.stored import StoredDiff
from sisyphus_tui.app.prompt.editor import place_arguments
from sisyphus_tui.app.transcript.diff_colours import changed_words
from sisyphus_tui.app.transcript.entries import blocks_of
from sisyphus_tui.app.transcript.syntax import highlight_excerpt
from sisyphus_tui.state.comments import Comment, message_of
from sisyphus_tui.state.entries import Said
from support.model import call
from support.screens import DIFF, staged

LINES = "".join(f"line {n}\n" for n in range(1, 41))


async def test_a_review_from_first_key_to_commit(harness, launch):
    repo = harness.repo
    repo.commit({"a.txt": LINES, "b.txt": LINES})
    script = "sed -i 's/^line 2$/PL''UM/; s/^line 38$/SL''OE/' a.txt; sed -i 's/^line 9$/PE''AR/' b.txt"
    harness.script("main", call("bash", command=script))
    harness.script("commit-drafter", "Name the fruit")
    async with launch("Go.", (80, 24), preset="standard", permissions="full", watch=True) as terminal:
        await terminal.until(lambda: terminal.view.ended)
        terminal.burst("f5", "d", "]", "x", "c", *"why a pear?", "enter")  # no key waits for the screen
        await terminal.see("✎ why a pear?", "1 comment")
        assert repo.read("a.txt").decode() == LINES.replace("line 2\n", "PLUM\n")
        await terminal.press("u", "s")
        await terminal.see("● staged")
        assert repo.git("show", ":a.txt") == LINES.replace("line 38\n", "SLOE\n")
        await terminal.press("C")
        await terminal.see("Name the fruit", "what is staged", "It leaves out 1 file: b.txt")
        await terminal.press("s", "enter")
        await terminal.see("Committed 1 file.")
        assert repo.git("log", "-1", "--format=%s") == "Name the fruits\n"
        await terminal.press("/", *"pear", "enter")
        await terminal.until(lambda: terminal.app.screen.document.row.text == "PEAR")
        repo.write({"b.txt": "first\n" + repo.read("b.txt").decode()})
        await terminal.see("10   + PEAR")
        await terminal.press("q")
        await terminal.press("d", "S")
        await terminal.until(lambda: len(harness.asked()) == 3)
        assert terminal.app.focused is terminal.app.cockpit.composer.box
        assert "b.txt:10: why a pear?" in harness.asked()[2].news and "+PEAR    <- here" in harness.asked()[2].news


@pytest.mark.parametrize("size", [(160, 48), (80, 24)], ids=["wide", "narrow"])
async def test_picture(launch, monkeypatch, size):
    hunk = Hunk("1", "lines", "class TokenStore:", 12, 12, tuple(DIFF.splitlines()[3:]), "staged")
    finding = Finding("f", "disputed", "auth/store.py", 13, "The lock does not cover the expiry check.")
    diffs = [
        FileDiff(ChangedFile("auth/store.py", "M", 2, 1, staging="staged"), (hunk,), "", (13,), (14,), (finding,)),
        FileDiff(ChangedFile("docs/logo.png", "A"), (Hunk("2", "file", "new binary file"),)),
    ]
    async with staged(launch, monkeypatch, size) as terminal:
        change = SessionChange(tuple(diffs), "unverified", f"auth/store.py:13: {finding.text}")
        await terminal.app.push_screen(
            await StoredDiff.of(terminal.ctx, "Login fails", change, open_session(terminal.ctx))
        )
        await terminal.snapshot("diff")


def test_the_chat_shows_each_sent_comment_and_folds_its_code():
    comments = [Comment("a.py", line, excerpt="+code\n" * 5, text=f"why {line}?") for line in (1, 2, 3)]
    shown = "\n".join(block.text for block in blocks_of(Said("user", message_of(comments)), unfolded=False))
    assert all(f"a.py:{line}: why {line}? …" in shown for line in (1, 2, 3)) and "code" not in shown


def test_changed_words():
    assert changed_words("fee = rate * 0.01 + base", "fee = rate * 0.015 + base") == ([(13, 17)], [(13, 18)])
    assert changed_words("return x", "import os") is None


@pytest.mark.parametrize(
    ("language", "above"),
    [
        ("python", ["    The end of a docstring.", '    """']),
        ("python", ["def f():", '    """', "    A whole one.", '    """']),
        ("python", ['text = r"""', "it's", '"""']),
        ("c", [" * the comment's end", " */"]),
        ("python", ["# src/*/"]),
    ],
)
def test_a_hunk_may_begin_inside_a_string_or_a_comment(language, above):
    *_, last = highlight_excerpt([*above, "return x"], language)
    assert (last[0].text, last[0].tone) == ("return", "accent")


def test_any_line_fills_its_row_and_hides_nothing():
    dice, pieces = random.Random(1), ["a", " ", "\t", "第", '"""', "\r", "\x1b[31m", "\u202e", "[/b]", "x" * 90]
    for _ in range(30):
        lines = tuple(dice.choice(" +-") + "".join(dice.choices(pieces, k=dice.randint(0, 6))) for _ in range(6))
        page, width = Page(FileDiff(ChangedFile("a.py"), (Hunk("1", lines=lines),))), dice.randint(70, 130)
        for at, row in enumerate(page.rows[1:], 1):
            drawn = ["".join(span.text for span in spans) for spans in page.lines(at, width)]
            assert all(cell_len(text) == width and text.isprintable() for text in drawn)
            assert "".join(drawn).count("␛") == row.text.count("\x1b")


@pytest.mark.parametrize(
    ("editor", "arguments"),
    [("nvim", ["+7", "a b"]), ("/usr/bin/code --wait", ["--goto", "a b:7"]), ("hx", ["a b:7"])],
)
def test_each_editor_is_told_the_line_in_its_own_way(editor, arguments):
    assert place_arguments(editor, Path("a b"), 7) == arguments


async def test_after_a_turn_without_changes_the_diff_holds_all_that_is_uncommitted(harness, launch):
    harness.script(
        "main", call("bash", command="echo a > a"), "One.", call("bash", command="echo b > b"), "Two.", "So."
    )
    async with launch("Go.", (80, 24), preset="standard", permissions="full", watch=True) as terminal:
        for turn in (1, 2):
            await terminal.until(lambda turn=turn: terminal.view.turn == turn and not terminal.view.running)
            await terminal.see("/diff to review and ship 1 changed file")
            await terminal.press("x", "enter")
        await terminal.see("So.", "○ ready", "Git ±2", "/diff to review and ship 2 changed files")
        await terminal.press("f5", "d")
        await terminal.see("2 files +2")
