"""Makes a session's workspace a site at which the proof can run."""

import asyncio

from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.changes.snapshots import Snapshot
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.decisions import Allow, PermissionContext
from sisyphus_agents.loop.gate import admit_program
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.local_services import offer_ports
from sisyphus_agents.proof.site import InPlace, Site
from sisyphus_agents.protocol.events import CheckProgress
from sisyphus_agents.protocol.records import Mode
from sisyphus_agents.store import index
from sisyphus_agents.tools.effects import Runs
from sisyphus_agents.workspace.confinement import Confinement


def commands_run(runtime: Runtime) -> tuple[str, ...]:
    """Return this turn's shell commands that had write access."""
    return tuple(run.command for agent in runtime.agents.values() for run in agent.commands if run.could_write)


def site_of(runtime: Runtime, agent: Agent) -> Site:
    """Return the site of an agent's workspace, where checks run in place and pass the gate."""
    workspace = agent.workspace
    ledger = workspace.ledger

    async def may_leave_unasked(check: CheckSpec) -> bool:
        context = PermissionContext(runtime.mode, None, check.cwd, workspace, agent.is_lane)
        return isinstance(await runtime.permissions.judge(Runs(check.command, unsandboxed=True), context), Allow)

    async def permit(check: CheckSpec, *, outside_sandbox: bool) -> Confinement:
        missed_ports = workspace.shell.missed_services(check.command).ports
        if outside_sandbox and missed_ports and not await may_leave_unasked(check):
            outside_sandbox = not await offer_ports(runtime, check.name, missed_ports)
        effect = Runs(check.command, unsandboxed=outside_sandbox, vouched=check.configured and not outside_sandbox)
        confinement = await admit_program(runtime, effect, check.cwd, within=agent)
        assert confinement
        return confinement

    granted: dict[tuple[str, Mode], Confinement] = {}
    asking = asyncio.Lock()

    async def permit_example(command: str) -> Confinement:
        """An example runs many times, and the user is asked about it once at most."""
        async with asking:
            key = command, runtime.mode
            if key not in granted:
                confinement = await admit_program(runtime, Runs(command, on_copy=True), workspace.root, within=agent)
                assert confinement
                granted[key] = confinement
            return granted[key]

    async def snapshot() -> Snapshot:
        taken = await ledger.run(lambda recorder: recorder.observe())
        if taken is None:
            raise OSError("there is no snapshot of this folder")
        return taken

    def show_progress(progress: CheckProgress) -> None:
        runtime.emit(progress)

    places = runtime.config.places
    return Site(
        root=workspace.root,
        data=places.project_data,
        screenshots=index.screenshots_of(runtime.journal.path),
        shell=workspace.shell,
        objects=Objects(places),
        snapshot=snapshot,
        is_secret=workspace.secrets.is_secret,
        permit=permit,
        permit_example=permit_example,
        on_progress=show_progress,
        in_place=InPlace(ledger.checking, ledger.tree, lambda: commands_run(runtime)),
    )
