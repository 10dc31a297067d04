"""Bedrock, Vertex and Azure, through the SDKs' own clients, with the clouds' sign-ins played on loopback."""

import base64
import json
import os
import struct
import sys
import zlib

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.messages import Usage, text_of
from sisyphus_agents.providers.base import ProviderError
from support.site import STREAM, as_stream, reply_events, site

BEDROCK_MODEL = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"


def frame(event):
    """In AWS's event stream encoding."""
    fields = {b":message-type": b"event", b":event-type": b"chunk"}
    head = b"".join(bytes([len(name)]) + name + struct.pack(">BH", 7, len(one)) + one for name, one in fields.items())
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    sizes = struct.pack(">II", 16 + len(head) + len(payload), len(head))
    message = sizes + struct.pack(">I", zlib.crc32(sizes)) + head + payload
    return message + struct.pack(">I", zlib.crc32(message))


def answer(visit):
    if visit.path == "/token":
        return 200, {}, {"access_token": "minted-token", "expires_in": 3600}
    if visit.path.startswith("/model/"):
        return 200, {"content-type": "application/vnd.amazon.eventstream"}, map(frame, reply_events("messages"))
    api = next((name for name in ("chat", "responses") if f"/{name}" in visit.path), "messages")
    return 200, STREAM, as_stream(api)


@pytest.fixture
def cloud(wire, monkeypatch, loopback_only):
    """No library may look for a metadata service, or for a sign-in other than the test's own."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(wire.home / "google.json"))
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "AzureCliCredential")
    monkeypatch.setenv("MY_KEY", "dummy-cloud-key")
    for maker in ("ANTHROPIC", "OPENAI"):
        for name in ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID"):
            monkeypatch.setenv(f"{maker}_{name}", "ambient")
        monkeypatch.setenv(f"{maker}_CUSTOM_HEADERS", "X-Secret: ambient\nAuthorization: ambient\napi-key: ambient")
    with site(answer) as server:

        async def ask(api, table, model="main", path=""):
            wire.configure_table(f'api = "{api}"\nbase_url = "{server.url}{path}"\n{table}')
            assert text_of((await wire.ask(model=f"local/{model}")).parts) == "Hi."
            assert "ambient" not in str(server.visits[-1].headers)
            return server.visits[-1]

        ask.url = server.url
        yield ask


async def test_bedrock_signs_with_aws_credentials(cloud, wire, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "DUMMYID")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-secret")
    seen = await cloud("anthropic", 'cloud = "bedrock"\nregion = "eu-west-1"', BEDROCK_MODEL)
    assert seen.path == f"/model/{BEDROCK_MODEL}/invoke-with-response-stream"
    assert seen.headers["authorization"].startswith("AWS4-HMAC-SHA256 Credential=DUMMYID/")
    assert "/eu-west-1/bedrock/" in seen.headers["authorization"]
    assert not seen.body.keys() & {"model", "stream", "cache_control"}
    assert seen.body["anthropic_version"] == "bedrock-2023-05-31"
    assert "cache_control" in seen.body["messages"][-1]["content"][-1]
    assert wire.models.cost(f"local/{BEDROCK_MODEL}", Usage(1000, 10)) > 0
    assert wire.models.info(f"local/{BEDROCK_MODEL}").window >= 200_000


async def test_bedrock_takes_a_key(cloud, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    seen = await cloud("anthropic", 'cloud = "bedrock"\napi_key_env = "MY_KEY"')
    assert seen.headers["authorization"] == "Bearer dummy-cloud-key"


async def test_vertex_finds_the_default_credentials_and_their_project(cloud, wire):
    pem = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "project_id": "shop", "client_email": "a@shop.invalid"}
    wire.home.mkdir()
    (wire.home / "google.json").write_text(
        json.dumps(account | {"private_key": pem.decode(), "token_uri": f"{cloud.url}/token"})
    )
    seen = await cloud("anthropic", 'cloud = "vertex"', "claude-opus-4-5@20251101", "/v1")
    assert seen.path.startswith("/v1/projects/shop/locations/global/publishers/anthropic/models/claude-opus-4-5")
    assert seen.headers["authorization"] == "Bearer minted-token" and "cache_control" not in seen.body
    assert wire.models.cost("local/claude-opus-4-5@20251101", Usage(1000, 10)) > 0


async def test_vertex_takes_a_commands_token(cloud):
    seen = await cloud("anthropic", 'cloud = "vertex"\nproject = "p"\nregion = "eu"\napi_key_command = "echo printed"')
    assert "/projects/p/locations/eu/" in seen.path and seen.headers["authorization"] == "Bearer printed"


@pytest.mark.parametrize(
    ("api", "given", "path"),
    [
        ("anthropic", "/anthropic/v1/messages", "/anthropic/v1/messages"),
        ("openai-responses", "/openai/v1/", "/openai/responses?api-version=2025-04-01-preview"),
        ("openai-chat", "", "/openai/deployments/main/chat/completions?api-version=2025-04-01-preview"),
    ],
)
async def test_azure_takes_a_key_or_an_entra_token(cloud, api, given, path):
    seen = await cloud(api, 'cloud = "azure"\napi_key_env = "MY_KEY"', path=given)
    assert (seen.path, seen.headers["api-key"], seen.headers.get("authorization")) == (path, "dummy-cloud-key", None)
    seen = await cloud(api, 'cloud = "azure"\napi_key_command = "echo eyJdummy"', path=given)
    assert (seen.headers["authorization"], seen.headers.get("api-key")) == ("Bearer eyJdummy", None)


async def test_azure_without_a_key_uses_the_sign_in_of_its_tool(cloud, tmp_path, monkeypatch):
    (tmp_path / "az").write_text("""#!/bin/sh\necho '{"accessToken": "from-az", "expires_on": 9999999999}'""")
    (tmp_path / "az").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert (await cloud("openai-responses", 'cloud = "azure"')).headers["authorization"] == "Bearer from-az"


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('cloud = "bedrock"', "needs a region"),
        ('cloud = "bedrock"\nregion = "us-west-2"', "AWS credentials.*Sign in"),
        ('cloud = "vertex"', "google.json was not found"),
        ('cloud = "vertex"\napi_key_env = "MY_KEY"', "needs a project"),
    ],
)
async def test_what_is_missing_is_named_and_not_retried(cloud, table, words):
    with pytest.raises(ProviderError, match=words) as caught:
        await cloud("anthropic", table)
    assert caught.value.kind == "fatal"


async def test_a_missing_extra_is_named(cloud, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(ProviderError, match=r"sisyphus-tui\[bedrock\]"):
        await cloud("anthropic", 'cloud = "bedrock"')


@pytest.mark.parametrize(
    ("table", "words"),
    [('api = "openai-chat"\ncloud = "bedrock"', "takes api"), ('api = "anthropic"\ncloud = "azure"', "base_url")],
)
def test_a_table_that_cannot_work_is_refused(tmp_path, table, words):
    (tmp_path / "config.toml").write_text(f"[providers.mine]\n{table}")
    with pytest.raises(UsageError, match=f"config.toml: providers.mine: .*{words}"):
        load(Options(cwd=tmp_path, home=tmp_path))
