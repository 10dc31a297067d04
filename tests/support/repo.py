"""A scratch git repository."""

import subprocess
from pathlib import Path


class Repo:
    def __init__(self, path: Path, files=None):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main")
        if files:
            self.commit(files)

    def git(self, *args):
        return subprocess.check_output(["git", *args], cwd=self.path, text=True)

    def write(self, files):
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-qm", "Add files")

    def read(self, name):
        return (self.path / name).read_bytes()

    def has(self, name):
        return (self.path / name).exists()
