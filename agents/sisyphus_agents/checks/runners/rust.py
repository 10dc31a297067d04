"""Rust: Cargo's checks, and what its test programs report. Coverage would need a tool to be installed."""

import json
import os
import re
import shlex
from pathlib import Path
from typing import Any

from sisyphus_agents.checks import ci
from sisyphus_agents.checks.folder import Commands, Folder
from sisyphus_agents.checks.packages import Package
from sisyphus_agents.checks.report import Probe, Report, Selection, TestResult, TestState, json_lines
from sisyphus_agents.checks.runners.base import Runner
from sisyphus_agents.project.files import content_of, decoded

_DEPENDENCIES = ("dependencies", "dev-dependencies", "build-dependencies")
_STATES: dict[str, TestState] = {"ok": "passed", "failed": "failed", "ignored": "skipped"}
_MOST_FILTERS = 500  # more would not fit on a command line
# Cargo starts each test program through this. Only the standard harness has the JSON format, and only by that switch.
# A program that the project gives arguments gets no filters, since they would add to its own.
_STARTER = """#!/bin/sh
out=%s
[ ! -f "$1.d" ] || cat "$1.d" >>"$out/sources.rust"
case "$1" in */deps/*) grep -q ensure-time "$1" || exec "$@" ;; *) exec "$@" ;; esac
name=${1##*/}
[ $# -gt 1 ] || set -- "$1" %s
exec env RUSTC_BOOTSTRAP=1 "$@" -Z unstable-options --format json >"$(mktemp "$out"/rust."${name%%-*}".XXXXXX)"
"""


def checks(folder: Folder) -> Commands:
    """Return the commands that test a crate or a workspace, and that lint it where Clippy is set up."""
    if not folder.has("Cargo.toml"):
        return {}
    manifest = folder.table("Cargo.toml")
    if folder.table("Cargo.toml", "package", "metadata").get("cargo-fuzz"):  # its targets are no tests
        return {}
    shared = {os.path.join(folder.name, name) for name in ("Cargo.toml", "Cargo.lock")}
    concerns_all_members = "package" not in manifest or not folder.changed or not shared.isdisjoint(folder.changed)
    scope = " --workspace" if "workspace" in manifest and concerns_all_members else ""
    # Without its features, a crate's optional code is not even compiled.
    features = " --all-features" if _ci_tests_all_features(folder) and not _has_nightly(manifest) else ""
    commands: Commands = {}
    if "lints.clippy]" in folder.text("Cargo.toml") or folder.has("clippy.toml", ".clippy.toml"):
        commands["lint"] = f"cargo clippy{scope}"
    commands["tests"] = f"cargo test{scope}{features}"
    return commands


def _ci_tests_all_features(folder: Folder) -> bool:
    return any(
        "--all-features" in line and re.search(r"\bcargo (test|nextest run)\b", line) for line in ci.lines(folder)
    )


def _has_nightly(manifest: dict[str, Any]) -> bool:
    return bool(re.search("nightly|unstable|rustc", str(manifest.get("features"))))


def workspace_of(folder: Folder) -> Folder | None:
    return folder.nearest(lambda above: "workspace" in above.table("Cargo.toml"))


def packages(top: Folder) -> list[Package]:
    members = top.table("Cargo.toml", "workspace").get("members")
    if not isinstance(members, list):
        return []
    found = []
    for folder in dict.fromkeys([top, *top.below(members, "Cargo.toml")]):
        if name := folder.table("Cargo.toml", "package").get("name"):
            found.append(Package(folder, str(name), _neighbours_needed(folder)))
    return found


def _neighbours_needed(folder: Folder) -> set[str]:
    targets = [("target", name) for name in folder.table("Cargo.toml", "target")]
    tables = (folder.table("Cargo.toml", *where, kind) for where in [(), *targets] for kind in _DEPENDENCIES)
    return {
        str(about.get("package", name))
        for table in tables
        for name, about in table.items()
        if isinstance(about, dict) and ("path" in about or "workspace" in about)
    }


def prepare(probe: Probe) -> dict[str, str]:
    runner = probe.setup / "rust-runner"
    runner.write_text(_STARTER % (shlex.quote(str(probe.out)), shlex.join(_filters(probe.selection))))
    setting = shlex.quote(f"target.'cfg(all())'.runner = {json.dumps(['sh', str(runner)])}")
    probe.wrap(
        "cargo",
        f"""if [ "$1" = test ]; then
  enter; shift
  case " $* " in *" --no-fail-fast "*) ;; *) set -- --no-fail-fast "$@" ;; esac
  set -- test --config {setting} "$@"
fi""",
    )
    return {}


def _filters(selection: Selection | None) -> list[str]:
    """Return the titles to run, or none for all. Cargo knows no files, so only tests that it reported can be chosen."""
    if not selection or set(selection) != {""}:
        return []
    titles = selection[""] or frozenset()
    return sorted(titles) if len(titles) <= _MOST_FILTERS else []


def read(probe: Probe, report: Report) -> None:
    for path in probe.files("sources.rust"):  # Make's rules, with paths from the workspace that Cargo found
        named = set(re.findall(r"(?m)^(.+\.rs):$", path.read_text(errors="replace")))
        tops = [top for top in (probe.cwd, *probe.cwd.parents) if top.is_relative_to(probe.root)]
        top = next((one for one in tops if "[workspace" in decoded(content_of(one / "Cargo.toml"))), probe.cwd)
        report.compiled |= {probe.relative(name, str(top)) for name in named}
    read_tests(probe, report)


def read_tests(probe: Probe, report: Report) -> None:
    for path in probe.files("rust.*"):
        _read_program(path, report)


def _read_program(path: Path, report: Report) -> None:
    program = path.stem.removeprefix("rust.")
    is_whole = False
    running: set[str] = set()
    for event in json_lines(path):
        if event.get("type") == "suite":
            is_whole = event["event"] != "started"
        elif event.get("type") == "test":
            name = f"{program}::{event['name']}"
            running.add(name)
            if state := _STATES.get(event["event"]):
                running.remove(name)
                report.add(TestResult(name, state, "", name.rpartition("::")[2], event.get("stdout", "")))
    report.runners += 1
    if not is_whole:
        report.note_unfinished(min(running, default=program))


RUNNER = Runner(
    language="rust",
    files=r"\.rs$|(^|/)Cargo\.(toml|lock)$",
    manifests=("Cargo.toml",),
    test_command=r"\bcargo (test|nextest)\b",
    checks=checks,
    prepare=prepare,
    read=read,
    read_so_far=read_tests,
    workspace_of=workspace_of,
    packages=packages,
)
