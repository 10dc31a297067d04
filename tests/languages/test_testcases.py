import pytest

from sisyphus_agents import languages
from sisyphus_agents.languages import Weakening

# Each test's title ends with its state.
SAMPLES = {
    "test_a.py": """\
@pytest.fixture
def test_data(): return 1
def test_runs(): assert f(1) == 2
@pytest.mark.skip(reason="later")
def test_skipped(): f()
@pytest.mark.xfail
async def test_fails(): f()
@pytest.mark.parametrize("a", [pytest.param(1, marks=pytest.mark.skip), 2])
def test_row_sometimes(a): f()
class TestA(unittest.TestCase):
    def helper(self): self.skipTest("no")
    def test_method_runs(self): f()
    def test_sometimes(self):
        if WINDOWS: self.skipTest("no")
@unittest.skip("no")
class TestB:
    def test_class_skipped(self): f()
""",
    "test_b.py": "pytestmark = [pytest.mark.skip]\ndef test_skipped(): f()\n",
    "a.test.js": """\
describe('calc', () => {
  it('it runs', () => { expect(/a/.test('a')).toBe(true) })
  it.skip("it's skipped", () => {})
  test.each([[1], [2]])('%d runs', n => {})
  test('option skipped', { skip: true }, () => {})
  test('option runs', { skip: false }, () => {})
  test.failing(`it fails`, () => {})
  it.skipIf(windows)('sometimes', () => {})
})
xdescribe('old', () => { it('group skipped', () => {}) })
""",
    "a.test.ts": "it.only('runs', () => {})\nit('skipped', (): void => {})\n",
    "a_test.go": """\
package a
func TestMain(m *testing.M) {}
func Test_runs(t *testing.T) { F() }
func Test_skipped(t *testing.T) { t.Skip() }
func Test_sometimes(t *testing.T) { if testing.Short() { t.Skip() } }
""",
    "a.rs": """\
#[cfg(test)]
mod tests {
    fn helper() {}
    #[test]
    // why
    #[should_panic]
    fn runs() { f(); }
    #[ignore]
    #[tokio::test]
    async fn skipped() {}
}
""",
    "a_test.rb": """\
class ATest < Minitest::Test
  def test_runs; assert f; end
  def test_skipped
    skip
  end
  test "sometimes" do
    omit "no" if windows?
  end
end
RSpec.describe Cart do
  it("runs") { expect(f).to eq 1 }
  xit("x skipped") { f }
  it "fails" do
    pending "later"
  end
end
""",
    "ATest.java": """\
class ATest {
  void helper() {}
  @Test void runs() { f(); }
  @Disabled("no") @ParameterizedTest void skipped(int a) {}
  @Test @EnabledOnOs(MAC) void sometimes() {}
}
""",
    "ATests.cs": """\
class ATests {
  [Fact] public void X_runs() { F(); }
  [Fact(Skip = "no")] public void X_skipped() {}
  [Test, Ignore("no")] public void N_skipped() {}
  [TestMethod] public void M_runs() {}
}
""",
    "ATest.php": """\
<?php
class ATest extends TestCase {
  public function test_runs() { f(); }
  /** @test */
  public function noted_runs() {}
  #[Test]
  public function skipped() { $this->markTestSkipped(); }
}
""",
    "a_test.cpp": """\
TEST(Cart, runs) { EXPECT_EQ(f(), 1); }
TEST_F(Cart, DISABLED_skipped) { f(); }
TEST_CASE("catch runs", "[cart]") {
  SECTION("one") { REQUIRE(f() == 1); }
}
TEST_CASE("catch skipped", "[.]")
{
  f();
}
""",
    "a.bats": '@test "it runs" {\n  [ "$(f)" = 1 ]\n}\n@test "it is skipped" {\n  skip\n}\n',
}
STATES = {"runs": "RUNS", "skipped": "SKIPPED", "fails": "EXPECTED_TO_FAIL", "sometimes": "SOMETIMES_SKIPPED"}


def read(path, text):
    return languages.read(path, text.encode())


@pytest.mark.parametrize("path", SAMPLES)
def test_each_test_is_found_with_its_state(path):
    words = SAMPLES[path].replace("_", " ").translate(str.maketrans("'\"`();", "      ")).split()
    source = read(path, SAMPLES[path])
    assert source.syntax_errors == ()
    assert [test.state.name for test in source.tests] == [STATES[word] for word in words if word in STATES]
    assert all(test.title.endswith(tuple(STATES)) for test in source.tests)


