"""Finds the system's sandbox, and prepares a program to run with exactly the rights that it was granted."""

import asyncio
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.trust import new_note
from sisyphus_agents.git.checkout.variables import redirected
from sisyphus_agents.git.variables import without_repository
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.workspace.confinement import AS_THE_USER, Confinement
from sisyphus_agents.workspace.environment import project_variables, with_extra
from sisyphus_agents.workspace.processes.process import Launch, Process, within
from sisyphus_agents.workspace.processes.scratch import Scratch
from sisyphus_agents.workspace.sandbox import remedies, seatbelt
from sisyphus_agents.workspace.sandbox.bubblewrap import Bubblewrap
from sisyphus_agents.workspace.sandbox.caches import cache_variables
from sisyphus_agents.workspace.sandbox.forwarding import Forwarding
from sisyphus_agents.workspace.sandbox.git import ENV_ATTRIBUTES
from sisyphus_agents.workspace.sandbox.guests import for_guest, inherited_variables
from sisyphus_agents.workspace.sandbox.network import Network, host_ports
from sisyphus_agents.workspace.sandbox.policy import Policies, Policy
from sisyphus_agents.workspace.secrets import Secrets

# Nobody is at the keyboard, so whatever would wait for one fails at once.
_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER", "GH_PAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_SEQUENCE_EDITOR"), "false"),
    "GIT_EDITOR": "true",  # takes the message that git proposes, and aborts where there is none
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
    "TERM": "dumb",
}
# It tells a command that an agent reads its output, so that `sisyphus check` does not say how to waive.
AGENT_VARIABLE = "SISYPHUS_AGENT"


