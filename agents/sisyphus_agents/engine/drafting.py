"""Has a model draft a commit's message."""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from sisyphus_agents.changes import patches
from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.engine import memory
from sisyphus_agents.engine.reviewing import is_hidden
from sisyphus_agents.git.history import History
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.consult import Question, consult
from sisyphus_agents.orchestration.forms import Prose
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.orchestration.lanes import Assignment
from sisyphus_agents.protocol.diffs import ChangedFile
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.files import Pair
from sisyphus_agents.protocol.text import clip, encodable, fenced, printable
from sisyphus_agents.review.scopes import files_of
from sisyphus_agents.store.file_history import FileHistory

_DRAFTER = "commit-drafter"
_READ_FILES = 40
_FILE_BYTES = 6_000
_DIFF_BYTES = 40_000
_LATEST = 8  # of the repository's subjects, and of the user's requests


async def draft(hub: Hub, root: Path, requests: Sequence[str], change: str) -> str:
    """Return a message for a change to the repository at `root`. Raises Refusal."""
    runtime = hub.runtime
    spec = runtime.catalog.agents[_DRAFTER]
    model = runtime.route(_DRAFTER).model or spec.model or runtime.top.current_model
    brief = await asyncio.to_thread(_brief, runtime, root, requests, change, min(_DIFF_BYTES, runtime.window(model)))
    job = Assignment(spec, "Draft the commit message", brief, background=True)
    try:
        answer = await consult(runtime, hub.lanes, Question(job, Prose())).answer()
    except Refusal as refusal:
        raise Refusal(f"No message could be drafted: {refusal}") from None
    rows = printable(answer).strip().split("\n")
    message = "\n".join(rows[1:-1] if rows[0].startswith("```") and rows[-1] == "```" else rows).strip()
    if not message:
        raise Refusal("No message could be drafted: the model gave none.")
    return message


def requests_behind(files: FileHistory, paths: Collection[str]) -> list[str]:
    """Return the titles of the turns that have uncommitted work in these files."""
    return [
        turn.title
        for turn in files.turns_since(0)
        if any(logged.edit.path in paths and not (logged.taken_back or logged.committed) for logged in turn.edits)
    ]


def describe(runtime: Runtime, files: Sequence[ChangedFile], patch_of: Callable[[ChangedFile], str]) -> str:
    """List every file, with the lines of the first few that a model may see."""
    parts = []
    for number, file in enumerate(files):
        parts.append(f"{file.code} {encodable(file.path)} +{file.added} -{file.removed}")
        is_shown = not any(is_hidden(runtime, path) for path in (file.path, file.old_path) if path)
        if number < _READ_FILES and is_shown:
            parts.append(clip(patch_of(file), _FILE_BYTES))
    return "\n".join(parts)


def describe_pairs(runtime: Runtime, objects: Objects, pairs: Mapping[str, Pair]) -> str:
    def patch_of(file: ChangedFile) -> str:
        return patches.hunks(objects, [(pairs[file.old_path or file.path][0], pairs[file.path][1])])[0]

    return describe(runtime, files_of(objects, pairs), patch_of)


def _brief(runtime: Runtime, root: Path, requests: Sequence[str], change: str, room: int) -> str:
    instructions = [file.text for file in memory.files(runtime) if file.text and runtime.top.spec.context != "none"]
    sections = {
        "The instructions of this project and this user": clip("\n\n".join(instructions), room // 2),
        "The latest subjects in this repository": "\n".join(History(root).subjects(_LATEST)),
        "What the user asked for": "\n".join(requests[-_LATEST:]),
        "The change": clip(change, room),
    }
    return encodable("\n\n".join(f"## {title}\n{fenced(text)}" for title, text in sections.items() if text))
