"""Node's runners and Go's, as they really behave."""

import json
import os
from pathlib import Path

import pytest

from sisyphus_agents.checks.report import only
from sisyphus_agents.checks.runners import failures_so_far
from support.probing import states

RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")  # before a test gets its own home
COMMANDS = {
    "jest": "jest -i",
    "vitest": "vitest run --globals --no-file-parallelism",
    "mocha": "mocha '*.test.js'",
}
THREE = {
    "package.json": "{}",
    "a.test.js": 'it("a", () => {});',
    "b.test.js": 'it("b", () => { throw new Error("no"); });',
    "c.test.js": 'it("c", () => {});',
}


@pytest.mark.parametrize("runner", COMMANDS)
def test_given_files_run_first_and_the_projects_bail_is_off(probed, runner):
    probed.needs(runner)
    first = ["c.test.js", "b.test.js"]
    bail = "--bail" if runner == "mocha" else "--bail 1"
    files = THREE | {"package.json": '{"jest": {"bail": 1}}'}
    report = probed.run(f"{COMMANDS[runner]} {bail}", files, first=first)
    assert list(states(report).items()) == [("c", "passed"), ("b", "failed"), ("a", "passed")]
    assert [test.name for test in failures_so_far(probed.probe)] == ["b.test.js > b"]


def test_cargo_repeats_only_the_tests_that_are_asked_for(probed, monkeypatch):
    probed.needs("cargo")
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)
    manifest = '[package]\nname = "m"\nversion = "0.1.0"\n'
    files = {"Cargo.toml": manifest, "src/main.rs": "fn main() {}\n#[test] fn one() {}\n#[test] fn two() {}\n"}
    assert states(probed.run("cargo test", files, selection={"": frozenset({"two"})})) == {"two": "passed"}


def test_a_function_on_one_line_counts_as_called_only_with_all_others_there(probed):
    probed.needs("mocha")
    code = "exports.a = () => 1;\nexports.b = () => 2;\nexports.c = () => 3; exports.d = () => 4;\n"
    test = 'const { a, c } = require("./code.js");\nit("a", () => { a(); c(); });'
    files = {"package.json": "{}", "code.js": code, "a.test.js": test}
    report = probed.run(COMMANDS["mocha"], files, lines={"code.js": [1, 2, 3]})
    assert report.called == {"code.js": {1}}


@pytest.mark.parametrize("runner", COMMANDS)
@pytest.mark.parametrize(("file", "expected"), [("c.test.js", {"c": "passed"}), ("gone.test.js", {})])
@pytest.mark.sample(every=2)
def test_only_the_selected_files_run(probed, runner, file, expected):
    probed.needs(runner)
    assert states(probed.run(COMMANDS[runner], THREE, selection=only([file]))) == expected


@pytest.mark.parametrize(("runner", "flags"), [("jest", "-u --onlyChanged"), ("vitest", "-u --changed HEAD")])
def test_a_run_is_whole_and_keeps_its_snapshots(probed, runner, flags):
    probed.needs(runner)
    source = 'it("a", () => { expect(1).toMatchInlineSnapshot(`2`); });'
    files = {"package.json": "{}", "a.test.js": source, "broken.test.js": "syntax error"}
    report = probed.run(f"{COMMANDS[runner]} {flags}", files)
    assert states(report) == {"a": "failed", "": "failed"}
    assert (probed.root / "a.test.js").read_text() == source


def test_jest_measures_from_its_root_dir(probed):
    probed.needs("jest")
    files = {
        "package.json": json.dumps({"jest": {"rootDir": "src"}}),
        "src/[id].js": "exports.used = () => {\n  return 1;\n};\nexports.spare = () => {\n  return 2;\n};\n",
        "src/a.test.js": 'it("a", () => { require("./[id]").used(); });',
    }
    report = probed.run("jest", files, lines={"src/[id].js": [2, 5]})
    assert report.lines["src/[id].js"] & {2, 5} == {2}


def test_nodes_own_runner_does_not_see_a_snapshot_variable(probed):
    probed.needs("node")
    source = 'require("node:test")("a", () => { require("assert")(!process.env.UPDATE_SNAPSHOTS); });'
    assert states(probed.run("UPDATE_SNAPSHOTS=1 node --test", {"a.test.js": source})) == {"a": "passed"}


def go_test(package, body):
    return f'package {package}\nimport "testing"\nfunc Test{package.upper()}(t *testing.T) {{ {body} }}\n'


def test_go_runs_given_packages_first_and_never_from_its_cache(probed):
    probed.needs("go")
    files = {"go.mod": "module m\n", "a/a_test.go": go_test("a", ""), "b/b_test.go": go_test("b", "t.Fail()")}
    assert list(states(probed.run("go test -p 1 ./... -update", files, first=["b/b_test.go"]))) == ["TestB", "TestA"]
    assert [test.name for test in failures_so_far(probed.probe)] == ["m/b.TestB"]
    probed.run("go test ./...", selection=only(["a/a_test.go"]))
    assert states(probed.run("go test ./...", selection=only(["a/a_test.go"]))) == {"TestA": "passed"}
    assert "(cached)" not in probed.probe.files("go.??????")[0].read_text()
