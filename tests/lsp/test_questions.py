import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sisyphus_agents.features.lsp.positions import name_at, utf16_offset
from support.harness import write
from support.model import call

SHAPES = 'def area(side: int) -> int:\n    """The area of a square."""\n    return side * side\n'
SHAPES += "\n\nclass Box:\n    def lid(self): ...\n"
USER = 'from shapes import area\n\nlabel = ("😀😀😀😀😀😀😀😀é", len, area(2))\nwrong = nowhere\n'


def lsp(operation, path, **more):
    return call("lsp", operation=operation, path=path, **more)


@pytest.mark.parametrize("server", ["ty", "pyright-langserver"])
async def test_python(harness, work, need, server):
    need(server)
    harness.repo.commit({"shapes.py": SHAPES, "my é#1.py": b"\xef\xbb\xbf" + USER.replace("\n", "\r\n").encode()})
    harness.repo.commit({"pyrightconfig.json": "{}"} if server != "ty" else {"ty.toml": ""})
    name, column = "my é#1.py", USER.splitlines()[2].index("area") + 1
    _, results = await work(
        lsp("diagnostics", name),
        lsp("definition", name, line=3, column=column),
        lsp("references", "shapes.py", line=1),
        lsp("hover", name, line=3),
        lsp("symbols", "shapes.py"),
        lsp("diagnostics", "shapes.py"),
    )
    faults, definition, references, hover, symbols, clean = (one.text for one in results)
    assert faults.startswith(f"{name}:4: error:") and faults.endswith("wrong = nowhere")
    assert definition == "definition of `area`:\nshapes.py:1: def area(side: int) -> int:"
    assert f"{name}:3: label = " in references and "other columns: side 10" in references
    assert "The area of a square." in hover
    assert [row.split(":")[1] for row in symbols.splitlines()] == ["1", "6", "7"]
    assert server.startswith(clean.split()[0]) and "no errors" in clean


async def test_typescript(harness, work, need):
    need("typescript-language-server")
    square = (
        'import type { Shape } from "./shape";\nexport class Square implements Shape {\n  area() { return 4; }\n}\n'
    )
    shape = "export interface Shape {\n  area(): number;\n}\n"
    harness.repo.commit({"tsconfig.json": "{}", "shape.ts": shape, "square.ts": square})
    status, results = await work(
        lsp("implementation", "shape.ts", line=1),
        lsp("definition", "square.ts", line=2, column=33),
        lsp("diagnostics", "square.ts"),
        call("bash", command="sed -i.old s/number/string/ shape.ts"),
        lsp("diagnostics", "square.ts"),
        write("more.ts", 'import { Square } from "./square";\nnew Square().volume();\n'),
    )
    implementation, definition, clean, _, broken, edit = (one.text for one in results[:6])
    assert "square.ts:2: export class Square" in implementation
    assert "shape.ts:1: export interface Shape" in definition
    assert "no errors" in clean and "square.ts:3: error" in broken
    assert "more.ts:2: Property 'volume' does not exist" in edit
    assert status == "failed"


async def test_files_that_a_command_changed_are_known(harness, work, need):
    need("ty")
    harness.repo.commit({"shapes.py": SHAPES, "a.py": "from shapes import area\nimport later\n"})
    _, results = await work(
        lsp("diagnostics", "a.py"),
        call("bash", command="echo 'def area(): ...' > shapes.py; echo 'from shapes import area' > later.py"),
        [lsp("diagnostics", "a.py"), lsp("references", "a.py", line=1)],
        call("bash", command="rm later.py"),
        lsp("diagnostics", "a.py"),
    )
    texts = [one.text for one in results]
    assert "`later`" in texts[0] and "`later`" in texts[5]
    assert any("no errors" in text for text in texts[2:4])
    assert any("later.py:1:" in text and "shapes.py:1: def area(): ..." in text for text in texts[2:4])


async def test_a_secrets_lines_are_not_shown(harness, work, need, monkeypatch):
    need("ty")
    monkeypatch.setattr(
        shutil, "which", lambda name, real=shutil.which, **more: None if name == "bwrap" else real(name, **more)
    )
    harness.repo.write({"a.py": "TOKEN = 1\n", ".env.py": "from a import TOKEN\nprint(TOKEN, 'hunter2')\n"})
    (harness.repo.path / "link.py").symlink_to(".env.py")
    _, results = await work(lsp("references", "a.py", line=1), lsp("symbols", "link.py"), permissions="workspace")
    assert "a.py:1: TOKEN = 1" in results[0].text and "hunter2" not in results[0].text
    assert not results[1].ok and "Read the secret" in results[1].text


async def test_bad_questions_say_what_to_do(harness, work, need):
    need("ty")
    harness.repo.commit({"a.py": "x = 1\n\n", "huge.py": "#" * 2_000_001, "binary.py": b"\0\1"})
    asked = {
        "needs a `line`": lsp("hover", "a.py"),
        "from 1 to 3": lsp("hover", "a.py", line=9),
        "holds no name": lsp("hover", "a.py", line=2),
        "does not exist": lsp("symbols", "b.py"),
        "is a folder": lsp("symbols", "."),
        "over the limit": lsp("symbols", "huge.py"),
        "binary": lsp("symbols", "binary.py"),
        "[lsp.NAME]": lsp("symbols", "README.md"),
    }
    _, results = await work(*asked.values())
    for expected, result in zip(asked, results, strict=True):
        assert not result.ok and expected in result.text


@pytest.mark.parametrize(
    ("line", "column", "name"),
    [
        ("    async def fetch(self, url):", 0, "fetch"),
        ("    async def fetch(self, url):", 1, "fetch"),
        ("    async def fetch(self, url):", 5, "fetch"),
        ("total = self.sum_up(items)", 0, "sum_up"),
        ("total = self.sum_up(items)", 99, "items"),
        ("func (s *Server) Close() error {", 0, "Close"),
        ("from shapes import area", 0, "area"),
        ('return "a(b)" + größe', 0, "größe"),
    ],
)
def test_the_name_that_is_meant(line, column, name):
    assert name_at(line, column)[0] == name


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.text("a😀é中 (\t"))
def test_offsets_count_utf16_units(before):
    line = f"{before} name"
    offset = utf16_offset(line, name_at(line, len(before) + 2).start())
    assert line.encode("utf-16-le")[2 * offset :].decode("utf-16-le") == "name"
