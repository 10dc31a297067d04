"""CMake and CTest."""

import re

from sisyphus_agents.evidence.folder import Commands, Folder

FILES = r"\.(c|cc|cpp|cxx|h|hh|hpp|cmake)$|(^|/)CMakeLists\.txt$"


def checks(folder: Folder) -> Commands:
    text = folder.text("CMakeLists.txt")
    if not re.search(r"(?im)^\s*project\s*\(", text) or not re.search(r"(?i)enable_testing|include\s*\(\s*CTest", text):
        return {}
    if folder.has("build/CMakeCache.txt"):
        return {"tests": "cmake --build build && ctest --test-dir build --output-on-failure"}
    # A fresh folder, so that none is left in a project that was never built here.
    steps = 'cmake -S . -B "$b" && cmake --build "$b" && ctest --test-dir "$b" --output-on-failure'
    return {"tests": f"b=$(mktemp -d) && {steps}"}
