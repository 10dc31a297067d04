"""What the cockpit shows once the work is done, and the way from there to a pull request."""

from msgspec.structs import replace

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.examples import Example, Procedure
from sisyphus_agents.protocol.processes import JobInfo
from sisyphus_agents.protocol.proof import Proof
from sisyphus_agents.protocol.records import Check, Evidence
from sisyphus_tui.state import View
from support.screens import staged

REFUSED = Example(
    "e1", "A slash is refused", "Refuse a slash", "tester", Procedure("true"), before="failed", after="passed"
)
EXAMPLES = (
    REFUSED,
    replace(REFUSED, id="e2", name="A plain name is taken", before="passed"),
    replace(REFUSED, id="e3", name="A huge id gives a 500.", quote="", by="reviewer", before="passed"),
)
EVIDENCE = Evidence((Check("tests", "pytest", "passed"),), proof=Proof("verified", "all is well", examples=EXAMPLES))
SHIPPED = ev.Shipped("refuse-a-slash", "main", "c81d7a97e402", "a975ef648643", 1, EVIDENCE)


async def test_a_shipped_turn_reads_plainly(launch, monkeypatch):
    log = [
        ev.TurnStarted(1),
        ev.LaneStarted("tester-1", "tester", "main", "local/small", "Write examples"),
        ev.LaneChanged("tester-1", "finished", report="Kept:\n- Both names"),
        ev.EvidenceChanged(EVIDENCE),
        ev.TurnEnded("verified"),
        SHIPPED,
        replace(SHIPPED, is_pushed=True, address="https://forge.example/pull/1"),
    ]
    async with staged(launch, monkeypatch, (160, 48), *log) as terminal:
        await terminal.see("Shipped c81d7a9 on refuse-a-slash: https://forge.example/pull/1", "tester-1  Both names")
        await terminal.see("✓ A plain name is taken", "failed in review → passes now")
        assert terminal.text.count("Shipped") == terminal.text.count("“Refuse a slash”") == 1
        await terminal.press("ctrl+p", *"pull request")
        await terminal.see("/diff")


async def test_an_unknown_command_leads_to_the_one_that_does_it(launch):
    async with launch(None, (160, 48)) as terminal:
        await terminal.see("○ ready")
        await terminal.press(*"/ship", "enter")
        await terminal.see("Did you mean /diff?")


def test_what_an_example_left_behind_is_listed_only_while_it_runs():
    view = View()
    running = JobInfo(id="process-1", owner="examples", command="serve", state="running", started=0)
    ended = replace(running, id="process-2", state="exited", exit_code=1)
    view.apply(ev.JobsChanged((running, ended, replace(ended, id="job-1", owner="main"))))
    assert list(view.jobs) == ["process-1", "job-1"]
