"""An editor is told that a login is needed, and how to get one."""

import functools

import pytest

from acp import RequestError, schema
from sisyphus_agents.client.client import Client
from sisyphus_tui.acp.agent import AcpAgent
from sisyphus_tui.cli.arguments import parse
from sisyphus_tui.cli.servers import options_in


async def test_an_editor_is_offered_a_login_until_there_is_a_key(harness, monkeypatch):
    agent = AcpAgent(
        functools.partial(options_in, harness.options()), await Client.start(harness.options(), embedded=True)
    )
    with_terminal = schema.ClientCapabilities(auth=schema.AuthCapabilities(terminal=True))
    (terminal,) = (await agent.initialize(1, with_terminal)).auth_methods
    (plain,) = (await agent.initialize(1)).auth_methods
    assert terminal.type == "terminal" and parse(["acp", *terminal.args]).login and "--login" in plain.description
    monkeypatch.delenv("TEST_MODEL_KEY")
    for attempt in (agent.new_session(str(harness.repo.path), []), agent.authenticate(plain.id)):
        with pytest.raises(RequestError, match="no key") as caught:
            await attempt
        assert caught.value.code == RequestError.auth_required().code
    (harness.home / "keys.toml").write_text('local = "dummy"')
    assert await agent.authenticate(plain.id) == schema.AuthenticateResponse()
    with pytest.raises(RequestError, match="no way to log in"):
        await agent.authenticate("other")
    await agent.close()
