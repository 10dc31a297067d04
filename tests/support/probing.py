"""Runs a real test runner under a probe, with no session around it."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from sisyphus_agents.checks import runners
from sisyphus_agents.checks.report import Probe
from support import project_python


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


class Probed:
    def __init__(self, folder):
        self.folder = folder.resolve()
        self.root = self.folder / "project"
        self.root.mkdir()

    def needs(self, program):
        if not (found := shutil.which(program)):
            pytest.skip(f"{program} is not installed")
        if program in ("jest", "vitest", "mocha"):
            (self.root / "node_modules").mkdir()
            for package in Path(found).parent.parent.iterdir():
                if not package.name.startswith("."):
                    (self.root / "node_modules" / package.name).symlink_to(package)

    def start(self, command, files=(), lines=None, **plan):
        write(self.root, dict(files))
        setup, out = (Path(tempfile.mkdtemp(dir=self.folder)) for _ in range(2))
        self.probe = Probe(self.root, setup, out, lines or {}, command=command, **plan)
        env = os.environ | runners.prepare(self.probe)
        env["PATH"] = os.pathsep.join(
            [env["PATH"], str(project_python.programs_folder(*project_python.XDIST)), os.environ["PATH"]]
        )
        env["GOCACHE"] = str(self.folder / "go-cache")
        return subprocess.Popen(command, shell=True, cwd=self.root, env=env, start_new_session=True)

    def run(self, command, files=(), **plan):
        self.start(command, files, **plan).wait()
        return runners.read(self.probe)

    def kill(self, process):
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        return runners.read(self.probe)


def states(report):
    assert report.runners and not report.problem
    return {test.title: test.state for test in report.tests.values()}
