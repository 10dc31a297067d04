"""One round of the fault test for undo, redo, rewind, merge and migration: struck at a seeded file operation."""

import errno
import functools
import itertools
import os
import random
import signal
import sys

import psutil

from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import archive
from sisyphus_agents.protocol.commands import Undo
from support import faults, format_1
from support.harness import Harness, delegate
from support.model import call

TARGETS = ("undo", "redo", "rewind", "merge", "migration")
STRIKES = ("kill", "kill with its helpers", "error")
OPERATIONS = ("open", "os.rename", "os.remove", "os.mkdir", "os.symlink", "fcntl.flock")
OLD = {f"d{n % 3}/f{n}.txt": "old\n" for n in range(9)} | {"swap": "a file\n"}
CHANGE = "sed -i s/old/new/ d*/*.txt; rm d0/f0.txt swap; mkdir -p swap/in; echo new > swap/in/n.txt; ln -s d1 link"


def _arm(target, strike, number):
    """Strikes at a file operation, counted from where the target's own work begins."""
    begins = "changes/migration.py" if target == "migration" else "changes/swap.py"
    counter, begun = itertools.count(1), []

    def is_called_from_target():
        frame = sys._getframe()
        while frame and not (frame.f_code.co_filename.endswith(begins) and frame.f_code.co_name in ("swap", "_move")):
            frame = frame.f_back
        return bool(frame)

    def hook(event, args):
        if event not in OPERATIONS or begun or not is_called_from_target() or next(counter) != number:
            return
        begun.append(True)
        if strike == "error":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        for helper in psutil.Process().children(recursive=True) if strike != "kill" else ():
            helper.kill()
        os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


def _files(harness):
    paths = [path for path in harness.repo.path.rglob("*") if ".git" not in path.parts]
    return {
        str(path.relative_to(harness.repo.path)): os.readlink(path) if path.is_symlink() else path.read_text()
        for path in paths
        if path.is_symlink() or path.is_file()
    }


def _command(harness, *args, prepare=None):
    harness.options()
    child, output = faults.run(harness, args, prepare)
    with output:
        output.read()
    child.join()
    return child.exitcode


def strike_once(root, seed):
    """Raises AssertionError where anything was lost. Gives the kind of strike, and whether it cut the work short."""
    rng, target = random.Random(seed), TARGETS[seed % len(TARGETS)]
    strike = STRIKES[seed // len(TARGETS) % len(STRIKES)]
    harness = Harness(root, root / "home")
    try:
        (root / "tmp").mkdir()
        arm = functools.partial(_arm, target, strike, rng.randint(1, 70 if target == "migration" else 110))
        cut_short = (_migration if target == "migration" else _swap)(harness, target, arm)
        return f"{target}: {strike}", cut_short
    finally:
        harness.model.close()


def _swap(harness, target, arm):
    harness.repo.commit(OLD)
    old, places = _files(harness), Places.find(harness.repo.path, harness.home)
    turn = ("exec", "--preset", "standard", "--permissions", "full", "Change it.")
    harness.script("main", call("bash", command=CHANGE))
    assert (code := _command(harness, *turn)) == 0, code
    new = _files(harness)
    if target in ("redo", "merge"):
        archive.restore(places, Undo(), None)
    if target == "merge":
        harness.script("general", call("bash", command=CHANGE))
        harness.script("main", delegate("general", isolated=True))
    before = _files(harness)
    code = _command(harness, *{"merge": turn, "rewind": ("rewind", "1")}.get(target, (target,)), prepare=arm)

    # Whatever comes next finds the files, the log and the chat all on one side.
    patch, now = archive.diff(places, None), _files(harness)
    assert now in (old, new) and bool(patch) == (now == new), (code, now)
    assert code != 0 or target == "merge" or now != before
    if target == "rewind":
        assert bool(archive.turns(places, None)) == (now == new)
    if target == "merge" and now == old:
        assert any(places.project_data.glob("worktrees/*/swap/in/n.txt"))
    assert not archive.restore(places, Undo(redo=now == old), None).problems
    assert _files(harness) == (new if now == old else old)
    return code != 0 or now == before


def _migration(harness, target, arm):
    places = format_1.install(harness)
    code = _command(harness, "diff", prepare=arm)
    assert archive.restore(places, Undo(redo=True), None).title == "Add CHERRY."
    undone = [archive.restore(places, Undo(), None) for _ in range(4)]
    assert [(len(one.changes), one.problems) for one in undone] == [(1, ()), (1, ()), (2, ()), (1, ())], undone
    assert _files(harness) == format_1.COMMITTED | {"README.md": "A small project.\n"}
    return code != 0
