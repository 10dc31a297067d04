import random

import pytest

from sisyphus_agents import languages
from sisyphus_agents.languages import Obstacle

# In each sample, one statement holds `41`, and the functions are listed in order. A `-` marks one that does nothing.
SAMPLES = {
    "a.py": (
        "Cart.total Cart.total.inner -Cart.price -Cart.tax double each",
        """\
class Cart:
    @cached
    def total(self, n: int) -> int:
        '''Adds.'''
        def inner(): return 'a'
        if n:
            return n + 41
        return 0
    @overload
    def price(self): ...
    def tax(self):
        raise NotImplementedError
double = lambda n: n * 2
def each(items):
    for item in items:
        yield item
""",
    ),
    "a.js": (
        "Cart.total Cart.pay double exports.half api.get (anonymous) -noop",
        """\
class Cart {
  total(n) {
    if (n)
      return n + 41
    return [1].map(x => x)
  }
  pay = () => ({ paid: 'yes' })
}
const double = async n => n * 2
exports.half = function (n) { return n / 2 }
const api = { get() { return 1 } }
setTimeout(() => { double(1) })
function noop() {}
""",
    ),
    "a.ts": (
        "Cart.total Cart.size double pick",
        """\
interface Priced { price(): number }
export abstract class Cart {
  abstract tax(): number
  total(n?: number): number {
    if (n === undefined) return 0
    return n + 41
  }
  set size(n: number) { console.log(n) }
}
export const double = <T,>(n: number): number => n * 2
export function pick(a: string): string
export function pick(a: unknown) { return a }
""",
    ),
    "a.tsx": ("Page", "export const Page = ({ n }: Props) => {\n  const m = n + 41\n  return <p>Don't {m}</p>\n}\n"),
    "a.go": (
        "Cart.Total Parse double -Noop",
        """\
package a

import "net/url"

type Cart[T any] struct{}

func (c *Cart[T]) Total(n int) (sum int) {
	switch n {
	case 1:
		return n + 41
	}
	return 0
}
func Parse(url2 string) (*url.URL, error) { return url.Parse(url2) }

var double = func(n int) int { return n * 2 }

func Noop() {}
""",
    ),
    "a.rs": (
        "-Priced.price Cart.total Cart.parse double",
        """\
pub struct Cart;
pub trait Priced { fn price(&self) -> u8; }
impl Cart {
    #[inline]
    pub fn total(&self, n: u8) -> u8 {
        match n {
            1 => n + 41,
            _ => 0,
        }
    }
    pub fn parse(text: &str) -> Result<(u8, bool), String> { Ok((text.bytes().map(|b| b).sum(), true)) }
}
pub fn double(n: &mut u8) { *n *= 2 }
""",
    ),
    "a.rb": (
        "Shop.Cart.total Shop.Cart.half -Shop.Cart.tax -Shop.Cart.noop DOUBLE",
        """\
module Shop
  class Cart
    def total(n)
      if n
        return n + 41
      end
    rescue KeyError
      0
    end
    def self.half(n) = n / 2
    def tax
      raise NotImplementedError
    end
    def noop; end
  end
end
DOUBLE = ->(n) { n * 2 }
""",
    ),
    "Cart.java": (
        "Cart.Cart -Cart.tax Cart.total Cart.name",
        """\
abstract class Cart {
  final int size;
  Cart(int size) { super(); this.size = size; }
  abstract int tax();
  @Deprecated
  int total(int n) {
    if (n > 0)
      return n + 41;
    return 0;
  }
  String name() { return "cart"; }
}
""",
    ),
    "a.c": (
        "total name origin reset",
        """\
struct point { int x, y; };
int total(int n);
int total(int n) {
  int sum = 0;
  switch (n) {
  case 1:
    sum = n + 41;
  }
  return sum;
}
const char *name(void) { return "cart"; }
struct point origin(void) { struct point p = {1, 2}; return p; }
void reset(int *n) {*n = 0;}
""",
    ),
    "a.cpp": (
        "shop.Cart.name shop.Cart.total shop.same",
        """\
#include <string>
namespace shop {
class Cart {
  virtual int tax() = 0;
  int total(int n);
  std::string name() const { return "cart"; }
};
int Cart::total(int n) {
  return n + 41;
}
template <class T> T *same(T *item) { return item; }
}
""",
    ),
    "a.cs": (
        "-Cart.Tax Cart.Size Cart.Name.get Cart.Total Cart.Pay",
        """\
abstract class Cart {
  public abstract int Tax();
  public int Size => 1 + 1;
  public string Name { get { return "cart"; } }
  public int Total(int n) {
    return n + 41;
  }
  public void Pay() => Total(1);
}
""",
    ),
    "a.php": (
        "-Cart.tax Cart.total $double",
        """\
<?php
abstract class Cart {
  abstract function tax();
  public function total(int $n): int {
    return $n + 41;
  }
}
$double = fn($n) => $n * 2;
""",
    ),
    "a.sh": (
        "total name -noop",
        """\
total() {
  if [ -n "$1" ]; then
    echo $(($1 + 41))
  fi
}
function name { echo cart; }
noop() { :; }
""",
    ),
}
each_sample = pytest.mark.parametrize("path", SAMPLES)


