"""Maven and Gradle, through the project's own wrapper where it has one."""

import os
import re
import shlex
from collections.abc import Iterator

from sisyphus_agents.checks.folder import Commands, Folder
from sisyphus_agents.checks.junit import read_junit
from sisyphus_agents.checks.packages import Package, PackageGraph
from sisyphus_agents.checks.report import Probe, Report
from sisyphus_agents.checks.runners.base import Runner

_SETTINGS = ("settings.gradle", "settings.gradle.kts")
_GRADLE = ("gradlew", *_SETTINGS, "build.gradle", "build.gradle.kts")
_MANIFESTS = ("pom.xml", *_GRADLE)
_REPORTS = ("target/surefire-reports", "build/test-results/*")


def checks(folder: Folder) -> Commands:
    """Return the command that tests a Maven or Gradle build. A module has none: it is built from the top."""
    if not folder.has(*_MANIFESTS):
        return {}
    if folder.has("pom.xml") and not folder.has("gradlew") and not _is_maven_module(folder):
        return {"tests": f"{_maven_program(folder)} --batch-mode --fail-at-end{_scope(folder)} test"}
    if folder.has(*_GRADLE) and not _is_gradle_module(folder):
        # Gradle itself leaves out the modules that a change does not reach.
        return {"tests": f"{'./gradlew' if folder.has('gradlew') else 'gradle'} --no-daemon --continue test"}
    return {}


def _is_maven_module(folder: Folder) -> bool:
    return any(folder in above.once(_modules) for above in folder.upwards()[1:])


def _is_gradle_module(folder: Folder) -> bool:
    return not folder.has(*_SETTINGS) and any(above.has(*_SETTINGS) for above in folder.upwards()[1:])


def _maven_program(folder: Folder) -> str:
    """Return the nearest wrapper script, or else the installed Maven."""
    for above in folder.upwards():
        if above.has("mvnw"):
            return os.path.join(os.path.relpath(above.path, folder.path), "mvnw")
    return "mvn"


def _modules(folder: Folder) -> list[Folder]:
    own = folder.below(re.findall(r"<module>\s*(.*?)\s*</module>", _pom(folder)), "pom.xml")
    return [one for module in own if module != folder for one in (module, *_modules(module))]


def _pom(folder: Folder) -> str:
    return re.sub(r"(?s)<!--.*?-->", "", folder.text("pom.xml"))


def _scope(top: Folder) -> str:
    """Return the options that keep Maven to the changed modules and their dependants, with what those need."""
    packages = {package.folder: package for package in _packages(top)}
    if not packages:
        return ""
    changed_folders = {os.path.dirname(path) for path in top.changed if path.startswith(os.path.join(top.name, ""))}
    changed = {top.at(name).nearest(packages.__contains__) for name in changed_folders}
    leaves = [folder for folder in packages if folder in changed and not _modules(folder)]
    if not changed or len(leaves) < len(changed):  # a change in a parent, or outside all modules, may reach any
        return ""
    graph = PackageGraph(packages.values())
    chosen = dict.fromkeys(module for leaf in leaves for module in (leaf, *graph.dependants(leaf)))
    listed = ",".join(os.path.relpath(module.path, top.path) for module in chosen)
    return f" --projects {shlex.quote(listed)} --also-make"


def _packages(top: Folder) -> Iterator[Package]:
    for module in top.once(_modules):
        pom = re.sub(r"(?s)<parent>.*?</parent>", "", _pom(module))
        if names := re.findall(r"<artifactId>\s*(.*?)\s*<", pom):
            yield Package(module, names[0], names[1:])


def read(probe: Probe, report: Report) -> None:
    if any(os.path.exists(probe.cwd / name) for name in _MANIFESTS):
        for pattern in (f"{'*/' * depth}{folder}/TEST-*.xml" for depth in range(4) for folder in _REPORTS):
            for path in probe.written(pattern):
                read_junit(probe, path, report)


RUNNER = Runner(
    language="java",
    files=r"\.(java|kts?|scala|groovy|gradle)$|(^|/)pom\.xml$",
    manifests=_MANIFESTS,
    test_command=r"\b(mvnw?|gradlew?)\b.*\b(test|verify|check|build|package)\b",
    checks=checks,
    read=read,
)
