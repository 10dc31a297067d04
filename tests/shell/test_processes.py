import asyncio
import os
import sys
from pathlib import Path

import pytest

from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.workspace.processes.piped import start_piped
from support.harness import wait_until
from support.shells import BARE, READING, WRITING, running, sleeper, until

both = pytest.mark.parametrize("confinement", [BARE, WRITING], ids=["bare", "sandboxed"])
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets us adopt detached processes")


def tree(sleep):
    return f"(env -i setsid {sleep} &); (trap '' TERM; {sleep}) & {sleep}; :"


@both
async def test_a_command_has_no_keyboard(bench, confinement):
    done = await bench.run("cat; git log -1 --format=%s; yes | head -1; read x </dev/tty; exit 3", confinement)
    assert done.output.startswith("Add files\ny\n") and "No such device" in done.output
    assert (done.exit_code, done.denied, done.timed_out) == (3, False, False)


@both
async def test_input_and_variables_can_be_given(bench, confinement):
    done = await bench.run("wc -c; echo $NAME", confinement, stdin=b"x" * 300_000, env={"NAME": "hook"})
    assert done.output == "300000\nhook\n"


async def test_cut_output_can_be_read_by_tools_and_commands(bench):
    done = await bench.run("seq 100000")
    assert done.output.startswith("1\n") and done.output.endswith("100000\n")
    assert not bench.secrets.is_secret(Path(done.output_file))
    assert (await bench.run(f"grep -x 54321 {done.output_file}")).output == "54321\n"
    await bench.shell.close()
    assert not os.path.exists(done.output_file)


@both
async def test_a_child_lives_on_until_its_owner_stops(bench, confinement):
    sleep = sleeper()
    done = await bench.run(f"{sleep} & echo up", confinement)
    assert done.output == "up\n"
    await until(lambda: running(sleep))
    await bench.shell.stop("another")
    assert running(sleep)
    await bench.shell.stop("main")
    assert not running(sleep) and done.leftovers.gone.is_set()


@both
async def test_a_timeout_ends_the_tree(bench, confinement):
    sleep = sleeper()
    done = await bench.run(tree(sleep), confinement, timeout=0.4)
    assert done.timed_out and done.exit_code is None and not running(sleep)


@both
async def test_cancelling_ends_the_tree(bench, confinement):
    await bench.require(confinement)
    sleep = sleeper()
    task = asyncio.create_task(bench.run(tree(sleep), confinement))
    await until(lambda: running(sleep) == 3)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not running(sleep)


OWNER = """
import asyncio, pathlib, sys
from support.shells import *
async def main(command):
    shell, cwd = Bench(pathlib.Path.cwd()).shell, pathlib.Path.cwd()
    for confinement in (BARE, WRITING):
        await shell.start(command, cwd=cwd, confinement=confinement, owner="main")
        await (await shell.terminal(cwd=cwd, confinement=confinement, owner="main")).enter(command)
        argv, env = await shell.argv(["bash", "-c", command], confinement, cwd)
        await asyncio.create_subprocess_exec(*argv, env=env)
    await asyncio.Event().wait()
asyncio.run(main(sys.argv[1]))
"""


async def test_nothing_outlives_our_own_death(bench, tmp_path):
    await bench.require(WRITING)
    sleep = sleeper()
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "TMPDIR": str(tmp_path)}
    owner = await asyncio.create_subprocess_exec(sys.executable, "-c", OWNER, tree(sleep), cwd=bench.root, env=env)
    try:
        await until(lambda: running(sleep) == 18)
    finally:
        owner.kill()
        await owner.wait()
    await until(lambda: not running(sleep) and sorted(os.listdir(bench.root)) == [".git", "README.md"])


@both
async def test_a_wrapped_program_keeps_its_pipes(bench, confinement):
    await bench.require(confinement)
    argv, env = await bench.shell.argv(["cat"], confinement, bench.root)
    server = await asyncio.create_subprocess_exec(*argv, env=env, stdin=-1, stdout=-1)
    assert (await server.communicate(b"hello"))[0] == b"hello" and server.returncode == 0


@pytest.mark.parametrize("command", ["echo \0", "#" * 3_000_000], ids=["nul", "huge"])
async def test_an_impossible_command_is_refused(bench, command):
    with pytest.raises(Refusal, match="could not start"):
        await bench.run(command, BARE)


async def test_without_a_sandbox_nothing_runs_bare(bench, monkeypatch, tmp_path):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: no namespaces' >&2; exit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with pytest.raises(Refusal, match="no namespaces"):
        await bench.shell.run("touch made", cwd=bench.root, confinement=READING, timeout=9, owner="main")
    assert await bench.shell.sandbox() == "" and not (bench.root / "made").exists()


async def test_a_cancel_while_a_piped_program_starts_ends_its_children_too(tmp_path):
    sleep = sleeper()
    starting = asyncio.create_task(start_piped(["sh", "-c", f"{sleep} & wait"], tmp_path))
    for _ in range(2):
        await asyncio.sleep(0)
    wait_until(lambda: running(sleep))  # blocks the loop, so that the pipes are not yet connected
    assert starting.cancel()
    await until(lambda: starting.cancelled() and not running(sleep))
