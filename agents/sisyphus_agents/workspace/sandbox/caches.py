"""Points tools at caches that a sandboxed command can write, and warms them from the user's own."""

import functools
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs

from sisyphus_agents.git.layout import git_folders
from sisyphus_agents.git.variables import config_variables

_CACHES = {
    "XDG_CACHE_HOME": "",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "POETRY_CACHE_DIR": "poetry",
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "GOCACHE": "go-build",
    "DENO_DIR": "deno",
    "GRADLE_USER_HOME": "gradle",
    "DOTNET_CLI_HOME": "dotnet",
    "CCACHE_DIR": "ccache",
    "MPLCONFIGDIR": "matplotlib",
}
_COPIED_BYTES = 3_000_000_000
# Downloads that a command with no network could not fetch again stay where they are, like Cargo's and Go's modules.
_DOWNLOADS = {"PLAYWRIGHT_BROWSERS_PATH": "ms-playwright", "COREPACK_HOME": "node/corepack", "HF_HOME": "huggingface"}


def cache_variables(root: Path, temp: Path, cache: Path, writes: bool, env: dict[str, str]) -> dict[str, str]:
    variables = dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(temp))
    variables |= {name: str(cache / folder) for name, folder in _CACHES.items()}
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for name, folder in _DOWNLOADS.items():
        if name not in os.environ and os.path.isdir(usual / folder):
            variables[name] = str(usual / folder)
    variables["npm_config_update_notifier"] = "false"
    variables |= _warmed(root, cache, env) | _for_lfs(root, temp, env)
    if "VIRTUAL_ENV" in env:  # with no network, a sync could only take packages away
        variables["UV_NO_SYNC"] = "1"
    if not writes:
        variables |= {
            "PYTEST_ADDOPTS": f"{os.environ.get('PYTEST_ADDOPTS', '')} -o 'cache_dir={temp}/pytest-cache'".strip(),
            "RUFF_CACHE_DIR": str(cache / "ruff"),
            "MYPY_CACHE_DIR": str(cache / "mypy"),
            "COVERAGE_FILE": str(temp / "coverage"),
            "CARGO_TARGET_DIR": cargo_target(root, root, cache / "cargo-target"),
            "UV_NO_SYNC": "1",
        }
    return variables


def cargo_target(root: Path, cwd: Path, target: Path) -> str:
    """Return a build folder that starts as a copy of the project's own, so that no dependency is built again."""
    candidates = [folder / "target/debug" for folder in (cwd, *cwd.parents) if folder.is_relative_to(root)]
    source = next((build for build in candidates if os.path.isdir(build / ".fingerprint")), None)
    if source and (target.exists() or sum(file.lstat().st_size for file in source.glob("deps/*.*")) < _COPIED_BYTES):
        _seed(target, lambda draft: _copy_cargo_build(source, draft / "debug"))
    return str(target)


def _copy_cargo_build(source: Path, copy: Path) -> None:
    """Copy a build but for its programs, which are large and are linked again in any case."""

    def programs(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if folder.endswith("/deps") and "." not in name]

    for part in (".fingerprint", "build", "deps"):
        shutil.copytree(source / part, copy / part, symlinks=True, ignore=programs)


def _warmed(root: Path, cache: Path, env: dict[str, str]) -> dict[str, str]:
    """Start the sandbox's caches from the user's own, and return the variables that point tools at those."""
    home = Path.home()
    variables = {}
    if any(any(root.glob(pattern)) for pattern in ("go.mod", "*/go.mod", "go.work")):
        _warm_go(Path(env.get("GOCACHE") or platformdirs.user_cache_path("go-build")), cache / "go-build")
    deno = Path(env.get("DENO_DIR") or platformdirs.user_cache_path("deno"))
    if os.path.isdir(deno):
        _seed(cache / "deno", lambda draft: _link(deno, draft, ("remote", "npm", "deps")))
    gradle = Path(env.get("GRADLE_USER_HOME") or home / ".gradle")
    if os.path.isdir(gradle):
        _seed(cache / "gradle", lambda draft: _link_gradle(gradle, draft))
        if os.path.isdir(gradle / "caches/modules-2"):
            variables["GRADLE_RO_DEP_CACHE"] = str(gradle / "caches")
    if os.path.isdir(home / ".nuget/packages"):
        _seed(cache / "dotnet", lambda draft: _link(home, draft, (".nuget/NuGet", ".dotnet/tools")))
        variables["NUGET_PACKAGES"] = env.get("NUGET_PACKAGES") or str(home / ".nuget/packages")
    return variables


def _link_gradle(gradle: Path, draft: Path) -> None:
    # The wrapper takes a lock beside each distribution, so the folders down to there must be our own.
    dists = [str(path.relative_to(gradle)) for path in gradle.glob("wrapper/dists/*/*/*") if path.suffix != ".lck"]
    _link(gradle, draft, ("gradle.properties", "init.d", *dists))


@functools.cache
def _warm_go(source: Path, target: Path) -> None:
    """Go never changes a result once it is stored, so those are links. It rewrites their small index entries."""

    def fill(draft: Path) -> None:
        for entry in source.glob("??/*-[ad]"):
            (copy := draft / entry.relative_to(source)).parent.mkdir(exist_ok=True)
            if entry.name.endswith("a"):
                shutil.copy2(entry, copy)
            elif entry.is_file():
                copy.symlink_to(entry)

    _seed(target, fill)
    # Go trims its own cache, and could not write through a link that leads nowhere.
    for folder, _, names in os.walk(target) if not target.is_symlink() else ():
        for link in (Path(folder, name) for name in names if name.endswith("-d")):
            if not os.path.exists(link):
                link.unlink(missing_ok=True)


def _seed(target: Path, fill: Callable[[Path], object]) -> None:
    """Once. It is made beside the cache, since inside it a command could have laid links for us to write through."""
    if not os.path.lexists(target):
        with suppress(OSError), tempfile.TemporaryDirectory(dir=target.parent.parent) as folder:  # at worst it is cold
            (draft := Path(folder, "cache")).mkdir()
            fill(draft)
            target.parent.mkdir(exist_ok=True)
            draft.rename(target)


def _link(source: Path, draft: Path, names: Iterable[str]) -> None:
    for name in (name for name in names if os.path.exists(source / name)):
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).symlink_to(source / name)


def _for_lfs(root: Path, temp: Path, env: dict[str, str]) -> dict[str, str]:
    """Even `git status` has LFS store a changed file, and the repository is read-only."""
    if not any(os.path.isdir(folder / "lfs") for folder in git_folders(root)):
        return {}
    return config_variables(env, {"lfs.storage": str(temp / "lfs")})
