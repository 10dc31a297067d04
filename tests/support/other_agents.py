"""Stands in for Claude Code or Codex: it gives the hook their input, and edits files between the calls."""

import json

from sisyphus_agents.config.other_agents import OTHER_AGENTS
from sisyphus_agents.engine.hook.run import answer

FEE = "def fee(grams):\n    return grams // 1000\n"
MENDED = "def fee(grams):\n    return (grams + 999) // 1000\n"
TESTS = (
    "from fee import fee\n\n\ndef test_whole():\n    assert fee(2000) == 2\n\n\n"
    "def test_begun():\n    assert fee(1500) == 2\n"
)
RED_PROJECT = {".gitignore": "__pycache__/\n", "pytest.ini": "[pytest]\n", "fee.py": FEE, "test_fee.py": TESTS}


class OtherAgent:
    def __init__(self, repo, name="claude", session="first", review=False):
        self.repo = repo
        self.cwd = repo.path
        self.transcript = repo.path.parent / f"{session}.jsonl"
        self._agent = OTHER_AGENTS[name]
        self._session = session
        self._review = review
        self._was_sent_back = False

    def call(self, event, **fields):
        given = {"session_id": self._session, "cwd": str(self.cwd), "transcript_path": str(self.transcript)}
        given |= {"hook_event_name": event, "permission_mode": "default", **fields}
        return json.loads(answer(self._agent, json.dumps(given).encode(), review=self._review).encode() or "{}")

    def prompt(self, text="Round each begun kilo up."):
        self._was_sent_back = False
        return self.call("UserPromptSubmit", prompt=text)

    def stop(self, reply="Done."):
        said = self.call("Stop", stop_hook_active=self._was_sent_back, last_assistant_message=reply)
        self._was_sent_back = "decision" in said
        return said

    def turn(self, files, text="Round each begun kilo up.", reply="Done."):
        assert self.prompt(text) == {}
        self.repo.write(files)
        return self.stop(reply)
