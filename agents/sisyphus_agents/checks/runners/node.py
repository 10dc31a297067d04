"""Node: a project's own scripts under its own package manager, and what its test runners report."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from sisyphus_agents.checks.folder import Commands, Folder
from sisyphus_agents.checks.kinds import CheckKind
from sisyphus_agents.checks.report import Probe, Report, TestResult, TestState, read_lcov
from sisyphus_agents.checks.runners.base import Ecosystem, Package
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
    scripts = {name: text for name, text in folder.table("package.json", "scripts").items() if isinstance(text, str)}
    manager = _manager(folder) if scripts else ""
    chosen = {}
    for kind, names in _SCRIPTS.items():
        usable = [
            name for name in names if not _UNFIT.search(scripts.get(name, "")) and _once(scripts[name]) is not None
        ]
        if usable:
            chosen[kind] = min(usable, key=lambda name: bool(_once(scripts[name])))
    tests = " ".join(scripts.get(prefix + chosen.get("tests", "?"), "") for prefix in ("pre", "", "post"))
    found: Commands = {}
    for kind, name in chosen.items():
        if kind != "tests" and re.search(rf"\b(run|yarn|pnpm) {name}(?![\w:-])", tests):
            continue
        command = f"{manager} test" if name == "test" and manager != "bun" else f"{manager} run {name}"
        if flags := _once(scripts[name]):
            command += f"{' --' if manager == 'npm' else ''} {flags}"
        found[kind] = command
    if "tests" not in found and folder.first(".mocharc.*") and os.path.exists(folder.path / "node_modules/.bin/mocha"):
        found["tests"] = "node_modules/.bin/mocha"
    if folder.has("package.json") and not {"types", "build"} & set(chosen) and "tsc" not in tests:
        found |= _typescript(folder)
    return found


def packages(folder: Folder) -> list[Package]:
    top = next((one for one in folder.upwards() if _member_patterns(one)), None)
    members = [top, *top.below(_member_patterns(top), "package.json")] if top else []
    return [
        Package(
            one,
            str(one.table("package.json").get("name")),
            # The top's dependencies are the tools of all.
            {name for key in _DEPENDENCIES for name in one.table("package.json", key) if not only_delegates(one)},
        )
        for one in dict.fromkeys(members)
    ]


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


def _typescript(folder: Folder) -> Commands:
    for one in folder.upwards() if folder.has("tsconfig.json") else ():
        if os.path.exists(tsc := one.path / "node_modules/.bin/tsc"):
            return {"types": f"{os.path.relpath(tsc, folder.path)} --noEmit"}
    return {}


def prepare(probe: Probe) -> dict[str, str]:
    probe.script("mocha_reporter.cjs")
    preload, reporter = probe.script("node_preload.cjs"), shlex.quote(str(probe.script("node_reporter.cjs")))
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
        report.runners += 1
        if not (found := probe.files(f"{begun.stem}.json")):
            report.problem = "the runner ended without its report"
        for suite in json.loads(found[0].read_bytes())["testResults"] if found else ():
            _read_suite(suite, probe.relative(suite["name"]), report)
        for path in probe.files(f"{begun.stem}/lcov.info"):
            report.lines |= read_lcov(probe, path, begun.read_text())
            report.measured.add("node")
    for path in probe.files("v8/*.json"):
        report.measured.add("node")
        for script in json.loads(path.read_bytes())["result"]:
            file = probe.relative(unquote(script["url"].removeprefix("file://")))
            if file in probe.lines and (ran := _lines_run(probe.root / file, script["functions"], probe.lines[file])):
                report.lines.setdefault(file, set()).update(ran)


def _read_suite(suite: dict[str, Any], file: str, report: Report) -> None:
    """Jest and Vitest share this form."""
    for test in suite["assertionResults"]:
        name = " > ".join(filter(None, [file, *test["ancestorTitles"], test["title"]]))
        state: TestState = test["status"] if test["status"] in ("passed", "failed") else "skipped"
        output, seconds = "\n".join(test.get("failureMessages") or ()), (test.get("duration") or 0) / 1000
        report.add(TestResult(name, state, file, test["title"], output, seconds))
    if suite["status"] == "failed" and all(test["status"] != "failed" for test in suite["assertionResults"]):
        report.add(TestResult(file, "failed", file, output=suite.get("message", "")))


def _lines_run(path: Path, functions: list[dict[str, Any]], wanted: Sequence[int]) -> set[int]:
    """V8 gives nested ranges of UTF-16 units. Empty where they are of another text, as after a compiler."""
    lines = (content_of(path) or b"").decode("utf-8-sig", "replace").split("\n")
    starts = [0, *accumulate(len(line.encode("utf-16-le")) // 2 + 1 for line in lines)]
    ranges = [one for function in functions for one in function["ranges"]]
    if not ranges or abs(ranges[0]["endOffset"] - starts[-1] + 1) > 1:
        return set()
    ran = {0}
    for number in (number for number in wanted if number <= len(lines)):
        at = starts[number - 1] + len(lines[number - 1]) - len(lines[number - 1].lstrip())
        around = [one for one in ranges if one["startOffset"] <= at < one["endOffset"]]
        if around and min(around, key=lambda one: one["endOffset"] - one["startOffset"])["count"]:
            ran.add(number)
    return ran


ECOSYSTEM = Ecosystem(
    "node",
    FILES,
    ("package.json",),
    r"\b(npm|pnpm|yarn)( run)? test|\b(jest|vitest|mocha|ava)\b|\bnode --test",
    checks,
    prepare,
    read,
    packages,
    only_delegates,
)