def read(path, text):
    return languages.read(path, text.encode())


@each_sample
def test_functions_are_named_and_declarations_do_nothing(path):
    names, text = SAMPLES[path]
    source = read(path, text)
    assert source.syntax_errors == ()
    assert " ".join(("" if found.does_something else "-") + found.name for found in source.functions) == names


@each_sample
def test_an_edit_changes_one_statement_of_one_function(path):
    text = SAMPLES[path][1]
    changes = languages.compare(read(path, text), read(path, text.replace("41", "42")))
    (change,) = changes.functions
    assert change.lines == (text[: text.index("41")].count("\n") + 1,)
    assert change.old.name == change.function.name
    assert (changes.changes_behaviour, changes.removed, changes.outside_lines) == (True, (), ())


@each_sample
def test_comments_blank_lines_crlf_and_a_bom_change_nothing(path):
    text = SAMPLES[path][1]
    comment = "# it's 1" if path.endswith((".py", ".rb", ".sh")) else "// it's 1"
    chance = random.Random(path)
    for _ in range(8):
        lines = [line + chance.choice(["", "", f" {comment}", "\n", f"\n{comment}"]) for line in text.splitlines()]
        noisy = "\n".join([*lines, ""]).replace("\n", chance.choice(["\n", "\r\n"]))
        source = read(path, chance.choice(["", "\ufeff"]) + noisy)
        changes = languages.compare(read(path, text), source)
        assert (source.syntax_errors, changes.changes_behaviour, changes.functions) == ((), False, ()), noisy


@each_sample
@pytest.mark.parametrize("rewriter", [languages.crashing, languages.returning_nothing])
def test_a_rewritten_file_parses_and_keeps_its_lines(path, rewriter):
    source = read(path, SAMPLES[path][1])
    working = [function for function in source.functions if function.does_something]
    for chosen in [working, *([function] for function in working)]:
        rewrite = rewriter(source, chosen)
        rewritten = languages.read(path, rewrite.data)
        assert rewritten.syntax_errors == (), rewrite.data.decode()
        assert rewrite.data.count(b"\n") == source.data.count(b"\n")
        assert [function.name for function in rewrite.left_out] in ([], ["Cart.Cart"])
        assert rewriter is not languages.crashing or chosen[0].marker.encode() in rewrite.data


@each_sample
def test_any_text_can_be_read_and_rewritten(path):
    pieces = [*SAMPLES[path][1].replace(" ", " \0").split("\0"), "\udcff", '"', "/*", "\n"]
    chance = random.Random(path)
    for _ in range(25):
        data = "".join(chance.choices(pieces, k=30)).encode(errors="surrogateescape")
        source = languages.read(path, data)
        assert not languages.compare(source, languages.read(path, data)).functions
        assert languages.new_syntax_error(source, source) is None
        assert languages.without_suppressions(source, source.suppressions) == data
        assert all(test.line >= 1 for test in source.tests)
        for rewriter in (languages.crashing, languages.returning_nothing):
            assert rewriter(source, source.functions).data.count(b"\n") == data.count(b"\n")


def test_rewritten_python_crashes_or_returns_nothing():
    source = read("a.py", SAMPLES["a.py"][1])
    names = {"cached": lambda function: function, "overload": lambda function: function}
    exec(languages.crashing(source, source.functions).data, names)
    with pytest.raises(BaseException, match=source.functions[0].marker):
        names["Cart"]().total(1)
    with pytest.raises(BaseException, match="double"):
        names["double"](1)
    exec(languages.returning_nothing(source, source.functions).data, names)
    assert (names["Cart"]().total(1), names["double"](1), list(names["each"]([1]))) == (None, None, [])


