"""Node: a project's own scripts under its own package manager, and what its test runners report."""

import json
import os
import re
import shlex
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any
from urllib.parse import unquote

from sisyphus_agents.checks.folder import Commands, Folder
from sisyphus_agents.checks.kinds import CheckKind
from sisyphus_agents.checks.packages import Package
from sisyphus_agents.checks.report import Probe, Report, read_lcov
from sisyphus_agents.checks.runners.base import Runner
from sisyphus_agents.project.files import content_of

FILES = r"\.([cm]?[jt]sx?|vue|svelte)$|(^|/)(package|tsconfig)\.json$"
_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
_SCRIPTS: dict[CheckKind, tuple[str, ...]] = {
    "lint": ("lint", "lint:check"),
    "types": ("typecheck", "type-check", "check-types", "check:types", "test:types", "types", "tsc"),
    "build": ("build",),
    "tests": ("test", "test:run", "test:ci", "test:unit"),
}
_DEPENDENCIES = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_WATCHES = re.compile(r"--watch(All)?(?![\w=-])|\b(tsc|mocha|vitest|rollup|webpack)\b[^&|;]* (-w|watch)\b(?!-)|nodemon")
_DELEGATES = re.compile(r"--workspaces|\s-ws\b|\bpnpm .*(-r|--recursive|--filter)\b|\b(turbo|lerna|nx|workspaces)\s")
_UNFIT = re.compile(r"no test specified|--(fix|write|apply)\b(?!-)|^\s*(echo\b[^&|;]*|true|exit 0)?\s*$")


def checks(folder: Folder) -> Commands:
    """Return a package's scripts that check it, but for those that its tests run anyway. Mocha and tsc fill gaps."""
    scripts = {name: text for name, text in folder.table("package.json", "scripts").items() if isinstance(text, str)}
    chosen = _chosen_scripts(scripts)
    run_by_tests = " ".join(scripts.get(prefix + chosen.get("tests", "?"), "") for prefix in ("pre", "", "post"))
    found: Commands = {}
    for kind, name in chosen.items():
        if kind == "tests" or not re.search(rf"\b(run|yarn|pnpm) {name}(?![\w:-])", run_by_tests):
            found[kind] = _command(_manager(folder), name, scripts[name])
    if "tests" not in found and folder.first(".mocharc.*") and folder.has("node_modules/.bin/mocha"):
        found["tests"] = "node_modules/.bin/mocha"
    if chosen.keys().isdisjoint({"types", "build"}) and "tsc" not in run_by_tests and (tsc := _tsc(folder)):
        found["types"] = f"{tsc} --noEmit"
    return found


def missing_tools(folder: Folder) -> dict[CheckKind, str]:
    missing: dict[CheckKind, str] = {}
    if folder.has("tsconfig.json") and not _installed(folder, "tsc"):
        missing["types"] = "tsc"
    if folder.first("eslint.config.*", ".eslintrc*") and not _installed(folder, "eslint"):
        missing["lint"] = "eslint"
    return missing


def _chosen_scripts(scripts: dict[str, str]) -> dict[CheckKind, str]:
    """Return the name of the script for each kind. One that needs no flags comes first."""
    chosen: dict[CheckKind, str] = {}
    for kind, names in _SCRIPTS.items():
        fit = [name for name in names if name in scripts and not _UNFIT.search(scripts[name])]
        if usable := [name for name in fit if _once(scripts[name]) is not None]:
            chosen[kind] = min(usable, key=lambda name: bool(_once(scripts[name])))
    return chosen


def _command(manager: str, name: str, script: str) -> str:
    command = f"{manager} test" if name == "test" and manager != "bun" else f"{manager} run {name}"
    if not (flags := _once(script)):
        return command
    return f"{command} -- {flags}" if manager == "npm" else f"{command} {flags}"


def workspace_of(folder: Folder) -> Folder | None:
    return folder.nearest(_member_patterns)


def packages(top: Folder) -> list[Package]:
    found = []
    for folder in dict.fromkeys([top, *top.below(_member_patterns(top), "package.json")]):
        needs = {name for key in _DEPENDENCIES for name in folder.table("package.json", key)}
        name = str(folder.table("package.json").get("name"))
        # The top's dependencies are the tools of all.
        found.append(Package(folder, name, () if only_delegates(folder) else needs))
    return found


def only_delegates(folder: Folder) -> bool:
    return bool(_DELEGATES.search(str(folder.table("package.json", "scripts").get("test"))))


def _member_patterns(folder: Folder) -> list[object]:
    workspaces = folder.table("package.json").get("workspaces")
    listed = workspaces.get("packages") if isinstance(workspaces, dict) else workspaces
    listed = folder.table("pnpm-workspace.yaml").get("packages") or listed
    return listed if isinstance(listed, list) else []


def _once(script: str) -> str | None:
    """The flags that make a script run once and end; None where none do."""
    last = script.rpartition("&&")[2]
    if re.search(r"\b(react-scripts|craco) test\b", last):
        return "--watchAll=false"
    if re.search(r"\bng test\b", last):
        return "--watch=false"
    if not _WATCHES.search(script):
        return "--run" if re.search(r"\bvitest\b(?![./])(?!.*\brun\b)", last) else ""
    return "--watch=false --watchAll=false" if re.search(r"\bjest\b", last) else None


