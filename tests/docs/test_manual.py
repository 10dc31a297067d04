"""The manual's tables, examples and links are true."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.schema import Settings
from sisyphus_tui.cli.arguments import SUBCOMMANDS, parse

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [pytest.param(block, id=page.name) for page in sorted(PAGES) for block in pattern.findall(page.read_text())]


def keys_of(node, definitions, path=()):
    node = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else node
    if "properties" in node:
        return {key for name, one in node["properties"].items() for key in keys_of(one, definitions, (*path, name))}
    if len(path) == 1 and "additionalProperties" in node:
        return keys_of(node["additionalProperties"], definitions, (*path, "NAME"))
    return {".".join(path)}


def test_the_table_of_settings_has_every_key_and_its_default():
    schema, documented, defaults = Settings.model_json_schema(), set(), Settings().model_dump()
    for names, default in re.findall(r"(?m)^\| (`.*?) \|(.*?)\|", (ROOT / "docs/configuration.md").read_text()):
        first, *rest = re.findall(r"`(.*?)`", names)
        documented |= {first, *(first.rpartition(".")[0] + name for name in rest)}
        if "NAME" not in first and (stated := re.fullmatch(r" `(.*)` ", default)):
            table, _, key = first.rpartition(".")
            assert str((defaults[table] if table else defaults)[key]) == stated[1]
    assert documented == keys_of(schema, schema["$defs"])


@pytest.mark.parametrize("example", blocks("toml"))
def test_toml_examples_parse_and_those_of_the_config_load(example, tmp_path):
    if tomllib.loads(example).keys() & Settings.model_fields.keys():
        local = (
            "" if "[providers.local]" in example else '[providers.local]\napi = "openai-chat"\nbase_url = "http://x"'
        )
        (tmp_path / "config.toml").write_text(f"{example}\n{local}")
        assert load(Options(cwd=tmp_path, home=tmp_path)).settings != Settings()


@pytest.mark.parametrize("example", blocks("sh"))
def test_command_examples_exist(example):
    for line in re.findall(r"(?m)^(?:sisyphus|make)\b[^|>\n]*", example):
        words = shlex.split(line, comments=True)
        if words[0] == "make":
            assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text()
        else:
            assert parse(words[1:]).handler


def test_every_subcommand_is_in_the_manual():
    text = "".join(page.read_text() for page in PAGES)
    assert [name for name in SUBCOMMANDS if f"sisyphus {name}" not in text] == []


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