@pytest.mark.parametrize(
    ("path", "old", "new", "differs"),
    [
        (
            "a.py",
            "def f(a, b=1): return 'x'",
            'def f(a: int, b: int = 1,) -> str:\n  """Doc."""\n  return ("x")',
            False,
        ),
        ("a.py", "x = 1", "from typing import Final\nx: Final = 1", False),
        ("a.py", "x = (a + b) * c", "x = a + b * c", True),
        ("a.py", "if a:\n  b()\n  c()", "if a:\n  b()\nc()", True),
        ("a.py", "x = (1,)", "x = (1)", True),
        ("a.py", "x = a[1,]", "x = a[1]", True),
        ("a.py", "x = 'a b'", "x = 'a  b'", True),
        ("a.py", "x = f'{a}'", "x = '{a}'", True),
        ("a.py", "x = rf'\\n{a}'", "x = f'\\n{a}'", True),
        ("a.py", "x = f'{a}'", 'x = f"{a}"', False),
        ("a.py", "@login\ndef f(): g()", "def f(): g()", True),
        ("a.js", "const f = a => g('a')", 'const f = (a) =>\n  g("a",);', False),
        ("a.js", "f(a, b)", "f((a, b))", True),
        ("a.js", "const [a] = b", "const [, a] = b", True),
        ("a.js", "f(`a ${b}`)", "f(`c ${b}`)", True),
        ("a.ts", "const f = (a) => a.b", "type T = 1\nconst f = <U>(a?: T): U => (a! as U).b", False),
        ("a.go", "package a\nvar a string", "package a\n//go:embed a.txt\nvar a string", True),
        ("a.rs", "fn f() {}", "fn f() {}\n#[cfg(test)]\nmod tests { fn g() {} }", False),
        ("a.rb", "puts 'a'", 'puts("a")', False),
        ("a.rb", "puts '#{a}'", 'puts "#{a}"', True),
        ("a.c", "void f() { for (;a;) g(); }", "void f() { for (a;;) g(); }", True),
        ("a.c", "#define A 1\n", "#define A 2\n", True),
        ("a.sh", "echo '$a'", 'echo "$a"', True),
        ("a.sh", "echo $a", 'echo "$a"', True),
    ],
)
def test_what_changes_behaviour(path, old, new, differs):
    assert languages.compare(read(path, old), read(path, new)).changes_behaviour == differs


def test_new_removed_and_reordered():
    old = read("a.py", "def gone(): a()\ndef f():\n  a()\n  b()\n  c()\n@login\ndef g(): a()\n")
    changes = languages.compare(old, read("a.py", "def f():\n  b()\n  a()\n  c()\ndef g(): a()\ndef h(): b()\nX = 1\n"))
    assert [(change.function.name, change.lines, bool(change.old)) for change in changes.functions] == [
        ("f", (2, 3), True),
        ("g", (), True),
        ("h", (6,), False),
    ]
    assert ([function.name for function in changes.removed], changes.outside_lines) == (["gone"], (7,))


def test_only_a_syntax_error_that_the_old_version_lacked_is_new():
    broken = "x = 1\ny = = 2\n"
    assert languages.new_syntax_error(None, read("a.py", broken)) == 2
    assert languages.new_syntax_error(read("a.py", broken), read("a.py", f"z = 0\n{broken}")) is None
    assert languages.new_syntax_error(read("a.py", broken), read("a.py", f"{broken}a = 1\nz = = 3\n")) == 4


@pytest.mark.parametrize(
    ("data", "obstacle"),
    [
        (b" " * (languages.LARGEST_FILE + 1), Obstacle.TOO_LARGE),
        (b"x = " + b"[" * 5000 + b"]" * 5000, Obstacle.TOO_DEEP),
        ("x = 1".encode("utf-16"), Obstacle.NOT_TEXT),
    ],
    ids=["large", "deep", "utf-16"],
)
def test_a_file_that_cannot_be_read_says_why(data, obstacle):
    assert languages.read("a.js", data) == languages.Unreadable("a.js", obstacle)


def test_a_missing_grammar_is_named(monkeypatch):
    language = languages.language_of("a.go")
    monkeypatch.delitem(vars(language), "parser_language", raising=False)
    monkeypatch.setattr(language, "grammar", "tree_sitter_absent.language")
    assert languages.read("a.go", b"").obstacle is Obstacle.NO_GRAMMAR
    assert languages.read("a.md", b"") is None


def test_deep_nesting_needs_no_deep_stack():
    source = read("a.js", "function f() { return " + "[" * 900 + "]" * 900 + " }")
    assert languages.compare(None, source).functions[0].lines == (1,)
