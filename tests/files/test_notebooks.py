import json
import random

import pytest

from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.workspace.files.notebook import Notebook

PLOT = {
    "data": {"image/png": "iVBOR" * 9000, "text/plain": ["<Figure>"]},
    "metadata": {},
    "output_type": "display_data",
}
CRASH = {"ename": "KeyError", "evalue": "k", "output_type": "error", "traceback": ["\x1b[31mKeyError\x1b[0m: k"]}


def code(source, *outputs):
    lines = source.splitlines(keepends=True)
    return {"cell_type": "code", "execution_count": 7, "metadata": {"a": 1}, "outputs": outputs, "source": lines}


def book(*cells, **layout):
    document = {"cells": cells, "metadata": {"title": "Étude"}, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(document, **{"indent": 1, "ensure_ascii": False} | layout) + "\n"


def kinds_and_sources(data):
    return [(cell["cell_type"], "".join(cell["source"])) for cell in json.loads(data)["cells"]]


async def test_a_notebook_is_read_by_cell_without_its_plots(repo, use):
    repo.write({"n.ipynb": book(code('x = "a"\ndraw(x)', PLOT), code("d[k]", CRASH))})
    lines = [line.partition("\t")[2] for line in (await use("read", path="n.ipynb")).splitlines()[:-1]]
    assert lines == [
        *("<<code cell 1>>", 'x = "a"', "draw(x)", "<<output>>", "<Figure>", "(image/png not shown)"),
        *("<<code cell 2>>", "d[k]", "<<output>>", "KeyError: k"),
    ]


@pytest.mark.parametrize(("layout", "newline"), [({}, "\n"), ({"indent": 2, "ensure_ascii": True}, "\r\n")])
async def test_an_edit_changes_one_cell_and_no_other_byte(repo, use, layout, newline):
    def saved(source):
        return book(code(source, PLOT), code("d[k]", CRASH), **layout).replace("\n", newline).encode()

    repo.write({"n.ipynb": saved('x = "a"\ndraw(x)')})
    await use("read", path="n.ipynb")
    result = await use.run("edit", path="n.ipynb", old='"a"\ndraw', new='"é"\nx += 1\ndraw')
    assert repo.read("n.ipynb") == saved('x = "é"\nx += 1\ndraw(x)') and '+x = "é"\n' in result.diff
    with pytest.raises(Refusal, match="output cannot be edited"):
        await use("edit", path="n.ipynb", old="KeyError", new="Fine")


async def test_cells_are_made_added_and_deleted(repo, use):
    await use("write", path="n.ipynb", content="<<markdown cell>>\n# Title\n<<code cell>>\na = 1\n")
    title, cell = json.loads(repo.read("n.ipynb"))["cells"]
    assert cell["outputs"] == [] and "outputs" not in title
    await use("edit", path="n.ipynb", old="a = 1", new="a = 1\n<<code cell>>\nb = 2")
    await use("edit", path="n.ipynb", old=f"<<markdown cell {title['id']}>>\n# Title\n", new="")
    assert kinds_and_sources(repo.read("n.ipynb")) == [("code", "a = 1"), ("code", "b = 2")]
    await use("write", path="n.ipynb", content=book(code("c = 3")))
    for content in ("print(1)\n", '{"cells": ['):
        with pytest.raises(Refusal, match="<<code cell>>"):
            await use("write", path="n.ipynb", content=content)
    assert repo.read("n.ipynb").decode() == book(code("c = 3"))


async def test_a_damaged_notebook_can_be_mended_as_plain_text(repo, use):
    repo.write({"n.ipynb": "=======\n" + book()})
    await use("read", path="n.ipynb")
    await use("edit", path="n.ipynb", old="=======\n", new="")
    assert repo.read("n.ipynb").decode() == book()


def test_whatever_the_cells_hold_an_edit_touches_only_its_own():
    chance = random.Random(1)
    pieces = ["\n", "\n", "\\", "<<output>>", "<<code cell 1>>", "<<raw cell>>", "x", " ", "界", "{"]
    for _ in range(500):
        first, last, said = ("".join(chance.choices(pieces, k=chance.randrange(6))) for _ in range(3))
        stream = {"name": "stdout", "output_type": "stream", "text": [said]}
        before, after = (book(code(first, stream), code(word), code(last, stream)).encode() for word in ("OLD", "NEW"))
        notebook = Notebook(before)
        at = notebook.text.index("OLD")
        assert notebook.spliced([(at, at + 3)], "NEW") == after
