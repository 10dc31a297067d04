"""Makes a commit of given contents, with the user's hooks and signing. What the user has staged stays staged."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sisyphus_agents.engine.shipping.contents import Contents
from sisyphus_agents.engine.shipping.programs import Programs
from sisyphus_agents.engine.shipping.route import Checkout
from sisyphus_agents.git.draft_index import DraftIndex
from sisyphus_agents.git.entries import Entry
from sisyphus_agents.protocol.board import some
from sisyphus_agents.protocol.errors import Refusal

_REFUSED = "Git or one of its hooks refused, so nothing was committed."


def trial_commit(checkout: Checkout, contents: Contents) -> str:
    """Return a commit with these contents that no branch has, and that no hook has seen. Raises OSError."""
    with _draft_index(checkout.root) as index:
        index.hold_only(contents.entries)
        tree = checkout.git("write-tree", env=index.variables).decode().strip()
    return checkout.word("commit-tree", "--no-gpg-sign", "-p", checkout.head, "-m", "To be proved", tree)


@contextmanager
def on_branch(checkout: Checkout, name: str) -> Iterator[None]:
    """Switch to a new branch, unless it is the one that is checked out. An exception switches back and deletes it."""
    git = checkout.git
    if git.head() != checkout.head or checkout.word("branch", "--show-current") != checkout.branch:
        raise Refusal("HEAD has moved meanwhile, so nothing was done. Try again.")
    if name == checkout.branch:
        yield
        return
    git("switch", "-q", "--no-track", "-c", name)
    try:
        yield
    except BaseException:
        if git.head() == checkout.head:  # else the branch has a commit of somebody else's
            git("switch", "-q", *([checkout.branch] if checkout.branch else ["--detach"]))
            git("branch", "-q", "-D", name)
        raise


@contextmanager
def committed(checkout: Checkout, programs: Programs, contents: Contents, message: str) -> Iterator[str]:
    """Commit, and give the commit's id. An exception takes it back, and leaves the files as they are."""
    git = checkout.git
    with _draft_index(checkout.root) as index:
        before = git.index().entries
        index.hold_only(contents.entries)
        commit = ""
        written: dict[str, Entry | None] = {}
        try:
            try:
                is_made = _git_commit(programs, index, message)
            finally:  # git may be stopped in a hook that runs after the commit
                commit = git.head() if index.was_committed() else ""
            commit = git.head() if is_made else commit
            if not commit:
                raise Refusal(_REFUSED)
            made = {file.path: file.new for file in checkout.history.differences(checkout.head, commit)}
            _require_none_of_the_users(made, contents)
            written = made | contents.restaged
            index.set_real(written)
            yield commit
        except BaseException:
            if commit:
                git("update-ref", "-m", "sisyphus: take back a commit", "HEAD", checkout.head, commit)
                index.set_real({path: before.get(path) for path in written})
            raise


def commit_files(root: Path, programs: Programs, paths: list[str], message: str) -> None:
    """Commit what is staged, together with these files as they stand."""
    with _draft_index(root) as index:
        index.add(paths)
        is_made = False
        try:
            index.adopt(paths)  # first, so that the real index never trails the commit
            is_made = _git_commit(programs, index, message)
        finally:
            is_made = is_made or index.was_committed()
            if is_made:
                index.adopt(paths)
            else:
                index.unstage_real(paths)
    if not is_made:
        raise Refusal(_REFUSED)


@contextmanager
def _draft_index(root: Path) -> Iterator[DraftIndex]:
    with tempfile.TemporaryDirectory(prefix="sisyphus-") as folder:
        yield DraftIndex(root, Path(folder, "index"))


def _git_commit(programs: Programs, index: DraftIndex, message: str) -> bool:
    command = ("git", "commit", "-q", "--cleanup=whitespace", "-F", "-")
    return programs.succeeds(*command, feed=message.strip(), variables=index.variables)


def _require_none_of_the_users(made: dict[str, Entry | None], contents: Contents) -> None:
    """A hook that runs `git add` can stage whatever lies in the folder."""
    kept_out = (*contents.left_out, *contents.withheld)
    added = [path for path in kept_out if path in made and (path, made[path]) not in contents.entries.items()]
    if added:
        raise Refusal(
            f"A git hook added changes of your own to the commit, in {some(added)}, so the commit was taken back. "
            "Commit or stash those, and try again."
        )
