import asyncio
import sys
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.tools.base import CallContext
from sisyphus_agents.tools.bash import Bash
from sisyphus_agents.tools.jobs import JobKill, JobList, JobOutput
from sisyphus_agents.tools.terminal import Terminal
from sisyphus_agents.tools.workspace import Workspace
from sisyphus_agents.workspace.terminal import Pty
from support.shells import BARE, READING, WRITING, running, sleeper, until
from support.turns import ledger_in_a_turn

GATED = "until [ -e go ]; do sleep 0.02; done"


class Spans:
    """Notes which of the ledger's contexts the tools hold open."""

    def __init__(self):
        self.open, self.seen = [], []

    @asynccontextmanager
    async def span(self, kind):
        self.open.append(kind)
        self.seen.append(kind)
        try:
            yield
        finally:
            self.open.remove(kind)

    def command(self, agent, sandboxed):
        return self.span("command")

    def starting_job(self, agent, sandboxed):
        return self.span("background")

    def background(self, agent, write_log):
        return self.span("background")


@pytest.fixture
def spans():
    return Spans()


@pytest.fixture
def notices(bench):
    told = []
    bench.shell.on_job_end = lambda owner, text: told.append((owner, text))
    return told


@pytest.fixture
def use(bench, spans):
    async def use(tool, confinement=BARE, agent="main", **arguments):
        await bench.require(confinement)
        workspace = SimpleNamespace(shell=bench.shell, ledger=spans)
        return await tool().run(
            tool.arguments(**arguments), CallContext("1", agent, bench.root, workspace, {}, False, None, confinement)
        )

    return use


async def test_bash_says_how_a_command_ended(use, spans):
    denied = await use(Bash, READING, command="touch x")
    assert not denied.ok and "sandbox" in denied.text and "`unsandboxed`" in denied.text and not spans.seen
    failed = await use(Bash, command="echo no; exit 2")
    assert (failed.ok, failed.text) == (False, "no\n[Exit code 2]") and spans.seen == ["command"]
    assert "Timed out" in (await use(Bash, command=sleeper(), timeout=0.1)).text


async def test_a_job_s_end_is_one_notice(use, bench, notices, spans):
    assert "job-1" in (await use(Bash, command=f"{GATED}; echo built; exit 4", background=True)).text
    assert "job-1 running" in (await use(JobList)).text and spans.open == ["background"]
    (bench.root / "go").touch()
    await until(lambda: notices and not spans.open)
    [(owner, text)] = notices
    assert owner == "main" and "code 4" in text and text.endswith("built")
    assert "built" in (await use(JobOutput, agent="oracle-1", id="job-1")).text
    assert "built" in (await use(JobOutput, id="job-1")).text
    assert "built" not in (await use(JobOutput, id="job-1")).text


async def test_a_job_that_was_awaited_or_killed_sends_no_notice(use, notices):
    await use(Bash, command="echo done", background=True)
    assert (await use(JobOutput, id="job-1", wait=60)).text.startswith("done\n[job-1 exited with code 0")
    await use(Bash, command=sleeper(), background=True)
    assert "killed" in (await use(JobKill, id="job-2")).text
    with pytest.raises(Refusal, match="job_list"):
        await use(JobKill, id="job-9")
    assert not notices


@pytest.mark.parametrize("confinement", [BARE, WRITING], ids=["bare", "sandboxed"])
async def test_a_terminal_keeps_its_state(use, confinement, spans):
    async def enter(command=None, **more):
        return (await use(Terminal, confinement, command=command, **more)).text

    assert await enter("mkdir sub; cd sub\nexport A='1!b'; PS1='(venv) '") == "[No output]"
    assert await enter(f"cat <<E | wc -c\n{'x' * 9000}\nE\necho $A ${{PWD##*/}}") == "9001\n1!b sub"
    assert (await enter("echo 'open")).endswith("[Exit code 2]")
    assert ">>>" in await enter(f"{sys.executable} -q -S") and spans.open == ["background"]
    assert (await enter("6 * 7")).startswith("42\n")
    await enter("raise SystemExit")
    sleep = sleeper()
    assert "Still running" in await enter(sleep, timeout=0)
    await until(lambda: running(sleep))
    assert "[Exit code 130]" in await enter(interrupt=True) and not running(sleep)
    await until(lambda: not spans.open)
    assert await enter("set -e; echo $A") == "1!b"
    assert "has ended" in await enter("exit") and await enter("echo ${A:-new}") == "new"


async def test_a_terminal_with_wider_rights_is_not_reused(use, bench):
    await use(Terminal, WRITING, command="touch first")
    second = await use(Terminal, READING, command="touch second")
    assert "sandbox" in second.text and (bench.root / "first").exists() and not (bench.root / "second").exists()


@pytest.mark.parametrize("while_typing", [False, True])
async def test_cancelling_ends_a_terminal_s_command(use, monkeypatch, while_typing):
    async def enter_and_wait(terminal, text):
        await enter(terminal, text)
        if while_typing and sleep in text:
            await asyncio.Event().wait()

    sleep, enter = sleeper(), Pty.enter
    monkeypatch.setattr(Pty, "enter", enter_and_wait)
    task = asyncio.create_task(use(Terminal, command=f"trap '' INT; {sleep}"))
    await until(lambda: running(sleep))
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not running(sleep) and (await use(Terminal, command="echo again")).text == "again"


async def test_a_sandboxed_change_is_the_agent_s_in_a_folder_without_git(make_bench, tmp_path):
    (root := tmp_path / "plain").mkdir()
    bench = make_bench(root=root)
    await bench.require(WRITING)
    ledger = ledger_in_a_turn(bench.config.places)
    call = CallContext("1", "main", root, Workspace(root, bench.shell, bench.secrets, ledger), {}, False, None, WRITING)
    await Bash().run(Bash.arguments(command=sleeper(), background=True), call)
    result = await Bash().run(Bash.arguments(command="echo a > made.txt; echo b > /tmp/note-for-read"), call)
    assert [change.path for change in await ledger.changes()] == ["made.txt"]
    assert str(bench.shell.temp) in result.text and (bench.shell.temp / "note-for-read").exists()
    await bench.shell.close()
    await ledger.end()
    assert [path.name for path in root.iterdir()] == ["made.txt"]
