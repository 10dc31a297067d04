"""Scripts the guest `guest/test`, which is `guest_agent.py` in the real sandbox."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from support.processes import descendants

MODEL = "guest/test"
needs_sandbox = pytest.mark.skipif(not shutil.which("bwrap"), reason="a guest needs bubblewrap")


class ScriptedGuest:
    def __init__(self):
        self.folder = Path.home() / ".test-guest"
        self.folder.mkdir()
        self.script()

    def table(self, more=""):
        command = [sys.executable, str(Path(__file__).with_name("guest_agent.py")), str(self.folder)]
        return f'[guests.test]\ncommand = {json.dumps(command)}\nfolders = ["~/.test-guest"]\n{more}\n'

    def script(self, *prompts, **start):
        """Give a list of steps for each prompt. A step is the name of one of the agent's methods and its arguments."""
        (self.folder / "script.json").write_text(json.dumps({"prompts": prompts, **start}))

    def heard(self, kind):
        file = self.folder / "heard.jsonl"
        whole_lines = file.read_text().split("\n")[:-1] if file.exists() else []
        return [row for row in map(json.loads, whole_lines) if row["kind"] == kind]

    @property
    def prompts(self):
        return [row["text"] for row in self.heard("prompt")]

    @property
    def sessions(self):
        """The session that each prompt went to."""
        return [row["session"] for row in self.heard("prompt")]


def processes_with(word):
    return descendants(lambda process: word in " ".join(process.cmdline()))
