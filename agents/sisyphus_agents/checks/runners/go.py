"""Go: its checks, and what `go test` reports."""

import os
import re
import shlex
from collections import defaultdict

from sisyphus_agents.checks import ci
from sisyphus_agents.checks.folder import Commands, Folder
from sisyphus_agents.checks.report import Probe, Report, TestResult, TestState, json_lines
from sisyphus_agents.checks.runners.base import Ecosystem, Package

_MODULE = re.compile(r'(?m)^module\s+"?([^\s"]+)')
_STATES: dict[str, TestState] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_UNBUILT = re.compile(r"(?m)^FAIL\t(\S+) \[\w+ failed\]$")  # before Go 1.24, this line is not JSON
_BLOCK = re.compile(r"(?m)^(.+):(\d+)\.\d+,(\d+)\.\d+ \d+ [1-9]\d*$")


def checks(folder: Folder) -> Commands:
    if not folder.has("go.mod"):
        return {}
    said = " ".join(ci.lines(folder))
    # `go test` vets for what is surely wrong. The rest of vet is a rule only where the project says so.
    vets = "go vet" in said + folder.text("Makefile") or folder.first(".golangci.*")
    tags = set(re.findall(r"go test [^\n]*?-tags[= ]([\w,]+)", said))
    option = f" -tags {tags.pop()}" if len(tags) == 1 and said.count("go test") == 1 else ""
    lint: Commands = {"lint": f"go vet{option} ./..."} if vets else {}
    return lint | {"tests": f"go test{option} ./..."}


def packages(folder: Folder) -> list[Package]:
    """A module builds against the one beside it only through go.work or a `replace`."""
    top, found = folder.at(""), []
    work = any(one.has("go.work") for one in folder.upwards())
    for one in [top, *top.below(["**"], "go.mod")]:
        text = one.text("go.mod")
        needs = re.findall(r"(\S+) v\d" if work else r"(\S+)(?: v\S+)? => \.", text)
        found += [Package(one, module[1], needs)] if (module := _MODULE.search(text)) else []
    return list({one.folder: one for one in found}.values())


def prepare(probe: Probe) -> dict[str, str]:
    options = "-json"
    if probe.selection and None not in probe.selection.values():
        titles = sorted({title for own in probe.selection.values() for title in own or ()})
        options += " -run " + shlex.quote(f"^({'|'.join(map(re.escape, titles))})$")
    packages = ",".join(
        sorted({os.path.dirname(_import_path(probe, path)) for path in probe.lines if path.endswith(".go")})
    )
    measure = f'set -- -coverprofile="$report.cover" -coverpkg={shlex.quote(packages)} "$@"' if packages else ":"
    probe.wrap(
        "go",
        f"""if [ "$1" = test ]; then
  enter; shift; report=$(mktemp "$out/go.XXXXXX")
  case "$*" in *-cover*) ;; *) {measure} ;; esac
  exec "$real" test {options} "$@" >"$report"
fi""",
    )
    return {}


def read(probe: Probe, report: Report) -> None:
    for path in probe.files("go.??????"):
        report.runners += 1
        output: defaultdict[tuple[str, str], str] = defaultdict(str)
        running, failing = set(), set()
        for event in json_lines(path):
            package = event.get("Package") or event.get("ImportPath", "").partition(" ")[0]
            test, state = event.get("Test", ""), _STATES.get(event["Action"])
            output[package, test] = (output[package, test] + event.get("Output", ""))[-4000:]
            if event["Action"] == "run":
                running.add((package, test))
            elif state and test:
                running.discard((package, test))
                failing |= {package} if state == "failed" else set()
                title, seconds = test.partition("/")[0], event.get("Elapsed", 0.0)
                text = output[package, test] if state == "failed" else ""
                report.add(TestResult(f"{package}.{test}", state, "", title, text, seconds))
            elif state == "failed" and package not in failing:
                report.add(TestResult(package, "failed", output=output[package, ""]))
        for package in _UNBUILT.findall(path.read_text(errors="replace")):
            report.add(TestResult(package, "failed", output="It does not build; the check's output says why."))
        if running:
            report.problem = f"the runner ended before its report did, in {min(running)[1]}"
    for path in probe.files("go.*.cover"):
        report.measured.add("go")
        changed = [file for file in probe.lines if file.endswith(".go")]
        names = {_import_path(probe, file): file for file in changed}
        for file in changed:
            report.lines.setdefault(file, set())
        for name, first, last in _BLOCK.findall(path.read_text(errors="replace")):
            if name in names:
                report.lines[names[name]].update(range(int(first), int(last) + 1))


def _import_path(probe: Probe, file: str) -> str:
    for folder in Folder(probe.root, os.path.dirname(file), lambda _: None).upwards():
        if module := _MODULE.search(folder.text("go.mod")):
            return f"{module[1]}/{os.path.relpath(file, folder.name or '.')}"
    return file


ECOSYSTEM = Ecosystem(
    "go", r"\.go$|(^|/)go\.(mod|sum)$", ("go.mod",), r"\bgo test\b|\bgotestsum\b", checks, prepare, read, packages
)
