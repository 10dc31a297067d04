import asyncio
import os
import re
import shutil
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sisyphus_agents.workspace.confinement import Confinement
from sisyphus_agents.workspace.processes.scratch import Scratch
from sisyphus_agents.workspace.sandbox import seatbelt
from sisyphus_agents.workspace.sandbox.denials import cause_of
from sisyphus_agents.workspace.sandbox.policy import Policies
from support.shells import READING, WRITING, sleeper, until

PYTHON = f"{sys.executable} -I -S"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these describe bubblewrap")


async def test_writes_stay_in_the_workspace_temp_and_cache(bench, tmp_path):
    assert (await bench.run("touch made /tmp/a $TMPDIR/b $XDG_CACHE_HOME/c && ls $TMPDIR/a /tmp/b")).exit_code == 0
    for target in ("../out", "~/out", "$SISYPHUS_HOME/out", ".git/hooks/out", ".claude", ".sisyphus"):
        assert (await bench.run(f"touch {target}")).denied, target
    assert (await bench.run("touch more", READING)).denied
    assert (await bench.run("echo {} > .mcp.json || mv .git old")).denied
    assert sorted(os.listdir(bench.root)) == [".git", "README.md", "made"] and os.listdir(tmp_path) == ["repo"]
    assert "0000000000000000" in (await bench.run("grep CapEff /proc/self/status")).output


async def test_a_protected_link_and_its_target_survive(bench, repo):
    repo.write({"shared/mcp.json": "{}"})
    (repo.path / ".mcp.json").symlink_to("shared/mcp.json")
    await bench.run("echo x > .mcp.json; rm .mcp.json; echo y > .mcp.json; mv shared old; mkdir shared")
    assert (repo.path / ".mcp.json").is_symlink() and repo.read(".mcp.json") == b"{}"


async def test_the_cache_outlasts_the_session(make_bench):
    await make_bench().run("echo kept > $XDG_CACHE_HOME/note")
    assert (await make_bench().run("cat $XDG_CACHE_HOME/note", READING)).output == "kept\n"


async def test_one_command_ending_does_not_unprotect_another(make_bench, repo):
    bench = make_bench()
    await bench.require(WRITING)
    command = "echo up; until [ -e go ]; do sleep 0.02; done; mkdir -p .claude; touch .claude/x"
    job = await bench.shell.start(command, cwd=bench.root, confinement=WRITING, owner="main")
    await until(lambda: job.output.peek(9))
    await make_bench().run("true")
    assert repo.git("status", "--porcelain") == ""
    repo.write({".sisyphus/config.toml": "", "go": ""})
    await job.process.gone.wait()
    assert not repo.has(".claude") and repo.has(".sisyphus/config.toml")


async def test_a_home_workspace_cannot_reach_our_files(make_bench, monkeypatch):
    monkeypatch.setenv("SISYPHUS_HOME", str(Path.home() / ".config/sisyphus"))
    bench = make_bench(root=Path.home())
    bench.config.places.key_file.write_text("dummy")
    done = await bench.run("touch ok .config/ok .config/sisyphus/x; mv .config moved; cat .config/sisyphus/keys.toml")
    assert "dummy" not in done.output and sorted(os.listdir(Path.home() / ".config")) == ["ok", "sisyphus"]
    assert not (bench.config.places.config / "x").exists()


async def test_secrets_are_hidden_until_allowed(bench, repo, monkeypatch):
    monkeypatch.setenv("APP_TOKEN", "hush-variable")
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-provider")
    await bench.run("true")
    repo.write(
        {".env": "hush-1", "a/b/.env.local": "hush-2", ".env.example": "plain", Path.home() / ".ssh/id": "hush-3"}
    )
    bench.config.places.key_file.write_text("dummy-file")
    look = "cat .env* a/b/.env* ~/.ssh/id $SISYPHUS_HOME/keys.toml; env; cat /proc/*/environ"
    hidden = await bench.run(look + "; false")
    assert "hush" not in hidden.output and "plain" in hidden.output and hidden.denied
    shown = (await bench.run(look, Confinement(secrets=True))).output
    assert all(f"hush-{name}" in shown for name in (1, 2, 3, "variable")) and "dummy" not in shown + hidden.output
    assert (await bench.run(f"{PYTHON} -c \"import os; os.environ['APP_TOKEN']\"")).denied


async def test_git_reads_a_repository_with_a_tracked_secret(bench, repo):
    repo.commit({".env.development": "hush\n"})
    repo.write({"README.md": "Changed.\n"})
    done = await bench.run("git status --short && git diff")
    assert done.exit_code == 0 and "+Changed." in done.output and ".env" not in done.output
    assert repo.git("ls-files", "-v", ".env.development").startswith("H")


async def test_a_private_worktree_is_all_that_its_lane_can_change(bench, repo):
    await bench.require(WRITING)
    tree = bench.config.places.project_data / "lanes/one"
    repo.git("worktree", "add", "-q", "--detach", str(tree))
    repo.write({".env": "hush"})
    command = f"touch mine {repo.path}/theirs ../x; echo > .git; cat {repo.path}/.env; git status --short"
    done = await bench.shell.at(tree).run(command, cwd=tree, confinement=WRITING, timeout=60, owner="lane")
    assert done.output.endswith("?? mine\n") and "hush" not in done.output
    assert not repo.has("theirs") and os.listdir(tree.parent) == ["one"]


def connect(address):
    family = "AF_UNIX" if isinstance(address, str) else "AF_INET"
    return f'{PYTHON} -c "import socket; s = socket.socket(socket.{family}); s.connect({address!r}); print(s.recv(9))"'


