"""What Claude Code and Codex send to a hook, and what they take back. Both use the same shapes."""

import json

import msgspec

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.text import encodable, printable


class _Call(Data, frozen=True, kw_only=True, tag_field="hook_event_name"):
    session_id: str
    cwd: str
    transcript_path: str | None = None
    agent_id: str | None = None  # a subagent's; its work is part of the main agent's turn


class UserPromptSubmit(_Call, frozen=True, kw_only=True):
    prompt: str


class Stop(_Call, frozen=True, kw_only=True):
    stop_hook_active: bool = False  # some hook has sent the agent back in this turn
    last_assistant_message: str | None = None


Call = UserPromptSubmit | Stop


class Answer(Data, frozen=True):
    for_user: str = ""
    for_agent: str = ""  # sends it back to work

    def encode(self) -> str:
        """Return what the hook prints. Other text than JSON would be added to the agent's prompt."""
        fields: dict[str, str] = {}
        if self.for_agent:
            fields |= {"decision": "block", "reason": encodable(printable(self.for_agent))}
        if self.for_user:
            fields |= {"systemMessage": encodable(printable(f"sisyphus: {self.for_user}"))}
        return json.dumps(fields) if fields else ""


def read_call(given: bytes) -> Call:
    """Raises UsageError."""
    try:
        # The standard decoder takes a BOM, and the half of a character that JavaScript leaves where it cuts a text.
        call: Call = msgspec.convert(json.loads(given), Call)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"the hook's input has a shape that this version does not know ({error})") from None
    return call
