"""The board, over sessions that other clients hold."""

from sisyphus_agents.client.client import Client
from sisyphus_agents.protocol.commands import Prompt
from support.harness import write


async def test_a_waiting_session_is_on_top_and_is_answered_and_opened(harness, launch):
    harness.config = '[checks]\nt = "true"'
    harness.script("main", write("a.txt"), "Done.", write("b.txt"), "All stored.")
    await harness.turn("Store [/bold] the plum.", preset="standard", worktree="plums")
    other = await Client.opened(harness.options(preset="standard", permissions="ask"), embedded=True)
    try:
        await other.submit(Prompt("Store the quince."))
        async with launch(size=(80, 24)) as terminal:
            await terminal.press("f8")
            await terminal.see("◆ waiting", "✓ passing", "Store [/bold] the plum.", "repo/plums", "not landed", "+1")
            assert terminal.text.index("quince") < terminal.text.index("plum")
            await terminal.press("down", "d")
            await terminal.see("a.txt")
            await terminal.press("escape")
            await terminal.see("Board")
            await terminal.press("x")
            await terminal.see("holds work that is not landed: a.txt")
            await terminal.press("escape")
            await terminal.lose("holds work")
            await terminal.press("up", "a")
            await terminal.see("Edit b.txt", "1 + x")
            await terminal.press("escape")
            await terminal.see("Allow it?")
            await terminal.press("down", "enter")
            await terminal.until((harness.repo.path / "b.txt").exists)
            await terminal.lose("waiting")
            await terminal.press("enter")
            await terminal.see("All stored.")
    finally:
        await other.close()
