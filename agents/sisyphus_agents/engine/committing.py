"""The user's commit: what it would hold, a draft of its message, and making it."""

import os
from contextlib import suppress

from sisyphus_agents.engine import memory
from sisyphus_agents.engine.reviewing import is_hidden, read
from sisyphus_agents.git.repository import PLAIN_DIFF
from sisyphus_agents.git.run import GitError, listed
from sisyphus_agents.loop.agent import Agent, Prefix, Stop
from sisyphus_agents.loop.requests import record, request
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.diffs import CommitPreview, Scope
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.messages import Message, Text, text_of
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import clip, encodable, fenced, headline, printable
from sisyphus_agents.providers.base import ProviderError
from sisyphus_agents.review.scopes import Scopes, counted
from sisyphus_agents.workspace.confinement import AS_THE_USER

DRAFTER = "commit-drafter"
_COMMIT_SECONDS = 600  # hooks may run the tests
_READ_FILES, _FILE_BYTES, _DIFF_BYTES = 40, 6_000, 40_000


def preview(scopes: Scopes, scope: Scope) -> CommitPreview:
    stored = scopes.repository()
    branch = stored.git("branch", "--show-current").decode(errors="replace").strip()
    if staged := counted(
        stored.git("diff-index", "--cached", "--raw", "--numstat", "-z", *PLAIN_DIFF, stored.head, "--")
    ):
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
    """As the user's own `git commit`, with their hooks, identity and signing."""
    if not (message := command.message.strip()):
        raise Refusal("The commit message is empty.")
    if command.paths:
        await _git(runtime, "update-index --add --remove --replace -z --stdin", listed(command.paths))
    await _git(runtime, "commit -q --cleanup=whitespace -F -", encodable(message).encode())
    made = await read(
        runtime, lambda scopes: scopes.repository().git("log", "-1", "--no-show-signature", "--format=%h %s")
    )
    subject = headline(made.decode(errors="replace"), 200)
    runtime.emit(ev.Notice(f"Committed {subject}"))
    runtime.tell(MAIN, "context", f"The user committed {subject}")


async def _git(runtime: Runtime, arguments: str, stdin: bytes) -> None:
    workspace = runtime.workspace
    done = await workspace.shell.run(
        f"git {arguments}",
        cwd=workspace.root,
        confinement=AS_THE_USER,
        timeout=_COMMIT_SECONDS,
        owner=ev.BY_USER,
        stdin=stdin,
    )
    if done.exit_code != 0:
        why = "Git took too long." if done.timed_out else printable(done.output).strip()
        raise Refusal(f"Nothing was committed. {clip(why, 4_000) or 'Git or one of its hooks refused.'}")


def _brief(runtime: Runtime, scopes: Scopes, wanted: CommitPreview, room: int) -> str:
    stored, diffs, log = scopes.repository(), [], b""
    for number, file in enumerate(wanted.files):
        diffs.append(f"{file.code} {encodable(file.path)} +{file.added} -{file.removed}")
        if number >= _READ_FILES or any(is_hidden(runtime, path) for path in (file.path, file.old_path) if path):
            continue
        if wanted.is_staged:
            paths = filter(None, [file.path, file.old_path])
            patch = stored.git("diff-index", "--cached", "-p", *PLAIN_DIFF, stored.head, "--", *paths)
            text = patch.decode(errors="replace")
        else:
            hunks = scopes.comparison(Scope("uncommitted"), file.path, file.old_path).shown().hunks
            text = "\n".join(row for hunk in hunks for row in (f"@@ {hunk.heading}", *hunk.lines))
        diffs.append(clip(text, _FILE_BYTES))
    with suppress(GitError):  # there is no commit yet
        log = stored.git("log", "-8", "--no-show-signature", "--no-merges", "--format=%s")
    paths_now = {file.path for file in wanted.files}
    turns = [
        turn.title
        for turn in runtime.state.files.turns_since(0)
        if any(one.edit.path in paths_now and not (one.taken_back or one.committed) for one in turn.edits)
    ]
    instructions = [file.text for file in memory.files(runtime) if file.text and runtime.top.spec.context != "none"]
    sections = {
        "The instructions of this project and this user": clip("\n\n".join(instructions), room // 2),
        "The latest subjects in this repository": os.fsdecode(log),
        "What the user asked for": "\n".join(turns[-8:]),
        "The change": clip("\n".join(diffs), room),
    }
    return encodable("\n\n".join(f"## {title}\n{fenced(text)}" for title, text in sections.items() if text))