async def test_host_servers_are_closed_until_opened(make_bench, tmp_path):
    def greet(reader, writer):
        writer.write(b"hi")
        writer.close()

    path = str(tmp_path / "s")
    async with await asyncio.start_server(greet, "127.0.0.1") as tcp, await asyncio.start_unix_server(greet, path):
        address = tcp.sockets[0].getsockname()
        closed = make_bench()
        assert (await closed.run(connect(address))).denied
        assert (await closed.run(connect(path))).denied
        opened = make_bench(f'[sandbox]\nports = [{address[1]}]\nsockets = ["{path}"]\nwrite = ["../built"]')
        done = await opened.run(f"{connect(address)}; {connect(path)}; touch ../built/x")
        assert done.output == "b'hi'\nb'hi'\n" and (tmp_path / "built/x").exists()


async def test_commands_share_a_private_loopback(bench):
    await bench.require(WRITING)
    serve = "import socket; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1], flush=True); "
    command = f"{PYTHON} -c \"{serve} s.accept()[0].send(b'dev')\"; {sleeper()}"
    job = await bench.shell.start(command, cwd=bench.root, confinement=WRITING, owner="main")
    await until(lambda: job.output.peek(9))
    assert (await bench.run(connect(("127.0.0.1", int(job.output.peek(9)))), READING)).output == "b'dev'\n"
    interfaces = await bench.run(f"{PYTHON} -c 'import socket; print(socket.if_nameindex())'")
    assert not any(f"'{name}'" in interfaces.output for _, name in socket.if_nameindex() if name.startswith("e"))


@pytest.mark.parametrize("confinement", [WRITING, READING])
async def test_pytest_runs(bench, repo, confinement):
    repo.write({"test_a.py": "def test_a(tmp_path):\n    (tmp_path / 'x').touch()\n"})
    done = await bench.run(f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q", confinement)
    assert "1 passed" in done.output and "warning" not in done.output


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
async def test_npm_test_runs(bench, repo):
    repo.write({"package.json": '{"scripts": {"test": "node -p 6*7"}}'})
    assert (await bench.run("npm test --silent")).output == "42\n"


def test_commands_that_start_together_get_one_temporary_folder():
    scratch, line = Scratch(), threading.Barrier(8)

    def start(number):
        line.wait()
        return scratch.temp, scratch.fixed("attributes", b"x").stat().st_ino

    with ThreadPoolExecutor(8) as pool:
        [(temp, _)] = set(pool.map(start, range(8)))
    assert temp.is_dir()
    scratch.remove()


@pytest.fixture
def policy(bench, repo):
    repo.write({".env": "hush"})
    scratch = Scratch()
    yield Policies(bench.config, bench.secrets, scratch).make(repo.path, WRITING)
    scratch.remove()


@pytest.mark.parametrize(
    ("output", "denied"),
    [
        ("E   OSError: [Errno 30] Read-only file system: '/x'", True),
        ("npm error code EAI_AGAIN", True),
        ("Error: EACCES: permission denied, open '.env'", True),
        ("bash: APP_TOKEN: unbound variable", True),
        ("E   AssertionError: assert 'Read-only file system' == 'ok'", False),
        ("warning: no lock: Read-only file system\n1 failed", False),
        ("bash: ./run.sh: Permission denied", False),
        ("cat: .env.example: No such file or directory", False),
        ("KeyError: 'OTHER_TOKEN'", False),
        ("ConnectionRefusedError: [Errno 111] Connection refused", False),
    ],
)
def test_only_the_sandbox_s_doing_is_a_denial(policy, output, denied):
    assert bool(cause_of("make test", output, policy, {"APP_TOKEN"})) == denied


def seatbelt_allows(profile, operation, path):
    """By the two rules of precedence: a named operation beats a wildcard, and then the last match decides."""
    rules = re.findall(r'\((allow|deny) ([a-z* -]+?)(?: \(subpath "([^"]+)"\))?\)', profile)
    for name in (operation, operation.rpartition("-")[0] + "*"):
        matching = [say for say, names, place in rules if name in names.split() and path.is_relative_to(place or "/")]
        if matching:
            return matching[-1] == "allow"
    return False


def test_seatbelt_opens_what_lies_inside_a_hidden_folder(bench, repo):
    (tree := bench.config.places.project_data / "worktrees/one").mkdir(parents=True)
    repo.write({".env": "hush"})
    policy = Policies(bench.config, bench.secrets, scratch := Scratch()).make(tree, WRITING)
    scratch.remove()
    profile = seatbelt.wrap(["true"], policy, [5432])[2]
    expected = {
        **dict.fromkeys((tree / "a.py", policy.cache / "pip"), (True, True)),
        **dict.fromkeys((tree / ".claude/x", repo.path / "README.md", Path("/usr/bin/git")), (True, False)),
        **dict.fromkeys((repo.path / ".env", tree.parent / "two", Path.home() / ".ssh/id"), (False, False)),
    }
    for path, rights in expected.items():
        assert tuple(seatbelt_allows(profile, one, path) for one in ("file-read-data", "file-write-data")) == rights, (
            path
        )
    assert not seatbelt_allows(profile, "network-outbound", Path("/private/tmp/agent/Listeners"))
    assert profile.count("sysctl-read") == profile.count("sysctl-read (sysctl-name") == 1
    assert not any("kern.procargs2".startswith(name) for name in re.findall(r'"(kern[\w.]*)"', profile))
    assert profile.count("(") == profile.count(")")
