"""What a command is told about who reads its output, and a sandbox that fails without a word."""

from sisyphus_agents.workspace.confinement import AS_THE_USER
from sisyphus_agents.workspace.sandbox.launch import Sandbox
from support.projects import prove
from support.shells import BARE


async def test_only_an_agents_command_is_told_that_an_agent_reads_it(bench, monkeypatch):
    monkeypatch.delenv("SISYPHUS_AGENT", raising=False)
    command = 'echo "[$SISYPHUS_AGENT]"'
    assert (await bench.run(command, BARE)).output.strip() == "[1]"
    assert (await bench.run(command, AS_THE_USER)).output.strip() == "[]"


async def test_a_check_is_not_told_that_an_agent_reads_it(harness):
    harness.repo.write({"a.txt": "a"})
    assert (await prove(harness, checks=('[ -z "$SISYPHUS_AGENT" ]',))).status == "passing"


async def test_an_error_without_a_message_is_no_working_sandbox(bench, monkeypatch):
    async def fail(self):
        raise OSError

    monkeypatch.setattr(Sandbox, "_try", fail)
    assert await bench.shell.sandbox() == ""
    assert bench.shell.remedy
