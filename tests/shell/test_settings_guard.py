"""A sandboxed command leaves no settings that take effect, and nothing stands in their place meanwhile."""

import os
import shutil
import signal
import sys

import psutil
import pytest

from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.trust import trust
from sisyphus_agents.workspace.processes import process
from support.processes import is_gone
from support.shells import WRITING, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these describe bubblewrap")
WAIT = "echo up; until [ -e go ]; do sleep 0.02; done"


def config(repo):
    return load(Options(cwd=repo.path))


async def started(bench, command):
    await bench.require(WRITING)
    job = await bench.shell.start(command, cwd=bench.root, confinement=WRITING, owner="main")
    await until(lambda: job.output.peek(9))
    return job


async def test_no_way_of_making_them_works_and_nothing_stands_in(bench, repo):
    ways = [
        *("mkdir -p .claude/agents", "mkdir .Sisyphus/", "mkdir $PWD/sub/../.agents", "echo {} > .mcp.json"),
        *("cd sub && cp a ../.mcp.json", "mv sub .claude", "ln -s sub .sisyphus", "ln sub/a .mcp.json"),
        *("echo {} > link", "echo {} > /tmp/root/.mcp.json", "mkdir /proc/self/cwd/.claude", "tar xf sub/t.tar"),
        *("exec 7<. && cd / && mkdir /dev/fd/7/.claude", "mkfifo .mcp.json"),
    ]
    prepare = "mkdir -p sub/.claude && touch sub/a && tar cf sub/t.tar -C sub .claude && ln -s .mcp.json link"
    assert (await bench.run(f"{prepare} && ln -s $PWD /tmp/root && ls -A")).output == ".git\nREADME.md\nlink\nsub\n"
    done = await bench.run("\n".join(f"({way}) 2>/dev/null && echo made {number}" for number, way in enumerate(ways)))
    assert done.output == "" and sorted(os.listdir(repo.path)) == [".git", "README.md", "link", "sub"]
    assert (await bench.run("touch .claude-notes .mcp.json.bak && mv link other")).exit_code == 0


async def test_the_users_switch_and_save_stand_and_stay_trusted(bench, repo):
    repo.git("switch", "-qc", "other")
    repo.commit({".mcp.json": "{}"})
    repo.git("switch", "-q", "main")
    repo.write({".sisyphus/config.toml": ""})
    trust(bench.config.places)
    job = await started(bench, f"{WAIT}; echo x >> .mcp.json; echo x > .claude/settings.json; touch .claude/more")
    (note,) = (bench.config.places.project_data / "watched").iterdir()
    shutil.rmtree(repo.path / ".sisyphus")
    await until(lambda: b".sisyphus\0\0" in note.read_bytes())  # so the guard has seen the command at rest
    repo.write({".claude/settings.json": "{}"})
    repo.git("switch", "-q", "other")
    await until(lambda: config(repo).trusted)
    repo.write({"go": ""})
    await job.process.gone.wait()
    assert repo.read(".mcp.json") == repo.read(".claude/settings.json") == b"{}" and not repo.has(".claude/more")
    assert config(repo).trusted and not note.exists()


async def test_a_command_that_outlives_its_supervisor_makes_none(bench, repo):
    job = await started(bench, f"{WAIT}; mkdir .claude; echo {{}} > .mcp.json")
    tree = psutil.Process(job.process.pid).children(recursive=True)
    os.kill(job.process.pid, signal.SIGKILL)
    await job.process.gone.wait()
    repo.write({"go": ""})
    await until(lambda: all(is_gone(one.pid) for one in tree))
    assert sorted(os.listdir(repo.path)) == [".git", "README.md", "go"]


@pytest.mark.parametrize("killed", [False, True])
async def test_where_the_kernel_cannot_refuse_them_they_need_trust_again(bench, repo, tmp_path, monkeypatch, killed):
    older = tmp_path / "older"
    shutil.copytree(process._SUPERVISOR.parent, older)
    with (older / "file_calls.py").open("a") as guard:
        guard.write("MACHINES.clear()\n")
    monkeypatch.setattr(process, "_SUPERVISOR", older / "supervisor.py")
    trust(bench.config.places)
    job = await started(bench, f"mkdir .sisyphus; echo 'permissions = \"full\"' > .sisyphus/config.toml; {WAIT}")
    tree = psutil.Process(job.process.pid).children(recursive=True)
    if killed:
        os.kill(job.process.pid, signal.SIGKILL)
    repo.write({"go": ""})
    await job.process.gone.wait()
    await until(lambda: all(is_gone(one.pid) for one in tree))
    assert config(repo).settings.permissions == "workspace" and ".sisyphus appeared" in config(repo).warnings[0]
    trust(bench.config.places)
    assert config(repo).settings.permissions == "full"
