import json
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.specs.validation import json_schema, load_spec, parse_spec
from support.specs import boulder, spec


def faults(content):
    with pytest.raises(UsageError) as raised:
        parse_spec(content if isinstance(content, bytes) else json.dumps(content).encode(), "s.json")
    return str(raised.value)


def test_every_fault_is_named_by_its_place():
    criteria = [
        {"check": check, "description": "d"} for check in ("word-count-gt", "row-count-lte", "contains-heading")
    ]
    message = faults(spec(boulder("A", *criteria), boulder("a ", stack=[{"type": "web"}]), maxRetires=2, title=" "))
    for expected in (
        'boulders[0].criteria[0].check: there is no check called "word-count-gt". Did you mean "word-count-gte"?',
        "boulders[0].criteria[1].max: missing",
        "boulders[0].criteria[2]: contains-heading needs `heading`",
        "boulders[1].name: boulders[0] has this name too",
        "boulders[1].stack[0].type:",
        "maxRetires: unknown key",
        "title:",
    ):
        assert expected in message


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b'{\r\n  "title": "x",\r\n  oops\r\n}', "line 3, column 3"),
        (b"", "line 1, column 1"),
        (b"[]", "one JSON object"),
        (b'{"title": "a", "title": "b"}', '"title" twice'),
        (b'{"title": "caf\xe9"}', "UTF-8"),
        (b"[" * 100_000, "too deeply"),
        (b" " * 1_000_001, "over the limit"),
        (spec(layer="docs"), 'no layer called "docs"'),
        (spec(output="a\0b"), "output: must be one line"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_file_is_explained(content, expected):
    assert expected in faults(content)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_saved_on_windows(encoding):
    text = json.dumps(spec(title="港口"), indent=2, ensure_ascii=False)
    assert parse_spec(text.replace("\n", "\r\n").encode(encoding), "s") == parse_spec(text.encode(), "s")


def test_schema_agrees_with_the_models():
    validator = jsonschema.Draft202012Validator(json_schema())
    validator.check_schema(validator.schema)
    assert validator.is_valid(spec(**{"$schema": "schema.json"}))
    for check in ("word-count-gte", "contains-heading", "nonsense"):
        assert not validator.is_valid(spec(boulder("A", {"check": check, "description": "d"})))


def test_example_in_the_docs_is_valid():
    assert load_spec(Path(__file__).parents[2] / "docs/examples/harbour/spec.json", "example").boulders


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["check", "name"]), inner),
    max_leaves=3,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.data(), VALUES)
def test_any_value_anywhere_gives_a_spec_or_a_message(data, value):
    damaged = json.loads(json.dumps(spec(boulder(sources=["a"]), baseDir=".")))
    first = damaged["boulders"][0]
    holder = data.draw(st.sampled_from([damaged, first, first["criteria"][0], first["stack"][0]]))
    holder[data.draw(st.sampled_from(sorted(holder)))] = value
    try:
        assert parse_spec(json.dumps(damaged).encode(), "s.json").boulders
    except UsageError as error:
        assert "s.json has" in str(error)
