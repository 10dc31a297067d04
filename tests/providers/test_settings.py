"""Effort, prices, windows and saved keys."""

import stat

import keyring
import pytest

from sisyphus_agents.config.keys import find_key, save_key
from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.schema import ModelFacts
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.messages import Usage
from sisyphus_agents.providers.base import ModelInfo, Request
from sisyphus_agents.providers.models import Models
from sisyphus_agents.providers.quirks import quirks_of, tuning
from support.providers import APIS

DEFAULT = {"effort": "high", "effort_is_default": True}
ADAPTIVE = {"thinking": {"type": "adaptive", "display": "summarized"}}
TUNED = ("thinking", "output_config", "reasoning", "reasoning_effort", "temperature", "enable_thinking")


@pytest.fixture
def config(tmp_path):
    return load(Options(cwd=tmp_path))


@pytest.mark.parametrize(
    ("model", "asked", "expected"),
    [
        ("ollama/any", DEFAULT, {}),
        ("ollama/any", {"effort": "low", "temperature": 0}, {"reasoning_effort": "low", "temperature": 0}),
        ("anthropic/claude-opus-4-8", DEFAULT | {"temperature": 1}, ADAPTIVE | {"output_config": {"effort": "high"}}),
        ("anthropic/claude-opus-4-6", {"effort": "xhigh"}, ADAPTIVE | {"output_config": {"effort": "max"}}),
        ("anthropic/claude-opus-4-6", {"temperature": 0.2}, {"temperature": 0.2}),
        ("anthropic/claude-fable-5", {"thinking": False}, {"output_config": {"effort": "low"}}),
        ("anthropic/claude-sonnet-5-5", {"thinking": False}, {"thinking": {"type": "between_tools"}}),
        ("anthropic/claude-opus-4-5-20251101", DEFAULT, {"thinking": {"type": "enabled", "budget_tokens": 16000}}),
        ("anthropic/claude-haiku-4-5", DEFAULT | {"temperature": 0.2}, {"temperature": 0.2}),
        ("anthropic/claude-haiku-4-5", {}, {}),
        ("anthropic/claude-3-5-haiku", DEFAULT, {}),
        ("mistral/mistral-small-2603", DEFAULT | {"effort": "low"}, {"reasoning_effort": "high"}),
        ("mistral/mistral-medium-3-5", {"thinking": False}, {"reasoning_effort": "none"}),
        ("mistral/mistral-small-2506", DEFAULT, {}),
        ("qwen/qwen-plus", DEFAULT, {"enable_thinking": True}),
        ("qwen/qwen3-coder-plus", DEFAULT, {}),
        ("anthropic/claude-haiku-4-5", {"effort": "low"}, {"thinking": {"type": "enabled", "budget_tokens": 2048}}),
        ("openai/gpt-4.1", {"effort": "high"}, {}),
        ("openai/gpt-5", {"effort": "max"}, {"reasoning": {"effort": "high", "summary": "auto"}}),
        ("deepseek/deepseek-flash", {"effort": "medium"}, {"reasoning_effort": "high"}),
        ("openai/gpt-6.2-sol", {"effort": "max"}, {"reasoning": {"effort": "max", "summary": "auto"}}),
        ("ollama/gpt-5.4", {"temperature": 0.2}, {}),
        ("moonshot/kimi-k3.1-pro", {"thinking": False, "temperature": 0.2}, {"reasoning_effort": "low"}),
        ("moonshot/kimi-k2.7-code", {"thinking": False}, {}),
        ("openrouter/a/b", DEFAULT, {"reasoning": {"effort": "high"}}),
        ("qwen/qwen3.7-plus", {"thinking": False}, {"enable_thinking": False}),
    ],
)
def test_effort_takes_the_models_form(config, model, asked, expected):
    quirks = quirks_of(model, config.settings.providers[model.partition("/")[0]], ModelFacts())
    fields = tuning(Request(model, "", (), **asked), quirks)
    assert {key: value for key, value in fields.items() if key in TUNED} == expected


@pytest.mark.parametrize(
    ("api", "expected"),
    list(
        zip(
            APIS,
            [
                {"max_tokens": 999, "reasoning_effort": "high"},
                {"max_output_tokens": 999, "prompt_cache_key": "k", "store": False},
                {"max_tokens": 999, "cache_control": {"type": "ephemeral"}},
            ],
            strict=True,
        )
    ),
)
async def test_a_models_facts_shape_its_request(wire, api, expected):
    wire.configure(api, '[models."local/main"]\nmax_output = 999\nreasoning = true')
    await wire.ask(cache_key="k", **DEFAULT)
    assert expected.items() <= wire.last.body.items() and not {"temperature", "tools"} & wire.last.body.keys()


def test_every_suggested_model_has_a_price_where_its_provider_does(config):
    models = Models(config)
    for name, provider in config.settings.providers.items():
        for model in provider.models if provider.prices else ():
            assert models.cost(f"{name}/{model}", Usage(1000, 10, 100, 100)) > 0, model


def test_cost_follows_tiers_and_the_cache(config):
    def rate(tokens, cached=0):
        return Models(config).cost("openai/gpt-5.4", Usage(tokens, 0, cached)) / tokens

    assert rate(1000, cached=900) < rate(1000) < rate(500_000) * 0.9


async def test_own_facts_come_first_and_the_unknown_stays_unknown(wire):
    facts = "context_window = 9000\nimages = false\ninput_price = 2\noutput_price = 10\ncached_input_price = 1"
    models = wire.configure("openai-chat", f'[models."openai/gpt-5.4"]\n{facts}')
    assert models.cost("openai/gpt-5.4", Usage(1_000_000, 100_000, 500_000)) == 2.5
    assert models.info("openai/gpt-5.4") == ModelInfo(9000, False)
    assert models.info("local/claude-haiku-4-5").window == 200_000
    for model in ("local/main", "openai/never-made", "removed/main"):
        assert (models.cost(model, Usage(1, 1)), models.info(model)) == (None, ModelInfo(128_000, True))


def test_without_a_keyring_a_key_goes_to_a_private_file(config, monkeypatch):
    places, provider = config.places, config.settings.providers["openai"]
    assert find_key(places, "openai", provider) is None
    assert save_key(places, "openai", " saved\n") == str(places.key_file)
    save_key(places, "groq", "other")
    assert find_key(places, "openai", provider) == "saved" and stat.S_IMODE(places.key_file.stat().st_mode) == 0o600
    monkeypatch.setenv("OPENAI_API_KEY", "exported")
    assert find_key(places, "openai", provider) == "exported"
    with pytest.raises(UsageError, match="Copy it again"):
        save_key(places, "openai", "sk-\u200b1")


def test_a_working_keyring_replaces_the_key_in_the_file(config, monkeypatch):
    held = {}
    save_key(config.places, "openai", "old-secret")
    monkeypatch.setattr(keyring, "set_password", lambda service, account, key: held.update({account: key}))
    monkeypatch.setattr(keyring, "get_password", lambda service, account: held.get(account))
    assert save_key(config.places, "openai", "new-secret") == "the system keyring"
    assert find_key(config.places, "openai", config.settings.providers["openai"]) == "new-secret"
    assert "secret" not in config.places.key_file.read_text()
