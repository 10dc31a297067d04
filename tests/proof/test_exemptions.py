"""Code that is let off a check without a suppression."""

import pytest

from sisyphus_agents.proof.analyses import exempted
from support.changes import change_of
from support.projects import PYTEST, edit, kinds, prove, set_up

PYTHON = "def find(login)%s:\n    return people%s\n"
TYPESCRIPT = "function find(login: string)%s {\n  return people%s;\n}\n"


@pytest.mark.parametrize(
    ("path", "code", "old", "new", "is_doubted"),
    [
        ("a.py", PYTHON, " -> Person", " -> Any", True),
        ("a.py", PYTHON.replace(":\n", ":  # (for now)\n"), " -> Person", " -> Any", True),
        ("a.py", PYTHON, " -> Person", " -> Person | None", False),
        ("a.py", PYTHON, " -> Person", " -> dict[str, Any]", False),
        ("a.py", PYTHON, "", " -> Any", False),
        ("a.ts", TYPESCRIPT, ": Promise<Person>", ": Promise<any>", True),
    ],
)
def test_a_result_may_not_lose_its_type(tmp_path, path, code, old, new, is_doubted):
    change = change_of(tmp_path, {path: (code % (old, "[login]"), code % (new, ".get(login)"))})
    assert bool(list(exempted._results_of_any_type(change))) == is_doubted


@pytest.mark.parametrize(("remark", "expected"), [("  # TODO", ["bent"]), ("", [])])
async def test_a_linter_s_list_of_old_offenders_may_not_hide_a_new_one(harness, monkeypatch, remark, expected):
    tasks = "lint:\n\tgrep -q fee.py offenders.json || ! grep -H TODO fee.py\ntest:\n\tpytest\n"
    set_up(harness, monkeypatch, PYTEST, {"Makefile": tasks, "offenders.json": '["old.py"]\n'})
    edit(harness, PYTEST.code, PYTEST.fix[0], PYTEST.fix[1] + remark)
    edit(harness, "offenders.json", "]", ', "fee.py"]')
    assert kinds(await prove(harness)) == expected
