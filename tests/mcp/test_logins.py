"""OAuth with a remote server, with the test in the place of the user's browser."""

import base64
import hashlib
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2
import pytest

from sisyphus_agents.config.layers import load
from sisyphus_agents.engine import logins
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.workspace.secrets import Secrets
from support.harness import intent
from support.model import call
from support.site import site

pytestmark = pytest.mark.usefixtures("loopback_only")
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "serverInfo": {"name": "tracker", "version": "1"},
        "capabilities": {"tools": {}},
    },
    "tools/list": {"tools": [{"name": "get", "inputSchema": {"type": "object"}}]},
}


class Tracker:
    """An MCP server that is its own authorization server."""

    def __init__(self):
        self.issued, self.valid, self.renews, self.consents, self.asked = 0, None, True, True, {}

    def __call__(self, visit):
        url, (path, _, query) = f"http://{visit.headers['host']}", visit.path.partition("?")
        match path:
            case "/about":
                return 200, {}, {"resource": f"{url}/mcp", "authorization_servers": [url]}
            case "/.well-known/oauth-authorization-server":
                ends = {f"{name}_endpoint": f"{url}/{name}" for name in ("authorization", "token", "registration")}
                kinds = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
                return 200, {}, {"issuer": url} | ends | kinds
            case "/registration":
                return 201, {}, visit.body | {"client_id": "client-1"}
            case "/authorization":
                self.asked = dict(parse_qsl(query))
                outcome = {"code": "code-1"} if self.consents else {"error": "access_denied"}
                back = f"{self.asked['redirect_uri']}?{urlencode(outcome | {'state': self.asked['state']})}"
                return 302, {"location": back}, []
            case "/token":
                return self.token(dict(parse_qsl(visit.content.decode())))
            case "/mcp" if visit.headers.get("authorization") != f"Bearer {self.valid}":
                return 401, {"www-authenticate": f'Bearer resource_metadata="{url}/about", scope="tickets"'}, []
            case "/mcp" if visit.method == "POST" and "id" in (message := visit.body):
                ticket = {"content": [{"type": "text", "text": f"THE TICKET, for {self.valid}"}]}
                return (
                    200,
                    {},
                    {"jsonrpc": "2.0", "id": message["id"], "result": RESULTS.get(message["method"], ticket)},
                )
        return (202 if visit.method == "POST" else 405 if path == "/mcp" else 404), {}, []

    def token(self, form):
        proof = base64.urlsafe_b64encode(hashlib.sha256(form.get("code_verifier", "").encode()).digest()).decode()
        renewed = self.renews and form.get("refresh_token") == f"dummy-refresh-{self.issued}"
        if not renewed and proof.rstrip("=") != self.asked["code_challenge"]:
            return 400, {}, {"error": "invalid_grant"}
        self.issued += 1
        self.valid = f"dummy-access-{self.issued}"
        tokens = {"access_token": self.valid, "refresh_token": f"dummy-refresh-{self.issued}"}
        return 200, {}, tokens | {"token_type": "Bearer"}


async def browse(url):
    async with httpx2.AsyncClient(follow_redirects=True) as browser:
        await browser.get(url)


@pytest.fixture
def tracker(harness):
    with site(tracker := Tracker()) as server:
        harness.config = f'[mcp.tracker]\nurl = "{server.url}/mcp"'
        yield tracker


async def fetched(harness):
    harness.script("main", [intent(), call("mcp__tracker__get")])
    await harness.turn(permissions="full")
    return "THE TICKET" in harness.asked()[-1].news


async def test_a_login_is_asked_for_made_kept_renewed_and_dropped(harness, tracker):
    assert not await fetched(harness) and not tracker.asked
    assert "sisyphus mcp login tracker" in harness.last.all(ev.Notice)[0].text
    await logins.log_in(config := load(harness.options()), "tracker", browse)
    assert tracker.asked["scope"] == "tickets" and urlsplit(tracker.asked["redirect_uri"]).hostname == "127.0.0.1"
    assert await fetched(harness) and tracker.issued == 1
    tracker.valid = "expired"
    assert await fetched(harness) and tracker.issued == 2
    stored = list(config.places.logins.iterdir())
    assert stored and all(Secrets(config).is_secret(file) and not file.stat().st_mode & 0o077 for file in stored)
    assert "dummy-access" not in "".join(log.read_text() for log in harness.home.rglob("*.jsonl"))
    assert [await logins.log_out(config, "tracker") for _ in range(2)] == [True, False]


async def test_a_login_that_cannot_be_renewed_is_asked_for_again(harness, tracker):
    await logins.log_in(load(harness.options()), "tracker", browse)
    tracker.valid, tracker.renews = "revoked", False
    assert not await fetched(harness)
    assert "sisyphus mcp login tracker" in harness.last.all(ev.Notice)[0].text


async def test_a_login_that_fails_says_why(harness, tracker):
    tracker.consents, config = False, load(harness.options())
    with pytest.raises(Refusal, match="Could not log in to tracker"):
        await logins.log_in(config, "tracker", browse)
    with pytest.raises(UsageError, match="Use one of tracker"):
        await logins.log_in(config, "trucker", browse)


async def test_the_command_prints_where_to_go(harness, tracker, monkeypatch):
    monkeypatch.setenv("BROWSER", "true")
    child = harness.start("mcp", "login", "tracker")
    await browse(child.stdout.readline().split()[-1])
    assert "Logged in to tracker" in child.stdout.read() and child.wait() == 0
