"""Effort, the answer's schema, and what the model has before it."""

import json

import pytest

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.commands import AddInstruction, ReloadInstructions, SetEffort, SetPermissions
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_tui.cli.arguments import parse
from support.harness import delegate, write
from support.model import call

CRATES = {"type": "object", "properties": {"crates": {"type": "integer"}}, "required": ["crates"]}


async def test_effort_is_the_top_agents_and_lasts(harness):
    harness.config = '[models."local/main"]\nreasoning = true\n[models."local/explore"]\nreasoning = true'
    harness.script("explore")
    harness.script("main", delegate("explore"))
    driver = await harness.open(effort="high")
    driver.submit(SetPermissions("ask"))
    await driver.turn()
    assert harness.asked()[0].body["reasoning_effort"] == "high"
    assert harness.asked("explore")[0].body.get("reasoning_effort") != "high"
    driver.submit(SetEffort("low"))
    await driver.close()
    await harness.turn(latest=True)
    assert harness.asked()[-1].body["reasoning_effort"] == "low"


async def test_effort_for_a_model_that_takes_none_is_said_to_be_idle(harness):
    harness.config = '[models."local/main"]\nreasoning = false'
    await harness.turn(effort="max")
    assert "reasoning_effort" not in harness.asked()[0].body
    assert "takes no effort" in harness.last.all(ev.Notice, level="warning")[0].text


async def test_an_answer_is_sent_back_until_it_fits_and_comes_bare(harness):
    harness.script("main", '{"crates": NaN}', '{"crates": "x"}', 'Here:\n```json\n{"crates": 4, "by": "é"}\n```')
    ended = await harness.turn(output_schema=CRATES)
    assert (ended.status, ended.text) == ("answered", '{"crates": 4, "by": "é"}')
    assert "required" in harness.asked()[0].news and "$.crates" in harness.asked()[2].news


async def test_an_answer_that_never_fits_is_an_error_even_if_the_change_is_good(harness):
    harness.script("main", write("a.txt"), then="Many.")
    ended = await harness.turn(preset="standard", checks=("true",), output_schema=CRATES)
    assert (ended.status, ended.text, len(harness.asked())) == ("error", "", 5) and "not valid JSON" in ended.reason


async def test_a_schema_is_read_by_its_own_draft_and_a_bad_one_is_refused(harness, tmp_path, capsys):
    pair = {"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "string"}]}
    (file := tmp_path / "schema.json").write_text(json.dumps(pair), "utf-8-sig")
    harness.script("main", "[1]", '["a"]')
    schema = parse(["exec", "--output-schema", str(file), "Go"]).output_schema
    assert (await harness.turn(output_schema=schema)).text == '["a"]'
    with pytest.raises(UsageError, match="no JSON schema"):
        await harness.open(output_schema={"type": "crate"})
    file.write_text("{")
    with pytest.raises(SystemExit):
        parse(["exec", "--output-schema", str(file), "Go"])
    assert "is not JSON" in capsys.readouterr().err


async def test_the_window_is_shared_out_and_asking_changes_no_request(harness):
    harness.repo.commit({"AGENTS.md": "Use tabs.\n" * 100, "big.txt": "word " * 200 + "\n"})
    harness.script("main", call("read", path="big.txt"), call("read", path="README.md"))
    driver = await harness.open(preset="standard")
    before = await driver.session.answer(q.Window())
    assert [share.name for share in before.shares] == ["System prompt", "Instruction files", "Tool definitions"]
    await driver.turn()
    use = await driver.session.answer(q.Window())
    shares, usage = {share.name: share for share in use.shares}, driver.all(ev.Replied)[-1].usage
    assert sum(share.tokens for share in use.shares) == pytest.approx(usage.input + usage.output, abs=len(shares))
    assert [part.name for part in shares["Tool calls and results"].largest] == ["read big.txt", "read README.md"]
    assert (before.is_counted, use.is_counted) == (False, True) and "Use tabs." in harness.asked()[0].text


async def test_a_line_joins_the_file_as_it_was_saved_and_the_model_hears_of_it(harness):
    (path := harness.repo.path / "CLAUDE.md").write_bytes(b"\xef\xbb\xbf# Rules\r\n- One")
    driver = await harness.open(preset="standard")
    project, own = await driver.session.answer(q.InstructionFiles())
    assert (project.name, own.is_own, own.text) == ("CLAUDE.md", True, None)  # an AGENTS.md would displace it
    driver.submit(AddInstruction(own.path, "Be brief"))
    await driver.turn()
    driver.submit(AddInstruction(project.path, "- Use\nquinces"))
    assert path.read_bytes() == b"\xef\xbb\xbf# Rules\r\n- One\r\n- Use quinces\r\n"
    path.write_text("Only pears.")
    driver.submit(ReloadInstructions(project.path))
    await driver.turn()
    first, second = harness.asked()
    assert first.text.count("Be brief") == 1 and second.body["messages"][0] == first.body["messages"][0]
    assert "Use quinces" in second.news and "Only pears." in second.news
    with pytest.raises(Refusal, match="not among"):
        driver.submit(AddInstruction(str(harness.repo.path / "README.md"), "x"))
