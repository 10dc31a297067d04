"""Markdown, diffs and wrapping, without a screen."""

import random
import re

import pytest

from sisyphus_tui.app.drawing.spans import Span, plain, width_of, wrap
from sisyphus_tui.app.transcript.diffs import diff_blocks, tally
from sisyphus_tui.app.transcript.splitter import Splitter

FRAGMENTS = [
    *("\n", "\n", "\n\n", "  ", "    ", "\t", "# ", "- ", "1. ", "> ", "```", "```python\n", "~~~", "---", "**", "`"),
    *(
        "| a | b |\n|---|--:|\n",
        "|",
        "word ",
        "缓存过期。",
        "👩‍💻",
        "[/b]",
        "[a](b)",
        "\x1b[2J",
        "&#13;",
        "\r\n",
        "x" * 50,
    ),
    *("__", "![a](b)", "\ud800", "<b>", "\\", "@@ -1,2 +1,2 @@\n", "+", "--- a/x.py\n+++ b/x.py\n"),
]


def shown(blocks, width=40):
    return [plain(line.margin + line.spans).rstrip() for block in blocks for line in block.lay_out(width)]


def markdown(text, width=40):
    return shown(Splitter().split(text), width)


def test_lists_nest_and_count_on_past_a_code_block():
    text = "## Steps\n\n1. One\n   - deep\n\n   ```sh\n   make\n   ```\n1. **Two**\n\n> Said\n\nSee [it](http://a.example)."
    assert markdown(text) == [
        *("Steps", "", "1. One", "   ◦ deep", "    make", "2. Two", "", "▎ Said", "", "See it (http://a.example).")
    ]


def test_code_names_and_tags_survive():
    assert markdown("__init__.py List<int> [/oops]") == ["__init__.py List<int> [/oops]"]


def test_a_table_fits_wraps_or_becomes_records():
    text = "| Name | Note |\n|---|--:|\n| 中文 | quite a long note |"
    assert markdown(text)[3] == "│ 中文 │ quite a long note │"
    assert markdown(text, 21)[3:5] == ["│ 中文 │    quite a │", "│      │  long note │"]
    assert markdown(text, 12)[1] == "Name: 中文"


@pytest.mark.parametrize(
    ("opening", "unit"),
    [
        ("```python\n", "x = w{}\n"),
        ("", "- w{}\n"),
        ("- top\n", "  - w{}\n"),
        ("", "w{} "),
        ("", "> w{}\n"),
        ("| a |\n|---|\n", "| w{} |\n"),
        ("| a |\n|---|\n|", "w{} "),
    ],
)
def test_a_very_long_element_is_cut_small_and_loses_nothing(opening, unit):
    blocks = Splitter().split(opening + "".join(unit.format(n) for n in range(1500)))
    assert max(len(block.text) for block in blocks) <= 6000
    assert re.findall(r"w(\d+)", " ".join(shown(blocks))) == [str(n) for n in range(1500)]


def test_any_text_streams_to_the_same_blocks_and_fits_and_is_printable():
    chance = random.Random(7)
    for _ in range(400):
        text, splitter = "".join(chance.choices(FRAGMENTS, k=30)), Splitter()
        for end in range(0, len(text), 7):
            splitter.split(text[:end], live=True)
        blocks = splitter.split(text)
        assert blocks == Splitter().split(text)
        shown(blocks + diff_blocks(text), 1)  # no room at all is no crash
        for line in shown(blocks + diff_blocks(text), 60):
            assert width_of([Span(line)]) <= 60, text
            assert not re.search("[\x00-\x1f\ud800]", line), text


def test_wrapping_loses_nothing():
    chance = random.Random(3)
    for _ in range(500):
        text = "".join(chance.choices(["a", "word", " ", "   ", "中", "。", "x" * 30, "\n"], k=20))
        lines = wrap([Span(text[:9], "bold"), Span(text[9:])], width := chance.randint(2, 30))
        assert "".join(line.joint + line.text for line in lines)[1:].split() == text.split()
        assert all(width_of(line.spans) <= width for line in lines)


def test_a_diff_is_numbered_and_dashes_inside_a_hunk_are_no_header():
    blocks = diff_blocks("--- a/q.sql\n+++ b/q.sql\n@@ -9,2 +9,2 @@\n keep\n--- old\n+++ new\n")
    assert shown(blocks) == ["q.sql", "  9   keep", " 10 - -- old", " 10 + ++ new"]
    assert tally(blocks) == (1, 1)
