"""The permission rules over a scratch repository, with or without a sandbox whatever this machine has."""

from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.places import Places
from sisyphus_agents.loop.decisions import Allow, PermissionContext
from sisyphus_agents.loop.permissions import Permissions
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.tools.workspace import Workspace
from sisyphus_agents.workspace.secrets import Secrets
from sisyphus_agents.workspace.shell import Shell
from support.repo import Repo
from support.turns import ledger_in_a_turn


class ProbedShell(Shell):
    kind = ""

    async def sandbox(self):
        return self.kind


class Court:
    def __init__(self, path, settings=""):
        self.repo = Repo(path, {"README.md": "Hello.\n", "src/a.py": "a = 1\n", ".gitignore": ".env\n*.db\n*.tmp\n"})
        self.repo.write({".env": "TOKEN=1\n", "data.db": "rows"})
        home = Places.find(path).config
        home.mkdir(exist_ok=True)
        (home / "config.toml").write_text(settings)
        self.config = load(Options(cwd=path))
        root, secrets = self.config.places.root, Secrets(self.config)
        self.workspace = Workspace(
            root, ProbedShell(self.config, secrets, root), secrets, ledger_in_a_turn(self.config.places)
        )
        self.restart()

    def restart(self, *allow):
        self.permissions = Permissions(self.config, allow)

    def context(self, mode="workspace", sandbox=True, locked=None, in_lane=False):
        self.workspace.shell.kind = "bubblewrap" if sandbox else ""
        return PermissionContext(mode, locked, self.workspace.root, self.workspace, in_lane)

    async def judge(self, effect, *args, **kwargs):
        return await self.permissions.judge(effect, self.context(*args, **kwargs))

    async def outcome(self, effect, *args, **kwargs):
        """In short: `refused`, `allow` or `ask`; for a command, `[ask:](boxed|host)[-ro]`."""
        try:
            ruling = await self.judge(effect, *args, **kwargs)
        except Refusal:
            return "refused"
        if not (confinement := ruling.confinement):
            return "allow" if isinstance(ruling, Allow) else "ask"
        place = ("boxed" if confinement.sandboxed else "host") + ("" if confinement.writes else "-ro")
        return place if isinstance(ruling, Allow) else f"ask:{place}"
