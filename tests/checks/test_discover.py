import cProfile
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from sisyphus_agents.checks.check_settings import defines_checks
from sisyphus_agents.checks.report import Report
from sisyphus_agents.checks.results import summarise
from sisyphus_agents.checks.spec import MissingTool, plan_checks, wanted_checks
from sisyphus_agents.config.schema import CheckSetting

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
@pytest.mark.sample(every=2)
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
            ["go vet ./...", "make test"],
        ),
        ({"Makefile": "all: a\r\n\r\ncheck: all\r\n\t./a\r\nlint:\r\n\ttrue\r\n"}, "a.c", ["make lint", "make check"]),
        ({"Makefile": "test := 1\n.PHONY: test\n"}, "a.c", []),
        ({"Makefile": "test:\n\tMODE=ci python3 -m pytest\n", "tests/test_a.py": PYTEST}, "a.py", ["make test"]),
        ({"Makefile": "test:\n\tdocker run x\n", "tests/test_a.py": PYTEST}, "a.py", ["python3 -B -m pytest -q"]),
        ({"go.mod": ""}, "docs/guide.md", []),
        ({"Cargo.toml": ""}, "tests/expected.md", ["cargo test"]),
        ({"fuzz/Cargo.toml": "[package.metadata]\ncargo-fuzz = true"}, "fuzz/fuzz_targets/a.rs", []),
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


def workflow(*lines):
    return {".github/workflows/ci.yml": json.dumps({"jobs": {"test": {"steps": [{"run": line} for line in lines]}}})}


def pom(name, *needs, modules=()):
    parts = [
        *(f"<artifactId>{one}</artifactId>" for one in (name, *needs)),
        *(f"<module>{one}</module>" for one in modules),
    ]
    return f"<project>{''.join(parts)}</project>"


CMAKE = {"CMakeLists.txt": "project(a C)\nenable_testing()\noption(A_BUILD_TESTS x OFF)"}
SMALL_TASK = {"Makefile": "test:\n\t./demo\n"}
PYTHON = venv("pytest") | {"pyproject.toml": "", "tests/unit/test_a.py": PYTEST, "tests/slow/test_b.py": PYTEST}
MAVEN = {"pom.xml": pom("top", modules="abc"), "a/pom.xml": pom("a"), "b/pom.xml": pom("b", "a"), "c/pom.xml": pom("c")}


