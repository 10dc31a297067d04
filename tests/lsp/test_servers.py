import pytest

from sisyphus_agents.config.layers import load
from sisyphus_agents.features.lsp.servers import find, report
from sisyphus_agents.protocol import events as ev
from support.harness import eventually, write
from support.model import call
from support.processes import descendants

ASK = call("lsp", operation="diagnostics", path="a.py")


def running(word):
    return descendants(lambda child: word in child.cmdline())


def program(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("#!/bin/sh\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ('["no-such-server"]', "no-such-server was not found"),
        ('["sh", "-c", "echo no licence >&2"]', "python stopped (no licence)"),
        ('["sh", "-c", "printf \'Hello\\\\r\\\\n\\\\r\\\\n\'; sleep 600"]', "does not speak"),
        ("[]", "No language server is set"),
    ],
)
@pytest.mark.sample(every=2)
async def test_a_broken_server_spoils_no_edit(work, capfd, command, said):
    status, (edit, answer) = await work(
        write("a.py", "print(nowhere)\n"), ASK, config=f"[lsp.python]\ncommand = {command}"
    )
    assert edit.ok and status == "passing"
    assert not answer.ok and said in answer.text
    assert "no licence" not in capfd.readouterr().err


async def test_a_silent_server_costs_one_wait_a_session_is_named_and_ends_with_us(harness, monkeypatch):
    for name in ("EDIT_SECONDS", "FIRST_ANSWER_SECONDS"):
        monkeypatch.setattr(f"sisyphus_agents.features.lsp.feedback.{name}", 0.2)
    harness.config = '[checks]\nt = "python3 -m compileall -q ."\n[lsp.python]\ncommand = ["sleep", "612"]'
    harness.script("main", write("a.py"), write("b.py"), "Done.", write("c.py"))
    driver = await harness.open(preset="standard", permissions="full")
    await driver.turn()
    await driver.turn()
    assert ["still busy" in one.text for one in driver.all(ev.ToolFinished)] == [True, False, False]
    assert sum("python did not answer in time" in notice.text for notice in driver.all(ev.Notice)) == 1
    await driver.close()
    assert not running("612")


async def test_a_silent_server_holds_up_only_the_first_question(work, monkeypatch):
    monkeypatch.setattr("sisyphus_agents.features.lsp.tool.ANSWER_SECONDS", 0.2)
    monkeypatch.setattr("sisyphus_agents.features.lsp.tool.AGAIN_SECONDS", 0.01)
    ask = call("lsp", operation="symbols", path="README.md")
    _, (first, second) = await work(ask, ask, config='[lsp.md]\ncommand = ["sleep", "612"]\nextensions = [".md"]')
    assert "md gave no answer in 0.2 s" in first.text and "md gave no answer in 0.01 s" in second.text


async def test_a_server_named_by_its_path_that_awaits_its_settings_is_heard(harness, work):
    # As pyright 1.1.401 does.
    waits = (
        'elif "didChangeConfiguration" in got["method"]:\n        ready = True\n        continue\n    elif ready and'
    )
    harness.repo.commit({"bin/server": "#!/usr/bin/env python\nready = False" + ODD_SERVER.replace("elif", waits)})
    (harness.repo.path / "bin/server").chmod(0o755)
    found = '[{"range": {"start": {"line": 0}}, "message": "Too plain"}]'
    config = f"""[lsp.python]\ncommand = ["bin/server", "{{}}", '{found}']"""
    harness.repo.commit({"a.py": "x\n"})
    _, (answer,) = await work(ASK, config=config)
    assert "a.py:1: error: Too plain" in answer.text


ODD_SERVER = r"""
import json, sys
while head := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    got = json.loads(sys.stdin.buffer.read(int(head.split(b":")[1])))
    if "id" in got:
        reply = {"id": got["id"], "result": json.loads(sys.argv[1])}
    elif "textDocument" in got["params"]:
        params = {"uri": got["params"]["textDocument"]["uri"], "diagnostics": json.loads(sys.argv[2])}
        reply = {"method": "textDocument/publishDiagnostics", "params": params}
    else:
        continue
    body = json.dumps(reply).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
    sys.stdout.buffer.flush()
"""


@pytest.mark.parametrize(
    ("greeting", "diagnostics", "named"),
    [
        ("{}", "null", False),
        ("{}", '[{"range": null}]', True),
        ("[1]", "[]", True),
        ('{"capabilities": 7}', "[]", True),
        ("{}", '"text"', True),
    ],
)
@pytest.mark.sample(every=2)
async def test_an_odd_reply_never_stops_the_checks(harness, work, greeting, diagnostics, named):
    harness.repo.commit({"odd.txt": ODD_SERVER})
    command = f"""["python", "odd.txt", '{greeting}', '{diagnostics}']"""
    status, (edit,) = await work(write("a.py"), config=f'broken = "false"\n[lsp.python]\ncommand = {command}')
    notices = harness.last.all(ev.Notice)
    assert edit.ok and status == "failed" and not [one for one in notices if one.level == "error"]
    assert any("breaks the Language Server Protocol" in one.text for one in notices) == named


async def test_a_server_starts_on_first_use_and_again_after_a_crash(harness, need):
    need("ty")
    harness.repo.commit({"a.py": "print(nowhere)\n"})
    harness.script("main", "Hello.", ASK, "Done.", ASK)
    driver = await harness.open()
    await driver.turn()
    assert not running("server")
    await driver.turn()
    running("server")[0].terminate()
    await eventually(lambda: not running("server"))
    await driver.turn()
    assert ["nowhere" in one.text for one in driver.all(ev.ToolFinished)] == [True, True]
    await driver.close()
    assert not running("server")


async def test_the_projects_own_programs_run_only_in_the_sandbox(harness, monkeypatch):
    root = harness.repo.path
    own = program(root / "api/.venv/bin/ty")
    harness.repo.write({"api/pyproject.toml": ""})
    on_path = program(harness.root / "bin/typescript-language-server")
    config, trusted = load(harness.options()), load(harness.options(trust=True))
    monkeypatch.setenv("PATH", str(harness.root / "bin"))
    found = find(config, root, root / "api/app/a.py", sandboxed=True)
    assert (found.program, found.folder) == (own, root / "api")
    assert not find(config, root, root / "api/app/a.py", sandboxed=False)
    assert not find(config, root, root / "a.ts", sandboxed=False)
    assert find(trusted, root, root / "a.ts", sandboxed=False).program == on_path


async def test_the_report_says_what_is_there_and_how_to_get_the_rest(harness, monkeypatch):
    ty = program(harness.root / "bin/ty")
    harness.config = '[lsp.rust]\ncommand = []\n[lsp.ruby]\ncommand = ["ruby-lsp"]\nextensions = ["RB"]\n'
    harness.config += '[lsp.odd]\ncommand = ["odd"]'
    monkeypatch.setenv("PATH", str(harness.root / "bin"))
    rows = {text.partition(": ")[0]: (ok, text.partition(": ")[2]) for ok, text in report(load(harness.options()))}
    assert rows["python"] == (True, ty) and rows["[lsp.rust]"] == (True, "switched off") and "rust" not in rows
    for name, advice in {
        "go": "go install",
        "typescript": "npm install",
        "[lsp.ruby]": "not found",
        "[lsp.odd]": "extensions",
    }.items():
        assert not rows[name][0] and advice in rows[name][1]
