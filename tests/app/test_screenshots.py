"""A page's screenshots in the evidence panel."""

import os

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.examples import Example, Procedure
from sisyphus_agents.protocol.proof import Proof
from sisyphus_agents.protocol.records import Evidence
from support.screens import staged


def turn(before, after):
    procedure = Procedure(serve="npm run dev -- --port $PORT", page='page.goto("/")')
    example = Example(
        "e1",
        "Two letters",
        "it counts what is left",
        "tester",
        procedure,
        before="failed",
        after="passed",
        screenshot_before=str(before),
        screenshot=str(after),
    )
    proof = Proof("verified", "1 example fails without this change and passes with it", examples=(example,))
    return [ev.TurnStarted(1), ev.EvidenceChanged(Evidence(proof=proof)), ev.TurnEnded("verified", reason=proof.reason)]


async def test_enter_opens_a_screenshot_or_says_that_it_is_gone(launch, monkeypatch, tmp_path):
    after = tmp_path / "after.png"
    after.touch()
    for name in ("xdg-open", "open"):
        (tmp_path / name).write_text('#!/bin/sh\n: > "$1.opened"\n')
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("DISPLAY", ":0")
    async with staged(launch, monkeypatch, (80, 24), *turn(tmp_path / "gone.png", after)) as terminal:
        await terminal.press("f4")
        await terminal.see("Screenshot before the change", "Screenshot after the change")
        await terminal.press("down", "enter")
        await terminal.see("That screenshot is no longer")
        await terminal.press("down", "enter")
        await terminal.until((tmp_path / "after.png.opened").exists)
