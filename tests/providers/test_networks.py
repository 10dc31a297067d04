"""Proxies, certificates, gateways, and keys that come from a command."""

import asyncio
import contextlib
import datetime
import ipaddress
import os
import signal
import socket
import ssl
import sys
import time

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from sisyphus_agents.config.addresses import proxy_for
from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.features.web.download import download
from sisyphus_agents.protocol.errors import Refusal, SetupNeeded, UsageError
from sisyphus_agents.protocol.messages import text_of
from sisyphus_agents.providers.base import ProviderError
from sisyphus_agents.providers.models import Models
from support.harness import eventually, intent
from support.model import Failure, call
from support.site import STREAM, as_stream, site

pytestmark = pytest.mark.usefixtures("loopback_only")
COUNTING = "api_key_command = 'echo x >> runs; echo dummy-key-$(grep -c x runs)'"


@pytest.mark.parametrize(
    ("host", "exempt", "used"),
    [
        *((host, "", False) for host in ("localhost", "app.localhost", "127.8.0.1", "::1", "0.0.0.0")),
        ("notlocalhost", "", True),
        ("llm.corp.test", "a.test, .corp.test", False),
        ("llm.corp.test", "*.corp.test", False),
        ("llm.corp.test", "llm.corp.test:443", False),
        ("llm.corp.test", "a.test,*", False),
        ("llm.corp.test", "rp.test,10.0.0.0/8,[", True),
        ("10.1.2.3", "10.0.0.0/8", False),
        ("11.1.2.3", "10.0.0.0/8", True),
    ],
)
def test_which_hosts_go_through_the_proxy(monkeypatch, host, exempt, used):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", exempt)
    assert proxy_for("https", host, 443) == ("http://proxy.test:3128" if used else None)


@pytest.mark.parametrize("scheme", ["socks", "socks5h"])
async def test_a_socks_proxy_carries_requests_and_resolves_the_name(wire, monkeypatch, scheme):
    asked = []

    async def pipe(source, sink):
        with contextlib.closing(sink), contextlib.suppress(ConnectionError):
            while data := await source.read(1 << 16):
                sink.write(data)

    async def serve(reader, writer):
        await reader.read(512)
        writer.write(b"\5\0")
        asked.append(await reader.read(512))
        writer.write(b"\5\0\0\1" + bytes(6))
        far_reader, far_writer = await asyncio.open_connection(*wire.server._server.server_address)
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    async with await asyncio.start_server(serve, "127.0.0.1") as proxy:
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{proxy.sockets[0].getsockname()[1]}/")
        wire.configure("anthropic", url="http://model.invalid")
        assert text_of((await wire.ask()).parts) == "Done."
        assert (await download("http://page.invalid/v1/models", "page.invalid", ())).status == 200
    assert b"model.invalid" in asked[0] and b"page.invalid" in asked[1]


async def test_loopback_never_goes_to_a_proxy(wire, monkeypatch):
    with site(lambda visit: (403, {}, {})) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        wire.configure("openai-chat")
        await wire.ask()
        assert (await download(f"{wire.server.url}/v1/models", "127.0.0.1")).status == 200
    assert not proxy.visits


@pytest.mark.parametrize("scheme", ["http", "socks4"])
async def test_a_proxy_that_is_down_or_of_another_kind_is_named_without_its_password(wire, monkeypatch, scheme):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("HTTP_PROXY", f"{scheme}://me:dummy-password@{place}")
        wire.configure("openai-chat", url="http://model.invalid")
        with pytest.raises(ProviderError, match=f"proxy {scheme}://{place}") as caught:
            await wire.ask()
    assert "dummy-password" not in str(caught.value)


async def test_an_untrusted_certificate_is_named_and_its_remedy_works(wire, tmp_path, monkeypatch):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(1)
    made = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    made = made.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
    pem, file = serialization.Encoding.PEM, tmp_path / "server.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(made.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(file)
    with site(lambda visit: (200, STREAM, as_stream("chat")), tls) as server:
        wire.configure("openai-chat", url=server.url)
        with pytest.raises(ProviderError, match=r"certificate is not trusted.*SSL_CERT_FILE") as caught:
            await wire.ask()
        assert caught.value.kind == "fatal"
        with pytest.raises(Refusal, match="SSL_CERT_FILE"):
            await download(server.url, "127.0.0.1")
        monkeypatch.setenv("SSL_CERT_FILE", str(file))
        wire.configure("openai-chat", url=server.url)
        assert text_of((await wire.ask()).parts) == "Hi."


@pytest.mark.parametrize(
    ("api", "dialect", "beat"),
    [("anthropic", "messages", b'event: ping\ndata: {"type": "ping"}\n\n'), ("openai-chat", "chat", b": busy\n\n")],
)
async def test_keep_alives_are_not_silence(wire, api, dialect, beat):
    def slowly():
        for _ in range(70):
            time.sleep(0.05)
            yield beat
        yield from as_stream(dialect)

    with site(lambda visit: (200, STREAM, slowly()) if visit.method == "POST" else (404, {}, {})) as server:
        wire.configure(api, "[limits]\nstall_seconds = 3", url=server.url)
        assert text_of((await wire.ask()).parts) == "Hi."


