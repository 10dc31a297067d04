"""The runners, and how each one's project is put together from the folders of `projects/`."""

import shutil
from dataclasses import dataclass
from pathlib import Path

PROJECTS = Path(__file__).parent / "projects"
DELETED = ".deleted"


@dataclass(frozen=True)
class Runner:
    program: str
    command: str  # what a user would configure
    layers: tuple[str, ...]  # the folders of `projects/` that it takes files from, after `common`
    is_npm_package: bool = False

    def sources(self, folder):
        candidates = (PROJECTS / layer / folder for layer in ("common", *self.layers))
        return [source for source in candidates if source.is_dir()]

    def lay(self, folder, root):
        """Lays a folder's files over the project. A file named `NAME.deleted` deletes `NAME`."""
        for source in self.sources(folder):
            # Copies get the present time, since compilers and git take an old one for an unchanged file.
            shutil.copytree(source, root, dirs_exist_ok=True, copy_function=shutil.copyfile)
            for marker in source.rglob(f"*{DELETED}"):
                copy = root / marker.relative_to(source)
                copy.unlink()
                copy.with_suffix("").unlink()

    def install(self, root):
        """Links the packages that are installed beside the runner into the project's `node_modules`."""
        if not self.is_npm_package:
            return
        installed = Path(shutil.which(self.program)).parent.parent
        (root / "node_modules").mkdir()
        for package in installed.iterdir():
            if package.name == ".bin" or not package.name.startswith("."):
                (root / "node_modules" / package.name).symlink_to(package)


RUNNERS = {
    "pytest": Runner("pytest", "pytest -q", ("python", "pytest")),
    "go": Runner("go", "go test ./...", ("go",)),
    "node": Runner("npm", "npm test", ("esm", "node")),
    "unittest": Runner("python3", "python3 -m unittest", ("python", "unittest")),
    "mocha": Runner("mocha", "node_modules/.bin/mocha", ("commonjs", "mocha"), is_npm_package=True),
    "cargo": Runner("cargo", "cargo test", ("cargo",)),
    "jest": Runner("jest", "node_modules/.bin/jest", ("commonjs", "jest"), is_npm_package=True),
    "vitest": Runner("vitest", "node_modules/.bin/vitest run", ("esm", "vitest"), is_npm_package=True),
    "shell": Runner("make", "sh tests/run.sh", ("shell",)),
}