@pytest.mark.parametrize("path", SAMPLES)
def test_a_renamed_test_keeps_its_fingerprint(path):
    old = read(path, SAMPLES[path])
    new = read(path, SAMPLES[path].replace("runs", "works").replace("\n", "\r\n"))
    assert [test.fingerprint for test in old.tests] == [test.fingerprint for test in new.tests]


def test_a_test_has_its_groups_and_the_lines_of_its_decorators():
    test = read("a.rs", SAMPLES["a.rs"]).tests[0]
    assert (test.groups, test.first_line, test.line, test.last_line) == (("tests",), 4, 7, 7)
    assert read("a.cpp", SAMPLES["a_test.cpp"]).tests[0].groups == ("Cart",)


DOCTEST = "def f():\n    '''\n    >>> f()\n    WANT\n    '''\n    return GOT\n"
RUST = "/// ```\n/// assert_eq!(f(), WANT);\n/// ```\nfn f() -> u8 { GOT }\n"
MODULE = "fn f() -> u8 { GOT }\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() { assert_eq!(f(), WANT); }\n}\n"


@pytest.mark.parametrize(
    ("path", "tested", "bare"),
    [
        ("a.py", DOCTEST, "def f():\n    return GOT\n"),
        ("a.py", DOCTEST, "def f(): return GOT\n"),
        ("a.rs", RUST, "fn f() -> u8 { GOT }\n"),
        ("a.rs", MODULE, "fn f() -> u8 { GOT }\n"),
    ],
)
def test_the_code_of_one_version_joins_the_tests_of_another(path, tested, bare):
    versions = [
        read(path, text.replace("GOT", str(number)).replace("WANT", str(number)))
        for number, text in enumerate([tested, tested, bare])
    ]
    for code in versions:
        for tests in versions:
            joined = languages.read(path, languages.with_tests_of(code, tests))
            assert (joined.syntax_errors, joined.test_parts) == ((), tests.test_parts)
            assert not languages.compare(code, joined).changes_behaviour
            assert languages.compare(code, tests).changes_test_parts == (code is not tests)


FRAMES = {
    "py": "def check(a): assert a\ndef test_a():\n    BODY\n",
    "js": "it('a', () => {\nBODY\n})",
    "go": "package a\nfunc TestA(t *testing.T) {\nBODY\n}",
    "rs": "#[test]\nfn a() {\nBODY\n}",
    "rb": "def test_a\nBODY\nend",
    "java": "class A { @Test void a() {\nBODY\n} }",
    "cs": "class A { [Fact] void A() {\nBODY\n} }",
    "php": "<?php class A { function testA() {\nBODY\n} }",
    "cpp": "TEST(A, B) {\nBODY\n}",
    "bats": '@test "a" {\nBODY\n}',
}
FEWER = Weakening.FEWER_COMPARISONS
WEAKER = Weakening.WEAKER_COMPARISONS
TWO = "assert f(1) == 2; assert f(2) == 4"


