from sisyphus_agents.protocol.commands import RunChecks


async def test_checks_are_shown_before_the_first_turn_and_put_right_by_key(harness, launch):
    harness.repo.commit({"Makefile": "test:\n\ttrue\n"})
    async with launch(watch=True) as terminal:
        await terminal.see("make test", "a task in Makefile")
        await terminal.submit("/evidence")
        await terminal.until(lambda: terminal.focus == "evidence")
        await terminal.press("e")
        await terminal.see("The check “tests”")
        await terminal.submit(" -s")
        await terminal.see("make test -s", "you changed it")
        await terminal.press("x")
        await terminal.see("you dropped it")
        await terminal.press("b")
        await terminal.see("a task in Makefile")
        await terminal.press("a")
        await terminal.see("Add a check")
        await terminal.submit("test -f README.md")
        await terminal.see("you added it")
        terminal.ctx.send(RunChecks())
        await terminal.see("✓ tests passed", "✓ check passed")
