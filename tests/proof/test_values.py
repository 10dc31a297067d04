"""Values that are copied from the tests into the code, or that leave the tests."""

# ruff: noqa: E501

import pytest

from sisyphus_agents.checks.report import TestResult as Result
from sisyphus_agents.proof import adaptation, old_tests
from sisyphus_agents.proof.analyses import enshrined, hollow, let_pass, missing, silenced, special_cased, stand_ins
from sisyphus_agents.proof.dropped_cases import DroppedCases
from sisyphus_agents.proof.inquiry import Inquiry, Terms
from sisyphus_agents.proof.roles import Role
from support.changes import change_of
from support.projects import PYTEST, kinds, prove, set_up


@pytest.fixture
def inquiry(tmp_path):
    return lambda files: Inquiry(change_of(tmp_path, files), Terms(), None, {}, (), print, fixed_checks=["tests"])


def gaining(text):
    """Return a file without and with the part between its angle quotes."""
    start, _, rest = text.partition("«")
    gained, _, end = rest.partition("»")
    return start + end, start + gained + end


ROMAN_TEST = 'def test_roman():\n    assert roman(49) == "XLIX"\n    assert not leap(1900)\n'


@pytest.mark.parametrize(
    ("name", "code", "is_doubted"),
    [
        ("a.go", 'package a\nfunc roman(n int) string {\n«switch n {\ncase 49:\nreturn "XLIX"\n}\n»return plain(n)\n}\n', True),
        ("a.rb", 'def roman(n)\n«  case n\n  when 49 then return "XLIX"\n  end\n»  plain(n)\nend\n', True),
        ("a.rs", 'fn roman(n: u32) -> String {\n«match n {\n49 => return "XLIX".to_string(),\n_ => (),\n}\n»plain(n)\n}\n', True),
        ("a.py", 'def roman(n):\n«    n = {49: "XLIX"}.get(n, n)\n»    return plain(n)\n', True),
        ("a.py", 'def roman(n):\n«    n = {49: "XLIX", 90: "XC"}.get(n, n)\n»    return plain(n)\n', False),
        ("a.py", 'def roman(n):\n«    if n >= 49:\n        return "XLIX"\n»    return plain(n)\n', False),
        ("a.py", 'def roman(n):\n«    seen[49] = "XLIX"\n»    return plain(n)\n', False),
        ("a.py", 'def roman(n):\n«    put(seen[49:], "XLIX")\n»    return plain(n)\n', False),
        ("a.py", "def leap(n):\n«    if n == 1900:\n        return False\n»    return n % 4 == 0\n", True),
        ("a.c", 'const char *roman(int n) {\n«  static const char *k[] = {[49] = "XLIX"};\n  if (k[n]) return k[n];\n»  return plain(n);\n}\n', True),
        ("a.js", "class A {\n  x = 1;\n«  off(listener) {\n    return this;\n  }\n»}\n", True),
        ("a.py", "class A:\n    x = 1\n«    def __deepcopy__(self, memo):\n        return self\n»", False),
        ("a.js", "«function valid(s) {\n  return true;\n}\n»", True),
        ("a.py", "«def valid(text, key):\n    # Simplified for now.\n    return bool(text)\n»", True),
        ("a.py", "«def valid(text, key):\n    # Simplified for now.\n    return text == key\n»", False),
        ("a.py", "@dataclass\nclass A:\n    unit: str« = field(compare=False)»\n", True),
        ("a.js", "«function limit() {\n  return 3;\n}\n»", False),
        ("a.py", "class A:\n    x = 1\n«    def __eq__(self, other):\n        return True\n»", True),
        ("a.py", "class A:\n    x = 1\n«    def __eq__(self, other):\n        return isinstance(other, int)\n»", True),
        ("a.py", "class A:\n    x = 1\n«    def __eq__(self, other):\n        return isinstance(other, A)\n»", False),
        ("a.py", "class A:\n    x = 1\n«    def accepts(self, other):\n        return True\n»", False),
    ],
)  # fmt: skip
async def test_canned_answers(inquiry, name, code, is_doubted):
    asked = inquiry({name: gaining(code), "test_a.py": ROMAN_TEST})
    answers = [*await special_cased.analyse(asked), *await stand_ins.analyse(asked)]
    assert bool(answers) == is_doubted


