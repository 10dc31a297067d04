import json

import pytest

from sisyphus_agents.protocol import events as ev


class Project:
    """A project with Claude Code's settings, and a `record` hook that keeps what it is given."""

    def __init__(self, harness):
        self.harness, self.settings, self._log = harness, {"hooks": {}}, harness.root / "heard"
        self.record = f"cat >>{self._log}"

    def hook(self, event, command, matcher="", **more):
        group = {"matcher": matcher, "hooks": [{"type": "command", "command": command, **more}]}
        self.settings["hooks"].setdefault(event, []).append(group)
        self.save()

    def reply(self, event, matcher="", **fields):
        self.hook(event, f"echo '{json.dumps(fields)}'", matcher)

    def rules(self, **rules):
        self.settings["permissions"] = rules
        self.save()

    def save(self):
        self.harness.repo.write({".claude/settings.json": "\ufeff" + json.dumps(self.settings) + "\r\n"})

    async def turn(self, text="Do the work.", **options):
        return await self.harness.turn(text, **{"trust": True, "permissions": "full"} | options)

    @property
    def heard(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()] if self._log.exists() else []

    @property
    def results(self):
        return self.harness.last.all(ev.ToolFinished)

    @property
    def notices(self):
        return [notice.text for notice in self.harness.last.all(ev.Notice)]


@pytest.fixture
def project(harness):
    return Project(harness)
