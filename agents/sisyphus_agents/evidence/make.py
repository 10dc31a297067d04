"""The checks that a Makefile offers, beside those of the project's language."""

import re
import shutil

from sisyphus_agents.evidence.folder import Commands, Folder

MANIFESTS = ("GNUmakefile", "makefile", "Makefile")
_TARGETS = {
    "lint": ("lint",),
    "types": ("typecheck", "type-check", "types", "mypy"),
    "build": ("build", "all"),
    "tests": ("test", "tests", "check"),
}
_RULE = re.compile(r"(?m)^([^\s:=#][^:=#\n]*)::?(?![:=])([^\n;#]*)(?:;(.*)|#.*)?((?:\n(?:\t.*|#.*|$))*)")
_REWRITES = re.compile(r"--(fix|write)\b(?!-)|\b(black|isort|fmt|format|pre-commit)\b(?!.*--(check|diff))|--watch")
_SETS_UP = re.compile(r"\b(docker|podman|tox|nox|install|sync|curl|wget|sudo)\b")


def checks(folder: Folder, native: Commands) -> Commands:
    """Those that add to `native`, and one for tests where only the Makefile says how they must be run."""
    rules = _rules(next(filter(None, map(folder.text, MANIFESTS)), ""))
    chosen = {kind: name for kind, names in _TARGETS.items() for name in reversed(names) if name in rules}
    within_tests = _reached(rules, chosen["tests"]) if "tests" in chosen else []
    found = {}
    for kind, target in chosen.items():
        recipe = [line for name in _reached(rules, target) for line in rules[name][1]]
        if kind != "tests" and any(map(_REWRITES.search, recipe)):
            continue
        if kind == "tests":
            wanted = kind not in native or _knows_better(recipe, native[kind])
        elif native:
            wanted = kind != "build" and kind not in native and _adds(recipe, native)
        else:
            wanted = target not in within_tests and "sphinx" not in " ".join(recipe).lower()
        if wanted:
            found[kind] = f"make {target}"
    return found


def _rules(text: str) -> dict[str, tuple[list[str], list[str]]]:
    """Each target's prerequisites and recipe."""
    rules: dict[str, tuple[list[str], list[str]]] = {}
    for targets, needs, inline, recipe in _RULE.findall(text.replace("\\\n", " ")):
        lines = [line.strip(" \t@-") for line in (inline + recipe).split("\n")]
        for target in targets.split():
            rules.setdefault(target, ([], []))[0].extend(needs.split())
            rules[target][1].extend(line for line in lines if line and not line.startswith("#"))
    return rules


def _reached(rules: dict[str, tuple[list[str], list[str]]], target: str) -> list[str]:
    reached = [target]
    for name in reached:
        reached += [one for one in dict.fromkeys(rules[name][0]) if one in rules and one not in reached]
    return reached


def _knows_better(recipe: list[str], native: str) -> bool:
    """A Python project with no environment of its own leaves us guessing, and its Makefile does not."""
    guessed = re.search(r"(^| )(python3|pytest) ", native.partition(" -")[0] + " ")
    return bool(guessed) and _runs_here(recipe)


def _adds(recipe: list[str], native: Commands) -> bool:
    tools = set(re.findall(r"\b(?:ruff|mypy|pyright|tsc|vet|clippy|npm|pnpm|yarn|bun)\b", " ".join(native.values())))
    return _runs_here(recipe) and not tools & set(re.findall(r"\w+", " ".join(recipe)))


def _runs_here(recipe: list[str]) -> bool:
    programs = [re.sub(r"^(\w+=\S* +)*", "", line).split(" ")[0] for line in recipe]
    found = all(one == "cd" or one.startswith("./") or shutil.which(one) for one in programs)
    return bool(recipe) and found and not any(map(_SETS_UP.search, recipe))