def _manager(folder: Folder) -> str:
    for one in folder.upwards():
        if (declared := str(one.table("package.json").get("packageManager")).partition("@")[0]) in _LOCKS.values():
            return declared
        for lock, manager in _LOCKS.items():
            if one.has(lock):
                return manager
    return "npm"


def _tsc(folder: Folder) -> str:
    return _installed(folder, "tsc") if folder.has("package.json") and folder.has("tsconfig.json") else ""


def _installed(folder: Folder, program: str) -> str:
    """Return the path from the folder to a program of its packages, or nothing."""
    path = f"node_modules/.bin/{program}"
    holder = folder.nearest(lambda above: above.has(path))
    return os.path.relpath(holder.path / path, folder.path) if holder else ""


def prepare(probe: Probe) -> dict[str, str]:
    for name in ("node_notes.cjs", "jest_reporter.cjs", "mocha_reporter.cjs", "vitest_reporter.mjs"):
        probe.script(name)
    preload = probe.script("node_preload.cjs")
    reporter = shlex.quote(str(probe.script("node_reporter.cjs")))
    measure = 'export NODE_V8_COVERAGE="$out/v8"' if any(re.search(FILES, path) for path in probe.lines) else ":"
    # A script may set NODE_OPTIONS itself, and Yarn puts its own `node` on PATH, so the preload goes both ways.
    probe.wrap(
        "node",
        f"""case " $* " in *" --test "*)
  enter node; {measure}
  case "$*" in
    *--test-reporter-destination*) ;;
    *--test-reporter*) set -- --test-reporter-destination=stdout "$@" ;;
    *) set -- --test-reporter=spec --test-reporter-destination=stdout "$@" ;;
  esac
  set -- --test-reporter={reporter} --test-reporter-destination=stdout "$@" ;;
esac
set -- --require {shlex.quote(str(preload))} "$@"
""",
    )
    return {"NODE_OPTIONS": f"{os.environ.get('NODE_OPTIONS', '')} --require {json.dumps(str(preload))}".strip()}


def read(probe: Probe, report: Report) -> None:
    for begun in probe.files("js-*.begun"):
        if not probe.files(f"tests-node-{begun.stem.removeprefix('js-')}.jsonl"):
            report.runners += 1
            report.problem = "the runner ended without its report"
        for path in probe.files(f"{begun.stem}/lcov.info"):
            report.lines |= read_lcov(probe, path, begun.read_text())
            report.measured.add("node")
    for path in probe.files("v8/*.json"):
        report.measured.add("node")
        for script in json.loads(path.read_bytes())["result"]:
            file = probe.relative(unquote(script["url"].removeprefix("file://")))
            if file in probe.lines:
                _read_counts(probe, file, script["functions"], report)


def _read_counts(probe: Probe, file: str, functions: list[dict[str, Any]], report: Report) -> None:
    """Note in the report which of a file's watched lines ran, and which functions were called, from V8's counts."""
    lines = (content_of(probe.root / file) or b"").decode("utf-8-sig", "replace").split("\n")
    # V8 counts in nested ranges of UTF-16 units. The first range, and the first function, is the whole file.
    starts = [0, *accumulate(len(line.encode("utf-16-le")) // 2 + 1 for line in lines)]
    ranges = [counted for function in functions for counted in function["ranges"]]
    file_length = starts[-1] - 1
    if not ranges or abs(ranges[0]["endOffset"] - file_length) > 1:  # they are of another text, as after a compiler
        return
    ran = report.lines.setdefault(file, set())
    ran.add(0)
    for number in probe.lines[file]:
        if number <= len(lines):
            line = lines[number - 1]
            indent = len(line) - len(line.lstrip())
            if _has_run(starts[number - 1] + indent, ranges):
                ran.add(number)
    report.called.setdefault(file, set()).update(_lines_of_called(functions[1:], starts))


def _has_run(offset: int, ranges: list[dict[str, int]]) -> bool:
    """Return whether the innermost of V8's ranges around an offset has run."""
    around = [counted for counted in ranges if counted["startOffset"] <= offset < counted["endOffset"]]
    return bool(around) and min(around, key=lambda counted: counted["endOffset"] - counted["startOffset"])["count"] > 0


def _lines_of_called(functions: list[dict[str, Any]], line_starts: Sequence[int]) -> set[int]:
    """Return the lines on which functions begin, all of which were called."""
    called = set()
    idle = set()
    for function in functions:
        whole = function["ranges"][0]
        line = bisect_right(line_starts, whole["startOffset"])
        if whole["count"]:
            called.add(line)
        else:
            idle.add(line)
    return called - idle


RUNNER = Runner(
    language="node",
    files=FILES,
    manifests=("package.json",),
    test_command=r"\b(npm|pnpm|yarn)( run)? test|\b(jest|vitest|mocha|ava)\b|\bnode --test",
    checks=checks,
    missing_tools=missing_tools,
    prepare=prepare,
    read=read,
    workspace_of=workspace_of,
    packages=packages,
    only_delegates=only_delegates,
)
