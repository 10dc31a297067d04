"""Reads anybody's change from git: what the working tree and its submodules change since a commit."""

import asyncio
import re
from pathlib import Path

from sisyphus_agents.changes.since_commit import changes_since, find_base
from sisyphus_agents.git.repository import Repository
from sisyphus_agents.git.run import OR_NONE, names
from sisyphus_agents.proof.change import Change
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.files import Texts
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.workspace.shell import Shell

_WAIVER = re.compile(r"(?im)^Waive:[ \t]*([0-9a-f]{12})\b")
_SUBMODULE_MODE = "160000"


async def change_since(root: Path, commit: str, shell: Shell, *, confined: bool) -> Change:
    """Raises UsageError. What a submodule's own commits change is a third party's work, and needs no test here."""
    texts = dict(await changes_since(root, commit, shell, confined=confined))
    third_party: set[str] = set()
    for folder, recorded in await asyncio.to_thread(_submodules, root, commit):
        inner = await change_since(root / folder, recorded, shell, confined=confined)
        head = await asyncio.to_thread(find_base, root / folder, None)
        edited = inner if head == recorded else await change_since(root / folder, head, shell, confined=confined)
        texts |= _under(folder, inner.texts)
        third_party.update(_under(folder, inner.texts).keys() - _under(folder, edited.texts).keys())
    return Change(root, texts, third_party=third_party)


def waivers_in(messages: str) -> list[str]:
    """Return the ids that the `Waive:` trailers of commit messages name."""
    return _WAIVER.findall(messages)


def _under(folder: str, texts: Texts) -> Texts:
    return {f"{encodable(folder)}/{path}": pair for path, pair in texts.items()}


def _submodules(root: Path, commit: str) -> list[tuple[str, str]]:
    """Return each submodule that is checked out, with the commit of its own to compare it with."""
    if not (root / ".gitmodules").exists():
        return []
    try:
        repository = Repository(root)
        rows = [row.partition("\t") for row in names(repository("ls-tree", "-r", "-z", commit))]
        recorded = {path: about.split()[2] for about, _, path in rows if about.startswith(_SUBMODULE_MODE)}
        entries = repository.index().entries
        folders = [path for path, entry in entries.items() if f"{entry.mode:o}" == _SUBMODULE_MODE]
        present = [folder for folder in folders if (root / folder / ".git").exists()]
        return [(folder, _known_commit(root / folder, recorded.get(folder, "HEAD"))) for folder in present]
    except OSError as error:
        raise UsageError(encodable(f"The submodules cannot be read: {str(error).rstrip('.')}.")) from None


def _known_commit(root: Path, commit: str) -> str:
    """A shallow clone may lack the recorded commit. Then only what is uncommitted in it can be compared."""
    repository = Repository(root)
    found = repository("rev-parse", "-q", "--verify", f"{commit}^{{commit}}", exit_codes=OR_NONE)
    return found.decode().strip() or repository.head()
