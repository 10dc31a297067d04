"""Reads a change for the diff view."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from msgspec.structs import replace

from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.git.run import GitError
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.diffs import FileDiff
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.records import Evidence
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.review.margin import with_proof
from sisyphus_agents.review.scopes import Scopes
from sisyphus_agents.review.staging import StagedFile

T = TypeVar("T")


def scopes_of(runtime: Runtime) -> Scopes:
    runtime.journal.catch_up()  # an undo may have been run from another terminal
    return Scopes(runtime.workspace.ledger.root, Objects(runtime.config.places), runtime.state.files)


async def read(runtime: Runtime, work: Callable[[Scopes], T]) -> T:
    """Not on the ledger's thread, so that looking never waits for a snapshot."""
    with refusing("The change cannot be read"):
        return await asyncio.to_thread(lambda: work(scopes_of(runtime)))


@contextmanager
def refusing(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refusal(encodable(f"{what}: {str(error.strerror or error).rstrip('.')}.")) from None


def is_hidden(runtime: Runtime, path: str) -> bool:
    """Whether no model may be shown the file's lines."""
    workspace = runtime.workspace
    file = workspace.root / path
    return workspace.secrets.is_secret(file) or workspace.secrets.denied.covers(file, workspace.root)


def file_diff(scopes: Scopes, query: q.DiffOfFile, evidence: Evidence) -> FileDiff:
    try:
        change = scopes.comparison(query.scope, query.file.path, query.file.old_path)
    except OSError as error:
        return FileDiff(query.file, note=encodable(f"It cannot be compared: {error.strerror or error}."))
    diff = change.shown()
    with suppress(GitError):  # it is not the repository's, or has a conflict
        if scopes.stored and change.parts:
            file = StagedFile(scopes.stored, change)
            diff = replace(diff, hunks=tuple(replace(part.hunk, staging=file.state(part)) for part in change.parts))
    return with_proof(scopes.objects, diff, change.new, evidence)
