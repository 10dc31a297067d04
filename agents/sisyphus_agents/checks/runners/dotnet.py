""".NET: test projects, and the TRX reports of `dotnet test`."""

import re
import shlex
from xml.etree import ElementTree

from sisyphus_agents.checks.folder import Commands, Folder
from sisyphus_agents.checks.report import Probe, Report, TestResult, TestState
from sisyphus_agents.checks.runners.base import Ecosystem, Package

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
    is_needed = any(project in one.needs for one in packages(folder)) if project else True
    return {} if is_needed else {"build": "dotnet build"}


def packages(folder: Folder) -> list[Package]:
    found = []
    for one in folder.at("").below(["**", "*/**"], _PROJECT):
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


ECOSYSTEM = Ecosystem(
    "dotnet",
    r"\.(cs|fs|vb|razor|[cfv][sb]proj)$",
    (_PROJECT, *_SOLUTIONS),
    r"\bdotnet test\b",
    checks,
    prepare,
    read,
    packages,
    lambda folder: not folder.first(_PROJECT),
)
