"""Commands get the environments and caches that the project's own tools made."""

import os
from pathlib import Path

import pytest

from sisyphus_agents.workspace.environment import project_path
from sisyphus_agents.workspace.sandbox.caches import cache_variables, cargo_target


def put(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    ("files", "program"),
    [
        ({}, "{root}/.venv/bin/python"),
        ({".tox/lint/bin/python": "", ".tox/.pkg/bin/python": ""}, "{root}/.tox/py311/bin/python"),
        ({".pdm-python": "{home}/e/bin/python\n", "{home}/e/pyvenv.cfg": ""}, "{home}/e/bin/python"),
        (
            {"Pipfile": "", "{home}/.local/share/virtualenvs/a/.project": "{root}"},
            "{home}/.local/share/virtualenvs/a/bin/python",
        ),
        (
            {"environment.yml": "\ufeffname: lab\r\n", "{home}/.conda/environments.txt": "{home}/envs/lab\n"},
            "{home}/envs/lab/bin/python",
        ),
        (
            {".nvmrc": "v20\r\n", "{home}/.nvm/versions/node/v20.9.0/bin/node": ""},
            "{home}/.nvm/versions/node/v20.11.1/bin/node",
        ),
        ({".tool-versions": "# x\nnodejs 22.1.0\n"}, "{home}/.asdf/installs/nodejs/22.1.0/bin/node"),
        ({"mise.toml": "[tools]\ngo = ['1.24']"}, "{home}/.local/share/mise/installs/go/1.24.2/bin/go"),
    ],
)
def test_the_projects_programs_come_first(tmp_path, files, program):
    def place(text):
        return text.format(root=tmp_path, home=Path.home())

    for name, text in files.items():
        put(tmp_path / place(name), place(text))
    folder = put(Path(place(program))).parent
    assert project_path(tmp_path, tmp_path / "src").split(os.pathsep)[0] == str(folder)


def test_a_pin_cannot_name_another_folder(tmp_path):
    put(tmp_path / ".tool-versions", f"../../..{tmp_path} 1\nnode ../x\n")
    put(tmp_path / "mise.toml", "tools = 3")
    put(tmp_path / "1/bin/ls")
    assert project_path(tmp_path, tmp_path) == os.environ["PATH"]


def test_go_and_cargo_start_warm_and_leave_the_users_cache_alone(tmp_path):
    root, cache, builds = tmp_path / "repo", tmp_path / "data/cache", Path.home() / ".cache/go-build"
    for path in (root / "go.mod", root / "target/debug/.fingerprint/a", root / "target/debug/build/a", cache / "x"):
        put(path)
    library, index = put(root / "target/debug/deps/liba.rlib", "a"), put(builds / "00/00-a", "index")
    put(builds / "00/01-d", "result")
    ours = Path(cache_variables(root, tmp_path, cache, True, {})["GOCACHE"])
    assert (ours / "00/01-d").read_text() == "result"
    (ours / "00/00-a").write_text("other")
    assert index.read_text() == "index"
    copy = Path(cargo_target(root, root, cache / "target"), "debug/deps/liba.rlib")
    assert copy.stat().st_mtime_ns == library.stat().st_mtime_ns and not copy.samefile(library)