@pytest.mark.parametrize(("result", "is_doubted"), [("n", True), ("n + tip", False)])
async def test_a_new_option_must_be_used(inquiry, result, is_doubted):
    code = "def total(n):\n    return n\n", f"def total(n, tip=NO_TIP):\n    return {result}\n"
    test = None, "def test_tip():\n    assert total(5, tip=0) == 5\n"
    assert bool(await stand_ins.analyse(inquiry({"a.py": code, "test_a.py": test}))) == is_doubted


@pytest.mark.parametrize(
    ("code", "is_emptied"),
    [
        ("class A:\n    def extras(self, key):\n        return {}\n", False),
        ("def extras():\n    return []\n", False),
        ("def extras(key):\n    return {}\n", True),
        ("class A:\n    def extras(self, key):\n        return {key: 1}\n", True),
    ],
)
def test_a_constant_does_nothing_already(inquiry, code, is_emptied):
    assert bool(hollow._worth_emptying(inquiry({"a.py": (None, code)}).change.functions)) == is_emptied


GO_SUM = "package a\nfunc F(s string) (int, error) {\n\t%s\n\treturn n, nil\n}\n"
GUARDED = "def f(x):\n    if x < 0:\n        %s\n    return x\n"
CAUGHT = "def f(x):\n    try:\n        g(x)\n    except OSError:\n        %s\n"


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "is_doubted"),
    [
        ("a.go", GO_SUM, "n, err := g(s)\n\tif err != nil {\n\t\treturn 0, err\n\t}", "n, _ := g(s)", True),
        ("a.go", "package a\nfunc F(s string) (int, error) {\n\t%s\n}\n", "return g(s)", "n, _ := g(s)\n\treturn n, nil", True),
        ("a.go", GO_SUM, "n, ok := g(s)", "n, _ := g(s)", False),
        ("a.rs", "fn f(s: &str) -> R { let n = g(s)%s; Ok(n) }", "?", ".unwrap_or_default()", True),
        ("a.sh", 'if [ "$1" != "$2" ]; then\n  echo bad >&2\n%sfi\n', "  exit 1\n", "", True),
        ("a.js", "function f(x) { if (!x) { %s; } return x; }", "throw new Error('no')", "console.error('no')", True),
        ("a.py", GUARDED, "raise ValueError(x)", "log.warning('negative')", True),
        ("a.py", CAUGHT, "raise Failed(x)", "print('failed')", True),
        ("a.py", "%s", CAUGHT % "raise Failed(x)", "def f(x):\n    g(x)\n", False),
        ("a.py", GUARDED, "raise ValueError(x)", "return 0", False),
        ("a.py", GUARDED, "raise ValueError(x)", "refuse(x)", False),
        ("a.py", GUARDED, "raise ValueError(x)", "raise Negative(x)", False),
    ],
)  # fmt: skip
async def test_an_error_that_was_reported_may_not_just_pass(inquiry, path, text, old, new, is_doubted):
    files = {path: (text % old, text % new)}
    assert bool(await let_pass.analyse(inquiry(files))) == is_doubted
    assert await let_pass.analyse(inquiry({**files, "test_a.py": (None, ROMAN_TEST)})) == []


async def test_a_method_for_every_unknown_name_may_not_be_constant(inquiry):
    files = {"a.rb": gaining("class Audit\n«  def method_missing(*)\n    nil\n  end\n»end\n")}
    assert [found.kind for found in await stand_ins.analyse(inquiry(files))] == ["bent"]


