import asyncio
import subprocess
import sys

import pytest

from sisyphus_agents.features.scripts import interpreter
from sisyphus_agents.features.scripts.interpreter import Script, run_script
from sisyphus_agents.features.scripts.worker import quiet_launcher
from support.harness import eventually
from support.processes import descendants, is_gone


def workers(of=None):
    return descendants(lambda child: child.name() == "monty", of)


@pytest.fixture
def run(tmp_path):
    async def echo(given, named):
        return given[0]

    return lambda code, **functions: run_script(Script(code, {"echo": echo} | functions, args={"n": 2}), tmp_path)


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("print('a')\nawait echo('é' * args['n'])", "a\néé"),
        ("\ufeffx = 1\r\n{'x': [x, None]}\r\n", '{"x": [1, null]}'),
        ("async def main():\n    return await echo(3)\nasyncio.run(main())", "3"),
        ("{id: type for id, type in ['ab', 'cd']}", '{"a": "b", "c": "d"}'),
        ("json = list = 5\n[await echo(json)]", "[5]"),
        ("await pipeline([1, 0], lambda n: echo(n or None), lambda n: n + 1)", "[2, null]"),
    ],
)
async def test_the_result_is_what_it_prints_and_its_last_expression(run, code, text):
    result = await run(code)
    assert (result.ok, result.text) == (True, text)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("print('so far')\n1 / 0", ["so far", "Line 2: 1 / 0", "ZeroDivisionError"]),
        ("x = 1\ndef f(:", ["Line 2", "Nothing ran"]),
        ("def f():\n    yield 1", ["Line 2", "subset of Python"]),
        ("await asyncio.gather(echo(1), return_exceptions=True)", ["try/except"]),
        ("import subprocess", ["It can import"]),
        ("open('/etc/hostname').read()", ["no files"]),
        ("import os\nos.environ", ["or environment"]),
        ("ech(1)", ["the functions echo"]),
        ("echo(1)\n2", ["`echo` was never awaited"]),
        ("echo('a').split()", ["Put `await`"]),
        ("async def main():\n    pass\nmain()", ["never awaited"]),
        ("class A:\n    pass\nA()", ["plain data"]),
        ("'a' * 10**10", ["too much memory"]),
        ("x = ['a' * 999]\nfor _ in range(60):\n    x = [x, x]\nx", ["too much memory"]),
        ("while True:\n    print('a' * 9999)", ["printed over"]),
        ("await asyncio.sleep(9999)", ["slept too long"]),
        ("while True:\n    try:\n        await echo(1)\n    except Exception:\n        pass", ["over 1,000 calls"]),
    ],
)
async def test_a_failure_says_where_and_what_to_do(run, capfd, code, words):
    result = await run(code)
    assert not result.ok and len(result.text) < 50_000
    assert [word for word in words if word not in result.text] == []
    assert capfd.readouterr() == ("", "")


async def test_only_its_own_computing_counts_as_time(run, monkeypatch):
    monkeypatch.setattr(interpreter, "COMPUTE_SECONDS", 0.3)

    async def endless(given, named):
        return (await run("while True:\n    pass")).text

    result = await run("await endless() + await endless()", endless=endless)
    assert result.ok and result.text.count("computed too long") == 2


async def test_cancelling_ends_its_calls_and_its_worker(run):
    calls = []

    async def forever(given, named):
        calls.append(asyncio.current_task())
        await asyncio.Event().wait()

    script = asyncio.create_task(run("await asyncio.gather(forever(), forever())", forever=forever))
    await eventually(lambda: len(calls) == 2)
    (worker,) = workers()
    script.cancel()
    await asyncio.wait([script])
    assert all(call.cancelled() for call in calls)
    await eventually(lambda: is_gone(worker.pid))


async def test_a_busy_worker_dies_when_we_are_killed(tmp_path):
    program = (
        "import asyncio, pathlib\n"
        "from sisyphus_agents.features.scripts import interpreter as i\n"
        "i.COMPUTE_SECONDS = 100\n"
        "asyncio.run(i.run_script(i.Script('while True: pass', {}), pathlib.Path.cwd()))"
    )
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path) as host:
        try:
            (worker,) = await eventually(lambda: workers(host.pid))
            await eventually(lambda: worker.cpu_times().user > 0.1)
        finally:
            host.kill()
    await eventually(lambda: is_gone(worker.pid))


def test_launch_loads_neither_the_interpreter_nor_the_validator():
    program = "import sys, sisyphus_agents.features.scripts; print({'pydantic_monty', 'jsonschema'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_the_librarys_private_lookup_still_finds_the_worker(tmp_path):
    assert "monty" in subprocess.check_output([quiet_launcher(tmp_path), "--version"], text=True)
