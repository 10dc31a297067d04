"""The one process manager, for commands, checks, background jobs and terminals."""

import asyncio
import copy
import tempfile
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from msgspec.structs import replace

from sisyphus_agents.config.layers import Config
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.processes import CommandEnd, HiddenServices
from sisyphus_agents.protocol.text import headline, last_lines
from sisyphus_agents.workspace.commands import shown
from sisyphus_agents.workspace.confinement import Confinement
from sisyphus_agents.workspace.processes.background import Background, Lasting, ports_under
from sisyphus_agents.workspace.processes.onlooker import onlooker
from sisyphus_agents.workspace.processes.output import Output
from sisyphus_agents.workspace.processes.process import Launch, Process, within
from sisyphus_agents.workspace.processes.scratch import Scratch
from sisyphus_agents.workspace.root import require_root
from sisyphus_agents.workspace.sandbox.denials import cause_of, hidden_services
from sisyphus_agents.workspace.sandbox.forwarding import OnServer
from sisyphus_agents.workspace.sandbox.launch import Sandbox
from sisyphus_agents.workspace.sandbox.policy import Policy
from sisyphus_agents.workspace.secrets import Secrets
from sisyphus_agents.workspace.terminal import ARGV, Pty

RUNNING_JOBS = 32
_NOTICE_CHARACTERS = 2_000


class Finished(Data, frozen=True):
    exit_code: int | None  # None if it timed out
    output: str
    output_file: str  # holds more of the output, if that was cut
    seconds: float
    timed_out: bool
    denied: bool  # it failed, and the output looks as if the sandbox or a hidden secret stopped it
    leftovers: Process | None = None  # if children live on
    hidden: HiddenServices = HiddenServices()  # those that it was denied

    @property
    def end(self) -> CommandEnd:
        return CommandEnd(self.exit_code, "".join(last_lines(self.output, 1)), self.seconds)


@dataclass
class Job:
    id: str
    owner: str
    command: str
    process: Process
    output: Output
    confinement: Confinement
    policy: Policy | None
    readers: int = 0  # calls that are waiting for its end, and so will tell of it
    told: bool = False

    @property
    def state(self) -> str:
        if not self.process.exited.is_set():
            return "running"
        return "killed" if self.process.killed else f"exited with code {self.process.exit_code}"


@dataclass
class _Shared:
    """What a session's shells have in common, whichever folder each works in."""

    scratch: Scratch
    sandbox: Sandbox
    on_job_end: Callable[[str, str], None] = lambda owner, text: None
    processes: dict[Process, str] = field(default_factory=dict)  # with their owners
    jobs: dict[str, Job] = field(default_factory=dict)
    background: Background = field(default_factory=Background)
    terminals: dict[str, dict[Confinement, Pty]] = field(default_factory=dict)  # the last used comes last
    tasks: set[asyncio.Task[None]] = field(default_factory=set)
    missed_secrets: set[str] = field(default_factory=set)  # commands
    missed_services: dict[str, HiddenServices] = field(default_factory=dict)  # by command
    closed: bool = False


