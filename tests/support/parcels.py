"""A project whose one check misses the bug in `fee`, and the calls with which agents work on it."""

import os
import sys
from pathlib import Path

from support.model import call

REQUEST = "Every kilo begun counts, so fee(1200) must be 2."
QUOTE = "fee(1200) must be 2"
BUG, ROUNDED, FIX = "grams // 1000", "round(grams / 1000)", "(grams + 999) // 1000"
FILES = {
    ".gitignore": "__pycache__\n",
    "fee.py": f"def fee(grams):\n    return {BUG}\n",
    "label.py": "def label():\n    return 'a'\n",
    "smoke.py": "import fee, label\n\nassert fee.fee(2000) == 2 and label.label()\n",
}


def set_up(harness, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    harness.repo.commit(FILES)
    harness.config = '[checks]\nsmoke = "python3 -BS smoke.py"'


def change(old, new, path="fee.py"):
    return [call("read", path=path), call("edit", path=path, old=old, new=new)]


def holds(claim):
    return f'python3 -BS -c "from fee import fee; assert {claim}, fee(1200)"'


def example(command=holds("fee(1200) == 2"), quote=QUOTE, name="A begun kilo", **more):  # noqa: B008
    return {"name": name, "quote": quote, "command": command} | more


def examples(*rows):
    return call("submit_examples", examples=list(rows))


def proof_of(harness):
    return harness.last.evidence.proof


def open_kinds(harness):
    return {finding.kind for finding in proof_of(harness).findings if finding.is_open}


def results(harness):
    return [(example.by, example.before, example.after) for example in proof_of(harness).examples]
