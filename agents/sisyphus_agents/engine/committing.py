"""The user's commit: what it would hold, a draft of its message, and making it."""

import asyncio
import tempfile
from pathlib import Path

from sisyphus_agents.engine import memory
from sisyphus_agents.engine.reviewing import is_hidden, read, refusing
from sisyphus_agents.git.draft_index import DraftIndex
from sisyphus_agents.git.entries import changed_files
from sisyphus_agents.git.run import GitError, listed
from sisyphus_agents.loop.agent import Agent, Prefix, Stop
from sisyphus_agents.loop.requests import record, request
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.diffs import ChangedFile, CommitPreview, Scope
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.messages import Message, Text, text_of
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import clip, encodable, fenced, headline, printable
from sisyphus_agents.providers.base import ProviderError
from sisyphus_agents.review.scopes import Scopes
from sisyphus_agents.workspace.confinement import AS_THE_USER

DRAFTER = "commit-drafter"
_COMMIT_SECONDS = 600  # hooks may run the tests
_READ_FILES, _FILE_BYTES, _DIFF_BYTES = 40, 6_000, 40_000


def preview(scopes: Scopes, scope: Scope) -> CommitPreview:
    stored = scopes.repository()
    branch = stored.git("branch", "--show-current").decode(errors="replace").strip()
    if staged := changed_files(stored.git.staged()):
        return CommitPreview(tuple(staged), True, branch)
    shown = {path for file in scopes.files(scope) for path in (file.path, file.old_path)}
    if not (files := tuple(file for file in scopes.files(Scope("uncommitted")) if file.path in shown)):
        raise Refusal("There is nothing to commit: nothing is staged, and these files are as in HEAD.")
    return CommitPreview(files, False, branch)


async def draft(runtime: Runtime, scope: Scope) -> str:
    spec, route = runtime.catalog.agents[DRAFTER], runtime.route(DRAFTER)
    model = route.model or spec.model or runtime.top.current_model
    room = min(_DIFF_BYTES, runtime.window(model))
    brief = await read(runtime, lambda scopes: _brief(runtime, scopes, preview(scopes, scope), room))
    drafter = Agent(DRAFTER, spec, model, route, runtime.workspace, runtime.top.cwd)
    try:
        message = Message("user", (Text(runtime.config.mask.hide(brief)),))
        reply = await request(runtime, drafter, Prefix(spec.prompt, ()), [message])
    except (ProviderError, Stop) as error:
        raise Refusal(f"No message could be drafted. {error}") from None
    record(runtime, drafter, reply, ())
    rows = text_of(reply.parts).strip().split("\n")
    return "\n".join(rows[1:-1] if rows[0].startswith("```") and rows[-1] == "```" else rows)


async def commit(runtime: Runtime, command: cmd.Commit) -> None:
    """Commit as the user's own `git commit` does, with their hooks, identity and signing."""
    if not command.message.strip():
        raise Refusal("The commit message is empty.")
    with tempfile.TemporaryDirectory(dir=runtime.workspace.shell.private) as folder:
        with refusing("Nothing was committed"):
            index = await asyncio.to_thread(DraftIndex, runtime.workspace.root, Path(folder, "index"))
        await _commit_draft(runtime, index, command)
    [made] = await read(runtime, lambda scopes: scopes.repository().git.headlines(1))
    subject = headline(made, 200)
    runtime.emit(ev.Notice(f"Committed {subject}"))
    runtime.tell(MAIN, "context", f"The user committed {subject}")


async def _commit_draft(runtime: Runtime, index: DraftIndex, command: cmd.Commit) -> None:
    is_made = False
    try:
        if command.paths:
            await _git(runtime, index, "update-index --add --remove --replace -z --stdin", listed(command.paths))
        await _git(runtime, index, "commit -q --cleanup=whitespace -F -", encodable(command.message.strip()).encode())
        is_made = True
    finally:
        try:
            # Git may be stopped in a hook that runs after the commit.
            if is_made or await asyncio.to_thread(index.was_committed):
                await asyncio.to_thread(index.adopt, command.paths)
        except GitError as error:
            advice = f"Git's index could not be updated ({error}). If the commit was made, run `git reset`."
            runtime.emit(ev.Notice(encodable(advice), "warning"))


async def _git(runtime: Runtime, index: DraftIndex, arguments: str, stdin: bytes) -> None:
    workspace = runtime.workspace
    done = await workspace.shell.run(
        f"git {arguments}",
        cwd=workspace.root,
        confinement=AS_THE_USER,
        timeout=_COMMIT_SECONDS,
        owner=ev.BY_USER,
        stdin=stdin,
        env={"GIT_INDEX_FILE": str(index.file)},
    )
    if done.exit_code != 0:
        why = "Git took too long." if done.timed_out else printable(done.output).strip()
        raise Refusal(f"Nothing was committed. {clip(why, 4_000) or 'Git or one of its hooks refused.'}")


def _brief(runtime: Runtime, scopes: Scopes, wanted: CommitPreview, room: int) -> str:
    instructions = [file.text for file in memory.files(runtime) if file.text and runtime.top.spec.context != "none"]
    sections = {
        "The instructions of this project and this user": clip("\n\n".join(instructions), room // 2),
        "The latest subjects in this repository": "\n".join(scopes.repository().history.subjects(8)),
        "What the user asked for": "\n".join(_requests_behind(runtime, wanted)[-8:]),
        "The change": clip(_change_text(runtime, scopes, wanted), room),
    }
    return encodable("\n\n".join(f"## {title}\n{fenced(text)}" for title, text in sections.items() if text))


def _requests_behind(runtime: Runtime, wanted: CommitPreview) -> list[str]:
    """Return the titles of the turns whose work the commit would hold."""
    paths = {file.path for file in wanted.files}
    return [
        turn.title
        for turn in runtime.state.files.turns_since(0)
        if any(logged.edit.path in paths and not (logged.taken_back or logged.committed) for logged in turn.edits)
    ]


def _change_text(runtime: Runtime, scopes: Scopes, wanted: CommitPreview) -> str:
    """List every file, with the lines of the first few that a model may see."""
    parts = []
    for number, file in enumerate(wanted.files):
        parts.append(f"{file.code} {encodable(file.path)} +{file.added} -{file.removed}")
        paths = [path for path in (file.path, file.old_path) if path]
        if number >= _READ_FILES or any(is_hidden(runtime, path) for path in paths):
            continue
        if wanted.is_staged:
            patch = scopes.repository().git.staged_patch(*paths).decode(errors="replace")
        else:
            patch = _uncommitted_patch(scopes, file)
        parts.append(clip(patch, _FILE_BYTES))
    return "\n".join(parts)


def _uncommitted_patch(scopes: Scopes, file: ChangedFile) -> str:
    hunks = scopes.comparison(Scope("uncommitted"), file.path, file.old_path).shown().hunks
    return "\n".join(row for hunk in hunks for row in (f"@@ {hunk.heading}", *hunk.lines))
