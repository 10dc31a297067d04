"""Tells when the workspace or its git state changes, from the system's own notifications."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from sisyphus_agents.config.paths import folders_of
from sisyphus_agents.config.places import Places
from sisyphus_agents.git.layout import layout_of
from sisyphus_agents.git.run import GitError, git, listed, names
from sisyphus_agents.project.generated import is_disposable
from sisyphus_agents.workspace.git_status import list_files

WATCHED_FOLDERS = 4_000  # the system's allowance is shared with the user's editor
QUIET_MS = 100
LONGEST_MS = 1_000


async def changes(places: Places) -> AsyncIterator[None]:
    """Yields once when watching has begun, then after each burst of changes. Ends if nothing can be watched."""
    loop, stop = asyncio.get_running_loop(), threading.Event()
    news: asyncio.Queue[bool] = asyncio.Queue()

    def tell(alive: bool = True) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(news.put_nowait, alive)

    def work() -> None:
        try:
            _watch(places, stop, tell)
        finally:
            tell(False)

    thread = threading.Thread(target=work, name="watch", daemon=True)
    thread.start()
    try:
        while await news.get():
            if news.empty():
                yield
    finally:
        stop.set()
        # Native code that is still waiting when the interpreter exits can abort the process.
        await asyncio.to_thread(thread.join, 3 * QUIET_MS / 1000)


def _watch(places: Places, stop: threading.Event, tell: Callable[[], None]) -> None:
    limit = WATCHED_FOLDERS
    made: set[str] = set()
    while limit and not stop.is_set():
        folders = _folders(places, made)[:limit]
        try:
            made |= _watch_until_new_folders(places, folders, stop, tell)
        except (OSError, RuntimeError):  # the system's limit, or a folder that vanished
            limit = min(limit - 1, len(folders) * 3 // 4)
        else:
            limit = WATCHED_FOLDERS


def _watch_until_new_folders(
    places: Places, folders: list[str], stop: threading.Event, tell: Callable[[], None]
) -> set[str]:
    """Returns the folders that were made, which need watches of their own."""
    from watchfiles import Change, watch

    batches = watch(
        *folders,
        watch_filter=None,
        debounce=LONGEST_MS,
        step=QUIET_MS,
        stop_event=stop,
        rust_timeout=QUIET_MS,
        yield_on_timeout=True,  # the first batch, even an empty one, shows that the watches are in place
        force_polling=False,
        recursive=False,  # a recursive watch would descend into ignored folders
        ignore_permission_denied=True,
    )
    with closing(batches):
        for number, events in enumerate(batches):
            paths = _relevant(places, {path for _, path in events})
            added = {path for kind, path in events if kind == Change.added and _is_folder(path)} & paths
            if added:
                return _relevant(places, {top for path in added for top, _, _ in islice(os.walk(path), 200)})
            if paths or number == 0:
                tell()
    return set()


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _folders(places: Places, made: set[str]) -> list[str]:
    """Return the folders to watch, in order of importance: the root, git's own, those just `made`, the shallowest.

    Those of `made` that are gone, or lie in git's own, are taken out of that set.
    """
    root = places.root
    first = [str(root), *_folders_of_git(root)]
    made.difference_update([path for path in made if "/.git/" in path or not _is_folder(path)])
    inner = {f"{root}/{folder}" for path in list_files(root, root) for folder in folders_of(path)}
    by_importance = sorted(inner | made, key=lambda path: (path not in made, path.count("/")))
    rest = [path for path in by_importance if not Path(path).is_relative_to(places.data)]
    return [path for path in dict.fromkeys(first + rest) if _is_folder(path) and path.isprintable()]


def _folders_of_git(root: Path) -> list[str]:
    """Return the folders in which a commit, a checkout or a fetch shows."""
    layout = layout_of(root)
    found = []
    for folder in (layout.own, layout.shared):
        found += [str(folder), str(folder / "reftable"), *(top for top, _, _ in os.walk(folder / "refs"))][:200]
    return found


def _relevant(places: Places, paths: set[str]) -> set[str]:
    """Without locks, our own data and what git ignores."""
    paths = {path for path in paths if not is_disposable(path) and not Path(path).is_relative_to(places.data)}
    of_git = {path for path in paths if "/.git/" in path + "/" or not Path(path).is_relative_to(places.root)}
    files = paths - of_git
    if files and os.path.exists(places.root / ".git"):
        with suppress(GitError):  # also its answer when none is ignored
            env = {"GIT_LITERAL_PATHSPECS": "0"}
            files -= set(names(git(places.root, "check-ignore", "-z", "--stdin", feed=listed(files), env=env)))
    return files | {path for path in of_git if not path.endswith(".lock")}