@pytest.mark.parametrize(
    ("files", "changed", "expected"),
    [
        (CMAKE | {"src/CMakeLists.txt": ""}, "src/a.c", ["-DA_BUILD_TESTS=ON"]),
        ({"meson.build": "project('a')", "out/meson-private/meson_test_setup.dat": ""}, "a.c", ["meson test -C out"]),
        (
            {"Rakefile": "TestTask", "Gemfile.lock": "", "package.json": package(build="x")},
            "a.rb",
            ["bundle exec rake test"],
        ),
        ({"Rakefile": 'task default: :spec\ntask "spec" do\nend'}, "a.rb", ["rake spec"]),
        ({"Rakefile": "Rake::TestTask.new(:unit) do\nend"}, "a.rb", ["rake unit"]),
        ({"Rakefile": "Rake::TestTask.new(:bench)\nRake::TestTask.new(:test)"}, "a.rb", ["rake test"]),
        ({".rspec": ""}, "lib/a.rb", ["rspec"]),
        (MAVEN | {"mvnw": ""}, "a/src/A.java", ["./mvnw --batch-mode --fail-at-end --projects a,b --also-make test"]),
        (MAVEN, "pom.xml", ["mvn --batch-mode --fail-at-end test"]),
        ({"gradlew": "", "settings.gradle": "", "a/build.gradle": ""}, "a/src/A.kt", ["./gradlew"]),
        (
            {"phpunit.xml": "", "vendor/bin/phpunit": "", "package.json": package(build="x")},
            "a.php",
            ["vendor/bin/phpunit"],
        ),
        ({"composer.json": package(test="tester")}, "a.php", ["composer test"]),
        ({"deno.jsonc": '// x\n{"tasks": {"test": "deno test -A --watch"}}'}, "a.ts", ["deno test -A"]),
        ({"package.json": "{}", "bun.lock": "", "a.test.ts": ""}, "a.ts", ["bun test"]),
        ({"justfile": "test *args:\r\n    true\r\n"}, "a.sh", ["just test"]),
        ({"justfile": "test name:\n    true\n"}, "a.sh", []),
        ({"Taskfile.yml": "\ufefftasks:\n  test:\n    cmds: [./t.sh]\n"}, "a.sh", ["task test"]),
        ({"Taskfile.yml": "tasks: [\n"}, "a.sh", []),
        ({"conftest.py": "", "lib/a_test.py": "", "cases/test_a.py": PYTEST}, "lib/a.py", ["PYTHONPATH=lib python3"]),
        # What the project says of itself
        (workflow("sudo apt install x-test", "echo test", "./run-tests.sh"), "a.zz", ["./run-tests.sh"]),
        (workflow("cargo test --all-features") | {"Cargo.toml": "[package]"}, "a.rs", ["cargo test --all-features"]),
        (
            PYTHON | workflow("pip install pytest", "pytest --cov a -m 'not net' tests"),
            "a.py",
            ["-q -m 'not net' tests"],
        ),
        (PYTHON | {"tox.ini": "[testenv]\ncommands =\n  pytest {posargs:tests}\n"}, "a.py", ["pytest -q tests"]),
        (PYTHON | workflow("pytest -m 'not net' $MORE/a tests/unit"), "a.py", ["-q -m 'not net'"]),
        (PYTHON | {"Makefile": "test:\n\tMODE=ci pytest tests\n"}, "a.py", ["make test"]),
        # A small task does not hide the real suite
        (PYTHON | {"Makefile": "test:\n\tpytest tests/unit\n"}, "a.py", ["-m pytest -q"]),
        (CMAKE | SMALL_TASK, "a.c", ["ctest", "make test"]),
        (CMAKE | SMALL_TASK | workflow("ctest"), "a.c", ["ctest"]),
        (PYTHON | {"a/Makefile": "test:\n\ttrue\n"}, "a/a.py", ["make test", "-m pytest"]),
        # Tests do not load an extension of before the change
        (
            PYTHON | venv("setuptools") | {"setup.py": "Extension(", "a.so": ""},
            "a.c",
            ["build_ext --inplace", "pytest"],
        ),
    ],
)
def test_toolchains_and_task_runners(detect, tmp_path, monkeypatch, files, changed, expected):
    detect({"tools/cmake": ""})
    (tmp_path / "tools/cmake").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "tools"), prepend=os.pathsep)
    found = commands(detect(files, changed))
    assert len(found) == len(expected) and all(
        part in command for part, command in zip(expected, found, strict=True)
    ), found


def test_cmake_uses_the_folder_that_the_user_configured(detect, tmp_path):
    cache = f"CMAKE_HOME_DIRECTORY:INTERNAL={tmp_path}\n"
    (check,) = detect(CMAKE | {"out/debug/CMakeCache.txt": cache, "out/debug/CTestTestfile.cmake": ""}, "a.c")
    assert check.command.startswith("cmake --build out/debug") and check.reason == "found from CMakeLists.txt"


WORKSPACES = {
    "rs": (
        {"Cargo.toml": "[workspace]\nmembers = ['p/*']"},
        "Cargo.toml",
        "[package]\nname='{0}'\n[dependencies]\n{1}={{path='../{1}'}}",
    ),
    "go": ({"go.work": ""}, "go.mod", "module {0}\nrequire {1} v0.0.0"),
    "py": (
        {},
        "pyproject.toml",
        "[project]\nname='{0}'\n[tool.pytest]\n[tool.uv.sources]\n{1} = {{ workspace = true }}",
    ),
    "cs": ({"all.sln": ""}, "{0}.csproj", 'xunit <ProjectReference Include="..\\{1}\\{1}.csproj" />'),
}


