"""Leaving a session in which something still runs."""

from support.harness import intent
from support.model import call


async def test_new_asks_before_it_ends_a_job(harness, launch):
    harness.script("main", [intent("operate"), call("bash", command="sleep 600", background=True)])
    async with launch("Serve it.") as terminal:
        await terminal.see("○ ready", "job-1 running")
        first = terminal.view.session_id
        await terminal.submit("/new ")
        await terminal.see("End 1 running job?", "sleep 600")
        await terminal.press("enter")
        await terminal.lose("End 1 running job?")
        assert terminal.view.session_id == first and terminal.view.running_jobs
        await terminal.submit("/new ")
        await terminal.see("End 1 running job?")
        await terminal.press("down", "enter")
        await terminal.until(lambda: terminal.view.session_id not in ("", first))
