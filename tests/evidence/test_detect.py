import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from sisyphus_agents.config.schema import CheckSetting
from sisyphus_agents.evidence.detect import defines_checks, wanted_checks

PYTEST = "from calc import two\n\ndef test_two():\n    assert two == 2\n"
UNITTEST = "import unittest\nimport calc\n\n"
UNITTEST += "class T(unittest.TestCase):\n    def test_two(self):\n        assert calc.two == 2\n"


def package(**scripts):
    return json.dumps({"scripts": scripts})


def venv(*modules):
    return {".venv/bin/python": ""} | {f".venv/lib/python3.12/site-packages/{one}/__init__.py": "" for one in modules}


@pytest.fixture
def detect(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"])

    def run(files, *changed, configured=None, was=None):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return wanted_checks(tmp_path, configured or {}, changed, (was or {}).get)

    return run


def commands(checks):
    return [check.command for check in checks]


@pytest.mark.parametrize(
    ("files", "changed"),
    [
        ({"calc.py": "two = 2", "tests/test_calc.py": PYTEST}, "tests/test_calc.py"),
        ({"calc.py": "two = 2", "test_calc.py": PYTEST}, "calc.py"),
        ({"pyproject.toml": "", "src/calc/__init__.py": "two = 2", "tests/test_a.py": PYTEST}, "src/calc/__init__.py"),
        ({"setup.py": "", "calc.py": "two = 2", "tests.py": UNITTEST}, "calc.py"),
        ({"calc.py": "two = 2", "test/testcalc.py": UNITTEST}, "calc.py"),
        ({"calc/__init__.py": "two = 2", "calc/tests/__init__.py": "", "calc/tests/test_a.py": PYTEST}, "calc/a.py"),
        ({"package.json": package(test="node --test"), "a.test.js": "require('node:test')('a', () => {})"}, "a.js"),
    ],
)
def test_a_detected_check_really_runs_the_tests(detect, files, changed):
    (check,) = detect(files, changed)
    if check.command.startswith("npm") and not shutil.which("npm"):
        pytest.skip("npm is not installed")
    done = subprocess.run(check.command, shell=True, cwd=check.cwd, capture_output=True, text=True)
    assert not done.returncode and re.search(r"1 passed|Ran 1 test|pass 1\b", done.stdout + done.stderr)


@pytest.mark.parametrize(
    ("files", "changed", "expected"),
    [
        (
            venv("pytest", "mypy", "ruff") | {"pyproject.toml": "[tool.pytest]\n[tool.ruff]\n[tool.mypy]\nfiles='a'"},
            "a.py",
            [".venv/bin/python -m ruff check .", ".venv/bin/python -m mypy", ".venv/bin/python -B -m pytest -q"],
        ),
        (venv("ruff") | {"pyproject.toml": "[tool.mypy]"}, "a.py", []),
        (venv() | {"tests/test_a.py": UNITTEST}, "a.py", [".venv/bin/python -B -m unittest discover -s tests"]),
        (venv("pytest") | {"api/pytest.ini": ""}, "api/a.py", ["../.venv/bin/python -B -m pytest -q"]),
        ({"manage.py": "", "shop/tests.py": ""}, "shop/a.py", ["python3 -B manage.py test --noinput"]),
        ({"package.json": package(test='echo "Error: no test specified" && exit 1')}, "a.js", []),
        ({"package.json": "{broken"}, "a.js", []),
        (
            {"package.json": "\ufeff" + package(test="vitest", lint="eslint --fix ."), "yarn.lock": ""},
            "a.js",
            ["yarn test --run"],
        ),
        ({"package.json": package(test="jest --watch")}, "a.js", ["npm test -- --watch=false --watchAll=false"]),
        ({"package.json": package(test="mocha -w", build="tsc --watch")}, "a.js", []),
        ({"package.json": package(test="npm run lint && mocha", lint="eslint .")}, "a.js", ["npm test"]),
        (
            {"pnpm-lock.yaml": "", "web/package.json": package(test="jest", build="vite build", typecheck="tsc")},
            "web/src/a.ts",
            ["pnpm run typecheck", "pnpm run build", "pnpm test"],
        ),
        ({"package.json": package(test="jest"), "sub/package.json": "{}"}, "sub/a.js", ["npm test"]),
        ({"package.json": package(test="jest"), "Cargo.toml": "[workspace]"}, "src/a.rs", ["cargo test --workspace"]),
        (
            {"go.mod": "", "Makefile": "test:\n\tgo test ./...\nlint:\n\tgo vet\n"},
            "a.go",
            ["go vet ./...", "go test ./..."],
        ),
        ({"Makefile": "all: a\r\n\r\ncheck: all\r\n\t./a\r\nlint:\r\n\ttrue\r\n"}, "a.c", ["make lint", "make check"]),
        ({"Makefile": "test := 1\n.PHONY: test\n"}, "a.c", []),
        ({"Makefile": "test:\n\tMODE=ci python3 -m pytest\n", "tests/test_a.py": PYTEST}, "a.py", ["make test"]),
        ({"Makefile": "test:\n\tdocker run x\n", "tests/test_a.py": PYTEST}, "a.py", ["python3 -B -m pytest -q"]),
        ({"go.mod": ""}, "docs/guide.md", []),
        ({"Cargo.toml": ""}, "tests/expected.md", ["cargo test"]),
        ({}, "a.py", []),
    ],
)
def test_detection(detect, files, changed, expected):
    assert commands(detect(files, changed)) == expected


def test_uv_runs_a_project_that_has_its_lock_and_no_environment(detect, tmp_path, monkeypatch):
    detect({"bin/uv": "", "uv.lock": 'name = "pytest"', "pytest.ini": ""})
    (tmp_path / "bin/uv").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert commands(detect({})) == ["uv run --frozen python -B -m pytest -q"]


def test_a_manifest_counts_as_it_was(detect):
    old = package(test="jest").encode()
    assert commands(detect({}, "package.json", was={"package.json": old})) == ["npm test"]
    assert commands(detect({"package.json": "{}"}, "a.js", was={"package.json": old})) == ["npm test"]


def test_configured_checks_cover_their_paths_and_detection_the_rest(detect, tmp_path):
    configured = {"web": CheckSetting(command="web-test", paths=("web",), timeout=5)}
    files = {"web/package.json": package(test="jest"), "api/Cargo.toml": ""}
    assert commands(detect(files, "web/a/b.js", configured=configured)) == ["web-test"]
    assert commands(detect(files, configured=configured)) == ["web-test"]
    both = detect(files, "web/a.js", "api/a.rs", configured=configured)
    assert [(one.name, one.cwd, one.configured) for one in both] == [
        ("web", tmp_path, True),
        ("tests (api)", tmp_path / "api", False),
    ]


def test_two_languages_in_one_folder_get_distinct_names(detect):
    checks = detect({"Cargo.toml": "", "package.json": package(test="jest")})
    assert len({check.name for check in checks}) == 2


def test_only_changes_to_what_defines_checks_are_flagged():
    texts = {
        "Makefile": (b"a", b"b"),
        "tests/conftest.py": (None, b""),
        "package.json": (package(test="jest").encode(), package(test="true").encode()),
        "web/package.json": (b'{"version": "1"}', b'{"version": "2"}'),
        "pyproject.toml": (b"", b"[tool.pytest.ini_options]\naddopts = '-k none'"),
        "api/pyproject.toml": (b"", b"[project]\nname = 'a'"),
        "setup.cfg": (b"[metadata]\n", b"[metadata]\n[tool:pytest]\nx = 1"),
        "a.py": (b"", b"x"),
    }
    flagged = [path for path, pair in texts.items() if defines_checks(path, *pair)]
    assert flagged == ["Makefile", "tests/conftest.py", "package.json", "pyproject.toml", "setup.cfg"]


@pytest.mark.parametrize(
    ("files", "changed", "expected"),
    [
        ({"CMakeLists.txt": "project(a C)\nenable_testing()", "build/CMakeCache.txt": ""}, "src/a.c", "cmake --build"),
        ({"CMakeLists.txt": "project(a C)\ninclude(CTest)", "src/CMakeLists.txt": ""}, "src/a.c", "b=$(mktemp -d)"),
        ({"CMakeLists.txt": "project(a C)\nenable_testing()", "Makefile": "test:\n\ttrue\n"}, "a.c", "make test"),
        (
            {"Rakefile": "Rake::TestTask.new", "Gemfile": "", "package.json": package(build="x")},
            "a.rb",
            "bundle exec rake",
        ),
        ({".rspec": ""}, "lib/a.rb", "rspec"),
        ({"mvnw": "", "core/pom.xml": ""}, "core/src/A.java", "./mvnw"),
        ({"gradlew": ""}, "src/A.kt", "./gradlew"),
        ({"justfile": "test *args:\n    true\n"}, "a.sh", "just test"),
        ({"conftest.py": "", "lib/a_test.py": "", "cases/test_a.py": PYTEST}, "lib/a.py", "PYTHONPATH=lib python3"),
    ],
)
def test_other_ecosystems(detect, files, changed, expected):
    (check,) = detect(files, changed)
    assert check.command.startswith(expected) and check.name == "tests"


@pytest.mark.parametrize(
    "top", [{"package.json": '{"workspaces": ["p/*"]}'}, {"pnpm-workspace.yaml": "packages:\n  - 'p/*'\n"}]
)
def test_a_workspace_checks_the_changed_package_and_its_dependants(detect, top):
    def member(name, needs):
        return json.dumps({"name": name, "scripts": {"test": "node --test"}, "dependencies": dict.fromkeys(needs, "*")})

    members = {f"p/{name}/package.json": member(name, needs) for name, needs in ("ax", "ba", "cb", "dx")}
    assert [check.name for check in detect(top | members, "p/a/i.js")] == ["tests (p/a)", "tests (p/b)", "tests (p/c)"]