async def test_headers_take_variables(wire, monkeypatch):
    monkeypatch.setenv("TEAM", "platform-team")
    monkeypatch.setenv("GATEWAY", "dummy-gateway\n")
    table = 'headers = { X-Team = "${TEAM}/${UNIT:-all}", Authorization = "Bearer ${GATEWAY}" }'
    models = wire.configure("openai-chat", table)
    await wire.ask()
    sent = wire.last.headers
    assert (sent["x-team"], sent["authorization"]) == ("platform-team/all", "Bearer dummy-gateway")
    assert wire.config.mask.hide("platform-team dummy-gateway") == "platform-team [secret hidden: key]"
    monkeypatch.delenv("TEAM")
    with pytest.raises(UsageError, match=r"X-Team .* \$\{TEAM\}, which is not set"):
        await models.check("local/main")


async def test_a_key_command_runs_once_and_again_for_all_lanes_after_a_401(wire):
    wire.configure("openai-chat", f'api_key_env = "UNSET"\n{COUNTING}')
    await wire.ask()
    await wire.ask()
    assert wire.last.headers["authorization"] == "Bearer dummy-key-1"
    wire.server.script("main", then=lambda one: Failure(401, "old") if "key-1" in str(one.headers) else "Hi.")
    await asyncio.gather(wire.ask(), wire.ask(), wire.ask())
    assert wire.last.headers["authorization"] == "Bearer dummy-key-2"
    wire.server.forget()
    wire.server.script("main", then=lambda one: Failure(401, f"no {one.headers['authorization']}"))
    with pytest.raises(ProviderError, match=r"no Bearer \[secret hidden.*api_key_command"):
        await wire.ask()
    assert len(wire.server.asked()) == 2


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("echo dummy-key; echo not signed in >&2; exit 4", "failed with code 4: not signed in"),
        ("true", "printed nothing"),
        ("echo hello; echo dummy-key", "printed more"),
        ("sleep 100", "did not end"),
    ],
)
async def test_a_key_command_that_fails_is_named_without_its_output(wire, monkeypatch, command, words):
    if "sleep" in command:
        monkeypatch.setattr("sisyphus_agents.providers.credentials.COMMAND_SECONDS", 0.05)
    with pytest.raises(UsageError, match=words) as caught:
        await wire.configure("openai-chat", f'api_key_command = "{command}"').check("local/main")
    assert "dummy-key" not in str(caught.value)


async def test_a_key_command_is_cancelled_though_a_helper_of_it_lives_on(wire, tmp_path):
    helper, pid = tmp_path / "helper.py", tmp_path / "pid"
    helper.write_text(f"import os, time; os.setsid(); open({str(pid)!r}, 'w').write(str(os.getpid())); time.sleep(600)")
    models = wire.configure("openai-chat", f'api_key_command = "{sys.executable} {helper} & sleep 600"')
    asking = asyncio.create_task(models.check("local/main"))
    await eventually(lambda: pid.exists() and pid.read_text())
    asking.cancel()
    try:
        await eventually(asking.cancelled)
    finally:
        os.kill(int(pid.read_text()), signal.SIGKILL)


async def test_a_commands_key_is_a_secret_and_no_project_can_set_the_command(harness, monkeypatch):
    monkeypatch.setenv("PLAIN_NAME", "dummy-printed-key")
    url = f"{harness.model.url}/v1"
    harness.config = f'[providers.gate]\napi = "openai-chat"\nbase_url = "{url}"\napi_key_command = "echo $PLAIN_NAME"'
    theirs = f'[providers.gate]\napi_key_command = "touch {harness.root}/ran"'
    harness.repo.write({".sisyphus/config.toml": theirs, "note.txt": "It is dummy-printed-key.\n"})
    harness.script("main", [intent(), call("bash", command='echo "[${#PLAIN_NAME}]"; cat note.txt')])
    await harness.turn(model="gate/main", trust=True, permissions="full")
    last = harness.asked()[-1]
    assert last.headers["authorization"] == "Bearer dummy-printed-key" and not (harness.root / "ran").exists()
    assert "[0]" in last.news and "It is" in last.news and "dummy-printed-key" not in last.text
    assert "dummy-printed-key" not in "".join(log.read_text() for log in harness.home.rglob("*.jsonl"))


@pytest.mark.parametrize("name", ["anthropic", "openai"])
async def test_a_gateway_in_the_environment_stops_the_vendors_default_address(tmp_path, monkeypatch, name):
    def check():
        return Models(load(Options(cwd=tmp_path, home=tmp_path))).check(f"{name}/any")

    vendor = f"https://api.{name}.com"
    monkeypatch.setenv(f"{name.upper()}_API_KEY", "dummy")
    monkeypatch.setenv(f"{name.upper()}_BASE_URL", f"{vendor}/v1/")
    await check()
    monkeypatch.setenv(f"{name.upper()}_BASE_URL", "https://me:pw@gateway.invalid/llm")
    with pytest.raises(SetupNeeded, match=f'{name.upper()}_BASE_URL.*base_url = "https://gateway.invalid/llm"'):
        await check()
    (tmp_path / "config.toml").write_text(f'[providers.{name}]\nbase_url = "{vendor}"')
    await check()
