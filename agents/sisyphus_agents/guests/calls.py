"""One of a guest's tool calls, put together from its updates and described in our terms."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from acp import schema
from sisyphus_agents.config.paths import seen_from
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.workspace.files.diffs import unified

Update = schema.ToolCallStart | schema.ToolCallUpdate
_NAMES = {"execute": "bash", "switch_mode": "mode", "other": "tool"}  # any other kind is its own name
_FENCED = re.compile(r"(`{3,})\w*\n(.*?)\n?\1\s*", re.DOTALL)
_PATH_IN_COMMAND = re.compile(r"[~/][\w./-]+")
_MOST_PATHS = 20
_OUTPUT_KEYS = ("aggregated_output", "output", "stdout", "error")  # ACP leaves the raw output's form to the guest


@dataclass
class GuestCall:
    cwd: Path
    id: str = ""  # ours, once the call is shown
    kind: str = "other"
    title: str = ""
    status: str = "pending"
    given: dict[str, Any] = field(default_factory=dict)
    locations: list[str] = field(default_factory=list)
    edits: list[schema.FileEditToolCallContent] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    raw_output: Any = None
    refusal: str = ""  # why our gate did not permit it

    def take(self, update: Update) -> None:
        """Take in an update. Whatever it leaves out stays as it was."""
        self.kind = update.kind or self.kind
        self.title = update.title or self.title
        self.status = update.status or self.status
        if isinstance(update.raw_input, dict) and update.raw_input:
            self.given = update.raw_input
        if update.raw_output is not None:
            self.raw_output = update.raw_output
        if update.locations:
            self.locations = [location.path for location in update.locations]
        if update.content:
            self._take_content(update.content)

    @property
    def is_known(self) -> bool:
        """Say whether there is enough to show. A guest may announce a call while its model still writes it."""
        if self.status != "pending":
            return True
        if self.kind == "execute":
            return bool(self._given_command)
        return bool(self.given or self.locations or self.edits)

    @property
    def is_over(self) -> bool:
        return self.status in ("completed", "failed")

    @property
    def command(self) -> str:
        """Return the shell command that it runs, if it runs one."""
        command = self._given_command
        if isinstance(command, list):
            words = [str(word) for word in command]
            return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else shlex.join(words)
        if self.kind != "execute":
            return ""
        return command if isinstance(command, str) else self.title

    @property
    def paths(self) -> list[Path]:
        named = [*self.locations, *(edit.path for edit in self.edits)]
        named += [path for key in ("file_path", "path") if isinstance(path := self.given.get(key), str) and path]
        return list(dict.fromkeys(self.cwd / path for path in map(encodable, named) if "\0" not in path))

    @property
    def mentioned_paths(self) -> list[Path]:
        """Return its paths, and the first words of its command that look like one."""
        words = _PATH_IN_COMMAND.findall(self.command.replace("$HOME/", "~/"))[:_MOST_PATHS]
        return [*self.paths[:_MOST_PATHS], *(self.cwd / os.path.expanduser(word) for word in words)]

    @property
    def name(self) -> str:
        return "bash" if self.command else _NAMES.get(self.kind, self.kind)

    @property
    def summary(self) -> str:
        if self.command:
            return self.command
        title = self.title.replace(f"{self.cwd}/", "")
        verb, _, rest = title.partition(" ")
        return rest if rest and verb.lower() in (self.name, "write") else title

    @property
    def arguments(self) -> str:
        return json.dumps({"command": self.command} if self.command else self.given)

    @property
    def succeeded(self) -> bool:
        exit_code = self.raw_output.get("exit_code") if isinstance(self.raw_output, dict) else None
        return self.status == "completed" and not exit_code and not self.refusal

    @property
    def output(self) -> str:
        raw = self.raw_output
        if isinstance(raw, dict):
            raw = next((raw[key] for key in _OUTPUT_KEYS if raw.get(key)), "")
        if isinstance(raw, str) and raw:
            return raw
        return "\n".join(fenced[2] if (fenced := _FENCED.fullmatch(text)) else text for text in self.texts)

    def diff(self, path: Path | None = None) -> str:
        """Return the diff of one file, or of all, as the guest describes it."""
        edits = [edit for edit in self.edits if path in (None, self.cwd / edit.path)]
        return "".join(
            unified(seen_from(self.cwd, self.cwd / edit.path), edit.old_text, edit.new_text) for edit in edits
        )

    @property
    def _given_command(self) -> object:
        return self.given.get("command") or self.given.get("cmd")

    def _take_content(self, content: Sequence[object]) -> None:
        edits = [item for item in content if isinstance(item, schema.FileEditToolCallContent)]
        self.edits = edits or self.edits
        blocks = [item.content for item in content if isinstance(item, schema.ContentToolCallContent)]
        self.texts = [block.text for block in blocks if isinstance(block, schema.TextContentBlock)]
