"""Where a finding points, and when a language's limit is named."""

import pytest

from sisyphus_agents import languages
from sisyphus_agents.checks.report import TestResult as Result
from sisyphus_agents.proof.analyses.bent_checks import _has_lost_something
from sisyphus_agents.proof.analyses.unreadable import _limits_of
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.locating import place_of_test
from support.repo import Repo

GO = 'package p\n\nimport "testing"\n\nfunc {}(t *testing.T) {{}}\n'
RUST = "fn parse_all() {}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn parse() {}\n}\n"
FILES = {
    "a_test.go": GO.format("TestNewCart"),
    "cart/cart_test.go": GO.format("TestNew"),
    "fee/fee_test.go": GO.format("TestNew"),
    "src/cart.rs": RUST,
    "src/fee.rs": RUST,
    "src/lib.rs": RUST,
    "a.test.js": "describe('cart', () => {\n  it('adds', f)\n})\ndescribe('fee', () => {\n  it('adds', f)\n"
    "  it.each([1])('takes %d', f)\n})\n",
}


@pytest.mark.parametrize(
    ("name", "file", "title", "expected"),
    [
        ("shop/fee.TestNew/empty", "", "TestNew", ("fee/fee_test.go", 5)),
        ("shop::fee::tests::parse", "", "parse", ("src/fee.rs", 5)),
        ("shop::tests::parse", "", "parse", ("src/lib.rs", 5)),
        ("a.test.js > fee > adds", "a.test.js", "adds", ("a.test.js", 5)),
        ("a.test.js > fee > takes 1", "a.test.js", "takes 1", ("a.test.js", 6)),
        ("a.test.js", "a.test.js", "", ("a.test.js", 1)),
        ("gone.test.js > adds", "gone.test.js", "adds", None),
    ],
)
def test_a_result_is_traced_to_its_own_test(tmp_path, name, file, title, expected):
    change = Change(Repo(tmp_path / "shop", FILES).path, {})
    assert place_of_test(change, Result(name, "failed", file, title)) == expected


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("test_a.py", "@mark\ndef test_a(): f()\ndef test_a(): g()\n", ["shadowed", "runs"]),
        ("test_a.py", "class A:\n  def test_a(s): f()\nclass A:\n  def test_b(s): f()\n", ["shadowed", "runs"]),
        ("test_a.py", "class A:\n  def test_a(s): f()\nclass B:\n  def test_a(s): f()\n", ["runs", "runs"]),
        ("test_a.py", "if A:\n  def test_a(): f()\nelse:\n  @mark\n  def test_a(): g()\n", ["runs", "runs"]),
        ("a_test.rb", "class A\n  def test_a; f; end\n  def test_a; g; end\nend\n", ["shadowed", "runs"]),
        ("a.test.js", "it('a', f)\nit('a', g)\n", ["runs", "runs"]),
    ],
)
def test_a_later_definition_shadows_a_test(path, text, expected):
    assert [test.state.value for test in languages.read(path, text.encode()).tests] == expected


@pytest.mark.parametrize(("mark", "expected"), [("no_run", True), ("ignore", True), ("rust", False)])
def test_a_doctest_that_is_marked_has_lost_something_whatever_the_code_dropped(tmp_path, mark, expected):
    text = "/// ```{}\n/// assert_eq!(gap(7, 2), 5);\n/// ```\npub fn gap(a: u32, b: u32) -> u32 {{ a.{}(b) }}\n"
    texts = {"src/lib.rs": (text.format("", "abs_diff").encode(), text.format(mark, "min").encode())}
    change = Change(Repo(tmp_path / "shop", {"README.md": ""}).path, texts)
    assert _has_lost_something(change, change.files[0]) is expected


@pytest.mark.parametrize(
    ("path", "old", "new", "is_named"),
    [
        ("src/lib.rs", "fn f() { g(1) }", "fn f() { g(2) }", False),
        ("src/lib.rs", "struct A { a: u8 }", "use b::B;\nstruct A { a: B }", False),
        ("src/lib.rs", "macro_rules! m { () => { fn f() {} } }", "macro_rules! m { () => { fn g() {} } }", True),
        ("fee.h", "int fee(int);", "#include <a.h>\nlong fee(int);", False),
        ("fee.c", "#define MAKE(n) int n() { return 1; }\n", "#define MAKE(n) int n() { return 2; }\n", True),
        ("fee.rb", "RATE = 1", "require 'set'\nRATE = 2", False),
        ("fee.rb", "A.class_eval 'def f; 1; end'", "A.class_eval 'def f; 2; end'", True),
    ],
)
def test_a_languages_limit_is_named_only_where_it_bears(tmp_path, path, old, new, is_named):
    change = Change(tmp_path, {path: (old.encode(), new.encode())})
    names = [spot.name for spot in _limits_of(change.files[0])]
    assert names == ([f"generated functions in {path}"] if is_named else [])
