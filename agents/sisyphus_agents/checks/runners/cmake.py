"""CMake and CTest."""

import os
import re
import shlex

from sisyphus_agents.checks.folder import Commands, Folder
from sisyphus_agents.checks.report import Probe
from sisyphus_agents.checks.runners.base import Runner

FILES = r"\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inl|ipp|cmake)$|(^|/)(CMakeLists\.txt|meson\.build)$"
_JOBS = os.cpu_count() or 1
_TESTING = re.compile(r"(?i)enable_testing|include\s*\(\s*CTest")
_OPTION = re.compile(r"(?i)option\s*\(\s*(\w*TEST(?:S|ING)?)\s")


def checks(folder: Folder) -> Commands:
    text = folder.text("CMakeLists.txt")
    if not re.search(r"(?im)^\s*project\s*\(", text):
        return {}
    builds = folder.builds("CTestTestfile.cmake")
    home = f"CMAKE_HOME_DIRECTORY:INTERNAL={folder.path}\n"
    if build := next((one for one in builds if home in folder.text(f"{one}/CMakeCache.txt")), ""):
        return {"tests": _build_and_test(shlex.quote(build))}
    # A subproject that the one above includes is built there.
    if not _TESTING.search(text) or any(one.builds("CTestTestfile.cmake") for one in folder.upwards()[1:]):
        return {}
    if folder.builds("meson-info/meson-info.json"):  # its people build it with Meson
        return {}
    # A folder of its own, so that none is left in a project that was never built here.
    options = "".join(f" -D{name}=ON" for name in dict.fromkeys(_OPTION.findall(text)) if name.count("_") < 4)
    return {"tests": f'b=$(mktemp -d) && cmake -S . -B "$b"{options} && ' + _build_and_test('"$b"')}


def _build_and_test(build: str) -> str:
    return f"cmake --build {build} -j {_JOBS} && ctest --test-dir {build} --output-on-failure"


def prepare(probe: Probe) -> dict[str, str]:
    probe.wrap(
        "ctest",
        """enter
case "$*" in *--output-junit* | *--build-and-test* | *--version*) ;; *)
  set -- "$@" --output-junit "$out/junit-ctest-$$.xml" ;;
esac""",
        without=["--rerun-failed"],
    )
    return {}


RUNNER = Runner(
    language="c",
    files=FILES,
    manifests=("CMakeLists.txt",),
    test_command=r"\bctest\b",
    checks=checks,
    prepare=prepare,
)
