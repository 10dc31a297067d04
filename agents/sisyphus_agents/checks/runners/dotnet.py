""".NET: test projects, and the TRX reports of `dotnet test`."""

import re
import shlex
from xml.etree import ElementTree

from sisyphus_agents.checks.folder import Commands, Folder
from sisyphus_agents.checks.packages import Package
from sisyphus_agents.checks.report import Probe, Report, TestResult, TestState
from sisyphus_agents.checks.runners.base import Runner

_PROJECT = "*.[cfv][sb]proj"
_SOLUTIONS = ("*.sln", "*.slnx")
_IS_TESTS = re.compile(r"(?i)Microsoft\.NET\.Test\.Sdk|IsTestProject>\s*true|\b(xunit|nunit|mstest|tunit)\b")
_STATES: dict[str, TestState] = {"Passed": "passed", "NotExecuted": "skipped", "Inconclusive": "skipped"}


def checks(folder: Folder) -> Commands:
    project = folder.first(_PROJECT)
    if project and (_IS_TESTS.search(folder.text(project)) or re.search(r"Tests?\.\w+$", project)):
        return {"tests": "dotnet test" + " --no-restore" * folder.has("obj/project.assets.json")}
    if solution := folder.first(*_SOLUTIONS):
        return {"tests": f"dotnet test {shlex.quote(solution)}"}
    # Where a test project needs it, that builds it.
    if project and project not in folder.top.once(_needed_projects):
        return {"build": "dotnet build"}
    return {}


def _needed_projects(top: Folder) -> set[str]:
    return {name for package in top.once(packages) for name in package.needs}


def packages(top: Folder) -> list[Package]:
    found = []
    for one in top.below(["**", "*/**"], _PROJECT):
        project = one.first(_PROJECT)
        paths = re.findall(r'<ProjectReference\s[^>]*?Include="([^"]+)"', one.text(project))
        found.append(Package(one, project, {re.split(r"[/\\]", path)[-1] for path in paths}))
    return found


def prepare(probe: Probe) -> dict[str, str]:
    """MSBuild takes variables for properties. Its servers would outlive the check, and serve the wrong tree."""
    return {
        "VSTestLogger": "trx",
        "VSTestResultsDirectory": str(probe.out),
        "MSBUILDDISABLENODEREUSE": "1",
        "UseSharedCompilation": "false",
    }


def read(probe: Probe, report: Report) -> None:
    for path in probe.files("*.trx"):
        report.runners += 1
        for result in ElementTree.parse(path).iterfind(".//{*}UnitTestResult"):
            name, state = result.get("testName", ""), _STATES.get(result.get("outcome", ""), "failed")
            output = "\n".join(one.text or "" for one in result.iterfind("{*}Output/{*}ErrorInfo/*"))
            report.add(TestResult(name, state, "", name.partition("(")[0].rpartition(".")[2], output))


RUNNER = Runner(
    language="dotnet",
    files=r"\.(cs|fs|vb|razor|[cfv][sb]proj)$",
    manifests=(_PROJECT, *_SOLUTIONS),
    test_command=r"\bdotnet test\b",
    checks=checks,
    prepare=prepare,
    read=read,
    packages=packages,
    only_delegates=lambda folder: not folder.first(_PROJECT),
)
