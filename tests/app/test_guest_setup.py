"""The first run offers a guest whose program is installed."""

from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from support.guests import MODEL, ScriptedGuest, needs_sandbox


@needs_sandbox
async def test_first_run_says_what_a_guest_can_do_and_tries_it_before_it_saves(harness, launch):
    guest = ScriptedGuest()
    guest.script(signed_in=False)
    (harness.home / "config.toml").write_text(guest.table('title = "Testy"\nsign_in = "testy login"'))
    options = Options(cwd=harness.repo.path)
    async with launch("", (80, 24), options, opens=False) as terminal:
        await terminal.see("Welcome to sisyphus", MODEL)
        await terminal.press(*MODEL, "enter")
        await terminal.see("Use Testy?", "unmasked")
        await terminal.press("enter")
        await terminal.see("is not signed in", "Try again")
        assert load(options).settings.model is None
        guest.script()
        await terminal.press("enter")
        await terminal.see("○ ready")
    assert load(options).settings.model == MODEL
