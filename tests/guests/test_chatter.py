"""Outside a prompt, a guest's messages do not stand in for the answer that it owes."""

import json

import pytest

from support.guests import needs_sandbox

pytestmark = needs_sandbox
GREETING = json.dumps({"jsonrpc": "2.0", "id": 0, "result": {"protocolVersion": 1}})
NOTE = json.dumps({"jsonrpc": "2.0", "method": "_log", "params": {}})
CHATTER = f"while :; do echo '{NOTE}'; sleep 0.1; done"


@pytest.mark.parametrize("script", [CHATTER, f"read line; echo '{GREETING}'; {CHATTER}"], ids=["greeting", "session"])
async def test_a_guest_that_chatters_but_never_answers_is_stopped(harness, script):
    harness.config = f"[guests.shell]\ncommand = {json.dumps(['sh', '-c', script])}\n[limits]\nstall_seconds = 2\n"
    session = await harness.open(model="guest/shell")
    ended = await session.turn()
    assert ended.status == "error" and "sent messages but no answer within 2 seconds" in ended.reason