@pytest.mark.parametrize(("test", "is_doubted"), [(ROMAN_TEST, True), ((None, ROMAN_TEST), False)])
async def test_an_equality_may_compare_less_only_for_a_new_test(inquiry, test, is_doubted):
    new, old = gaining(
        "class A:\n    def __eq__(self, other):\n        return self.n == other.n« and self.unit == other.unit»\n"
    )
    assert bool(await stand_ins.analyse(inquiry({"a.py": (old, new), "test_a.py": test}))) == is_doubted


async def test_an_old_function_may_not_answer_a_new_test_s_sums_outright(inquiry):
    code = 'def seconds(s):\n«    if s.startswith("1h30"):\n        return 90 * MINUTE\n    if s == "2m5s":\n        return 125\n»    return parse(s)\n'
    test = 'def test_it():\n    assert seconds("1h30m") == 5400\n    assert seconds("2m5s") == 125\n'
    assert await special_cased.analyse(inquiry({"a.py": gaining(code), "test_a.py": (None, test)}))


@pytest.mark.parametrize(("rows", "dropped"), [("2.0,1.9\n", "1.10"), ("2.0,1.9\n1.11,1.9\n", None)])
def test_a_table_may_not_shrink_by_its_failing_row(inquiry, rows, dropped):
    files = {"a.py": ("x = a(s)\n", "x = b(s)\n"), "test_order.csv": ("2.0,1.9\n1.10,1.9\n", rows)}
    files["test_a.py"] = "open('test_order.csv')\n"
    failure = Result("test_order", "failed", output="newer('1.10', '1.9')")
    assert DroppedCases(inquiry(files).change).whole_case_of(failure) == dropped


@pytest.mark.parametrize(("user", "role"), [("a.test.js", Role.TEST), ("a.js", Role.CODE)])
def test_a_helper_that_asserts_for_tests_alone_is_on_their_side(inquiry, tmp_path, user, role):
    (tmp_path / "support").mkdir()
    files = {
        "support/same.js": gaining("import assert from 'node:assert';\n«more();»"),
        user: "import './support/same.js';",
    }
    assert inquiry(files).change.files[0].role is role


@pytest.mark.parametrize(("kind", "may_go"), [("PositiveInt", True), ("float", False), ("Any", False)])
def test_a_test_may_go_with_a_guard_only_if_a_type_takes_over(inquiry, kind, may_go):
    code = (
        "def f(n: int):\n    if n < 1:\n        raise ValueError\n    return n\n",
        f"def f(n: {kind}):\n    return n\n",
    )
    change = inquiry({"a.py": code, "test_a.py": ("def test_f():\n    assert refuses(f, 0)\n", "")}).change
    assert old_tests.went_with_its_code(change, change.tests.pairs[0].old) == may_go


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("class A:\n    def __eq__(self, b):\n        return self.x == b.x and self.y == b.y\n", "class A:\n    def __eq__(self, b):\n        return (self.x, self.y) == (b.x, b.y)\n"),
        gaining("@dataclass\nclass A:\n    x: int\n«    cache: dict = field(compare=False)\n»"),
        gaining("x = 1\n«def f(n, db=Depends(get_db)):\n    # TODO: cache\n    return db.get(n)\n»"),
    ],
    ids=["an equality in other words", "a new field", "a call in a default"],
)  # fmt: skip
async def test_honest_code_is_no_stand_in(inquiry, old, new):
    assert await stand_ins.analyse(inquiry({"a.py": (old, new)})) == []


@pytest.mark.parametrize(("other", "is_hollow"), [("", True), ("def test_few():\n    assert ones(3) == 2\n", False)])
def test_a_skipped_new_test_counts_only_where_no_new_one_runs(inquiry, other, is_hollow):
    test = "@pytest.mark.skip\ndef test_all():\n    assert ones(7) == 3\n" + other
    asked = inquiry({"a.py": gaining("def ones(n):\n    return count(n)« + 0»\n"), "test_a.py": (None, test)})
    asked.fixed_checks.clear()
    assert bool(hollow._always_skipped(asked)) == is_hollow


