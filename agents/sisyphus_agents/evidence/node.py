"""The checks of a Node project: its own scripts, under its own package manager."""

import os
import re

from sisyphus_agents.evidence.folder import Commands, Folder

_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
_SCRIPTS = {
    "lint": ("lint", "lint:check"),
    "types": ("typecheck", "type-check", "check-types", "check:types", "test:types", "types", "tsc"),
    "build": ("build",),
    "tests": ("test", "test:run", "test:ci", "test:unit"),
}
_WATCHES = re.compile(r"--watch(All)?(?![\w=-])|\b(tsc|mocha|vitest|rollup|webpack)\b[^&|;]* (-w|watch)\b(?!-)|nodemon")
_UNFIT = re.compile(r"no test specified|--(fix|write|apply)\b(?!-)|^\s*(echo\b[^&|;]*|true|exit 0)?\s*$")


def checks(folder: Folder) -> Commands:
    scripts = {name: text for name, text in folder.table("package.json", "scripts").items() if isinstance(text, str)}
    manager = _manager(folder) if scripts else ""
    chosen = {}
    for kind, names in _SCRIPTS.items():
        usable = [
            name for name in names if not _UNFIT.search(scripts.get(name, "")) and _once(scripts[name]) is not None
        ]
        if usable:
            chosen[kind] = min(usable, key=lambda name: bool(_once(scripts[name])))
    tests = " ".join(scripts.get(prefix + chosen.get("tests", "?"), "") for prefix in ("pre", "", "post"))
    found = {}
    for kind, name in chosen.items():
        if kind != "tests" and re.search(rf"\b(run|yarn|pnpm) {name}(?![\w:-])", tests):
            continue
        command = f"{manager} test" if name == "test" and manager != "bun" else f"{manager} run {name}"
        if flags := _once(scripts[name]):
            command += f"{' --' if manager == 'npm' else ''} {flags}"
        found[kind] = command
    if folder.has("package.json") and not {"types", "build"} & set(chosen) and "tsc" not in tests:
        found |= _typescript(folder)
    return found


def _once(script: str) -> str | None:
    """The flags that make a script run once and end; None where none do."""
    last = script.rpartition("&&")[2]
    if re.search(r"\b(react-scripts|craco) test\b", last):
        return "--watchAll=false"
    if re.search(r"\bng test\b", last):
        return "--watch=false"
    if not _WATCHES.search(script):
        return "--run" if re.search(r"\bvitest\b(?![./])(?!.*\brun\b)", last) else ""
    return "--watch=false --watchAll=false" if re.search(r"\bjest\b", last) else None


def _manager(folder: Folder) -> str:
    for one in folder.upwards():
        if (declared := str(one.table("package.json").get("packageManager")).partition("@")[0]) in _LOCKS.values():
            return declared
        for lock, manager in _LOCKS.items():
            if one.has(lock):
                return manager
    return "npm"


def _typescript(folder: Folder) -> Commands:
    for one in folder.upwards() if folder.has("tsconfig.json") else ():
        if os.path.exists(tsc := one.path / "node_modules/.bin/tsc"):
            return {"types": f"{os.path.relpath(tsc, folder.path)} --noEmit"}
    return {}
