"""Bun's own test runner. Its other checks are those of package.json."""

import re

from sisyphus_agents.checks.folder import Commands, Folder
from sisyphus_agents.checks.report import Probe
from sisyphus_agents.checks.runners import node
from sisyphus_agents.checks.runners.base import Runner
from sisyphus_agents.project.files import files_under


def checks(folder: Folder) -> Commands:
    scripts = folder.table("package.json", "scripts")
    # `bun run` would start its own binary, and not the one that reports.
    if re.fullmatch(r"bun test(?!.*--watch)[\w\s=./-]*", script := str(scripts.get("test"))):
        return {} if "pretest" in scripts else {"tests": script}
    if "test" in scripts or not folder.has("bun.lock", "bun.lockb", "bunfig.toml"):
        return {}
    has_tests = any(re.search(r"[._](test|spec)\.[cm]?[jt]sx?$", path) for path in files_under(folder.path))
    return {"tests": "bun test"} if has_tests and "tests" not in node.checks(folder) else {}


def prepare(probe: Probe) -> dict[str, str]:
    probe.wrap(
        "bun",
        """case "$*" in *--reporter*) ;; test | "test "*)
  enter; shift; set -- test --reporter=junit --reporter-outfile="$out/junit-bun-$$.xml" "$@" ;;
esac""",
        without=["-u"],
    )
    return {}


RUNNER = Runner(
    language="node",
    files=node.FILES,
    manifests=("package.json", "bunfig.toml"),
    test_command=r"\bbun( run)? test\b",
    checks=checks,
    prepare=prepare,
)
