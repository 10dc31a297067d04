"""Makes a command in a copy load the copy's code, where the user's variables name the original's."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.git.checkout.relocation import Relocation

# Holds the copy's folders that stand for editable installs, for a command that sets PYTHONPATH itself.
EDITABLE_PATH = "SISYPHUS_EDITABLE_PATH"
_SITES = ("lib/python*/*-packages", "local/lib/python*/*-packages", "versions/*/lib/python*/site-packages")


def redirected(env: dict[str, str], originals: Iterable[Path], root: Path) -> dict[str, str]:
    """Point search paths at the copy, and so too the editable installs of a Python that was not copied."""
    moves = {original.resolve(): root for original in originals if original.resolve() != root}
    if not moves:
        return env
    relocation = Relocation(moves)
    env = dict(env)
    for name, value in env.items():
        if name.endswith("PATH") or name == "VIRTUAL_ENV":
            env[name] = os.pathsep.join(_in_copy(entry, relocation) for entry in value.split(os.pathsep))
    copies = {folder: _in_copy(folder, relocation) for folder in _editable_folders(env.get("PATH", ""))}
    if editable := [copy for folder, copy in copies.items() if copy != folder]:
        given = env["PYTHONPATH"].split(os.pathsep) if env.get("PYTHONPATH") else []
        env["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([*given, *editable]))
        env[EDITABLE_PATH] = os.pathsep.join(editable)
    return env


def _in_copy(entry: str, relocation: Relocation) -> str:
    """Return the copy's counterpart of an entry of a search path, if the copy has one."""
    if not os.path.isabs(entry):
        return entry
    counterpart = relocation.path(Path(entry))
    return str(counterpart) if counterpart != Path(entry) and os.path.exists(counterpart) else entry


def _editable_folders(search_path: str) -> Iterator[str]:
    """Read them from the files, since Python would run the project's code as it starts."""
    programs = filter(None, (shutil.which(name, path=search_path) for name in ("python", "python3")))
    prefixes = {*(Path(program).parent.parent for program in programs), Path.home() / ".local"}
    for site in sorted(site for prefix in prefixes for pattern in _SITES for site in prefix.glob(pattern)):
        with suppress(OSError):  # Python could not read it either
            for link in site.glob("*.pth"):
                yield from filter(os.path.isabs, os.fsdecode(link.read_bytes()).splitlines())
            for finder in site.glob("__editable__*finder.py"):
                for mapping in re.findall(r"(?m)^MAPPING.*", os.fsdecode(finder.read_bytes())):
                    yield from map(os.path.dirname, re.findall(r"'(/[^']*)'", mapping))
