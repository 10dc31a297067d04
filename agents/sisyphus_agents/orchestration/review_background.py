"""Gathers from a session what its reviewer should know beside the change."""

from contextlib import suppress

import msgspec

from sisyphus_agents.changes.merged_in import merged_versions
from sisyphus_agents.changes.recorder import Recorder
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.review_brief import Background, Revert, Versions
from sisyphus_agents.orchestration.users_words import UsersWords
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.files import Texts, Version
from sisyphus_agents.protocol.proof import Proof
from sisyphus_agents.protocol.text import encodable, headline

_KEY = "review"
_MOST_REVERTS = 20


class _LastReview(Data, frozen=True):
    turn: int = 0
    blobs: dict[str, str | None] = msgspec.field(default_factory=dict)  # of the files that it read, by path
    defects: tuple[str, ...] = ()


async def background_of(runtime: Runtime, texts: Texts, words: UsersWords) -> Background:
    plan, last = runtime.state.plan, _last_review(runtime)
    commands = [
        f"`{headline(run.command, 200)}`{' (failed)' if run.failed else ''}"
        for agent in runtime.agents.values()
        if agent.spec.role != "internal"
        for run in agent.commands
    ]

    def read(recorder: Recorder) -> Background:
        return Background(
            plan=plan if plan and plan.stage in ("approved", "done") else None,
            reverted=_reverted(recorder),
            refused=words.refused,
            commands=commands,
            merged=merged_versions(recorder, texts),
            reviewed=_stored_versions(recorder, last),
            earlier_defects=last.defects,
        )

    return await runtime.workspace.ledger.run(read)


async def remember_review(runtime: Runtime, texts: Texts, proof: Proof) -> None:
    """Note what a review has read, so that the next is sent only what is new."""

    def store(recorder: Recorder) -> dict[str, str | None]:
        put = recorder.objects.put
        return {path: None if new is None else put(new, durable=False) for path, (_, new) in texts.items()}

    defects = tuple(found.sentence for found in proof.findings if found.kind == "disputed" and found.is_open)
    last = _LastReview(runtime.state.turn, await runtime.workspace.ledger.run(store), defects)
    runtime.emit(ev.Remembered(_KEY, msgspec.json.encode(last).decode()))


def _last_review(runtime: Runtime) -> _LastReview:
    """Return the latest review, unless a green verdict or an undo has ended the change that it read."""
    last = msgspec.json.decode(runtime.state.remembered.get(_KEY, "{}"), type=_LastReview)
    history = runtime.state.files
    was_undone = last.turn in history.turns and history.turns[last.turn].undone
    was_settled = any(green >= last.turn for green in history.green_turns)
    return _LastReview() if was_undone or was_settled else last


def _stored_versions(recorder: Recorder, last: _LastReview) -> Versions:
    versions = {}
    for path, blob in last.blobs.items():
        with suppress(OSError):  # it was pruned, so that file is sent whole
            versions[path] = recorder.objects.get(blob) if blob else None
    return versions


def _reverted(recorder: Recorder) -> list[Revert]:
    """Return the latest reverts. They outlast a green verdict, as do the request and the plan that they overrule."""

    def content(version: Version | None) -> bytes | None:
        return recorder.objects.get(version.blob) if version else None

    turns = recorder.history.turns_since(recorder.objects.horizon())
    standing = [logged.edit for turn in turns for logged in turn.edits if not logged.taken_back]
    latest = [edit for edit in reversed(standing) if edit.how == "revert"][:_MOST_REVERTS]
    return [Revert(encodable(edit.path), content(edit.before), content(edit.after)) for edit in latest]
