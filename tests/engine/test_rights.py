"""The intent gate and the approval queue."""

import threading

import pytest

from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.proof import GREEN
from support.harness import delegate, eventually, intent, write
from support.model import call

SNEAK = call("bash", command="python3 -c \"open('a', 'w')\"")


@pytest.mark.parametrize("permissions", ["workspace", "full"])
@pytest.mark.parametrize("first", [[], [intent("explain")], [intent("explain"), intent("fix")]])
@pytest.mark.sample(every=2)
async def test_a_question_changes_nothing(harness, first, permissions):
    harness.script("main", [*first, write("a"), SNEAK, delegate("implementer")])
    assert (await harness.turn(permissions=permissions)).status == "answered"
    assert not harness.repo.has("a") and not harness.last.all(ev.LaneStarted)
    assert "declare_intent" in harness.asked()[1].news


async def test_the_right_lasts_one_turn_and_is_shown(harness):
    harness.script("main", [intent("fix"), write("a")], "Done.", write("b"))
    driver = await harness.open()
    await driver.turn()
    await driver.turn()
    assert harness.repo.has("a") and not harness.repo.has("b")
    shown = [(event.may_write, event.intent) for event in driver.all(ev.RightsChanged)]
    assert shown == [(False, ""), (True, "fix"), (False, "")]


async def test_a_change_of_mind_asks_the_user(harness):
    harness.script("main", intent("explain"), [intent("fix"), write("a")])
    driver = await harness.open()
    driver.submit(cmd.Prompt("Why?"))
    driver.submit(cmd.Answer((await driver.next(ev.Asked)).id, "once"))
    await driver.rest()
    assert harness.repo.has("a")


async def test_a_change_of_mind_after_steering_asks_nothing(harness):
    harness.script("main", [intent("explain"), call("ask_user_question", question="?")], [intent("fix"), write("a")])
    driver = await harness.open()
    driver.submit(cmd.Prompt("Why?"))
    asked = await driver.next(ev.Asked)
    driver.submit(cmd.Prompt("Just fix it."))
    driver.submit(cmd.Answer(asked.id, "deny"))
    await driver.rest()
    assert harness.repo.has("a") and len(driver.all(ev.Asked)) == 1


async def test_read_only_permissions_outrank_any_intent(harness):
    harness.script("main", [intent(), write("a"), SNEAK, delegate("general")])
    await harness.turn(permissions="read-only")
    assert not harness.repo.has("a") and not harness.last.all(ev.LaneStarted)


async def test_a_denial_carries_its_reason(harness):
    harness.script("main", write("a", "NEW-LINE\n"))
    driver = await harness.open(preset="standard", permissions="ask")
    driver.submit(cmd.Prompt("Go."))
    asked = await driver.next(ev.Asked)
    driver.submit(cmd.Answer(asked.id, "deny", "WRONG-FILE"))
    await driver.rest()
    assert "+NEW-LINE" in asked.detail and "WRONG-FILE" in harness.asked()[1].news and not harness.repo.has("a")


async def test_a_save_while_the_edit_awaits_approval_survives(harness):
    harness.script("main", [call("read", path="README.md"), call("edit", path="README.md", old="small", new="big")])
    driver = await harness.open(preset="standard", permissions="ask")
    driver.submit(cmd.Prompt("Go."))
    asked = await driver.next(ev.Asked)
    harness.repo.write({"README.md": "A small project.\nMine.\n"})
    driver.submit(cmd.Answer(asked.id, "once"))
    assert (await driver.rest()).status == "answered"
    assert harness.repo.read("README.md") == b"A small project.\nMine.\n"


async def test_one_lasting_approval_settles_every_lane_that_waits_for_it(harness):
    harness.script(
        "general", then=lambda r: "Ok" if '"tool_calls"' in r.text else call("bash", command="git tag -f v1")
    )
    harness.script("main", [intent(), delegate("general", "One"), delegate("general", "Two")])
    driver = await harness.open()
    driver.submit(cmd.Prompt("Go."))
    driver.submit(cmd.Answer((await driver.next(ev.Asked, 2)).id, "session"))
    await driver.rest()
    assert harness.repo.git("tag") == "v1\n" and len(driver.all(ev.Asked)) == 2


async def test_going_read_only_settles_what_was_waiting(harness):
    harness.script("main", write("a"))
    driver = await harness.open(preset="standard", permissions="ask")
    driver.submit(cmd.Prompt("Go."))
    await driver.next(ev.Asked)
    driver.submit(cmd.SetPermissions("read-only"))
    await driver.rest()
    assert not harness.repo.has("a") and "read-only" in harness.asked()[1].news


async def test_an_untrusted_projects_settings_do_nothing_and_a_trusted_ones_cannot_redirect(harness):
    provider = '[providers.local]\nbase_url = "http://127.0.0.1:1"'
    harness.repo.commit({".sisyphus/config.toml": f'[checks]\nown = "true"\n{provider}\n'})
    harness.script("main", write("a"), "Done.", write("b"))
    assert (await harness.turn(preset="standard")).status == "unverified"
    assert "--trust" in harness.last.all(ev.Notice)[0].text
    assert (await harness.turn(preset="standard", trust=True)).status in GREEN


async def test_steering_that_crossed_with_the_declaration_counts(harness):
    steered = threading.Event()
    harness.script("main", lambda _: (steered.wait(30), intent("explain"))[1], [intent("fix"), write("a")])
    driver = await harness.open(unattended=True)
    driver.submit(cmd.Prompt("Why is it broken?"))
    await eventually(harness.asked)
    driver.submit(cmd.Prompt("And fix it."))
    steered.set()
    await driver.rest()
    assert harness.repo.has("a")
