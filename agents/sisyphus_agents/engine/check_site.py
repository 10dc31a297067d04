"""Where `sisyphus check` runs the proof: on copies of the project, under the user's rules, with nobody to ask."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sisyphus_agents.changes.ledger import Ledger
from sisyphus_agents.changes.snapshots import NoSnapshot, Snapshot, Snapshots
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.config.claude_settings import settings_files
from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.options import Options
from sisyphus_agents.loop.decisions import Allow, PermissionContext
from sisyphus_agents.loop.permissions import Permissions
from sisyphus_agents.proof.site import Site
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.store import index
from sisyphus_agents.store.journal import Journal
from sisyphus_agents.tools.effects import Runs
from sisyphus_agents.tools.workspace import Workspace
from sisyphus_agents.workspace.confinement import Confinement
from sisyphus_agents.workspace.secrets import Secrets
from sisyphus_agents.workspace.shell import Shell

if TYPE_CHECKING:
    from sisyphus_agents.features.hooks.settings import Guards


class CheckSite:
    def __init__(
        self,
        config: Config,
        options: Options,
        on_event: Callable[[ev.Event], None],
        *,
        examples_are_approved: bool = False,
    ) -> None:
        """Blocks. The examples of a session are approved, since they have run there."""
        places = config.places
        self._config = config
        self._on_event = on_event
        self._mode = options.permissions or config.settings.permissions
        self._permissions = Permissions(config, options.allow)
        self._guards = _guards_of(config)
        self._secrets = Secrets(config)
        self._secrets.sources.learn_nearby()
        self._snapshots = Snapshots(places, places.root)
        self._examples_are_approved = examples_are_approved
        self._taken: Snapshot | None = None
        self._taking_snapshot = asyncio.Lock()
        self.shell = Shell(config, self._secrets, places.root)
        # The permission rules ask a ledger what could be restored. Nothing is ever written to this one's log.
        self._journal = Journal(index.new_path(places), config.mask)
        self._workspace = Workspace(places.root, self.shell, self._secrets, Ledger(places, places.root, self._journal))

    @property
    def is_confined(self) -> bool:
        return self._mode != "full"

    @property
    def warnings(self) -> list[str]:
        ignored = ", ".join(self._config.ignored)
        untrusted = [f"Ignoring {ignored}: this folder is not trusted. Pass --trust to use them."] if ignored else []
        return [*self._config.warnings, *untrusted, *(self._guards.faults if self._guards else ())]

    async def sandbox_warnings(self) -> list[str]:
        is_missing = self.is_confined and not await self.shell.sandbox()
        return [f"The checks run with no sandbox. {self.shell.remedy}"] if is_missing else []

    def site(self) -> Site:
        return Site(
            root=self._workspace.root,
            data=self._config.places.project_data,
            shell=self.shell,
            objects=self._snapshots.objects,
            snapshot=self._snapshot,
            is_secret=self._secrets.is_secret,
            permit=self._permit,
            permit_example=self._permit_example,
            on_progress=self._show_progress,
        )

    async def close(self) -> None:
        await self.shell.close()
        self._journal.close()

    async def _snapshot(self) -> Snapshot:
        """Nothing here writes in the project, so one snapshot serves the whole proof."""
        try:
            async with self._taking_snapshot:
                self._taken = self._taken or await asyncio.to_thread(self._snapshots.take)
                return self._taken
        except NoSnapshot as reason:
            raise OSError(str(reason)) from None

    async def _permit(self, check: CheckSpec, *, outside_sandbox: bool) -> Confinement:
        """The user asked for the checks, so each runs unless a rule forbids it or would have them asked."""
        effect = Runs(check.command, unsandboxed=outside_sandbox, vouched=not outside_sandbox)
        return await self._judge(effect, check.cwd)

    async def _permit_example(self, command: str) -> Confinement:
        """The user asked for these runs too. But with no sandbox, a model's command needs their own approval."""
        is_vouched = self._examples_are_approved or bool(await self.shell.sandbox())
        return await self._judge(Runs(command, vouched=is_vouched, on_copy=True), self._workspace.root)

    async def _judge(self, effect: Runs, cwd: Path) -> Confinement:
        for rule in (*self._guards.deny, *self._guards.ask) if self._guards else ():
            if await asyncio.to_thread(rule.covers_command, effect.command):
                raise Refusal(f"Your settings do not let it run unasked: {rule.text}.")
        decision = await self._permissions.judge(
            effect, PermissionContext(self._mode, None, cwd, self._workspace, False)
        )
        if not isinstance(decision, Allow):
            raise Refusal(f"This needs your approval, and nobody can be asked: {decision.title}.")
        assert decision.confinement
        return decision.confinement

    def _show_progress(self, progress: ev.CheckProgress) -> None:
        hide = self._config.mask.hide
        self._on_event(replace(progress, output=hide(progress.output), test=hide(progress.test)))


def _guards_of(config: Config) -> "Guards | None":
    """Return the user's deny and ask rules. Reading them loads every feature, so it is done only if there are any."""
    if not any(path.exists() for path in settings_files(config.places.root, with_project=True)):
        return None
    from sisyphus_agents.features.hooks import settings

    return settings.load(config)
