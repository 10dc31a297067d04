"""Deno."""

import re

from sisyphus_agents.checks import ci
from sisyphus_agents.checks.folder import Commands, Folder
from sisyphus_agents.checks.report import Probe
from sisyphus_agents.checks.runners.base import Runner

_MANIFESTS = ("deno.json", "deno.jsonc")
_TASK = re.compile(r'"tasks"[\s\S]*?"test"\s*:\s*(?:\{[^}]*?"command"\s*:\s*)?"((?:[^"\\]|\\.)*)"')  # JSONC too
_PLAIN = re.compile(r"deno test(?!.*--(watch|coverage))[\w\s=.,/-]*")


def checks(folder: Folder) -> Commands:
    if not (manifest := folder.first(*_MANIFESTS)):
        return {}
    if task := _TASK.search(folder.text(manifest)):
        # `deno task` would start its own binary, and not the one that reports.
        command = re.sub(r" --(watch|coverage|clean)\S*", "", task[1])
        return {"tests": command if _PLAIN.fullmatch(command) else "deno task test"}
    if any(one.first(*_MANIFESTS) for one in folder.upwards()[1:]):  # a member: the workspace says how tests run
        return {}
    return {"tests": next(filter(_PLAIN.fullmatch, ci.lines(folder)), "deno test --allow-all")}


def prepare(probe: Probe) -> dict[str, str]:
    probe.wrap(
        "deno",
        """case "$*" in *--junit-path* | *--reporter?junit*) ;; test | "test "*)
  enter; shift; set -- test --junit-path="$out/junit-deno-$$.xml" "$@" ;;
esac""",
        without=["-u", "--update"],
    )
    return {}


RUNNER = Runner(
    language="node",
    files=r"(^|/)deno\.jsonc?$",
    manifests=_MANIFESTS,
    test_command=r"\bdeno( task)? test\b",
    checks=checks,
    prepare=prepare,
)
