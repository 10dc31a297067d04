"""Composer and PHPUnit."""

import json
import os
import re

from sisyphus_agents.checks.folder import Commands, Folder
from sisyphus_agents.checks.report import Probe
from sisyphus_agents.checks.runners.base import Runner

_SETTINGS = ("phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml")
_RUNNERS = r"\b(phpunit|pest|paratest|artisan test)\b|\bcomposer( run(-script)?)? tests?\b"


def checks(folder: Folder) -> Commands:
    """Return Composer's test script where it can run here, or else Pest or PHPUnit by itself."""
    scripts = folder.table("composer.json", "scripts")
    installed = [f"vendor/bin/{name}" for name in ("pest", "phpunit") if folder.has(f"vendor/bin/{name}")]
    name = next((name for name in ("test", "tests") if name in scripts), "")
    said = json.dumps(scripts.get(name))
    # A script that wants a coverage driver or a tool that is not installed would fail on any code.
    is_here = all(folder.has(path) for path in re.findall(r"vendor/bin/[\w-]+", said)) and "--coverage" not in said
    if name and (not folder.has(*_SETTINGS) or (installed and is_here)):
        return {"tests": f"composer {name}"}
    return {"tests": next(iter(installed), "phpunit")} if folder.has(*_SETTINGS) else {}


def prepare(probe: Probe) -> dict[str, str]:
    """Composer starts PHP by its full path, so the script is named in a further .ini file."""
    script = probe.script("php_probe.php")
    (probe.setup / "probe.ini").write_text(f"auto_prepend_file='{script}'\n")
    return {"PHP_INI_SCAN_DIR": f"{os.environ.get('PHP_INI_SCAN_DIR', '')}{os.pathsep}{probe.setup}"}


RUNNER = Runner(
    language="php",
    files=r"\.php$|(^|/)composer\.(json|lock)$",
    manifests=("composer.json", *_SETTINGS),
    test_command=_RUNNERS,
    checks=checks,
    prepare=prepare,
)
