import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sisyphus_agents.specs.documentation import LAYER
from sisyphus_agents.specs.documentation.outline import outline
from sisyphus_agents.specs.report import Section
from sisyphus_agents.specs.validation import parse_spec
from support.specs import TABLE, boulder, spec

QUICK = settings(derandomize=True, database=None, deadline=None, max_examples=80)
SPEC = parse_spec(json.dumps(spec(boulder("A"), boulder("B --> b"), boulder("C"))).encode(), "s")
NAMES = [one.name for one in SPEC.boulders]
LINES = ["# Boats", "Boats\n---", TABLE, "some words", "```", "~~~", "", "> quoted", "- item", "<!-- sisyphus:end -->"]
TEXTS = st.lists(st.sampled_from(LINES) | st.text(max_size=8), max_size=8).map("\n".join)


def holds(draft, check, **fields):
    return LAYER.criteria()[check](check=check, description="d", **fields).fault(draft) is None


@pytest.mark.parametrize(
    ("draft", "check", "fields", "expected"),
    [
        ("| **BERTH** | `Boat` | x |\n|-|-|-|\n", "contains-table", {"columns": ["boat", "Berth"]}, True),
        (TABLE, "contains-table", {"columns": ["boat", "fee"]}, False),
        ("| Boat | Berth |\n| a | b |", "contains-table", {}, False),
        (f"| x |\n|-|\n|1|\n|2|\n\n{TABLE}", "row-count-gte", {"min": 2}, True),
        (f"| x |\n|-|\n|1|\n|2|\n\n{TABLE}", "row-count-gte", {"min": 2, "columns": ["Boat"]}, False),
        (TABLE, "row-count-lte", {"max": 1}, True),
        ("No table.", "row-count-lte", {"max": 9}, False),
        ("No table.", "row-count-gte", {"min": 0}, False),
        ("The *Big* [Fleet](x)\n===", "contains-heading", {"text": "big fleet", "level": 1}, True),
        ("### Fleet", "contains-heading", {"heading": "Fleet", "level": 2}, False),
        ("**Fleet**", "contains-heading", {"heading": "Fleet"}, False),
        ("## `__init__`", "contains-heading", {"heading": "__init__"}, True),
    ],
)
def test_check(draft, check, fields, expected):
    assert holds(draft, check, **fields) is expected


def test_words_are_prose_and_headings():
    assert outline(f"# One\n\n- t**w**o — three\nfour `code`\n\n{TABLE}\n    more code\n\n<!-- no -->").words == 4
    assert outline("港口有船。").words == 4


@QUICK
@given(TEXTS, st.sampled_from("`~"))
def test_a_code_fence_hides_text_from_every_check(text, mark):
    fence = mark * (text.count(mark) + 3)
    draft = f"{fence}markdown\n{text}\n{fence}"
    assert not holds(draft, "contains-table")
    assert not holds(draft, "row-count-gte", min=0) and not holds(draft, "row-count-lte", max=99)
    assert not holds(draft, "contains-heading", heading="Boats")
    assert not holds(draft, "word-count-gte", min=1) and holds(draft, "word-count-lte", max=0)


def passed(name, text):
    return Section(name, text, 1, "passed")


@QUICK
@given(st.lists(TEXTS, min_size=4, max_size=4), st.integers(0, 2))
def test_replacing_a_section_equals_writing_it_so_at_first(texts, index):
    sections = [passed(name, f"x\n{text}") for name, text in zip(NAMES, texts, strict=False)]
    old = LAYER.assemble(SPEC, sections, "")
    sections[index] = passed(NAMES[index], f"y\n{texts[3]}")
    assert LAYER.assemble(SPEC, [sections[index]], old) == LAYER.assemble(SPEC, sections, "")


def test_failure_keeps_the_good_section_and_one_marker():
    text = LAYER.assemble(SPEC, [passed(name, f"good {name}") for name in NAMES], "")
    for _ in range(2):
        text = LAYER.assemble(SPEC, [Section("A", "bad", 2, "flagged"), Section(NAMES[1]), passed("C", "new")], text)
    assert "good A" in text and "good B" in text and "good C" not in text and "bad" not in text
    assert text.count("Flagged") == 1
    assert "Flagged" not in LAYER.assemble(SPEC, [passed("A", "mended")], text)


def test_document_without_our_comments_keeps_the_rest():
    old = "# Mine\n\n## A\n\nold a\n\n### Deeper\n\nalso old\n\n## Notes\n\nmy notes\n"
    text = LAYER.assemble(SPEC, [passed("A", "new a")], old)
    assert "old" not in text and text.startswith("# Mine") and text.endswith("## Notes\n\nmy notes\n")
    assert LAYER.assemble(SPEC, [Section(name) for name in NAMES], old) == old


def test_open_code_block_does_not_swallow_the_next_section():
    text = LAYER.assemble(SPEC, [passed(name, "```py\nx") for name in NAMES], "")
    assert [one.text for one in outline(text).headings] == ["Harbour", *NAMES]
