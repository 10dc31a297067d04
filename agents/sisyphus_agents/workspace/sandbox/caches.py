"""Points tools at caches that a sandboxed command can write."""

import os
from pathlib import Path

_CACHES = {
    "XDG_CACHE_HOME": "",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "POETRY_CACHE_DIR": "poetry",
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "GOCACHE": "go-build",
    "CCACHE_DIR": "ccache",
    "MPLCONFIGDIR": "matplotlib",
}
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
    if not writes:
        variables |= {
            "PYTEST_ADDOPTS": f"{os.environ.get('PYTEST_ADDOPTS', '')} -o 'cache_dir={temp}/pytest-cache'".strip(),
            "RUFF_CACHE_DIR": str(cache / "ruff"),
            "MYPY_CACHE_DIR": str(cache / "mypy"),
            "COVERAGE_FILE": str(temp / "coverage"),
            "CARGO_TARGET_DIR": str(cache / "cargo-target"),
            "UV_NO_SYNC": "1",
        }
    return variables
