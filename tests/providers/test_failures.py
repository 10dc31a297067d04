"""Errors are sorted by what can be done, and keys go only where they belong."""

import socket
import time
from email.utils import formatdate

import pytest

from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.providers.base import ProviderError
from sisyphus_agents.providers.failures import classify
from support.model import Failure
from support.providers import APIS

every_api = pytest.mark.parametrize("api", APIS)


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (429, "slow down", "transient"),
        (429, "too many tokens per minute", "transient"),
        (502, "<html>Bad gateway</html>", "transient"),
        (500, None, "transient"),
        (429, {"code": "insufficient_quota"}, "quota"),
        (400, "Your credit balance is too low", "quota"),
        (429, [{"error": {"message": "You exceeded your current quota", "d": [{"retryDelay": "9s"}]}}], "transient"),
        (400, {"code": "context_length_exceeded"}, "overflow"),
        (400, {"type": "exceed_context_size_error"}, "overflow"),
        (400, "prompt is too long: 9 tokens > 8 maximum", "overflow"),
        (400, "The input token count (9) exceeds the maximum", "overflow"),
        (413, "", "overflow"),
        (400, "API key not valid", "fatal"),
        (400, "Model Not Exist", "fatal"),
        (400, "Unsupported parameter: 'temperature'", "fatal"),
        (400, "Could not process image", "rejected"),
        (None, {"code": "misalignment_policy_violation", "message": "Blocked."}, "blocked"),
        (403, {"code": "cyber_policy", "type": "invalid_request_error"}, "blocked"),
        (400, {"code": "content_filter", "message": "The prompt was filtered."}, "blocked"),
        (400, {"type": "invalid_request_error", "message": "Output blocked by content filtering policy"}, "blocked"),
        (400, {"code": "invalid_prompt", "message": "We've limited access for safety reasons."}, "blocked"),
        (403, {"error": "Content violates usage guidelines."}, "blocked"),
        (None, {"code": "1301", "message": "System detected potentially unsafe or sensitive content"}, "blocked"),
        (400, {"code": "tool_use_failed", "failed_generation": "grep policy_violation"}, "transient"),
        (None, {"code": "tool_use_failed", "type": "invalid_request_error"}, "transient"),
        (429, {"code": "insufficient_quota", "message": "Allocated quota exceeded. See #token-limit"}, "transient"),
        (429, "You exceeded your current quota of requests per minute", "transient"),
        (429, {"message": "You exceeded your current quota", "id": "RequestsPerDay", "retryDelay": "9s"}, "quota"),
        (None, {"type": "throttlingException", "message": "Too many tokens, please wait"}, "transient"),
    ],
)
def test_kinds(status, body, kind):
    assert classify(status, body).kind == kind


@pytest.mark.parametrize(
    ("headers", "kind", "wait"),
    [
        ({"retry-after": "60"}, "transient", 60),
        ({"retry-after": "61"}, "quota", 61),
        ({"retry-after-ms": "250", "retry-after": "1"}, "transient", 0.25),
        ({"retry-after": formatdate(0, usegmt=True)}, "transient", 0),
        ({"retry-after": "nan"}, "transient", None),
    ],
)
def test_retry_after(headers, kind, wait):
    error = classify(429, "wait", headers)
    assert (error.kind, error.retry_after) == (kind, wait)


def test_a_distant_date_is_a_quota():
    assert classify(503, "wait", {"retry-after": formatdate(time.time() + 7200, usegmt=True)}).kind == "quota"


@every_api
async def test_http_errors_say_what_to_do_and_are_not_retried_by_the_sdk(wire, api, monkeypatch):
    monkeypatch.setenv("MY_KEY", "dummy-key-123")
    wire.configure(api, 'api_key_env = "MY_KEY"')
    cases = {
        r"Bad \[secret hidden: key\].*MY_KEY": Failure(401, "Bad dummy-key-123"),
        "nope.*model's name": Failure(404, "nope"),
        "base_url": Failure(307, "moved", headers={"Location": "/v1/messages"}),
        "busy": Failure(429, "busy", headers={"Retry-After": "2"}),
    }
    wire.server.script("main", *cases.values())
    for words in cases:
        with pytest.raises(ProviderError, match=words) as caught:
            await wire.ask()
    assert caught.value.retry_after == 2 and len(wire.server.asked()) == len(cases)


@every_api
async def test_a_server_that_is_down_is_named(wire, api):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        wire.configure(api, url=url)
        with pytest.raises(ProviderError, match=f"Cannot connect to {url}"):
            await wire.ask()


async def test_a_missing_or_wrong_key_can_be_mended_without_a_restart(wire):
    models = wire.configure("openai-chat", 'api_key_env = "MY_KEY"')
    wire.server.script("main", Failure(401, "no"))
    with pytest.raises(UsageError, match="Set MY_KEY"):
        await models.prepare("local/main")
    for key in ("wrong", "right"):
        with pytest.raises(ProviderError) as caught:
            await wire.ask()
        assert caught.value.kind == "fatal"
        (wire.home / "keys.toml").write_text(f'local = "{key}"')
    await wire.ask()
    assert wire.last.headers["authorization"] == "Bearer right"


@every_api
@pytest.mark.parametrize("keyed", [True, False])
async def test_nothing_from_the_environment_reaches_a_host(wire, api, keyed, monkeypatch):
    for maker in ("OPENAI", "ANTHROPIC"):
        for name in ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID", "PROFILE"):
            monkeypatch.setenv(f"{maker}_{name}", "ambient")
        monkeypatch.setenv(f"{maker}_CUSTOM_HEADERS", "X-Secret: ambient\nauthorization: Bearer ambient")
        monkeypatch.setenv(f"{maker}_BASE_URL", f"{wire.server.url}/ambient")
    monkeypatch.setenv("MY_KEY", "mine\n")
    models = wire.configure(api, 'headers = { x-team = "blue" }\n' + ('api_key_env = "MY_KEY"' if keyed else ""))
    wire.server.script("main")
    await wire.ask()
    assert "ambient" not in str(wire.last.headers) and wire.last.headers["x-team"] == "blue"
    assert wire.last.headers.get("authorization") == ("Bearer mine" if keyed else None)
    assert await models.available("local") == ["main"]