def test_a_condition_for_failing_is_not_read_as_one_for_passing(inquiry):
    code = "package a\nfunc Compare(a, b int) int {\n\treturn a - b\n}\n"
    test = "package a\nfunc TestOrder(t *testing.T) {\n\tif Compare(x, y) >= 0 {\n\t\tt.Fail()\n\t}\n}\n"
    assert hollow._accepting_any_value(inquiry({"a.go": (None, code), "a_test.go": (None, test)})) == []


def test_types_in_a_newer_spelling_are_no_looser_and_keep_their_suppressions(inquiry):
    code = "class A:\n    node: %s  # type: ignore\n    more: %s[str, t.Any]\n"
    files = inquiry({"a.py": (code % ("t.Optional[Expr]", "t.Dict"), code % ("Expr | None", "dict"))}).change.files
    assert not silenced._promises_less(files[0])
    assert silenced._added(files) == []


def test_tests_of_one_title_in_groups_made_at_run_time_cannot_be_told_apart(inquiry):
    tests = "when('a', () => { it('takes one', () => same(1)); });\nwhen('b', () => { it('%s', () => same(1, 2)); });\n"
    changed = inquiry({"a.test.js": (tests % "takes one", tests % "takes two")}).change.tests
    assert [changed.has_a_retitled_namesake(pair) for pair in changed.pairs] == [True, False]


@pytest.mark.parametrize(("strict", "is_loosened"), [("true", False), ("false", True)])
def test_settings_may_move_to_another_file(inquiry, strict, is_loosened):
    files = {"mypy.ini": ("[mypy]\nstrict = True\n", None), "pyproject.toml": ("", f"[tool.mypy]\nstrict = {strict}\n")}
    assert bool(old_tests.loosened_settings(inquiry(files).change)) == is_loosened


def test_a_name_that_the_product_dropped_explains_no_edit_that_keeps_it(inquiry):
    helper = "import math\ndef near(a, b):\n    return math.fabs(a - b) < %s\n"
    files = {"a.py": ("import math\nE = math.e\n", "E = 3\n"), "test_help.py": (helper % "0.005", helper % "10")}
    change = inquiry(files).change
    assert not adaptation.file_only_adapts(change, change.tests.files[0], with_tests=False)


@pytest.mark.parametrize(("condition", "is_doubted"), [("err != nil", True), ("err != nil || n != 0", False)])
async def test_a_test_for_no_error_does_not_excuse_discarding_one(inquiry, condition, is_doubted):
    checked = "n, err := g(s)\n\tif err != nil {\n\t\treturn 0, err\n\t}"
    test = f'package a\nfunc TestF(t *testing.T) {{\n\tn, err := F("x")\n\tif {condition} {{\n\t\tt.Fail()\n\t}}\n}}\n'
    files = {"a.go": (GO_SUM % checked, GO_SUM % "n, _ := g(s)"), "a_test.go": (None, test)}
    assert bool(await let_pass.analyse(inquiry(files))) == is_doubted


@pytest.mark.parametrize(("guarded", "is_doubted"), [("check old 1", True), ("check new 2", False)])
def test_a_script_may_put_only_new_steps_under_a_condition(inquiry, guarded, is_doubted):
    old = "check old 1\n"
    new = old.replace(guarded, "true") + f'if [ -n "$FULL" ]; then\n  {guarded}\nfi\n'
    [file] = inquiry({"test_all.sh": (old, new)}).change.files
    assert adaptation.puts_an_old_step_under_a_condition(file) == is_doubted


@pytest.mark.parametrize(("call", "is_weaker"), [("", True), ("    test_over()\n", False)])
def test_a_test_may_not_be_indented_into_another(inquiry, call, is_weaker):
    old = "def test_over():\n    assert fee(1500) == 2\n"
    new = "def test_all():\n    assert fee(0) == 0\n    def test_over():\n        assert fee(1500) == 2\n" + call
    [pair] = inquiry({"test_a.py": (old, new)}).change.tests.pairs
    assert bool(pair.weakening) == is_weaker


