"""`/diff` and `/review`, and the other ways into the diff view."""

import os
from collections.abc import Awaitable, Callable, Sequence

from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.diffs import ChangeList, Scope
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.proof import Finding
from sisyphus_agents.protocol.text import encodable
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.diff.screen import DiffScreen, review_prompt

_LIKELIEST = (Scope("turn"), Scope("uncommitted"), Scope("session"), Scope("branch"))


async def diff(ctx: AppContext, argument: str) -> None:
    """The argument is a changed file or folder, or else a base."""
    if not argument:
        # An earlier turn is only a part of what waits to be committed.
        is_earlier = ctx.view.git and ctx.view.git.files and not ctx.view.open_changes
        if not await open_diff(ctx, first=Scope("uncommitted" if is_earlier else "turn")):
            raise UsageError("Nothing has changed.")
        return None
    places, name = ctx.config.places, argument.removeprefix("@")
    is_path = argument.startswith(("@", "./", "../", "/"))
    paths = [os.path.relpath(places.cwd / name, places.root), os.path.normpath(name)]
    if not is_path and not (places.cwd / name).is_file():
        try:
            return await _push(ctx, scope := Scope("branch", name), await ctx.query(q.ChangedFiles(scope)))
        except UsageError as error:
            no_base = f" {error}"
    else:
        no_base = ""
    if not await open_diff(ctx, paths):
        raise UsageError(f"{name} has no changes.{no_base}")
    return None


async def file_diff(ctx: AppContext, path: str, scope: Scope) -> None:
    if not await open_diff(ctx, [path], scope):
        raise UsageError(f"{path} has no lines to compare.")


async def review(ctx: AppContext, base: str) -> None:
    """The view opens at once, since one that opened later would take keys that were meant for the prompt."""
    scope = Scope("branch", base) if base else Scope("uncommitted")
    if not (listing := await ctx.query(q.ChangedFiles(scope))).files and not base and listing.base:
        listing = await ctx.query(q.ChangedFiles(scope := Scope("branch", listing.base)))
    if not listing.files:
        raise UsageError(f"Nothing differs from {scope.base or 'HEAD'}, so there is nothing to review.")
    await ctx.perform(review_prompt(ctx, scope.base))
    await _push(ctx, scope, listing)


async def open_diff(
    ctx: AppContext, paths: Sequence[str] = (".",), first: Scope = _LIKELIEST[0], finding: Finding | None = None
) -> bool:
    """In the first scope that changes one of these files or folders. False if none does."""
    listing = ChangeList(in_git=first.kind != "turn")
    for scope in dict.fromkeys([first, *_LIKELIEST]):
        if (scope.kind == "uncommitted" and not listing.in_git) or (scope.kind == "branch" and not listing.base):
            continue
        listing = await ctx.query(q.ChangedFiles(scope))
        for wanted in paths:
            for file in listing.files:
                if wanted in (".", encodable(file.path), file.old_path) or file.path.startswith(f"{wanted}/"):
                    await _push(ctx, scope, listing, file.path, finding)
                    return True
    return False


async def at_once(ctx: AppContext, opening: Callable[[], Awaitable[object]]) -> None:
    """For a key's action: it returns once the view is there to take the next key."""
    if ctx.connection.session is None:
        return ctx.start(opening)
    try:
        await opening()
    except Exception as error:
        ctx.report(error)
    return None


async def _push(
    ctx: AppContext, scope: Scope, listing: ChangeList, path: str = "", finding: Finding | None = None
) -> None:
    await (screen := DiffScreen(ctx)).show(scope, listing, path)
    if finding:
        await screen.document.seek(
            lambda page, at: getattr(page.rows[at].item, "id", "") == finding.id, 1, among={path}, wraps=True
        )
    await ctx.app.push_screen(screen)
