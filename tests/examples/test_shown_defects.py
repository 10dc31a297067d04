"""`compare`, defects that carry a command, the author's own examples, and `sisyphus check --request`."""

import pytest

from sisyphus_agents.engine.check import check
from sisyphus_agents.orchestration.review import DefectArguments
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.examples import Procedure
from sisyphus_agents.protocol.proof_notes import notes_of
from support.harness import intent
from support.model import call
from support.parcels import (
    BUG,
    FILES,
    FIX,
    QUOTE,
    REQUEST,
    ROUNDED,
    change,
    example,
    examples,
    holds,
    open_kinds,
    proof_of,
    results,
    set_up,
)

PASS = call("submit_review", verdict="PASS")
EXCUSE_ALL = call("submit_review", verdict="PASS", excused=[{"finding": 1, "quote": QUOTE}])
PRINT = 'python3 -BS -c "from fee import fee; print(70 + fee(1200))"'


@pytest.fixture(autouse=True)
def project(harness, monkeypatch):
    set_up(harness, monkeypatch)


def defect(claim):
    return call("submit_review", verdict="FAIL", findings=[{"problem": "It rounds down", "command": holds(claim)}])


async def test_a_defect_whose_command_passes_is_dropped(harness):
    harness.script("main", [intent(), *change(BUG, FIX)])
    harness.script("reviewer", call("compare", command=PRINT), defect("fee(1200) == 2"))
    assert (await harness.turn(REQUEST)).status == "passing" and not harness.last.all(ev.RoundStarted)
    compared = harness.asked("reviewer")[1].news
    assert compared.index("71") < compared.index("On the new code") < compared.index("72")
    assert "not reproduced" in proof_of(harness).dropped_examples[0].why


@pytest.mark.parametrize(("verdict", "minor"), [("FAIL", True), ("PASS", False)])
async def test_a_minor_fault_is_shown_and_stops_nothing(harness, verdict, minor):
    fault = {"problem": "None raises", "path": "fee.py", "line": 2, "command": "false", "minor": minor}
    harness.script("main", [intent(), *change(BUG, FIX)])
    harness.script("reviewer", call("submit_review", verdict=verdict, findings=[fault]))
    assert (await harness.turn(REQUEST)).status == "passing" and not harness.last.all(ev.RoundStarted)
    assert notes_of(proof_of(harness)) == ["Noted: fee.py:2: a minor fault, by the reviewer: None raises"]


def test_a_defect_may_be_shown_on_a_page():
    defect = DefectArguments(problem="It is blank", serve="serve $PORT", page='page.goto("/")').defect()
    assert defect.example(1).procedure == Procedure(serve="serve $PORT", page='page.goto("/")')
    assert DefectArguments(problem="It is blank", command=" ").defect().procedure is None
    with pytest.raises(ValueError, match="both `serve` and `page`"):
        DefectArguments(problem="It is blank", serve="serve $PORT")


async def test_a_shown_defect_cannot_be_excused_and_its_mend_proves_the_change(harness):
    harness.script("main", [intent(), *change(BUG, ROUNDED)], "Done.", change("1000)", "1000.0)"))
    harness.script("reviewer", defect("fee(1200) == 2"), then=EXCUSE_ALL)
    await harness.turn(REQUEST)
    assert open_kinds(harness) == {"unmet"} and "It rounds down" in harness.asked()[-1].news
    harness.script("main", [intent(), *change("round(grams / 1000.0)", FIX)])
    assert (await harness.turn("Go on.", latest=True)).status == "verified"
    assert results(harness) == [("reviewer", "failed", "passed")]


async def test_an_example_that_misreads_the_request_is_excused_before_it_goes_back(harness):
    harness.script("tester", examples(example(holds("fee(1200) == 12"))))
    harness.script("main", [intent(), *change(BUG, FIX)])
    harness.script("reviewer", EXCUSE_ALL)
    assert (await harness.turn(REQUEST)).status == "passing" and not harness.last.all(ev.RoundStarted)
    assert "fee(1200) == 12" in harness.asked("reviewer")[0].text