@pytest.mark.parametrize("suffix", WORKSPACES)
def test_other_workspaces_check_dependants_and_no_others(detect, suffix):
    top, manifest, text = WORKSPACES[suffix]
    files = {f"p/{name}/{manifest.format(name)}": text.format(name, needs) for name, needs in ("ax", "ba", "cb", "dx")}
    checks = detect(top | files, f"p/a/i.{suffix}")
    assert [check.name for check in checks] == ["tests (p/a)", "tests (p/b)", "tests (p/c)"]
    assert checks[1].reason == "it depends on p/a"


def test_a_crate_outside_the_workspace_is_checked_by_its_own_manifest(detect):
    files = {"Cargo.toml": "[workspace]\nmembers = ['a']", "fuzz/Cargo.toml": "[package]\nname = 'fuzz'\n[workspace]"}
    assert [(one.name, one.command) for one in detect(files, "fuzz/a.rs")] == [("tests (fuzz)", "cargo test")]


def test_a_package_with_only_a_build_is_tested_from_the_top(detect):
    files = {"package.json": package(test="jest"), "p/a/package.json": package(build="tsc")}
    assert [one.name for one in detect(files, "p/a/i.ts")] == ["build (p/a)", "tests"]


def test_with_no_change_the_parts_of_a_repository_are_listed(detect):
    files = {
        "web/package.json": package(test="jest"),
        "api/go.mod": "",
        "web/node_modules/x/package.json": package(test="x"),
    }
    assert [one.name for one in detect(files)] == ["tests (api)", "tests (web)"]


@pytest.mark.parametrize(
    "top", [{"package.json": '{"workspaces": ["p/*"]}'}, {"pnpm-workspace.yaml": "packages:\n  - 'p/*'\n"}]
)
def test_a_workspace_checks_the_changed_package_and_its_dependants(detect, top):
    def member(name, needs):
        return json.dumps({"name": name, "scripts": {"test": "node --test"}, "dependencies": dict.fromkeys(needs, "*")})

    members = {f"p/{name}/package.json": member(name, needs) for name, needs in ("ax", "ba", "cb", "dx")}
    assert [check.name for check in detect(top | members, "p/a/i.js")] == ["tests (p/a)", "tests (p/b)", "tests (p/c)"]


def test_a_checks_kind_never_comes_from_its_name(detect):
    configured = {name: CheckSetting(command=name, paths=("web",)) for name in ("lint", "tests")}
    checks = detect({"go.mod": ""}, "web/a.js", "a.go", configured=configured)
    assert [(check.kind, check.origin) for check in checks] == [*[("unknown", "configured")] * 2, ("tests", "found")]
    assert checks[0].kind_shown_by(Report(runners=1)) == "tests"
    assert checks[1].kind_shown_by(Report()) == "unknown"


def test_a_tool_that_is_configured_and_not_installed_is_named(detect, tmp_path):
    python = venv("ruff") | {"api/pyproject.toml": "[tool.ruff]\n[tool.mypy]"}
    detect(python | {"web/package.json": "{}", "web/tsconfig.json": "{}"})
    for changed, tool in (("api/x/a.py", ("mypy", "types", "api")), ("web/a.ts", ("tsc", "types", "web"))):
        assert plan_checks(tmp_path, {}, [changed], lambda path: None).missing == [MissingTool(*tool)]


def test_an_extension_is_built_though_its_venv_has_no_setuptools(detect):
    checks = detect(PYTHON | {"setup.py": "Extension(", "a.so": ""}, "a.c")
    assert [check.kind for check in checks] == ["build", "tests"]
    summary = summarise(checks[0].command, "ModuleNotFoundError: No module named 'setuptools'\n", 1)
    assert summary.could_not_run and summary.text == "setuptools is not installed"


@pytest.mark.parametrize("manifest", ["page.html", "package.json", "pyproject.toml", "go.mod"])
def test_the_work_grows_in_step_with_the_folders_changed(detect, manifest):
    def calls(folders):
        files = {f"p/{number}/{manifest}": package(test="jest") for number in range(folders)}
        detect(files | {"package.json": '{"workspaces": ["p/*"]}'})
        profile = cProfile.Profile()
        profile.runcall(detect, {}, *files)
        return sum(entry.callcount for entry in profile.getstats())

    assert 12 * calls(10) > calls(100)
