"""Go: its checks, and what `go test` reports."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from sisyphus_agents.checks import ci
from sisyphus_agents.checks.folder import Commands, Folder, top_folder
from sisyphus_agents.checks.packages import Package
from sisyphus_agents.checks.report import Probe, Report, Selection, TestResult, TestState, json_lines
from sisyphus_agents.checks.runners.base import Runner

_MODULE = re.compile(r'(?m)^module\s+"?([^\s"]+)')
_STATES: dict[str, TestState] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_UNBUILT = re.compile(r"(?m)^FAIL\t(\S+) \[\w+ failed\]$")  # before Go 1.24, this line is not JSON
_TEST_FUNCTION = re.compile(r"(?m)^func ((?:Test|Example|Fuzz)\w*)\(")
_LEFT_OUT = re.compile(r"(^|/)([_.]|testdata(/|$))")  # of `./...`
_MOST_PACKAGES = 500  # more would not fit on a command line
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


def packages(top: Folder) -> list[Package]:
    """A module builds against the one beside it only through go.work or a `replace`."""
    found = []
    for folder in dict.fromkeys([top, *top.below(["**"], "go.mod")]):
        is_in_workspace = folder.nearest(lambda above: above.has("go.work"))
        needs = re.findall(r"(\S+) v\d" if is_in_workspace else r"(\S+)(?: v\S+)? => \.", folder.text("go.mod"))
        if name := _module_name(folder):
            found.append(Package(folder, name, needs))
    return found


def prepare(probe: Probe) -> dict[str, str]:
    top = top_folder(probe.mounted or probe.root)
    # A count turns off Go's cache of results, which knows nothing of what a test's own programs read.
    options = ["-json", "-count=1"]
    if probe.selection:
        titles = sorted(_selected_titles(top, probe.selection))
        options += ["-run", f"^({'|'.join(map(re.escape, titles))})$"]
    changed = sorted({os.path.dirname(name) for name in _changed_by_import_path(top, probe)})
    measure = ":"
    if 0 < len(changed) <= _MOST_PACKAGES:
        measure = f'set -- -coverprofile="$report.cover" -coverpkg={shlex.quote(",".join(changed))} "$@"'
    first = shlex.join(_first_packages(top.at(probe.folder), probe.first))
    probe.wrap(
        "go",
        f"""if [ "$1" = test ]; then
  enter; shift; report=$(mktemp "$out/go.XXXXXX")
  case "$*" in *-cover*) ;; *) {measure} ;; esac
  for word; do
    shift
    if [ "$word" = ./... ] && [ "$PWD" = {shlex.quote(str(probe.cwd))} ]; then set -- "$@" {first}; fi
    set -- "$@" "$word"
  done
  exec "$real" test {shlex.join(options)} "$@" >"$report"
fi""",
        without=["-update", "--update", "-update-golden", "-update-snapshots"],
    )
    return {}


def _first_packages(module: Folder, files: Sequence[str]) -> list[str]:
    """Go runs packages in the order given, and each once. A pattern, unlike a name, may match nothing."""
    patterns = []
    for folder in dict.fromkeys(module.at(os.path.dirname(file)) for file in files if file.endswith(".go")):
        name = os.path.relpath(folder.path, module.path)
        is_own = folder is not module and folder.nearest(lambda above: above.has("go.mod")) is module
        if is_own and not _LEFT_OUT.search(name):
            patterns.append(f"./{name}/...")
    return patterns[:_MOST_PACKAGES]


def _selected_titles(top: Folder, selection: Selection) -> Iterator[str]:
    for file, titles in selection.items():
        yield from _TEST_FUNCTION.findall(top.text(file)) if titles is None else titles


def read_tests(probe: Probe, report: Report) -> None:
    for path in probe.files("go.??????"):
        report.runners += 1
        _read_results(path, report)
        for package in _UNBUILT.findall(path.read_text(errors="replace")):
            report.add(TestResult(package, "failed", output="It does not build; the check's output says why."))


def read(probe: Probe, report: Report) -> None:
    read_tests(probe, report)
    for path in probe.files("go.*.cover"):
        report.measured.add("go")
        files = _changed_by_import_path(top_folder(probe.mounted or probe.root), probe)
        for file in files.values():
            report.lines.setdefault(file, set())
        for name, first, last in _BLOCK.findall(path.read_text(errors="replace")):
            if name in files:
                report.lines[files[name]].update(range(int(first), int(last) + 1))


def _read_results(path: Path, report: Report) -> None:
    output: defaultdict[str, str] = defaultdict(str)
    running: set[str] = set()
    has_failed_test: set[str] = set()
    for event in json_lines(path):
        package = event.get("Package") or event.get("ImportPath", "").partition(" ")[0]
        test = event.get("Test", "")
        name = f"{package}.{test}" if test else package
        state = _STATES.get(event["Action"])
        output[name] = (output[name] + event.get("Output", ""))[-4000:]
        if event["Action"] == "run":
            running.add(name)
        elif state and test:
            running.discard(name)
            if state == "failed":
                has_failed_test.add(package)
            said = output[name] if state == "failed" else ""
            report.add(TestResult(name, state, "", test.partition("/")[0], said, event.get("Elapsed", 0.0)))
        elif state == "failed" and package not in has_failed_test:
            report.add(TestResult(package, "failed", output=output[name]))
    if running:
        report.note_unfinished(min(running))


def _changed_by_import_path(top: Folder, probe: Probe) -> dict[str, str]:
    return {_import_path(top, file): file for file in probe.lines if file.endswith(".go")}


def _import_path(top: Folder, file: str) -> str:
    for folder in top.at(os.path.dirname(file)).upwards():
        if module := folder.once(_module_name):
            return f"{module}/{os.path.relpath(file, folder.name or '.')}"
    return file


def _module_name(folder: Folder) -> str:
    found = _MODULE.search(folder.text("go.mod"))
    return found[1] if found else ""


RUNNER = Runner(
    language="go",
    files=r"\.go$|(^|/)go\.(mod|sum)$",
    manifests=("go.mod",),
    test_command=r"\bgo test\b|\bgotestsum\b",
    checks=checks,
    prepare=prepare,
    read=read,
    read_so_far=read_tests,
    packages=packages,
)
