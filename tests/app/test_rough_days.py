"""Kills, limits, damaged logs, long histories and deep lanes, as the user meets them."""

import json
import shutil

from textual import events

from sisyphus_agents.config.layers import load
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Prompt
from sisyphus_tui.app.transcript.blocks import lines_of
from support.harness import delegate, intent, write
from support.model import Cut, Failure, call


async def test_times_after_a_kill_leave_out_the_downtime(harness, launch):
    harness.script("explore", Cut("looking", silent=True))
    harness.script("main", delegate("explore"), "Waiting.")
    driver = await harness.open()
    driver.submit(Prompt("Look."))
    await driver.next(ev.Delta, agent="explore-1")
    [log] = load(harness.options()).places.sessions.glob("*.jsonl")
    at_the_kill = [json.loads(line) for line in log.read_text().splitlines()]
    await driver.close()
    last = {"type": "notice", "text": "The last sign of life", "seq": len(at_the_kill) + 1, "at": 1007}
    log.write_text("".join(f"{json.dumps(one)}\n" for one in [*(one | {"at": 1000} for one in at_the_kill), last]))
    async with launch(latest=True) as terminal:
        await terminal.see("interrupted · 7 s", "explore-1 interrupted")
        assert terminal.view.lanes["explore-1"].seconds(terminal.ctx.clock()) == 7


async def test_lane_three_levels_down_asks_by_name(harness, launch):
    def descend(request):
        if '"tool_calls"' in request.text:
            return "Back."
        level = next(number for number in (1, 2, 3) if f"LEVEL-{number}" in request.text)
        return write("deep.txt") if level == 3 else delegate("general", f"LEVEL-{level + 1}")

    harness.script("general", then=descend)
    harness.script("main", [intent(), delegate("general", "LEVEL-1")])
    async with launch("Go.", permissions="ask") as terminal:
        await terminal.see("general-3 needs your permission", "general-3 waiting for you")
        await terminal.press("f6", "y")
        await terminal.until(lambda: harness.repo.has("deep.txt"))


async def test_usage_limit_pauses_twelve_lanes_and_one_key_resumes_them(harness, launch):
    spent = [Failure(429, "Usage limit.", "insufficient_quota")]
    lanes = [delegate("explore", f"Area {number}") for number in range(12)]
    harness.script("explore", then=lambda _: spent[0] if spent else "Found.")
    harness.script("main", lanes, then=lambda _: spent[0] if spent else "Done.")
    async with launch("Look.") as terminal:
        await terminal.see("12 lanes stopped in mid-work", "○ ready")
        spent.clear()
        await terminal.press("f2", "r")
        await terminal.see("12 finished")


async def test_damaged_sessions_are_listed_and_the_cut_one_opens(harness, launch):
    harness.script("main", then="An answer.")
    logs = {}
    for title in ("Whole", "Zeroed", "Cut short"):
        await harness.turn(title)
        logs[title] = harness.last.session.config.places.sessions / f"{harness.last.session.id}.jsonl"
    logs["Zeroed"].write_bytes(bytes(logs["Zeroed"].stat().st_size))
    logs["Cut short"].write_bytes(logs["Cut short"].read_bytes()[:-10])
    async with launch() as terminal:
        await terminal.submit("/resume ")
        await terminal.see("Whole", "Cut short", logs["Zeroed"].stem, "unreadable")
        await terminal.press(*"cut short", "enter")
        await terminal.see("▌ Cut short", "An answer.", "○ ready")


async def test_focus_after_a_long_history_lays_nothing_out(launch):
    async with launch(size=(80, 24)) as terminal:
        terminal.ctx.connection.fold([ev.TurnStarted(1), *(ev.Notice(f"Note {n}.") for n in range(20_000))])
        await terminal.see("Note 19999.")
        before = lines_of.cache_info().misses
        for event in (events.AppBlur(), events.AppFocus(), events.Key("x", "x")):
            terminal.app.post_message(event)
            await terminal.settle()
        await terminal.see("> x", "Note 19999.")
        assert lines_of.cache_info().misses == before


async def test_screen_switch_in_two_chunks_never_reaches_the_terminal(harness, launch):
    harness.script("main", call("bash", command=r"printf 'one\033[?10'; sleep 0.05; printf '49htwo'"))
    async with launch("Run it.", preset="standard", permissions="full") as terminal:
        await terminal.see("Done.", "· answered")
        await terminal.press("ctrl+o")
        await terminal.see("│ onetwo")
        for chunk, shown in (("three\x1b[?10", "three"), ("49hfour", "threefour")):
            terminal.ctx.connection.fold([ev.Delta("main", "text", chunk)])
            await terminal.see(shown)
            assert "\x1b" not in terminal.text


async def test_app_works_without_the_git_program(harness, launch, monkeypatch, tmp_path):
    harness.script("main", write("a.txt"))
    (programs := tmp_path / "bin").mkdir()
    for name in ("env", "sh", "bash"):
        (programs / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(programs))
    async with launch("Write.", preset="standard", watch=True) as terminal:
        await terminal.see("The git program is not installed", "Done.")
        assert harness.repo.has("a.txt")
