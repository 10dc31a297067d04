"""Review comments that were not sent outlast the app."""


async def test_comments_wait_in_the_session_until_they_are_sent(harness, launch):
    harness.repo.commit({"fruit.txt": "apple\n"})
    harness.repo.write({"fruit.txt": "apple\nplum\n"})
    async with launch(None, (80, 24), preset="standard", watch=True) as terminal:
        await terminal.until(lambda: terminal.view.git)
        await terminal.press("f5", "d")
        await terminal.see("+ plum")
        await terminal.press("c", *"ripe?", "enter")
        await terminal.until(lambda: terminal.view.comments)
    harness.script("main")
    async with launch(None, (80, 24), latest=True, watch=True) as terminal:
        await terminal.see("Not sent yet: 1 review comment")
        await terminal.until(lambda: terminal.view.git)
        await terminal.press("f5", "d")
        await terminal.see("✎ ripe?")
        await terminal.press("S")
        await terminal.until(lambda: terminal.view.ended and not terminal.view.comments)
        assert "fruit.txt:2: ripe?" in harness.asked()[0].news
