"""Maven and Gradle, through the project's own wrapper where it has one."""

import os
import re
import shlex

from sisyphus_agents.checks.folder import Commands, Folder
from sisyphus_agents.checks.junit import read_junit
from sisyphus_agents.checks.report import Probe, Report
from sisyphus_agents.checks.runners.base import Ecosystem, Package, dependants

_SETTINGS = ("settings.gradle", "settings.gradle.kts")
_GRADLE = ("gradlew", *_SETTINGS, "build.gradle", "build.gradle.kts")
_MANIFESTS = ("pom.xml", *_GRADLE)
_REPORTS = ("target/surefire-reports", "build/test-results/*")


def checks(folder: Folder) -> Commands:
    """A module is built from the top, where its siblings are known."""
    above = folder.upwards()[1:]
    if folder.has("pom.xml") and not folder.has("gradlew") and not any(folder in _modules(one) for one in above):
        wrapper = next((one.path / "mvnw" for one in folder.upwards() if one.has("mvnw")), None)
        program = os.path.relpath(wrapper, folder.path) if wrapper else "mvn"
        program = "./mvnw" if program == "mvnw" else program
        return {"tests": f"{program} --batch-mode --fail-at-end{_scope(folder)} test"}
    if folder.has(*_GRADLE) and (folder.has(*_SETTINGS) or not any(one.has(*_SETTINGS) for one in above)):
        # Gradle itself leaves out the modules that a change does not reach.
        return {"tests": f"{'./gradlew' if folder.has('gradlew') else 'gradle'} --no-daemon --continue test"}
    return {}


def _modules(folder: Folder) -> list[Folder]:
    own = folder.below(re.findall(r"<module>\s*(.*?)\s*</module>", _pom(folder)), "pom.xml")
    return [one for module in own if module != folder for one in (module, *_modules(module))]


def _pom(folder: Folder) -> str:
    return re.sub(r"(?s)<!--.*?-->", "", folder.text("pom.xml"))


def _scope(top: Folder) -> str:
    """The changed modules and those that depend on them, with what they need."""
    packages = []
    for one in _modules(top):
        names = re.findall(r"<artifactId>\s*(.*?)\s*<", re.sub(r"(?s)<parent>.*?</parent>", "", _pom(one)))
        packages += [Package(one, names[0], names[1:])] if names else []
    folders = [one.folder for one in packages]
    own = [path for path in top.changed if not top.name or path.startswith(f"{top.name}/")]
    changed = [next((one for one in top.at(path).upwards() if one in folders), None) for path in own]
    if not changed or None in changed or any(one and _modules(one) for one in changed):
        return ""
    chosen = dict.fromkeys(one for folder in filter(None, changed) for one in (folder, *dependants(folder, packages)))
    listed = ",".join(os.path.relpath(one.path, top.path) for one in chosen)
    return f" --projects {shlex.quote(listed)} --also-make"


def read(probe: Probe, report: Report) -> None:
    if any(os.path.exists(probe.cwd / name) for name in _MANIFESTS):
        for pattern in (f"{'*/' * depth}{folder}/TEST-*.xml" for depth in range(4) for folder in _REPORTS):
            for path in probe.written(pattern):
                read_junit(probe, path, report)


ECOSYSTEM = Ecosystem(
    "java",
    r"\.(java|kts?|scala|groovy|gradle)$|(^|/)pom\.xml$",
    _MANIFESTS,
    r"\b(mvnw?|gradlew?)\b.*\b(test|verify|check|build|package)\b",
    checks,
    read=read,
)
