import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sisyphus_agents.features.lsp.errors import Error, added
from sisyphus_agents.protocol import events as ev
from support.harness import delegate, write
from support.model import call

TY = '[lsp.python]\ncommand = ["ty", "server"]\nextensions = [".py"]'
GUESS = "class Row: ...\n\nRow.objects\n"


@pytest.fixture(autouse=True)
def ty(need):
    need("ty")


def edit(path, old, new):
    return [call("read", path=path), call("edit", path=path, old=old, new=new)]


async def test_only_new_errors_reach_the_edit_and_the_gate(harness, work):
    harness.repo.commit({"a.py": "size = 1\nprint(ancient)\n"})
    status, results = await work(edit("a.py", "size = 1", "\nsize = recent"), config=TY)
    assert results[1].ok and "a.py:2: Name `recent`" in results[1].text and "`ancient`" not in results[1].text
    assert status == "failed"
    assert [(one.path, one.line) for one in harness.last.evidence.findings] == [("a.py", 2)]


async def test_an_error_that_is_mended_later_fails_nothing(harness, work):
    harness.repo.commit({"a.py": "size = 1\n", "b.py": "\n"})
    status, results = await work(
        edit("a.py", "size = 1", "from b import size"), edit("b.py", "\n", "size = 2\n"), config=TY
    )
    assert "New errors" in results[1].text and status == "passing"


async def test_a_commands_error_goes_back_and_keeps_its_id_as_it_moves(harness, work):
    move = call("bash", command="printf '\\n\\nprint(nowhere)\\n' > a.py")
    await work(call("bash", command="echo 'print(nowhere)' > a.py"), "Done.", move)
    assert "nowhere" in harness.asked()[2].news
    seen = {(one.id, one.line) for event in harness.last.all(ev.EvidenceChanged) for one in event.evidence.findings}
    assert len({id for id, _ in seen}) == 1 and {line for _, line in seen} == {1, 3}


async def test_an_error_that_another_changed_file_causes_is_new(harness, work):
    harness.repo.commit({"a.py": "from b import size\n", "b.py": "size = 1\n"})
    status, _ = await work(call("bash", command="echo 'print(size)' >> a.py; echo 'area = 1' > b.py"), config=TY)
    assert status == "failed"


async def test_a_moved_file_keeps_its_old_errors(harness, work):
    harness.repo.commit({"a.py": "size = 1\nprint(ancient)\n"})
    assert (await work(call("bash", command="mv a.py b.py"), config=TY))[0] == "passing"


@pytest.mark.parametrize(
    ("files", "content", "status"),
    [
        ({}, "import not_installed\n", "passing"),
        ({}, "from not_installed import *\n\nprint(from_there)\n", "passing"),
        ({}, GUESS, "passing"),
        ({"a.py": "print(_('one'))\n"}, "print(_('one'))\nprint(_('two'))\n", "passing"),
        ({"pyproject.toml": "[tool.ty.rules]\n"}, GUESS, "failed"),
        ({"pyproject.toml": "[tool.ty.rules]\n"}, f"import not_installed\n{GUESS}", "passing"),
        ({"ty.toml": '[rules]\nunresolved-reference = "warn"\n'}, "print(nowhere)\n", "passing"),
        ({}, "import not_installed\nsize: int = 'x'\n", "failed"),
        ({}, "def size() -> int:\n    return 'x'\n", "failed"),
        ({}, "def size(:\n", "failed"),
    ],
)
@pytest.mark.sample(every=2)
async def test_a_server_that_was_merely_found_fails_only_what_is_sure(harness, work, files, content, status):
    harness.repo.commit({"a.py": "\n"} | files)
    assert (await work([call("read", path="a.py"), write("a.py", content)]))[0] == status


async def test_an_isolated_lane_is_checked_in_its_own_copy(harness, work):
    harness.script("general", write("a.py", "print(nowhere)\n"))
    status, _ = await work(delegate("general", isolated=True))
    assert "a.py:1: Name `nowhere`" in harness.asked("general")[1].news
    assert status == "failed"


ERRORS = st.lists(st.builds(Error, st.integers(1, 9), *[st.sampled_from("abc")] * 3), max_size=8)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(ERRORS, ERRORS)
def test_errors_that_only_moved_are_never_new(old, more):
    moved = [Error(one.line + 5, one.code, one.message, one.source) for one in reversed(old)]
    assert len(added(old, more + moved)) == len(more)
