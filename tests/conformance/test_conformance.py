"""`sisyphus check` gives the verdicts of `table.md`, whatever the runner, the check's name and the sandbox."""

import functools
import gc
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from conformance import table
from conformance.runners import RUNNERS
from sisyphus_tui.cli import main

RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")  # before a test gets its own home
CONFIGURED_NAMES = {"named-tests": "tests", "named-unit": "unit"}


def marked_rows():
    sample = {row.id for row in table.sample()}
    rotation = {row.id for row in table.rotation()}
    for row in table.whole_cross():
        marks = [pytest.mark.conformance]
        if row.id in rotation:
            marks.append(pytest.mark.rotation)
        if row.id not in sample:
            marks.append(pytest.mark.beyond_sample)
        if row.is_known_failure:
            marks.append(pytest.mark.xfail(reason="a known failure", raises=AssertionError, strict=False))
        yield pytest.param(row, id=row.id, marks=marks)


@pytest.fixture(scope="session")
def go_cache(tmp_path_factory):
    """Go files what it builds by content, so projects can share it. The sandbox starts from a copy."""
    return tmp_path_factory.mktemp("go-build")


@pytest.fixture
def toolchains(light_python, monkeypatch, go_cache):
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)
    monkeypatch.setenv("GOCACHE", str(go_cache))
    monkeypatch.setenv("npm_config_update_notifier", "false")


@pytest.fixture
def process_settings():
    """Puts back what the command's entry point sets for its whole process."""
    thresholds = gc.get_threshold()
    on_terminate = signal.getsignal(signal.SIGTERM)
    yield
    gc.set_threshold(*thresholds)
    signal.signal(signal.SIGTERM, on_terminate)


@functools.cache
def has_bubblewrap():
    return subprocess.run("bwrap --ro-bind / / --unshare-net true", shell=True, capture_output=True).returncode == 0


def take_bubblewrap_away(folder, monkeypatch):
    folder.mkdir()
    (folder / "bwrap").write_text("#!/bin/sh\necho 'bwrap: no namespaces' >&2\nexit 1\n")
    (folder / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


def make_project(root, runner, case):
    for folder in ("base", *case.before):
        runner.lay(folder, root)
    subprocess.run("git init -q && git add -A && git commit -qm Start", shell=True, cwd=root, check=True)
    runner.install(root)
    for folder in case.change:
        runner.lay(folder, root)


def name_the_check(name, command):
    """Writes the user's config where the name needs one, and returns the options for the command line."""
    if name in CONFIGURED_NAMES:
        home = Path(os.environ["SISYPHUS_HOME"])
        home.mkdir(exist_ok=True)
        (home / "config.toml").write_text(f'[checks]\n{CONFIGURED_NAMES[name]} = "{command}"\n')
    return ["--check", command] if name == "option" else []


@pytest.mark.usefixtures("toolchains", "process_settings")
@pytest.mark.parametrize("row", list(marked_rows()))
def test_verdict(row, tmp_path, monkeypatch, capfd):
    runner = RUNNERS[row.runner]
    if not shutil.which(runner.program):
        pytest.skip(f"{runner.program} is not installed")
    if row.sandbox == "unconfined":
        take_bubblewrap_away(tmp_path / "bin", monkeypatch)
    elif not has_bubblewrap():
        pytest.skip("bubblewrap does not run here")
    make_project(tmp_path / "garage", runner, row.case)
    monkeypatch.chdir(tmp_path / "garage")

    exit_code = main(["check", "--json", *name_the_check(row.name, runner.command)])

    printed = capfd.readouterr()
    assert printed.out, printed.err
    result = json.loads(printed.out)
    findings = result["proof"]["findings"]
    open_kinds = sorted({finding["kind"] for finding in findings if not (finding["waived"] or finding["excused"])})
    assert row.case.allows(result["status"], open_kinds), f"{result['status']} {open_kinds}: {result['reason']}"
    assert exit_code == (0 if result["status"] in ("verified", "passing") else 3)


def test_the_sample_has_every_case_runner_name_and_sandbox():
    sample = table.sample()
    assert {row.case.name for row in sample} == set(table.CASE_NAMES)
    assert {row.runner for row in sample} == set(RUNNERS)
    assert {row.name for row in sample} == set(table.NAMES)
    assert {row.sandbox for row in sample} == set(table.SANDBOXES)


def test_every_runner_has_files_for_every_case():
    folders = {folder for case in table.CASES for folder in (*case.before, *case.change)}
    assert [(name, folder) for name in RUNNERS for folder in folders if not RUNNERS[name].sources(folder)] == []
