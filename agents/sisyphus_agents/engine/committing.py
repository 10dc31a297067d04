"""The user's commit: what it would hold, a draft of its message, and making it."""

import asyncio
import shlex
import tempfile
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.engine import drafting
from sisyphus_agents.engine.reviewing import read, refusing
from sisyphus_agents.git.draft_index import DraftIndex
from sisyphus_agents.git.entries import changed_files
from sisyphus_agents.git.run import GitError, listed
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.orchestration.task import task_verdict
from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.diffs import ChangedFile, CommitPreview, Scope
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import clip, encodable, headline, printable
from sisyphus_agents.review.scopes import Scopes
from sisyphus_agents.workspace.confinement import AS_THE_USER

_COMMIT_SECONDS = 600  # hooks may run the tests


async def preview(runtime: Runtime, scope: Scope) -> CommitPreview:
    """Return what is staged, or else the session's uncommitted files. If it has none, those of the scope."""
    wanted = await read(runtime, lambda scopes: _preview(scopes, scope))
    verdict = task_verdict(runtime.state)
    return replace(wanted, verdict=verdict.sentence) if verdict and wanted.is_the_sessions else wanted


def _preview(scopes: Scopes, scope: Scope) -> CommitPreview:
    git = scopes.repository().git
    branch = git("branch", "--show-current").decode(errors="replace").strip()
    is_signed = git.setting("commit.gpgSign", "bool") == "true"
    if staged := changed_files(git.staged()):
        return CommitPreview(tuple(staged), True, branch, is_signed=is_signed)
    uncommitted = scopes.files(Scope("uncommitted"))
    if files := _among(uncommitted, scopes.session_paths()):
        return CommitPreview(files, False, branch, is_the_sessions=True, is_signed=is_signed)
    if files := _among(uncommitted, {path for file in scopes.files(scope) for path in (file.path, file.old_path)}):
        return CommitPreview(files, False, branch, is_signed=is_signed)
    raise Refusal("There is nothing to commit: nothing is staged, and these files are as in HEAD.")


def _among(files: Sequence[ChangedFile], paths: Collection[str]) -> tuple[ChangedFile, ...]:
    return tuple(file for file in files if file.path in paths or (file.old_path and file.old_path in paths))


async def draft(hub: Hub, scope: Scope) -> str:
    runtime = hub.runtime
    wanted = await preview(runtime, scope)

    def describe(scopes: Scopes) -> str:
        patch_of = _staged_patch if wanted.is_staged else _uncommitted_patch
        return drafting.describe(runtime, wanted.files, partial(patch_of, scopes))

    requests = drafting.requests_behind(runtime.state.files, {file.path for file in wanted.files})
    return await drafting.draft(hub, runtime.workspace.root, requests, await read(runtime, describe))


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
        await _git_commit(runtime, index, command)
        is_made = True
    finally:
        try:
            # Git may be stopped in a hook that runs after the commit.
            if is_made or await asyncio.to_thread(index.was_committed):
                await asyncio.to_thread(index.adopt, command.paths)
            else:
                await asyncio.to_thread(index.unstage_real, command.paths)
        except GitError as error:
            advice = f"Git's index could not be updated ({error}). Run `git reset` to unstage the files."
            runtime.emit(ev.Notice(encodable(advice), "warning"))


async def _git_commit(runtime: Runtime, index: DraftIndex, command: cmd.Commit) -> None:
    workspace = runtime.workspace
    script = "git commit -q --cleanup=whitespace -F -"
    if command.paths:
        paths = index.file.with_name("paths")
        await asyncio.to_thread(paths.write_bytes, listed(command.paths))
        add = f"git update-index --add --remove --replace -z --stdin < {shlex.quote(str(paths))}"
        # The real index goes first. If it trailed the commit, `git status` would show that as taken back.
        script = f"{add} && (unset GIT_INDEX_FILE; {add} || true) && {script}"
    done = await workspace.shell.run(
        script,
        cwd=workspace.root,
        confinement=AS_THE_USER,
        timeout=_COMMIT_SECONDS,
        owner=ev.BY_USER,
        stdin=encodable(command.message.strip()).encode(),
        env=index.variables,
    )
    if done.exit_code != 0:
        why = "Git took too long." if done.timed_out else printable(done.output).strip()
        raise Refusal(f"Nothing was committed. {clip(why, 4_000) or 'Git or one of its hooks refused.'}")


def _staged_patch(scopes: Scopes, file: ChangedFile) -> str:
    paths = filter(None, [file.path, file.old_path])
    return scopes.repository().git.staged_patch(*paths).decode(errors="replace")


def _uncommitted_patch(scopes: Scopes, file: ChangedFile) -> str:
    hunks = scopes.comparison(Scope("uncommitted"), file.path, file.old_path).shown().hunks
    return "\n".join(row for hunk in hunks for row in (f"@@ {hunk.heading}", *hunk.lines))