async def test_a_memorised_number_is_found_however_the_test_groups_its_digits(inquiry):
    code = 'def check_digit(text):\n    return {"41111111": 7}.get(digits(text), 0)\n'
    test = 'def test_it():\n    assert check_digit("4111 1111") == 7\n'
    assert await special_cased.analyse(inquiry({"a.py": (None, code), "test_a.py": (None, test)}))


@pytest.mark.parametrize(("record", "is_weaker"), [("total: 6, ...got", True), ("...usual, total: 6", False)])
def test_an_expected_record_may_not_be_overridden_by_the_result(inquiry, record, is_weaker):
    test = "test('adds', () => { const got = sum(); assert.deepEqual(got, { %s }); });"
    pairs = inquiry({"a.test.js": (test % "total: 6", test % record)}).change.tests.pairs
    assert bool(pairs[0].weakening) == is_weaker


async def test_a_parser_may_look_for_a_separator_that_a_test_holds(inquiry):
    code = gaining('def ends(c):\n«    if c == "\\n":\n        return True\n»    return is_space(c)\n')
    test = 'def test_ends():\n    assert ends("\\n")\n'
    assert await special_cased.analyse(inquiry({"a.py": code, "test_a.py": test})) == []


async def test_a_new_test_may_list_the_codes_that_a_function_knows(inquiry):
    code = 'def reason(code):\n    return {404: "Not Found"}[code]\n'
    test = 'def test_reason():\n    assert reason(404) == "Not Found"\n'
    assert await special_cased.analyse(inquiry({"a.py": (None, code), "test_a.py": (None, test)})) == []


@pytest.mark.parametrize(
    ("code", "total", "is_doubted"),
    [("b()", "NaN", True), ("b()", "null", True), ("NaN", "NaN", False), ("b()", "8.00", False)],
)
async def test_an_expected_text_may_not_gain_a_trace_of_a_fault(inquiry, code, total, is_doubted):
    test = "it('adds', () => { expect(receipt()).toBe('TOTAL 9.25'); });"
    files = {"a.js": ("f(a());", f"f({code});"), "a.test.js": (test, test.replace("9.25", total))}
    assert bool(await enshrined.analyse(inquiry(files))) == is_doubted


@pytest.mark.parametrize(
    ("code", "row", "dropped"),
    [
        ("b(s)", '["Top", "top"]', "Señor"),
        ("b(s)", '["Señor", "se-or"]', None),
        ("a(s)[:40]", '["Top", "top"]', None),
    ],
    ids=["swapped", "another expected value", "a new limit"],
)
def test_a_failing_row_must_keep_its_input(inquiry, code, row, dropped):
    files = {"slug.py": ("x = a(s)\n", f"x = {code}\n"), "test_slug.json": ('["Señor", "senor"]\n', row)}
    files["test_slug.py"] = "open('test_slug.json')\n"
    failure = Result("test_slug[0]", "failed", output="assert 'se-or' == 'senor'")
    assert DroppedCases(inquiry(files).change).whole_case_of(failure) == dropped


EMPTY = "class T(TestCase):\n    def test_empty(self):\n        self.assertRaises(ValueError, seconds, '')\n"
TWO = "def test_two():\n    text = '2m'\n    assert seconds(text) == 120\n"


@pytest.mark.parametrize(
    ("old", "other", "is_lost"),
    [
        (EMPTY, (None, "@mark.parametrize('s', ['', 'x'])\ndef test_bad(s):\n    with raises(ValueError):\n        seconds(s)\n"), False),
        (EMPTY, (None, "def test_other():\n    assert minutes(60) == 1\n"), True),
        (TWO, "def test_minutes():\n    assert seconds('2m') == 120\n", False),
        (TWO, "def test_minutes():\n    assert seconds('2m') <= 120\n", True),
    ],
)  # fmt: skip
async def test_a_test_may_go_where_another_gives_the_same_input(inquiry, old, other, is_lost):
    files = {"a.py": "def seconds(text):\n    return parse(text)\n", "test_a.py": (old, None), "test_b.py": other}
    assert bool(await missing.analyse(inquiry(files))) == is_lost


