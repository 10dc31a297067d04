"""The spec engine as the app shows it."""

import json

from support.model import Cut, call
from support.specs import TABLE, save, spec


async def test_interview_is_answered_from_the_prompt_and_its_spec_runs(harness, launch):
    question = call("ask_user_question", question="Who reads it?", options=["Skippers", "Visitors"])
    harness.script("zeus", question, "And how long?", call("submit_spec", path="specs/h.json", spec=spec()))
    harness.script("producer", then=TABLE)
    async with launch() as terminal:
        await terminal.submit("/spec a harbour guide")
        await terminal.see("▌ /spec a harbour guide", "zeus-1 has a question", "2 Visitors", "or an option's number")
        await terminal.submit("1")
        await terminal.until(lambda: (ask := terminal.app.cockpit.asks.ask) and ask.title == "And how long?")
        await terminal.submit("One page")
        await terminal.see("Run specs/h.json now?", "Saved specs/h.json", '"title": "Harbour"')
        assert all(words in harness.asked("zeus")[-1].text for words in ("Skippers", "One page"))
        assert json.loads(harness.repo.read("specs/h.json")) == spec() and not harness.asked("producer")
        await terminal.press("f6", "y")
        await terminal.see("✓ verified", "○ ready")
        assert harness.repo.has("out/doc.md")


async def test_command_that_runs_a_spec_stands_in_the_chat_while_it_runs(harness, launch):
    save(harness)
    harness.script("producer", Cut("writing the fleet", silent=True))
    async with launch("/spec spec.json") as terminal:
        await terminal.see("▌ /spec spec.json", "writing the fleet")
