"""The windows that servers really give, and the odd replies of small models."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sisyphus_agents.loop.non_answers import non_answer
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.messages import Message, Reasoning, text_of
from sisyphus_agents.providers.base import ProviderError
from sisyphus_agents.providers.inline_thinking import ThinkingSplitter
from sisyphus_agents.tools.quoted_json import unquoted
from support.model import Raw, call
from support.providers import user

WRITTEN = '{"name": "read", "arguments": {"path": "README.md"}}'


def said(*pieces, given=50, made=5, finish="stop"):
    end = {"choices": [{"finish_reason": finish}], "usage": {"prompt_tokens": given, "completion_tokens": made}}
    return Raw([*({"choices": [{"delta": {"content": piece}}]} for piece in pieces), end])


def running(window):
    return {"models": [{"name": "other:7b", "context_length": 999}, {"name": "main:latest", "context_length": window}]}


@pytest.mark.parametrize(
    ("provider", "path", "page"),
    [
        ("ollama", "/api/ps", running(40_000)),
        ("lmstudio", "/api/v0/models", {"data": [{"id": "main", "loaded_context_length": 40_000}]}),
        ("llamacpp", "/props", {"default_generation_settings": {"n_ctx": 40_000}}),
        ("openrouter", "/v1/models", {"data": [{"id": "main", "context_length": 40_000}]}),
        ("local", "/v1/models", {"data": [{"id": "main", "max_model_len": 40_000}]}),
        ("local", "/api/ps", running(40_000)),
    ],
)
async def test_the_server_is_asked_for_its_window(wire, monkeypatch, provider, path, page):
    monkeypatch.setenv("OPENROUTER_API_KEY", "dummy")
    wire.server.pages[path] = page
    models = wire.configure("openai-chat", f'[models."{provider}/main"]\ncontext_window = 90000', provider)
    await models.prepare(f"{provider}/main")
    assert (models.info(f"{provider}/main").window, models.advice(f"{provider}/main")) == (40_000, None)


@pytest.mark.parametrize("page", [[], "text", {"models": None}, {"models": [{"name": 3}]}, running("many")])
async def test_a_local_server_that_does_not_tell_gets_a_modest_window(wire, page):
    wire.server.pages["/api/ps"] = page
    await (models := wire.configure("openai-chat", provider="ollama")).prepare("ollama/main")
    assert models.info("ollama/main").window == 32_000


async def test_ollama_is_made_to_load_the_model_and_gets_nothing_that_it_would_cut(wire, monkeypatch):
    pages = wire.server.pages
    pages |= {"/api/ps": {"models": []}, "/api/generate": lambda: pages.update({"/api/ps": running(4096)}) or {}}
    wire.configure("openai-chat", provider="ollama")
    with pytest.raises(ProviderError, match=r"4,096 tokens.*OLLAMA_CONTEXT_LENGTH") as caught:
        await wire.ask(user("Some words. " * 2000), model="ollama/main")
    assert caught.value.kind == "overflow" and not wire.server.asked()
    pages["/api/ps"] = running(64_000)
    monkeypatch.setattr("sisyphus_agents.providers.windows.FRESH_SECONDS", -1)
    await wire.ask(user("Some words. " * 2000), model="ollama/main")
    assert wire.models.info("ollama/main").window == 64_000


async def test_a_turn_in_ollamas_default_window_stops_with_the_remedy(harness):
    harness.config = f'[providers.ollama]\nbase_url = "{harness.model.url}/v1"'
    harness.model.pages["/api/ps"] = running(4096)
    assert (await harness.turn(model="ollama/main")).status == "error" and not harness.asked()
    assert ["OLLAMA_CONTEXT_LENGTH" in one.text for one in harness.last.all(ev.Notice)].count(True) == 1


async def test_lm_studio_is_asked_again_once_it_has_loaded_the_model(wire):
    row = {"id": "main", "max_context_length": 262_144}
    wire.server.pages["/api/v0/models"] = {"data": [row]}
    wire.server.script("main", lambda _: row.update(loaded_context_length=8192) or "Hi.")
    wire.configure("openai-chat", provider="lmstudio")
    await wire.ask(model="lmstudio/main")
    assert wire.models.info("lmstudio/main").window == 8192 and "LM Studio" in wire.models.advice("lmstudio/main")


@pytest.mark.parametrize(
    ("provider", "counted", "cut"),
    [("ollama", 3000, True), ("local", 4095, True), ("local", 3000, False), ("ollama", 16_384, False)],
)
async def test_a_cut_shows_in_the_servers_count(wire, provider, counted, cut):
    wire.configure("openai-chat", provider=provider)
    wire.server.script("main", said("Hi.", given=counted))
    try:
        await wire.ask(user("Some words. " * 5000), model=f"{provider}/main")
    except ProviderError as error:
        assert cut and error.kind == "overflow" and wire.models.info(f"{provider}/main").window == counted
    else:
        assert not cut


@pytest.mark.parametrize("finish", ["model_context_window_exceeded", "model_length", "length"])
async def test_a_finish_for_overflow_is_no_answer(wire, finish):
    wire.configure("openai-chat", '[models."local/main"]\ncontext_window = 8000')
    wire.server.script("main", said("I was about to", given=7900, made=100, finish=finish))
    with pytest.raises(ProviderError) as caught:
        await wire.ask()
    assert caught.value.kind == "overflow"


@pytest.mark.parametrize(
    ("pieces", "thought", "answer"),
    [
        (["\n<th", "ink>Hm.</thi", "nk>", "\n\n", "Yes."], "Hm.", "Yes."),
        (["<think>Never done <"], "Never done <", ""),
        (["Hm.\n</think>\n\nYes."], "Hm.\n", "Yes."),
        (["Strip <think>a</think>\nfrom it."], "", "Strip <think>a</think>\nfrom it."),
        (["So:\n```\n</think>\n```"], "", "So:\n```\n</think>\n```"),
        (["<th"], "", "<th"),
    ],
)
async def test_inline_thinking_is_not_part_of_the_answer(wire, pieces, thought, answer):
    wire.configure("openai-chat")
    wire.server.script("main", said(*pieces))
    parts = (await wire.ask()).parts
    assert ("".join(one.text for one in parts if isinstance(one, Reasoning)), text_of(parts)) == (thought, answer)


async def test_inline_thinking_goes_back_as_it_came(wire):
    wire.configure("openai-chat")
    wire.server.script("main", said("<think>Hm.</think>\n\nYes."))
    await wire.ask(user("Well?"), Message("assistant", (await wire.ask()).parts, "local/main"), user("Sure?"))
    assert wire.last.body["messages"][2]["content"] == "<think>Hm.</think>\n\nYes."


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.sampled_from(["<think>", "</think>", "<thought>", "</thought>", "<", "</th", " ", "\n", "a"])))
def test_the_split_does_not_depend_on_how_the_text_arrives(words):
    def split(pieces):
        splitter = ThinkingSplitter()
        found = [*(one for piece in pieces for one in splitter.feed(piece)), splitter.rest()]
        return ["".join(text for kind, text in found if kind == wanted) for wanted in ("reasoning", "text")]

    text = "".join(words)
    assert split(text) == split([text])
    assert text.lstrip().startswith(("<think>", "<thought>")) or split([text]) == ["", text]


@pytest.mark.parametrize(
    ("text", "is_answer"),
    [
        (" \n", False),
        (f"I will read it.\n```json\n{WRITTEN}\n```\n", False),
        (f"<tool_call>\n{WRITTEN}\n</tool_call>", False),
        ('{"arguments": {"path": "a"}, "name": "read"}', False),
        ("<function=read>\n<parameter=path>a</parameter>\n</function>", False),
        ('[TOOL_CALLS]read[ARGS]{"path": "a"}', False),
        ('I will look.\n[read(path="a")]', False),
        ('```tool_code\nprint(default_api.read(path="a"))\n```', False),
        ('<|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>{"path": "a"}<|tool_call_end|>', False),
        ('<｜DSML｜invoke name="read">\n<｜DSML｜parameter name="path">a</｜DSML｜parameter>', False),
        ("<read>\n<path>a</path>\n</read>", False),
        ("Call it so:\n```python\nread(size=1)\n```", True),
        ("It calls `read(size=1)` (twice)", True),
        (f"A call looks like {WRITTEN}, as you see.", True),
        ('{"name": "plum", "arguments": {}}', True),
        ('{"name": "read", "version": "1.0"}', True),
    ],
)
def test_what_counts_as_an_answer(text, is_answer):
    assert (non_answer(text, ["read", "write"]) is None) == is_answer


async def test_a_model_is_asked_again_but_not_for_ever(harness):
    todos = call("todo_write", todos=json.dumps([{"text": "Sort the plums", "state": "done"}]))
    harness.script("main", said(""), WRITTEN, todos, said("<think>Hm.</think>"), "Sorted.", then=WRITTEN)
    driver = await harness.open(preset="standard")
    assert (await driver.turn()).text == "Sorted." and driver.all(ev.TodosChanged)
    assert "empty" in harness.asked()[1].news and "as text" in harness.asked()[2].news
    ended = await driver.turn()
    assert (ended.status, len(harness.asked())) == ("error", 8) and "--jinja" in ended.reason


def test_json_in_a_string_is_opened_only_where_no_string_is_taken():
    rows = {"type": "array", "items": {"type": "object", "properties": {"tags": {"type": ["array", "null"]}}}}
    either = {"anyOf": [{"type": "array"}, {"type": "string"}]}
    schema = {"type": "object", "properties": {"rows": rows, "bad": rows, "text": {"type": "string"}, "either": either}}
    kept = {"bad": "[1,", "text": "[1]", "either": "[1]", "unknown": "[1]"}
    assert unquoted(kept | {"rows": json.dumps([{"tags": "[1]"}])}, schema) == kept | {"rows": [{"tags": [1]}]}