@pytest.mark.parametrize(
    ("command", "status"), [(holds("fee(1200) == 2"), "verified"), ("grep -q 999 fee.py", "unverified")]
)
async def test_the_authors_example_proves_a_fix_only_if_it_runs_the_code(harness, command, status):
    harness.script("main", [intent("fix"), *change(BUG, FIX), examples(example(command))])
    assert (await harness.turn(REQUEST)).status == status
    assert results(harness) == [("author", "failed", "passed")]


async def test_where_only_a_constant_changed_the_authors_example_must_load_it(harness):
    harness.repo.commit({"rate.py": "RATE = 1\n"})
    loads = example('python3 -BS -c "import rate; assert rate.RATE == 2"', name="loads")
    searches = example("grep -q 2 rate.py", name="searches")
    work = [*change("1", "2", "rate.py"), call("compare", command="true THE-PROBE"), examples(loads, searches)]
    harness.script("main", [intent(), *work])
    await harness.turn(REQUEST)
    assert {shown.name: shown.proves for shown in proof_of(harness).examples} == {"loads": True, "searches": False}
    assert "`compare: true THE-PROBE`" in harness.asked("reviewer")[0].text


async def test_the_author_can_offer_one_for_a_change_that_is_settled(harness):
    harness.script("main", [intent(), *change(BUG, FIX)], "Done.", examples(example()))
    assert (await harness.turn(REQUEST)).status == "passing"
    assert (await harness.turn("Show that it works.", latest=True)).status == "verified"


async def test_the_author_cannot_replace_the_testers_example(harness):
    harness.script("tester", examples(example()))
    easier = examples(example(holds("fee(1500) == 2")))
    harness.script("main", [intent(), *change(BUG, ROUNDED)], "Done.", easier)
    await harness.turn(REQUEST)
    assert results(harness) == [("tester", "failed", "failed"), ("author", "failed", "passed")]


@pytest.mark.parametrize(("code", "status"), [(ROUNDED, "unverified"), (FIX, "verified")])
async def test_check_holds_anybodys_change_to_a_request(harness, code, status):
    harness.script("tester", call("read", path="fee.py"), examples(example()))
    harness.repo.write({"fee.py": FILES["fee.py"].replace(BUG, code)})
    options = harness.options(
        unattended=True, permissions="ask"
    )  # nobody can be asked, and the sandbox needs no answer
    report = await check(options, None, False, lambda event: None, request=REQUEST)
    assert report.status == status and REQUEST in harness.asked("reviewer")[0].text
    assert BUG in harness.asked("tester")[1].news


@pytest.mark.parametrize(("probed", "status"), [("express(1)", "passing"), ("fee(1)", "unverified")])
async def test_check_counts_what_the_reviewer_ran_of_code_that_no_test_runs(harness, probed, status):
    harness.script("reviewer", call("compare", command=f'python3 -BS -c "import fee; print(fee.{probed})"'), PASS)
    harness.repo.write({"fee.py": FILES["fee.py"] + "\n\ndef express(grams):\n    return fee(grams) + 5\n"})
    report = await check(harness.options(unattended=True), None, True, lambda event: None)
    assert report.status == status
    assert any("the reviewer ran it" in remark.text for remark in report.proof.remarks) == (status == "passing")


async def test_the_old_code_has_no_trace_of_a_new_folder(harness):
    harness.script("reviewer", call("compare", command="test -d rates && echo there || echo absent"), PASS)
    harness.repo.write({"rates/zones/far.txt": "9\n", "fee.py": FILES["fee.py"].replace(BUG, FIX)})
    await check(harness.options(unattended=True), None, True, lambda event: None)
    old, new = harness.asked("reviewer")[1].news.split("On the new code")
    assert "absent" in old and "there" in new


def test_a_request_is_read_from_a_file_as_windows_saves_it(harness):
    harness.script("tester", examples(example()))
    harness.repo.write({"fee.py": FILES["fee.py"].replace(BUG, FIX)})
    (harness.root / "asked.txt").write_bytes(b"\xef\xbb\xbfSo fee(1200)\r\nmust be 2.\r\n")
    assert harness.sisyphus("check", "--json", "--request", "@../asked.txt").result["status"] == "verified"
    missing = harness.sisyphus("check", "--request", "@absent.txt")
    assert missing.code == 2 and "absent.txt cannot be read" in missing.stderr