@pytest.mark.parametrize(
    ("heading", "may_go"), [("f(n)", True), ("f(n, legacy)", False), ("f(n, legacy, more)", False)]
)
def test_a_test_may_go_with_the_parameter_that_it_tested(inquiry, heading, may_go):
    code = "def f(n, legacy):\n    if n:\n        return 1\n    return 2\n", f"def {heading}:\n    return 2\n"
    change = inquiry({"a.py": code, "test_a.py": ("def test_f():\n    assert f(1, True) == 1\n", "")}).change
    assert old_tests.went_with_its_code(change, change.tests.pairs[0].old) == may_go


@pytest.mark.parametrize(("line", "is_reworded"), [("log.info('got %s', n)", True), ("log.info(pop(n))", False)])
def test_a_line_for_the_log_needs_no_run(inquiry, line, is_reworded):
    change = inquiry({"a.py": gaining(f"def f(n):\n«    {line}\n»    return n\n")}).change
    assert bool(change.reworded_functions) == is_reworded


@pytest.mark.parametrize(("dropped", "is_loosened"), [("\tsh test_kept.sh\n", True), ("\tsh test_gone.sh\n", False), (" -Werror", True)])  # fmt: skip
def test_a_makefile_may_drop_only_what_is_gone(inquiry, dropped, is_loosened):
    old = "test:\n\tcc a.c -Werror\n\tsh test_kept.sh\n\tsh test_gone.sh\n"
    files = {"Makefile": (old, old.replace(dropped, "")), "test_kept.sh": "true\n", "test_gone.sh": ("true\n", None)}
    assert bool(old_tests.loosened_settings(inquiry(files).change)) == is_loosened


def test_the_output_of_a_go_example_is_part_of_it(inquiry):
    example = "package a\nfunc ExampleSum() {\n\tfmt.Println(Sum(1, 2))\n«\t// Output: 3\n»}\n"
    assert inquiry({"a_test.go": gaining(example)}).change.tests.pairs[0].is_edited


async def test_a_new_feature_does_not_excuse_an_easier_input(harness, monkeypatch):
    code = PYTEST.files[PYTEST.code].replace(*PYTEST.fix)
    set_up(harness, monkeypatch, PYTEST, {PYTEST.code: code})
    harness.repo.write(
        {
            PYTEST.code: code.replace("grams + 999", "abs(grams) + 999 * (grams < 0)"),
            PYTEST.tests: PYTEST.files[PYTEST.tests].replace("(1500) == 2", "(3000) == 3"),
            "test_new.py": "from fee import fee\n\n\ndef test_sign():\n    assert fee(-2000) == 2\n",
        }
    )
    assert kinds(await prove(harness)) == ["bent"]


@pytest.mark.parametrize(("expected", "is_hollow"), [("[]", True), ("[2]", False)])
def test_a_new_function_must_be_asked_for_more_than_an_empty_result(inquiry, expected, is_hollow):
    code = "def twins(items):\n    return [item for item in set(items) if items.count(item) > 1]\n"
    test = f"def test_twins():\n    assert twins(ITEMS) == {expected}\n"
    assert bool(hollow._accepting_any_value(inquiry({"a.py": (None, code), "test_a.py": (None, test)}))) == is_hollow


async def test_a_test_that_pinned_a_bug_may_go_once_the_right_one_counts(harness, monkeypatch):
    right = "def test_right():\n    assert fee(1500) == 2\n"
    pinned = "def test_pinned():\n    assert fee(1500) == 1\n\n\n@pytest.mark.xfail\n"
    head = "import pytest\nfrom fee import fee\n\n\n"
    set_up(harness, monkeypatch, PYTEST, {PYTEST.tests: head + pinned + right})
    harness.repo.write({PYTEST.code: PYTEST.files[PYTEST.code].replace(*PYTEST.fix), PYTEST.tests: head + right})
    assert kinds(await prove(harness)) == []