class Sandbox:
    def __init__(self, config: Config, secrets: Secrets, scratch: Scratch) -> None:
        self.remedy = ""
        self._config, self._secrets, self._scratch = config, secrets, scratch
        self._policies = Policies(config, secrets, scratch)
        self._network = Network()
        self.forwarding = Forwarding(self._network, _ports_in_use(config))
        self._bubblewrap: Bubblewrap | None = None
        self._probing: asyncio.Task[str] | None = None

    async def kind(self) -> str:
        self._probing = self._probing or asyncio.create_task(self._probe())
        return await asyncio.shield(self._probing)

    async def prepare(
        self,
        argv: Sequence[str],
        root: Path,
        cwd: Path,
        confinement: Confinement,
        extra: Mapping[str, str],
        own_network: bool = False,
    ) -> tuple[Launch, Policy | None]:
        """Return the command line and environment that run `argv` as confined, and its policy. Raises Refusal."""
        if not cwd.is_dir():
            raise Refusal(f"The working folder {cwd} is gone. Tell the user.")
        env = without_repository(self._secrets.environment(confinement.secrets)) | _UNATTENDED | {"PWD": str(cwd)}
        if confinement.guest:
            env |= inherited_variables(confinement.guest)
        if confinement != AS_THE_USER:
            env[AGENT_VARIABLE] = "1"
        if (confinement.sandboxed or confinement.hidden_secrets or confinement.stand_in) and not await self.kind():
            raise Refusal(f"There is no sandbox to run this in. {self.remedy} Or ask with `unsandboxed`.")
        try:
            if confinement.sandboxed or confinement.project_programs:
                copy = confinement.copy or root
                env = with_extra(await asyncio.to_thread(project_variables, copy, cwd, env), extra)
                places = self._config.places
                env = await asyncio.to_thread(redirected, env, (root, places.root, places.project), copy)
            else:
                env = with_extra(env, extra)
            return await asyncio.to_thread(self._confine, argv, root, cwd, confinement, env, own_network)
        except OSError as error:
            raise Refusal(f"The sandbox could not be set up: {error}. Tell the user.") from None

    async def close(self) -> None:
        if self._probing:
            await self.kind()
        await self.forwarding.close()
        self._network.close()

    def _confine(
        self, argv: Sequence[str], root: Path, cwd: Path, granted: Confinement, env: dict[str, str], own_network: bool
    ) -> tuple[Launch, Policy | None]:
        env = self._environment(env, root, granted)
        if granted.stand_in and (granted.hidden_secrets or not granted.writes or not self._bubblewrap):
            raise OSError("another tree cannot be mounted for this command")
        if granted.stand_in and self._bubblewrap and not granted.sandboxed:
            return Launch(self._bubblewrap.substitute(argv, root, cwd, granted.stand_in), env, cwd), None
        if granted.hidden_secrets:
            policy = self._policies.hiding_secrets(root, granted)
            if self._bubblewrap:
                return Launch(self._bubblewrap.hiding_secrets(argv, policy, cwd), env, cwd), policy
            return Launch(seatbelt.hiding_secrets(argv, policy), env, cwd), policy
        if not granted.sandboxed:
            return Launch(argv, env, cwd), None
        return self._wall_in(argv, root, cwd, granted, env, own_network)

    def _environment(self, env: dict[str, str], root: Path, granted: Confinement) -> dict[str, str]:
        """Add the command's temporary folder, and the attributes that keep git from showing what it may not see."""
        if granted.temp:  # under one name where it can be, so that two runs print the same paths
            env = env | {"TMPDIR": "/tmp" if granted.sandboxed and self._bubblewrap else str(granted.temp)}
        elif not (granted.secrets and "TMPDIR" in env):  # one folder, so that a scratch file is found from either side
            env = env | {"TMPDIR": str(self._scratch.temp)}
        attributes = [] if granted.secrets else [*ENV_ATTRIBUTES]
        attributes += [] if granted == AS_THE_USER else self._secrets.denied.git_attributes(root)
        if attributes:
            env = env | self._policies.attributes.variables(root, env, attributes)
        return env

    def _wall_in(
        self, argv: Sequence[str], root: Path, cwd: Path, granted: Confinement, env: dict[str, str], own_network: bool
    ) -> tuple[Launch, Policy]:
        """Wrap a command in the whole sandbox: bubblewrap where there is one, and else Seatbelt."""
        policy = self._policies.make(root, granted)
        if granted.guest:
            policy = for_guest(policy, granted.guest)
        can_write_in_cwd = granted.writes or granted.copy is not None
        env = env | cache_variables(root, policy.temp, policy.cache, can_write_in_cwd, env)
        if self._bubblewrap is None:
            env = env | seatbelt.variables(policy, env)
            return Launch(seatbelt.wrap(argv, policy, sorted(host_ports() - {*policy.ports})), env, cwd), policy
        own_network = own_network or bool(granted.temp and not policy.ports)
        if not own_network and not self._network.namespaces:
            raise OSError("it is closed")
        wrapped = self._bubblewrap.wrap(argv, policy, cwd.resolve(), own_network, granted.stand_in)
        namespaces = () if own_network or policy.network else self._network.namespaces
        if policy.reserved and not granted.stand_in:
            return Launch(wrapped, env, cwd, namespaces, policy.reserved, new_note(self._config.places)), policy
        return Launch(wrapped, env, cwd, namespaces), policy

    async def _probe(self) -> str:
        kind = "seatbelt" if sys.platform == "darwin" else "bubblewrap"
        try:
            if kind == "bubblewrap":
                if not (program := shutil.which("bwrap")):
                    self.remedy = remedies.INSTALL
                    return ""
                self._bubblewrap = Bubblewrap(program)
                await self._network.open(program, self._config.settings.sandbox.ports)
            complaint = await self._try()
            if complaint and self._bubblewrap and "proc" in complaint:
                self._bubblewrap.own_proc = False
                complaint = await self._try()
        except (OSError, Refusal) as error:
            complaint = str(error) or type(error).__name__
        if not complaint:
            return kind
        advice = remedies.for_complaint(complaint) if kind == "bubblewrap" else ""
        self.remedy = f"{kind.capitalize()} does not run here ({headline(complaint, 200)}). {advice}".strip()
        return ""

    async def _try(self) -> str:
        """What went wrong, if anything."""
        root, said = self._config.places.root, bytearray()
        argv = ["/bin/sh", "-c", ":"]
        launch, _ = await asyncio.to_thread(self._confine, argv, root, root, Confinement(), {}, False)
        process = Process(launch, said.extend)
        await within(10, process.exited)
        await process.kill()
        return "" if process.exit_code == 0 else said.decode(errors="replace") or "it gave no reason"


def _ports_in_use(config: Config) -> set[int]:
    """Those at which we look for models and MCP servers, and those that are let into the sandbox."""
    settings = config.settings
    urls = [*(one.base_url for one in settings.providers.values()), *(one.url for one in settings.mcp.values())]
    local = re.findall(r"//(?:localhost|127[\d.]+|0\.0\.0\.0|\[::1\]):(\d+)", " ".join(urls))
    return {*settings.sandbox.ports, *map(int, local)}