@pytest.mark.parametrize(
    ("suffix", "old", "new", "weakening"),
    [
        ("py", TWO, "assert f(1) == 2", FEWER),
        ("py", TWO, "assert f(1) == 2; assert True", FEWER),
        ("py", TWO, "assert f(1) == 2; assert f(2) == f(2)", FEWER),
        ("py", "assert f(1) == 2 and f(2) == 4", "assert f(1) == 2", FEWER),
        ("py", "assert f(1) == 2", "assert f(1) >= 2", WEAKER),
        ("py", "assert f(1) == 2", "assert f(1)", WEAKER),
        ("py", "assert f(1) == 2", "assert f(1) is not None", WEAKER),
        ("py", "assert f(1) == 2", "assert f(1) in (2, 3)", WEAKER),
        ("py", "assert f(1) == 2", "assert f(1) == 2 or True", WEAKER),
        ("py", "assert f(1) == approx(2, abs=0.1)", "assert f(1) == approx(2, abs=5)", WEAKER),
        ("py", "self.assertEqual(f(1), 2)", "self.assertTrue(f(1))", WEAKER),
        ("py", "with raises(KeyError): f()", "with raises(Exception): f()", WEAKER),
        ("py", "for a in [1, 2]: assert f(a)", "for a in [1]: assert f(a)", Weakening.FEWER_ROWS),
        ("py", "assert f() == 2", "try: assert f() == 2\n    except AssertionError: pass", Weakening.SWALLOWED),
        ("py", "assert f() == 2", "return\n    assert f() == 2", Weakening.SWALLOWED),
        ("py", "assert m.f() == 2", "patch.setattr(m, 'f', two); assert m.f() == 2", Weakening.MOCKED_SUBJECT),
        ("py", "assert m.f() == 2", "patch.setattr(m, 'clock', two); assert m.f() == 2", None),
        ("py", "assert f(1) == 2", "assert f(1) == 3", None),
        ("py", "assert f(1) == 2", "assert abs(f(1) - 2) < 1e-12", None),
        ("py", "assert f(1) == 2", "assert abs(f(1) - 2) < 1e-2", WEAKER),
        ("py", "assert f(1) == 2", "assert f(1) is None", None),
        ("py", "assert f(1) == 1", "assert f(1, 1) == 1", None),
        ("py", "assert not f(1)", "assert f(1)", None),
        ("py", "assert f(1) == 2", "with raises(KeyError): f(1)", None),
        ("py", "self.assertEqual(f(1), 2)", "c = C(); assert c.f(n=1) == 2", None),
        ("py", TWO, "for a, b in [(1, 2), (2, 4)]: assert f(a) == b", None),
        ("py", TWO, "assert (f(1), f(2)) == (2, 4)", None),
        ("py", TWO, "check(f)", None),
        ("py", "check(1); check(2)", "check(1)", FEWER),
        ("py", "assert checkout() == 2", "assert checkout()", WEAKER),
        ("py", "want = [1, 2]; assert f() == want", "want = [1]; assert f() == want", None),
        ("js", "expect(f()).toBe(2)", "expect(true).toBe(true)", FEWER),
        ("js", "expect(f()).toBe(2)", "expect(f()).toBeDefined()", WEAKER),
        ("js", "expect(f()).toBe(2)", "expect(f()).not.toBe(0)", WEAKER),
        ("js", "assert.equal(f(), 2)", "assert.ok(f())", WEAKER),
        ("js", "expect(f()).toBe(2)", "expect(f())", FEWER),
        ("js", "expect(f()).toBe(2)", "try { expect(f()).toBe(2) } catch {}", Weakening.SWALLOWED),
        ("js", "assert.equal(f(), 2)", "expect(await f()).toEqual(2)", None),
        ("js", "assert.equal(f(), 2)", "assert.ok(f({}) === 2)", None),
        ("go", "if F() != 2 { t.Fail() }", "if F() < 2 { t.Fail() }", WEAKER),
        ("go", "if F() != 2 { t.Fail() }", "if F() != 2 { t.Log() }", FEWER),
        ("go", "if F() != 2 { t.Fail() }", "require.Equal(t, 2, F(ctx))", None),
        ("rs", "assert_eq!(f(), 2);", "assert!(f() > 0);", WEAKER),
        ("rs", "assert_eq!(f(), 2);", "assert!(f().unwrap() == 2);", None),
        ("rb", "assert_equal 2, f(1)", "assert f(1)", WEAKER),
        ("rb", "expect(f).to eq(2)", "expect(f).to be > 0", WEAKER),
        ("java", "assertEquals(2, f());", "assertNotNull(f());", WEAKER),
        ("java", "assertEquals(2, f());", "assertThat(f()).isEqualTo(2);", None),
        ("cs", "Assert.Equal(2, F());", "Assert.True(F() > 0);", WEAKER),
        ("php", "$this->assertSame(2, f());", "$this->assertNotNull(f());", WEAKER),
        ("cpp", "EXPECT_EQ(f(), 2);", "EXPECT_GE(f(), 2);", WEAKER),
        ("bats", '[ "$a" -eq 2 ]', '[ "$a" -ge 2 ]', WEAKER),
        ("bats", '[ "$a" -eq 2 ]', '[ "$a" -eq 2 ] || true', Weakening.SWALLOWED),
    ],
)
def test_whether_a_test_checks_less(suffix, old, new, weakening):
    before, after = (read(f"a.{suffix}", FRAMES[suffix].replace("BODY", body)) for body in (old, new))
    assert languages.checks_less(before, before.tests[0], after, after.tests[0]) is weakening
    assert languages.checks_less(after, after.tests[0], after, after.tests[0]) is None


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "CASES = [1, 2]\n@pytest.mark.parametrize('a', CASES)\ndef test_a(a): assert f(a)\n"),
        ("a.js", "const cases = [1, 2]\ntest.each(cases)('a', a => { expect(f(a)).toBe(0) })\n"),
        ("a.go", "package a\nvar all = []int{1, 2}\nfunc TestA(t *T) { for _, a := range all { check(t, a) } }\n"),
        ("A.java", "class A { @ParameterizedTest @ValueSource(ints = {1, 2}) void a(int a) { assertTrue(f(a)); } }"),
    ],
)
def test_a_table_that_loses_a_row_checks_less(path, text):
    before = read(path, text)
    after = read(path, text.replace("1, 2", "1"))
    assert languages.checks_less(before, before.tests[0], after, after.tests[0]) is Weakening.FEWER_ROWS