class Shell:
    def __init__(self, config: Config, secrets: Secrets, root: Path) -> None:
        scratch = Scratch()
        self._shared = _Shared(scratch, Sandbox(config, secrets, scratch))
        self._secrets, self._root = secrets, root
        self._grants = config.settings.sandbox

    @property
    def remedy(self) -> str:
        """Why there is no sandbox and how to get one, once `sandbox` has found none."""
        return self._shared.sandbox.remedy

    @property
    def on_job_end(self) -> Callable[[str, str], None]:
        """Is given the owner and a text for the model, when a job ends with nobody waiting for it."""
        return self._shared.on_job_end

    @on_job_end.setter
    def on_job_end(self, tell: Callable[[str, str], None]) -> None:
        self._shared.on_job_end = tell

    @property
    def background(self) -> Background:
        return self._shared.background

    def report_servers(self, tell: OnServer) -> None:
        """`tell` learns when a sandboxed job's server can be opened by the user, or cannot."""
        self._shared.sandbox.forwarding.on_server = tell

    async def let_in(self, ports: Sequence[int]) -> None:
        """Let sandboxed commands reach these ports of the host's from now on. Raises OSError."""
        for port in ports:
            await self._shared.sandbox.forwarding.let_in(port)
            self._grants.ports += (port,)

    @property
    def temp(self) -> Path:
        """Where a sandboxed command's /tmp really is."""
        return self._shared.scratch.temp

    @property
    def private(self) -> Path:
        """A temporary folder that sandboxed commands can read and not write."""
        return self._shared.scratch.root

    async def sandbox(self) -> str:
        """Which one works here: "bubblewrap", "seatbelt" or ""."""
        return await self._shared.sandbox.kind()

    def at(self, root: Path) -> "Shell":
        """The same manager, for a private worktree."""
        other = copy.copy(self)
        other._root = root
        return other

    async def run(
        self,
        command: str,
        *,
        cwd: Path,
        confinement: Confinement,
        timeout: float,
        owner: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        on_start: Callable[[Output], None] = lambda output: None,
    ) -> Finished:
        await self._learn_reach(command, cwd)
        launch, policy = await self._prepare(("bash", "-c", command), cwd, confinement, env)
        output = Output(self._shared.scratch.new_file)
        on_start(output)
        if stdin:
            with tempfile.TemporaryFile() as file:
                file.write(stdin)
                file.seek(0)
                process = Process(launch, output.feed, file)
        else:
            process = Process(launch, output.feed)
        self._adopt(process, owner)
        try:
            timed_out = not await within(timeout, process.exited)
        finally:
            if not process.exited.is_set():
                await process.kill()
        process.sink = output.show  # a child that lives on must be able to keep writing
        text, output_file = output.take()
        await asyncio.to_thread(self._secrets.sources.learn, self._root, afresh=confinement.writes)
        await self.learn_output(command, text)
        denied = process.exit_code != 0 and await self.denied(command, text, confinement, policy)
        code = None if timed_out else process.exit_code
        leftovers = None if process.gone.is_set() else process
        if leftovers:
            self._forward(process, confinement)
            self._list(self.background.new_id("process"), owner, command, process, output, confinement)
        hidden = self.missed_services(command) if denied else HiddenServices()
        return Finished(code, text, output_file, process.seconds, timed_out, denied, leftovers, hidden)

    async def start(self, command: str, *, cwd: Path, confinement: Confinement, owner: str) -> Job:
        if sum(job.state == "running" for job in self.jobs()) >= RUNNING_JOBS:
            raise Refusal(f"{RUNNING_JOBS} jobs are running already. End one with job_kill first.")
        await self._learn_reach(command, cwd)
        launch, policy = await self._prepare(("bash", "-c", command), cwd, confinement)
        output = Output(self._shared.scratch.new_file)
        process = Process(launch, output.feed)
        job = Job(f"job-{len(self._shared.jobs) + 1}", owner, command, process, output, confinement, policy)
        self._shared.jobs[job.id] = job
        self._adopt(process, owner)
        self._forward(process, confinement)
        self._list(job.id, owner, command, process, output, confinement)
        self._spawn(self._announce(job))
        return job

    async def converse(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        confinement: Confinement,
        owner: str,
        pipes: tuple[IO[bytes], IO[bytes]],
        on_error: Callable[[bytes], None],
    ) -> Process:
        """Start a program with these pipes as its standard input and output. It ends with its owner at the latest."""
        launch, _ = await self._prepare(argv, cwd, confinement)
        stdin, stdout = pipes
        process = Process(launch, on_error, stdin, stdout=stdout)
        self._adopt(process, owner)
        return process

    def jobs(self) -> list[Job]:
        return list(self._shared.jobs.values())

    def terminals(self, owner: str) -> list[Pty]:
        """That agent's terminals, the last used at the end."""
        return list(self._shared.terminals.get(owner, {}).values())

    async def terminal(self, *, cwd: Path, confinement: Confinement, owner: str) -> Pty:
        """That agent's terminal with exactly these rights: a running shell can neither gain nor lose any."""
        terminals = self._shared.terminals.setdefault(owner, {})
        terminal = terminals.pop(confinement, None)
        if terminal and not terminal.closed:
            terminals[confinement] = terminal
            if confinement.writes and (watcher := onlooker.get()):
                await watcher.count_in(terminal.process.writes)
            return terminal
        launch, policy = await self._prepare(ARGV, cwd, confinement)
        terminal = Pty(launch, confinement, policy, self._shared.scratch)
        self._adopt(terminal.process, owner)
        if not await within(20, terminal.idle) or terminal.closed:
            await terminal.process.kill()
            raise Refusal(f"The terminal did not start: {terminal.output.peek(500)}\nTell the user.")
        terminal.output.take()
        self._forward(terminal.process, confinement)
        terminals[confinement] = terminal
        return terminal

    def list_terminal(self, terminal: Pty, owner: str) -> str:
        """Shows the user a terminal whose command outlasts its call. Gives its id there, or none if it is idle."""
        if terminal.idle.is_set():
            return ""
        if listed := next((one for one in self.background.running() if one.process is terminal.process), None):
            return listed.id
        id = self.background.new_id("terminal")
        self._list(id, owner, terminal.command, terminal.process, terminal.output, terminal.confinement, terminal)
        return id

    async def hold(self, context: AbstractAsyncContextManager[object], until: asyncio.Event) -> None:
        """Enters a context now, and leaves it when the event comes."""
        stack = AsyncExitStack()
        await stack.enter_async_context(context)

        async def leave() -> None:
            async with stack:
                await until.wait()

        self._spawn(leave())

    async def denied(self, command: str, output: str, confinement: Confinement, policy: Policy | None) -> bool:
        withheld = set() if confinement.secrets else self._secrets.withheld()
        if policy:  # our own forwarding is no server of the host's
            policy = replace(policy, ports=(*policy.ports, *self._shared.sandbox.forwarding.ports))
        cause = await asyncio.to_thread(cause_of, command, output, policy, withheld)
        if cause == "secret" and not confinement.secrets:
            self._shared.missed_secrets.add(command)
        self._shared.missed_services.pop(command, None)
        if cause == "wall":
            self._shared.missed_services[command] = await asyncio.to_thread(hidden_services, command, output, policy)
        return bool(cause)

    async def learn_output(self, command: str, output: str) -> None:
        """Learn the secrets in a command's output. This comes before the output is masked for anyone."""
        await asyncio.to_thread(shown.learn_output, self._secrets, command, output, self._root)
        self._secrets.sources.spot(output)

    def missed_secret(self, command: str) -> bool:
        """Whether that command has failed for want of one."""
        return command in self._shared.missed_secrets

    def missed_services(self, command: str) -> HiddenServices:
        """Those for want of which that command failed, when it last did."""
        return self._shared.missed_services.get(command, HiddenServices())

    async def argv(self, argv: Sequence[str], confinement: Confinement, cwd: Path) -> tuple[list[str], dict[str, str]]:
        """The arguments and environment with which to start a long-lived program, which then ends when we do."""
        launch, _ = await self._shared.sandbox.prepare(argv, self._root.resolve(), cwd, confinement, {}, True)
        return launch.kept(), launch.env

    async def stop(self, owner: str) -> None:
        """Ends that agent's jobs and terminals, and whatever its commands left running."""
        self._shared.terminals.pop(owner, None)
        await asyncio.gather(*(process.kill() for process, whose in self._shared.processes.items() if whose == owner))

    async def close(self) -> None:
        shared = self._shared
        shared.closed = True
        await asyncio.gather(*(process.kill() for process in shared.processes))
        await asyncio.gather(*shared.tasks, return_exceptions=True)
        await shared.sandbox.close()
        await asyncio.to_thread(shared.scratch.remove)

    async def _learn_reach(self, command: str, cwd: Path) -> None:
        """A command's output is shown while it runs, so the secrets that it can reach are learnt first."""
        await asyncio.to_thread(shown.learn_reach, self._secrets, command, cwd, self._root)

    async def _prepare(
        self, argv: Sequence[str], cwd: Path, confinement: Confinement, env: Mapping[str, str] | None = None
    ) -> tuple[Launch, Policy | None]:
        require_root(self._root)
        if not self._shared.closed:
            await asyncio.to_thread(self._secrets.sources.learn, self._root)  # the command may move or remove them
            launch, policy = await self._shared.sandbox.prepare(argv, self._root.resolve(), cwd, confinement, env or {})
            launch = await _with_write_log(launch) if confinement.writes and not confinement.stand_in else launch
            if not self._shared.closed:
                return launch, policy
        raise Refusal("The session is closing, so nothing more can run.")

    def _adopt(self, process: Process, owner: str) -> None:
        async def forget() -> None:
            await process.gone.wait()
            del self._shared.processes[process]

        self._shared.processes[process] = owner
        self._spawn(forget())

    def _forward(self, process: Process, confinement: Confinement) -> None:
        if confinement.sandboxed and not self._shared.closed:
            self._shared.sandbox.forwarding.follow(process)

    def _list(
        self,
        id: str,
        owner: str,
        command: str,
        process: Process,
        output: Output,
        confinement: Confinement,
        terminal: Pty | None = None,
    ) -> None:
        one = Lasting(id, owner, command, process, output, terminal.idle if terminal else process.gone)
        forwarding = self._shared.sandbox.forwarding
        is_apart = confinement.sandboxed and forwarding.is_needed
        self.background.all[id] = one
        ports = forwarding.ports_under if is_apart else ports_under
        self._spawn(self.background.follow(one, lambda: (terminal or process).exit_code, ports))

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._shared.tasks.add(task)
        task.add_done_callback(self._shared.tasks.discard)

    async def _announce(self, job: Job) -> None:
        await job.process.exited.wait()
        is_awaited = job.readers > 0
        end = job.output.peek(_NOTICE_CHARACTERS).strip()
        await self.learn_output(job.command, end)
        if not (is_awaited or job.process.killed or job.readers or job.told or self._shared.closed):
            text = f"{job.id} ({headline(job.command)}) {job.state}."
            self.on_job_end(job.owner, f"{text} Its output ends (job_output has more):\n{end}" if end else text)


async def _with_write_log(launch: Launch) -> Launch:
    """Have a process that may write record its writes, where its supervisor is told of them."""
    if not (watcher := onlooker.get()):
        return launch
    write_log = await watcher.new_write_log() if launch.reserved else None
    await watcher.count_in(write_log)
    return replace(launch, writes=write_log)
