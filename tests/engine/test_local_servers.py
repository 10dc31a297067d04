"""The user's own services, which the sandbox hides, and the agent's servers, which the user may not reach."""

import socket
import sys

import pytest

from sisyphus_agents.config.layers import load
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Answer, Prompt
from support.harness import eventually, intent
from support.model import call
from support.projects import PYTEST, set_up


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as service:
        yield service.getsockname()[1]


async def open_sandboxed(harness):
    driver = await harness.open()
    if await driver.session._hub.runtime.workspace.shell.sandbox() != "bubblewrap":
        pytest.skip("bubblewrap does not run here")
    return driver


async def test_one_answer_lets_a_check_reach_its_service_from_then_on(harness, monkeypatch, taken_port):
    test = f"import socket\n\n\ndef test_service():\n    socket.create_connection(('127.0.0.1', {taken_port}))\n"
    set_up(harness, monkeypatch, PYTEST, {"test_service.py": test})
    harness.script(
        "main",
        [intent("fix"), call("read", path=PYTEST.code)],
        call("edit", path=PYTEST.code, old=PYTEST.fix[0], new=PYTEST.fix[1]),
    )
    driver = await open_sandboxed(harness)
    driver.submit(Prompt("Round up."))
    asked = await driver.next(ev.Asked)
    assert f"needs port {taken_port}" in asked.title
    driver.submit(Answer(asked.id, "once", asked.options[0]))
    assert (await driver.rest()).status == "verified"
    assert load(harness.options()).settings.sandbox.ports == (taken_port,)


@pytest.mark.parametrize("is_taken", [False, True])
async def test_agent_is_told_whether_the_user_can_reach_its_server(harness, taken_port, is_taken):
    port = taken_port if is_taken else 0
    serve = f"{sys.executable} -m http.server -b 127.0.0.1 {port}"
    harness.script("main", [intent("operate"), call("bash", command=serve, background=True)])
    driver = await open_sandboxed(harness)
    await driver.turn()
    [news] = await eventually(lambda: [e.text for e in driver.all(ev.MessageQueued) if "your server" in e.text])
    assert (f"cannot reach your server on port {port}" if is_taken else "can open your server at http://") in news
