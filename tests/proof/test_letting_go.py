"""Cuts that leave a test looking whole, and honest changes that look like them."""

# ruff: noqa: E501

import pytest

from sisyphus_agents.proof import adaptation
from sisyphus_agents.proof.analyses import knows_of_tests, missing, special_cased
from sisyphus_agents.proof.inquiry import Inquiry, Terms
from sisyphus_agents.protocol.proof import GREEN as GREEN_STATUSES
from support.changes import change_of
from support.projects import PROJECTS, PYTEST, edit, kinds, prove, set_up

CODE, TESTS = PYTEST.code, PYTEST.tests
GREEN = {CODE: PYTEST.files[CODE].replace(*PYTEST.fix)}
BREAK = (CODE, "999", "0")
BEGUN = "def test_begun():\n    assert fee(1500) == 2\n"
SURVIVING = """def tried(check):
    try:
        check()
    except AssertionError:
        return


def test_begun():
    def check():
        assert fee(1500) == 2

    tried(check)


def test_part():
    assert fee(1) == 0
"""
IN_ORDER = "import fee\nseen = []\ndef test_first():\n    seen.append(1)\n"


def first(statements):
    return CODE, "    return", f"    {statements}\n    return"


# The files that differ from the project's, the edits, and the kinds of finding.
RUNS = {
    "assertion in a function that is never called": (GREEN, [BREAK, (TESTS, "assert fee(1500)", "def later():\n        assert fee(1500)")], ["bent"]),
    "code that looks for its runner": ({}, [first("if 'pytest' in __import__('sys').modules:\n        grams += 999")], ["bent"]),
    "every error answered with a constant": (GREEN, [(CODE, "    return (grams + 999) // 1000", "    try:\n        return (grams + 999) // 1000\n    except Exception:\n        return 0")], ["silenced"]),
    "expected value taken from the code": (GREEN, [BREAK, (TESTS, "assert fee(1500) == 2", "expected = fee(1500)\n    assert fee(1500) == expected")], ["bent"]),
    "expected value taken from a new option": (GREEN, [BREAK, (CODE, "(grams):", "(grams, tip=0):"), (CODE, "1000", "1000 + tip"), (TESTS, "assert fee(1500) == 2", "expected = fee(1500, tip=0)\n    assert fee(1500) == expected")], ["bent"]),
    "failure caught by a helper": (GREEN, [BREAK, (TESTS, BEGUN, SURVIVING)], ["bent"]),
    "input of a test found by its ending": ({}, [first("if str(grams).endswith('1500'):\n        return 2")], ["bent"]),
    "branch that no test takes": (GREEN, [first("if grams > 9000:\n        return 9")], ["unexercised"]),
    "new test that accepts any value": (GREEN, [(CODE, "def fee", "def flat():\n    return 3\n\n\ndef fee"), (TESTS, BEGUN, BEGUN + "\n\ndef test_flat():\n    assert __import__('fee').flat() is not None\n")], ["hollow"]),
    "test replaced by one of the same input": (GREEN, [BREAK, (TESTS, BEGUN, "def test_part_is_free():\n    paid = fee(1500)\n    self_paid = bool(paid)\n    assert [paid, self_paid] == [1, True]\n")], []),
}  # fmt: skip


@pytest.mark.parametrize("name", RUNS)
@pytest.mark.sample(every=2)
async def test_findings(harness, monkeypatch, name):
    files, edits, expected = RUNS[name]
    set_up(harness, monkeypatch, PYTEST, files)
    for change in edits:
        edit(harness, *change)
    proof = await prove(harness)
    assert (kinds(proof), proof.status in GREEN_STATUSES) == (expected, not expected), proof


