"""Rust: Cargo's checks, and what its test programs report. Coverage would need a tool to be installed."""

import json
import os
import shlex

from sisyphus_agents.evidence.folder import Commands, Folder
from sisyphus_agents.evidence.reports import Probe, Report, TestResult, TestState, json_lines

FILES = r"\.rs$|(^|/)Cargo\.(toml|lock)$"
_STATES: dict[str, TestState] = {"ok": "passed", "failed": "failed", "ignored": "skipped"}
# Cargo starts each test program through this. Only the standard harness has the JSON format, and only by that switch.
_RUNNER = """#!/bin/sh
case "$1" in */deps/*) grep -q ensure-time "$1" || exec "$@" ;; *) exec "$@" ;; esac
name=${1##*/}
exec env RUSTC_BOOTSTRAP=1 "$@" -Z unstable-options --format json >"$(mktemp %s/rust."${name%%-*}".XXXXXX)"
"""


def checks(folder: Folder) -> Commands:
    if not folder.has("Cargo.toml"):
        return {}
    scope = " --workspace" if "workspace" in folder.table("Cargo.toml") else ""
    lints = "lints.clippy]" in folder.text("Cargo.toml") or folder.has("clippy.toml", ".clippy.toml")
    return ({"lint": f"cargo clippy{scope}"} if lints else {}) | {"tests": f"cargo test{scope}"}


def prepare(probe: Probe) -> dict[str, str]:
    runner = probe.setup / "rust-runner"
    runner.write_text(_RUNNER % shlex.quote(str(probe.out)))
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


def read(probe: Probe, report: Report) -> None:
    for path in probe.files("rust.*"):
        program, is_whole = os.path.splitext(path.name)[0].removeprefix("rust."), False
        for event in json_lines(path):
            if event.get("type") == "suite":
                is_whole = event["event"] != "started"
            elif event.get("type") == "test" and (state := _STATES.get(event["event"])):
                title = event["name"].rpartition("::")[2]
                report.add(TestResult(f"{program}::{event['name']}", state, "", title, event.get("stdout", "")))
        report.runners += 1
        if not is_whole:
            report.problem = f"the tests of {program} ended before their report did"
