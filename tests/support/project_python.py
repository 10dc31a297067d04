"""The Python of the tests' small projects. Pytest starts in it in half the time that it takes in our own."""

import atexit
import functools
import importlib.metadata
import os
import shutil
import sys
import tempfile
import venv
from pathlib import Path

PYTEST_AND_ITS_NEEDS = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")
XDIST = ("pytest-xdist", "execnet")
# A run is over in a moment, so it need collect no garbage, neither on the way nor at its end.
NO_COLLECTIONS = "import atexit, gc; gc.disable(); atexit.register(gc.freeze)\n"


def put_on_path(monkeypatch, *more_packages):
    """Makes it the `python3` and `pytest` of a test. Behind it come our own tools, such as ruff."""
    folders = (programs_folder(*more_packages), Path(sys.executable).parent)
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)), prepend=os.pathsep)


def packages_folder(*more_packages):
    """For a project's own venv to borrow, through a .pth file. The sandbox shows it only after `put_on_path`."""
    [site] = programs_folder(*more_packages).parent.glob("lib/*/site-packages")
    return site


@functools.cache
def programs_folder(*more_packages):
    """Makes a venv that has pytest and these packages, as links to ours. No test may change it."""
    root = Path(tempfile.mkdtemp(prefix="project-python-"))
    atexit.register(shutil.rmtree, root)
    venv.create(root, symlinks=True)
    [site] = root.glob("lib/*/site-packages")
    for name in (*PYTEST_AND_ITS_NEEDS, *more_packages):
        package = importlib.metadata.distribution(name)
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            (site / top).symlink_to(package.locate_file(top))
    (site / "no_collections.pth").write_text(NO_COLLECTIONS)
    script = root / "bin/pytest"
    script.write_text(f"#!{root}/bin/python\nimport pytest\nraise SystemExit(pytest.console_main())\n")
    script.chmod(0o755)
    return root / "bin"
