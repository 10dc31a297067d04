"""What can be done without opening a session: list, export, undo and redo."""

import asyncio

from sisyphus_agents.changes.undo import restore as restore
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.places import Places
from sisyphus_agents.loop import wording
from sisyphus_agents.protocol.records import MAIN, SessionInfo
from sisyphus_agents.protocol.text import printable
from sisyphus_agents.store import index, log
from sisyphus_agents.store.narrative import Narrative
from sisyphus_agents.store.state import State

plan_markdown = wording.plan_text


def sessions(places: Places) -> list[SessionInfo]:
    """This folder's, newest first. A damaged one is listed with its problem."""
    return [index.describe(path) for path in index.paths(places)]


async def stored(options: Options) -> list[SessionInfo]:
    """The sessions of the folder that these options name, read off the event loop."""
    return await asyncio.to_thread(sessions, Places.find(options.cwd, options.home))


def export(places: Places, id: str) -> str:
    """A session as Markdown, lanes and evidence included."""
    path, state, story = index.find(places, id), State(), Narrative()
    for event in log.read(path):
        state.apply(event)
        story.apply(event)
    about = index.describe(path)
    parts = [f"# {about.title or about.id}", f"Session {about.id}, preset {about.preset}.", *story.of(MAIN)]
    for id, lane in state.lanes.items():
        parts += [f"## Lane {id}", f"{lane.state.capitalize()}, on {lane.started.model}.", *story.of(id)]
    if state.plan and state.plan.steps:
        parts += [f"## Plan ({state.plan.stage})", "##" + plan_markdown(state.plan)]
        for review in state.plan.reviews:
            parts += [f"Review of revision {review.revision}: {review.verdict or 'no verdict'}"]
            parts += [wording.findings_text(review.findings)]
    if evidence := wording.evidence_text(state.evidence):
        parts += ["## Evidence", evidence]
    return printable("\n\n".join(filter(None, parts))) + "\n"
