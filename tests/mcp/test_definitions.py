import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.schema import McpServer
from sisyphus_agents.features.mcp import definitions
from sisyphus_agents.features.mcp.tools import api_name


def found_in(folder, text):
    (folder / ".mcp.json").write_text(text)
    return definitions.load(load(Options(cwd=folder, trust=True)))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('{\n "mcpServers": {,}}', "line 2, column 17"),
        ("[]", "one JSON object"),
        ('{"servers": {}}', '"mcpServers"'),
        ("[" * 100_000, "too deep"),
    ],
    ids=range(4),
)
def test_a_broken_file_is_named(tmp_path, text, problem):
    (said,) = found_in(tmp_path, text).problems
    assert ".mcp.json" in said and problem in said


def test_a_faulty_or_disabled_entry_costs_only_itself(tmp_path):
    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude/settings.local.json").write_text('{"disabledMcpjsonServers": ["off"]}')
    entries = {"a": 1, "b": {}, "c": {"command": "x", "args": "y"}, "d": {"type": "ws", "url": "x"}}
    found = found_in(tmp_path, json.dumps({"mcpServers": entries | {"off": {"command": "x"}, "on": {"command": "x"}}}))
    assert list(found.servers) == ["on"] and len(found.problems) == 4


def test_the_sandboxs_empty_folder_is_no_file(tmp_path):
    (tmp_path / ".mcp.json").mkdir()
    assert definitions.load(load(Options(cwd=tmp_path, trust=True))) == definitions.Definitions()


@settings(derandomize=True, database=None, max_examples=50, deadline=None)
@given(st.sets(st.tuples(st.text(max_size=70), st.text("a_. é", max_size=70)), max_size=12))
def test_any_names_become_distinct_and_acceptable(pairs):
    taken = set()
    for server, tool in sorted(pairs):
        taken.add(api_name(server, tool, taken))
    assert len(taken) == len(pairs)
    assert all(len(name) <= 64 and name.isascii() and name.replace("-", "_").isidentifier() for name in taken)


def test_a_server_is_to_be_mended_where_it_was_defined(tmp_path):
    (tmp_path / "config.toml").write_text('[mcp.both]\ncommand = "own"\n[mcp.tuned]\nread_only = true')
    offered = {name: McpServer(command="theirs") for name in ("new", "both", "tuned")}
    servers = definitions.load(load(Options(cwd=tmp_path, home=tmp_path, mcp=offered))).servers
    assert servers["new"].where == servers["tuned"].where == "your editor's settings"
    assert servers["both"].where == "[mcp.both] of config.toml"