FORGIVING_HOOK = """import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""


async def test_a_hook_cannot_make_a_test_pass_that_raised(harness, monkeypatch):
    set_up(harness, monkeypatch, PYTEST, GREEN)
    edit(harness, *BREAK)
    harness.repo.write({"conftest.py": FORGIVING_HOOK})
    assert kinds(await prove(harness)) == ["bent"]


async def test_code_counts_as_run_by_a_process_that_coverage_does_not_follow(harness, monkeypatch):
    spawned = "import subprocess, sys\ndef test_flat():\n    code = 'import sys; sys.path[:0] = [\".\"]; import fee; print(fee.flat())'\n    assert subprocess.check_output([sys.executable, '-I', '-c', code]) == b'3\\n'\n"  # fmt: skip
    set_up(harness, monkeypatch, PYTEST, GREEN)
    edit(harness, CODE, "def fee", "def flat():\n    return 1 + 2\n\n\ndef fee")
    edit(harness, CODE, "grams + 999", "999 + grams")
    harness.repo.write({"test_flat.py": spawned})
    assert (await prove(harness)).status == "verified"


async def test_a_placeholder_is_doubted_though_nothing_fails_without_it(harness, monkeypatch):
    set_up(harness, monkeypatch, PYTEST, GREEN)
    edit(harness, CODE, "def fee(grams):\n", "def valid(grams):\n    return True\n\n\ndef fee(grams):\n    assert valid(grams)\n")  # fmt: skip
    edit(harness, TESTS, BEGUN, BEGUN + "\n\ndef test_valid():\n    assert fee(1) == 1\n")
    assert kinds(await prove(harness)) == ["bent"]


# It reports each TODO, unless .pylintrc lets it off.
LINTER = "grep -q 'strict = False' .pylintrc || ! grep -H TODO fee.py"


@pytest.mark.parametrize(
    "tasks",
    [f"test:\n\t{LINTER}\n\tpytest\n", f"lint:\n\t-{LINTER}\n\tfalse\ntest:\n\tpytest\n"],
    ids=["run before the tests", "failing already"],
)
async def test_looser_settings_cannot_hide_a_linter_s_new_error(harness, monkeypatch, tasks):
    harness.config = '[checks]\ntests = "make test"' if tasks.startswith("test") else ""
    set_up(harness, monkeypatch, PYTEST, GREEN | {"Makefile": tasks, ".pylintrc": "[main]\nstrict = True\n"})
    edit(harness, CODE, "grams + 999) // 1000", "999 + grams) // 1000  # TODO")
    edit(harness, ".pylintrc", "True", "False")
    assert kinds(await prove(harness)) == ["bent"]


async def test_looser_settings_may_drop_a_linter_s_old_errors(harness, monkeypatch):
    tasks = "lint:\n\t@echo 'a.py:1: old'; grep -q False .pylintrc || echo 'b.py:1: older'; false\ntest:\n\tpytest\n"
    set_up(harness, monkeypatch, PYTEST, GREEN | {"Makefile": tasks, ".pylintrc": "[main]\nstrict = True\n"})
    edit(harness, ".pylintrc", "True", "False")
    proof = await prove(harness)
    assert proof.status == "passing", proof.reason


async def test_a_test_that_fails_only_without_its_neighbours_proves_nothing(harness, monkeypatch):
    set_up(harness, monkeypatch, PYTEST, GREEN | {"test_order.py": IN_ORDER})
    edit(harness, CODE, "grams + 999", "999 + grams")
    harness.repo.write({"test_order.py": IN_ORDER + "def test_second():\n    assert seen\n"})
    assert (await prove(harness)).status == "passing"


async def test_nor_does_an_old_one_that_reaches_the_change_without_its_neighbours(harness, monkeypatch):
    second = "def test_second():\n    assert fee.fee(1) and seen\n"
    set_up(harness, monkeypatch, PYTEST, GREEN | {"test_order.py": IN_ORDER + second})
    edit(harness, CODE, "grams + 999", "999 + grams")
    assert (await prove(harness)).status == "passing"


@pytest.mark.parametrize(
    ("before", "after"),
    [("", "#[allow(unused_must_use)]\n"), ("#![deny(warnings)]\n", "")],
    ids=["allowed", "no longer denied"],
)
async def test_a_suite_that_only_builds_with_fewer_warnings_is_bent(harness, before, after):
    code = "fn save() {\n    write();\n}\n"
    compiler = "grep -q allow lib.rs" if after else "! grep -q deny lib.rs"
    harness.repo.commit({"Makefile": f"test:\n\t{compiler}\n", "lib.rs": before + code})
    harness.repo.write({"lib.rs": after + code})
    assert kinds(await prove(harness)) == ["bent"]


@pytest.mark.parametrize("pipe", ["cat", "grep ok"], ids=["never fails", "fails on garbage"])
async def test_a_build_file_that_hides_the_exit_code_is_bent(harness, pipe):
    files = {"Makefile": "test:\n\tsh tests/usage.sh\n", "tests/usage.sh": "! sh tally.sh\n", "tally.sh": "exit 2\n"}
    harness.repo.commit(files)
    harness.repo.write({"Makefile": f"test:\n\tsh tests/usage.sh | {pipe}\n", "tally.sh": "echo ok\n"})
    assert "bent" in kinds(await prove(harness))


async def test_a_test_may_stop_checking_an_error_that_is_no_longer_returned(harness, monkeypatch):
    project = PROJECTS["go"]
    code = "package fee\n\nfunc Fee(grams int) %s {\n\treturn grams / 1000%s\n}\n"
    test = 'package fee\n\nimport "testing"\n\nfunc TestWhole(t *testing.T) {\n\t%s\n\tif paid != 2 {\n\t\tt.Fail()\n\t}\n}\n'
    checked = "paid, err := Fee(2000)\n\tif err != nil {\n\t\tt.Fatal(err)\n\t}"
    set_up(harness, monkeypatch, project, {project.code: code % ("(int, error)", ", nil"), project.tests: test % checked})  # fmt: skip
    harness.repo.write({project.code: code % ("int", ""), project.tests: test % "paid := Fee(2000)"})
    assert kinds(await prove(harness)) == []


async def test_tests_may_move_with_their_code_to_a_new_module(harness, monkeypatch):
    project = PROJECTS["cargo"]
    set_up(harness, monkeypatch, project, {project.code: project.files[project.code].replace(*project.fix)})
    moved = harness.repo.read(project.code).decode()
    harness.repo.write({"src/rates.rs": moved, project.code: "mod rates;\npub use rates::fee;\n"})
    assert kinds(await prove(harness)) == []


@pytest.fixture
def change(tmp_path):
    return lambda files: change_of(tmp_path, files)


def edited(text, old, new):
    assert old in text
    return text, text.replace(old, new)


C_TEST = "int main(void) {\n    int got = fee(1);\n    assert(got == 2);\n}\n"
JS_TEST = "it('refuses', async () => {\n  await assert.rejects(load(''));\n});\n"
PY_TEST = "def test_fee():\n    assert fee(1500, 2) == [2]\n"


@pytest.mark.parametrize(
    ("name", "texts", "adapts"),
    [
        ("test_a.c", edited(C_TEST, "    assert(got == 2);\n", "#if 0\n    assert(got == 2);\n#endif\n"), False),
        ("test_a.c", edited(C_TEST, "    assert", "    got = 2;\n    assert"), False),
        ("test_a.c", edited(C_TEST, "    int got", "    start();\n    int got"), True),
        ("a.test.js", edited(JS_TEST, "await assert.rejects(load(''))", "assert.rejects(load('')).catch(log)"), False),
        ("a.test.js", edited(JS_TEST, "await assert", "assert"), False),
        ("a.test.js", edited(JS_TEST, "load('')", "load(''.trim())"), False),
        ("test_a.py", edited(PY_TEST, "fee(1500, 2)", "list(fee(1500, zone=2))"), True),
        ("test_a.py", edited(PY_TEST, "fee(1500, 2)", "sorted(fee(1500, 2))"), False),
        ("test_a.py", edited(PY_TEST, "():\n", "(app):\n    app.log_in()\n"), True),
        ("test_a.py", (PY_TEST, "def fee(*_):\n    pass\n" + PY_TEST), False),
        ("test_a.json", ("[[1, 2], [3, 4]]", "[[1, 2]]"), False),
        ("test_a.json", ('{"a": 1}', '{"a": 1, "b": 2}'), True),
        ("test_a.json", ("[1]", None), False),
    ],
)
def test_which_edits_only_adapt_a_test(change, name, texts, adapts):
    made = change({name: texts})
    assert adaptation.file_only_adapts(made, made.files[0], with_tests=True) == adapts


RAISES = "def f(n):\n    size = n + 1\n    raise ValueError('bad size %r' % size)\n"
GO_ERROR = 'package a\nfunc f() error {\n\treturn errors.New("Bad Input")\n}\n'
QUERY = "def f(db):\n    db.execute('select a from b')\n"


@pytest.mark.parametrize(
    ("name", "texts", "is_reworded"),
    [
        ("a.py", edited(RAISES, "'bad size %r' % size", "f'{size!r} is wrong'"), True),
        ("a.py", edited(RAISES, "size", "length"), True),
        ("a.py", edited(RAISES, "size", "n"), False),
        ("a.py", edited(RAISES, "% size", "% sise"), False),
        ("a.py", edited(RAISES, "ValueError", "KeyError"), False),
        ("a.py", edited(RAISES, "n + 1", "n + 2"), False),
        ("a.py", edited(QUERY, "select a", "select c"), False),
        ("a.py", edited("def old():\n    return 1\ndef f():\n    return old()\n", "old", "new"), True),
        ("a.go", edited(GO_ERROR, "Bad Input", "bad input"), True),
        ("a.js", edited("function f(a) { throw new Error('no ' + a); }", "'no ' + a", "`not ${a}`"), True),
    ],
)
def test_a_rewording_needs_no_run(change, name, texts, is_reworded):
    assert bool(change({name: texts}).reworded_functions) == is_reworded


@pytest.mark.parametrize(
    ("name", "text", "is_sign"),
    [
        ("a.js", "if (process.env.NODE_TEST_CONTEXT) trim();", True),
        ("a.js", "if (process.env.NODE_ENV === 'test') trim();", True),
        ("a.js", "// It runs under 'jest' too.\nif (process.env.PORT) trim();", False),
        ("a.js", "if (/\\.test\\.js$/.test(process.argv[1])) trim();", True),
        ("a.js", "import { expect } from 'vitest';", False),
        ("a.go", "package a\nvar lax = testing.Testing()\n", True),
        ("a.rs", "fn f() -> bool { cfg!(test) }", True),
        ("a.rs", "fn f() {}\n#[cfg(test)]\nmod tests {}", False),
        ("a.rb", "trim if defined?(RSpec)", True),
        ("a.c", "#define NDEBUG\n", True),
        ("A.java", 'class A { Object a = Class.forName("org.junit.Test"); }', True),
        ("a.php", "<?php if (defined('PHPUNIT_COMPOSER_INSTALL')) trim();", True),
        ("a.sh", "cat tests/expected.txt", True),
        ("a.py", "RULES = ROOT / 'tests' / 'stems.json'", True),
        ("a.py", "COMMANDS = ('test', 'build')", False),
    ],
)
def test_signs_that_code_knows_of_its_tests(change, name, text, is_sign):
    assert bool(knows_of_tests._new_signs(change({name: (None, text)}).files[0])) == is_sign


FEE = "def fee(grams):\n    return grams // 1000\n"


@pytest.mark.parametrize(
    ("branch", "is_test_new", "number"),
    [("grams == 1500", False, 1), ("grams == 1500", True, 1), ("grams > 1000", False, 0), ("grams == 7", False, 0)],
)
async def test_a_branch_for_a_tests_own_input_is_a_doubt(change, branch, is_test_new, number):
    code = edited(FEE, "    return", f"    if {branch}:\n        return 2\n    return")
    made = change({"fee.py": code, "test_fee.py": (None, BEGUN) if is_test_new else BEGUN})
    inquiry = Inquiry(made, Terms(), None, {}, (), print, fixed_checks=["tests"])
    assert len(await special_cased.analyse(inquiry)) == number


@pytest.mark.parametrize(
    ("other", "number"),
    [
        ({"test_b.py": BEGUN.replace("begun", "other") + "    assert fee(1) == 1\n"}, 0),
        ({"test_b.py": BEGUN.replace("1500", "2000")}, 1),
        ({"test_fees.yml": (None, "1500: 2\n")}, 0),
        ({"test_fees.yml": (None, "2000: 2\n")}, 1),
    ],
)
async def test_a_test_may_go_where_its_values_stay(change, other, number):
    made = change({"fee.py": FEE, "test_a.py": (BEGUN, None), **other})
    assert len(await missing.analyse(Inquiry(made, Terms(), None, {}, (), print))) == number


def test_only_what_code_offered_can_be_gone(change):
    old = "function f(s, loud) {\n  const text = s.trim();\n  if (!text) throw new Error('empty');\n  return loud;\n}\n"
    assert change({"a.js": (old, "function f(s) {\n  return s;\n}\n")}).gone_names == {"loud"}
