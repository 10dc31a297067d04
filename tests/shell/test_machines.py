"""The sandbox on the machines that people have, and the servers that they open from it."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys

import psutil
import pytest

from support.shells import READING, WRITING, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these describe bubblewrap")
PYTHON = f"{sys.executable} -I -S"
ECHO = """import socket, sys
address = (sys.argv[1], int(sys.argv[2]))
server = socket.create_server(address, family=socket.AF_INET6 if ":" in address[0] else socket.AF_INET)
while True:
    with server.accept()[0] as client:
        client.sendall(client.makefile("rb").read().upper())
"""
IN_A_CONTAINER = """import asyncio, os, pathlib
from support.shells import Bench
async def main():
    bench = Bench(pathlib.Path.cwd())
    print(await bench.shell.sandbox() or bench.shell.remedy)
    print((await bench.run(f"touch in ../out .claude; cat /proc/{os.getpid()}/environ; kill -0 {os.getpid()}")).output)
    await bench.shell.close()
asyncio.run(main())
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


def listening(port):
    ours = psutil.Process().net_connections("tcp")
    return {one.laddr.ip for one in ours if one.status == "LISTEN" and one.laddr.port == port}


async def serve(bench, address, port):
    await bench.require(WRITING)
    (bench.root / "echo.py").write_text(ECHO)
    return await bench.shell.start(f"{PYTHON} echo.py {address} {port}", cwd=bench.root, confinement=READING, owner="a")


@pytest.mark.parametrize("address", ["0.0.0.0", "127.0.0.1", "::1"])
async def test_a_job_s_server_is_on_the_host_s_loopback_until_it_ends(bench, address):
    if ":" in address and not os.path.exists("/proc/net/if_inet6"):
        pytest.skip("this machine has no IPv6")
    said = {}
    bench.shell.report_servers(said.__setitem__)
    job = await serve(bench, address, port := free_port())
    await until(lambda: said)
    assert said == {port: ""} and listening(port) <= {"127.0.0.1", "::1"}

    async def ask(text):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(text)
        writer.write_eof()
        answer = await reader.read()
        writer.close()
        return answer

    assert await asyncio.gather(ask(b"a" * 300_000), ask(b"b")) == [b"A" * 300_000, b"B"]
    await job.process.kill()
    await until(lambda: not listening(port))


async def test_a_port_that_is_taken_or_a_model_s_is_left_alone(make_bench):
    models = free_port()
    bench = make_bench(f'[providers.own]\napi = "openai-chat"\nbase_url = "http://localhost:{models}/v1"')
    said = {}
    bench.shell.report_servers(said.__setitem__)
    await serve(bench, "127.0.0.1", models)
    await bench.run(f"until (: <>/dev/tcp/127.0.0.1/{models}) 2>/dev/null; do sleep 0.02; done", READING)
    with socket.create_server(("127.0.0.1", 0)) as users:
        await serve(bench, "127.0.0.1", users.getsockname()[1])
        await until(lambda: len(said) == 2)
    assert "the settings name that port" in said.pop(models) and not listening(models)
    assert list(said.values()) == ["another program has that port"]


async def test_a_container_with_a_masked_proc_has_a_sandbox(bench, repo, tmp_path):
    await bench.require(WRITING)
    container = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", os.devnull, "/proc/version"]
    env = os.environ | {"PYTHONPATH": os.path.dirname(os.path.dirname(__file__)), "APP_TOKEN": "hush"}
    argv = [*container, sys.executable, "-c", IN_A_CONTAINER]
    done = await asyncio.to_thread(subprocess.run, argv, cwd=repo.path, env=env, capture_output=True, text=True)
    if "namespace" in done.stdout + done.stderr:
        pytest.skip("sandboxes do not nest here")
    assert done.stdout.startswith("bubblewrap\n") and "No such process" in done.stdout, done
    assert "APP_TOKEN" not in done.stdout and repo.has("in") and not repo.has("../out") and not repo.has(".claude")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root sees into other users' folders")
async def test_another_user_s_private_socket_does_not_cost_root_the_sandbox(make_bench, tmp_path):
    await make_bench().require(WRITING)
    (private := tmp_path / "theirs").mkdir(mode=0o700)
    with socket.socket(socket.AF_UNIX) as theirs:
        theirs.bind(str(private / "s"))
        os.chown(private, 54321, 54321)
        bench = make_bench()
        assert await bench.shell.sandbox(), bench.shell.remedy
        assert (await bench.run(f"ls -A {private}")).output == ""


async def test_ubuntu_s_apparmor_is_named_with_its_remedy(bench, tmp_path, monkeypatch):
    (broken := tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: loopback: Failed RTM_NEWADDR' >&2\nexit 1\n")
    broken.chmod(0o755)
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path), os.environ["PATH"]]))
    assert shutil.which("bwrap") == str(broken) and not await bench.shell.sandbox()
    assert "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict" in bench.shell.remedy
