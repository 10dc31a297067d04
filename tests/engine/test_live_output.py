"""What the user is shown of commands and of what runs in the background."""

import shlex
import socket
import sys

import pytest

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Prompt, StopJobs
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.queries import JobOutput
from support.harness import Driver, eventually, intent
from support.model import call

SERVE = (
    "import socket; s = socket.create_server(('127.0.0.1', {port})); print('up', flush=True); s.accept(); s.accept()"
)


def jobs(driver):
    return {job.id: job for event in driver.all(ev.JobsChanged)[-1:] for job in event.jobs}


async def test_output_is_live_masked_and_there_for_who_comes_late(harness):
    token = "ghp_" + "a1B2" * 9
    harness.repo.write({"a": token[:10], "b": token[10:]})
    command = (
        "printf '1%%\\r\\033[1m99%%\\n'; cat a b; until [ -e go ]; do sleep .02; done; printf '\\nbye\\n\\n'; exit 3"
    )
    harness.script("main", call("bash", command=command))
    driver = await harness.open(preset="standard")
    driver.submit(Prompt("Run it."))
    await eventually(lambda: any("secret hidden" in one.text for one in driver.all(ev.CallOutput)))
    late = Driver(driver.session)
    harness.drivers.append(late)
    assert (await late.next(ev.CallOutput)).text.startswith("99%\n[secret hidden")
    harness.repo.write({"go": ""})
    await driver.rest()
    ran = driver.all(ev.ToolFinished)[0].ran
    assert (ran.exit_code, ran.last_line) == (3, "bye")
    assert token not in str(driver.events) and "call_output" not in driver.session.log.read_text()


@pytest.mark.parametrize("permissions", ["workspace", "full"])
async def test_all_that_lasts_is_listed_with_its_port_read_and_stopped(harness, permissions):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve = call("bash", command=shlex.join([sys.executable, "-c", SERVE.format(port=port)]), background=True)
    others = [call("bash", command="sleep 600 &"), call("terminal", command="sleep 600", timeout=0)]
    harness.script("main", [intent("operate"), serve, *others])
    driver = await harness.open(permissions=permissions)
    await driver.turn()
    await eventually(lambda: len(jobs(driver)) == 3 and jobs(driver)["job-1"].ports and jobs(driver)["job-1"].output)
    assert {id: job.ports for id, job in jobs(driver).items()} == {"job-1": (port,), "process-1": (), "terminal-1": ()}
    assert await driver.session.answer(JobOutput("job-1")) == "up\n"

    driver.submit(StopJobs("job-1"))
    await eventually(lambda: [job.state for job in jobs(driver).values()] == ["stopped", "running", "running"])
    with pytest.raises(Refusal, match="job-1 is not running"):
        driver.submit(StopJobs("job-1"))
    driver.submit(StopJobs())
    await eventually(lambda: {job.state for job in jobs(driver).values()} == {"stopped"})
    assert len(driver.all(ev.TurnStarted)) == 1  # the agent is not woken
    await driver.turn("And now?")
    assert all(f"The user stopped {id}" in harness.asked()[-1].news for id in jobs(driver))


async def test_a_terminal_has_a_row_for_each_command_that_outlasts_its_call(harness):
    first = call("terminal", command="until [ -e go ]; do sleep .02; done; echo one; false", timeout=0)
    harness.script(
        "main",
        [intent("operate"), first],
        "Waiting.",
        [intent("operate"), call("terminal", command="sleep 600", timeout=0)],
    )
    driver = await harness.open()
    await driver.turn()
    harness.repo.write({"go": ""})
    await eventually(lambda: [job.state for job in jobs(driver).values()] == ["exited"])
    await driver.turn()
    await eventually(lambda: len(jobs(driver)) == 2)
    shown = [(job.state, job.exit_code, job.output) for job in jobs(driver).values()]
    assert shown == [("exited", 1, "one"), ("running", None, "")]
