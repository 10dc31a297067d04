"""Meson."""

import re
import shlex

from sisyphus_agents.checks.folder import Commands, Folder
from sisyphus_agents.checks.report import Probe
from sisyphus_agents.checks.runners import cmake
from sisyphus_agents.checks.runners.base import Runner


def checks(folder: Folder) -> Commands:
    text = folder.text("meson.build")
    if not re.search(r"(?m)^\s*project\s*\(", text):
        return {}
    if builds := folder.builds("meson-private/meson_test_setup.dat"):
        return {"tests": f"meson test -C {shlex.quote(builds[0])} --print-errorlogs"}
    if not re.search(r"\btest\s*\(|subdir\s*\(\s*'[^']*test", text) or "mesonpy" in folder.text("pyproject.toml"):
        return {}
    return {"tests": 'b=$(mktemp -d) && meson setup "$b" && meson test -C "$b" --print-errorlogs'}


def prepare(probe: Probe) -> dict[str, str]:
    probe.wrap("meson", """if [ "$1" = test ]; then enter; shift; set -- test --logbase "$out/junit-$$" "$@"; fi""")
    return {}


RUNNER = Runner(
    language="c",
    files=cmake.FILES,
    manifests=("meson.build",),
    test_command=r"\bmeson test\b|\bninja .*\btest\b",
    checks=checks,
    prepare=prepare,
)
