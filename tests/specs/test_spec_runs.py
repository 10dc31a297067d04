import json
import random
import shutil
import signal
import sys

import pytest

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Answer, CancelLane, ContinueLane, Interrupt, Prompt
from sisyphus_agents.protocol.errors import Refusal
from support.harness import eventually, wait_until
from support.model import Cut, Failure, Truncated, call
from support.specs import CUSTOM, HAS_TABLE, TABLE, boulder, brief, report, save, spec, verdict

RUN = "/spec spec.json"
SMALL = '[models."local/producer"]\ncontext_window = 8000\n[models."local/extractor"]\ncontext_window = 8000'


def statuses(harness):
    return [one["status"] for one in report(harness)["boulders"]]


def slow_hangs(request):
    return Cut("half", silent=True) if "Goal of Slow" in request.text else f"fresh\n\n{TABLE}"


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses", "anthropic"])
async def test_climb_is_visible_and_reported(harness, api):
    harness.api = api
    harness.script("producer", "No table.", TABLE, f"Better.\n\n{TABLE}")
    harness.script("hades", verdict(False, "The fees are missing."), verdict(True))
    save(harness, boulder("Fleet", HAS_TABLE, CUSTOM, sources=["*.md"], maxRetries=2))
    assert (await harness.turn(RUN)).status == "verified"
    phases = [one.reason for one in harness.last.all(ev.LaneChanged, id="boulder-1") if one.reason]
    assert phases[:4] == ["Stack, 1 file", "Start, attempt 1 of 3", "Descend, attempt 1 of 3", "Climb, attempt 2 of 3"]
    assert [one.state for one in harness.last.evidence.checks] == ["passed", "passed"]
    assert not harness.asked() and not any(request.tools for request in harness.asked("producer"))
    assert "The fees are missing." in harness.asked("producer")[2].text
    assert "No table." not in harness.asked("producer")[2].text
    (section,) = report(harness)["boulders"]
    assert (section["attempts"], [one["check"] for one in section["failures"]]) == (3, ["contains-table", "custom"])
    assert b"Better." in harness.repo.read("out/doc.md")


async def test_neither_side_sees_the_others_words(harness):
    """Random specs, run twice so that lessons take part, with a Hades that quotes all that it is given."""
    chance = random.Random(6)

    def words(kind):
        return " ".join(f"{kind}{chance.getrandbits(30)}{chance.choice(['', '*', '(', '船'])}" for _ in range(3))

    def judge(request):
        criteria = brief(request).partition("Criteria:")[2]
        reason = chance.choice([criteria, criteria.upper(), criteria.replace(" ", "\n")])
        passed = "second" in brief(request).partition("<draft>")[2]
        return call("submit_verdicts", verdicts=[{"criterion": n, "pass": passed, "reason": reason} for n in (1, 2, 3)])

    kinds = [HAS_TABLE, {"check": "word-count-gte", "min": 2}, {"check": "contains-heading", "text": "Boats"}, CUSTOM]
    boulders = []
    for number in range(8):
        criteria = [one | {"description": words("rule")} for one in [CUSTOM, *chance.choices(kinds, k=2)]]
        boulders.append(boulder(f"Part {number}", *criteria, sources=["*.txt"], description=words("goal")))
    harness.repo.write({"long.txt": "line\n" * 201, "short.txt": "line\n"})
    good = f"## Boats\n\nsecond try\n\n{TABLE}"
    harness.script("producer", then=lambda r: good if "<draft>" in r.text else "first")
    harness.script("hades", then=judge)
    harness.script("extractor", then="An extract.")
    save(harness, *boulders)
    await harness.turn(RUN)
    harness.script("producer", then=lambda r: good if "<draft>" in r.text else good.replace("second", "first"))
    for _ in range(2):
        assert (await harness.turn(RUN)).status == "verified"
    assert "Lessons" in harness.asked("producer")[-1].text and "[…]" in harness.asked("producer")[-1].text
    seen = {name: "\n".join(map(brief, harness.asked(name))).casefold() for name in ("producer", "hades", "extractor")}
    for one in boulders:
        assert one["description"] in seen["producer"] and one["criteria"][0]["description"] in seen["hades"]
        assert not any(word in seen["hades"] + seen["extractor"] for word in one["description"].split())
        rules = " ".join(criterion["description"] for criterion in one["criteria"]).split()
        assert not any(word in seen["producer"] + seen["extractor"] for word in rules)


@pytest.mark.parametrize("reply", ["1. pass: all good", call("submit_verdicts", verdicts="yes")])
async def test_only_a_real_verdict_passes(harness, reply):
    harness.script("hades", then=reply)
    save(harness, boulder("Fleet", CUSTOM), maxRetries=0)
    assert (await harness.turn(RUN)).status == "failed" and statuses(harness) == ["flagged"]
    assert b"Flagged" in harness.repo.read("out/doc.md")


@pytest.mark.parametrize(("reply", "climbs"), [(Truncated(TABLE), 1), (" ", 0)])
async def test_cut_or_empty_draft_does_not_pass(harness, reply, climbs):
    """A blank reply is asked for again within the same attempt."""
    harness.script("producer", reply, "Short.")
    save(harness, boulder("Fleet", {"check": "word-count-lte", "description": "Brief", "max": 50}))
    assert (await harness.turn(RUN)).status == "verified" and report(harness)["passedAfterClimb"] == climbs
    assert b"Short." in harness.repo.read("out/doc.md")


async def test_long_source_is_extracted_whole(harness):
    harness.config = SMALL
    harness.repo.write({"boats.csv": "boat,berth\n" + "".join(f"boat-{n},{n}\n" for n in range(1500))})
    harness.script("extractor", then="EXTRACT")
    harness.script("producer", then=TABLE)
    save(harness, boulder(sources=["boats.csv"]))
    assert (await harness.turn(RUN)).status == "verified"
    parts = [brief(request) for request in harness.asked("extractor")]
    assert len(parts) > 1 and all("boat,berth" in part for part in parts)
    assert all(f"boat-{n},{n}\n" in "".join(parts) for n in range(1500))
    assert "EXTRACT" in harness.asked("producer")[0].text and "boat-7" not in harness.asked("producer")[0].text


async def test_sources_are_never_cut_to_fit(harness):
    harness.config = SMALL
    harness.script("producer", then=Failure(400, "maximum context length", "context_length_exceeded"))
    save(harness, boulder(sources=["wide.json"]))
    harness.repo.write({"wide.json": "1," * 20_000})
    assert "wide.json" in (await harness.turn(RUN)).reason and not harness.asked("producer")
    harness.repo.write({"wide.json": "1," * 8_000})  # fits by our estimate, but not by the provider's count
    assert "wide.json" in (await harness.turn(RUN)).reason and statuses(harness) == ["aborted"]


@pytest.mark.parametrize("stop", [Interrupt(), Interrupt(everything=True), CancelLane("boulder-2")])
async def test_stopping_keeps_what_is_finished(harness, stop):
    harness.repo.write({"out/doc.md": "# Harbour\r\n\r\n## Slow\r\n\r\nearlier\r\n"})
    harness.script("producer", then=slow_hangs)
    save(harness, boulder("Quick"), boulder("Slow"))
    driver = await harness.open()
    driver.submit(Prompt(RUN))
    await driver.next(ev.LaneChanged, id="boulder-1", state="finished")
    driver.submit(stop)
    assert (await driver.rest()).status == "interrupted" and statuses(harness) == ["passed", "aborted"]
    text = harness.repo.read("out/doc.md")
    assert text.index(b"fresh\r\n") < text.index(b"earlier\r\n") and not harness.asked()
    with pytest.raises(Refusal, match="run by the program"):
        driver.submit(ContinueLane("boulder-2"))


async def test_provider_failure_spares_the_other_boulders(harness):
    harness.script("producer", then=lambda r: Failure(401, "bad key") if "Goal of B" in r.text else TABLE)
    save(harness, boulder("A"), boulder("B"))
    ended = await harness.turn(RUN)
    assert ended.status == "error" and "bad key" in ended.reason and statuses(harness) == ["passed", "aborted"]


async def test_spent_budget_keeps_what_is_finished(harness):
    harness.config = '[limits]\nlanes = 1\n[models."local/producer"]\ninput_price = 1e6\noutput_price = 1e6'
    harness.script("producer", then=TABLE)
    save(harness, boulder("A"), boulder("B"))
    assert (await harness.turn(RUN)).status == "limit" and statuses(harness) == ["passed", "aborted"]


@pytest.mark.parametrize(("mode", "output"), [("read-only", "a.md"), ("ask", "a.md"), ("workspace", ".git/hooks/x")])
async def test_gate_refuses_before_any_request(harness, mode, output):
    harness.script("producer", then=TABLE)
    save(harness, output=output)
    assert f"{output} may not be written" in (await harness.turn(RUN, permissions=mode)).reason
    assert not harness.asked("producer") and not harness.repo.has(output)


async def test_interview_ends_in_a_spec_that_one_key_runs(harness):
    harness.script(
        "zeus",
        call("ask_user_question", question="Who reads it?"),
        "And how long?",
        call("submit_spec", path="specs/h.json", spec=json.dumps(spec(boulder(sources=["none.csv"])))),
        call("submit_spec", path="specs/h.json", spec=spec()),
    )
    harness.script("producer", then=TABLE)
    driver = await harness.open()
    driver.submit(Prompt("/spec a harbour guide"))
    for number, text in enumerate(["Skippers", "One page"], 1):
        driver.submit(Answer((await driver.next(ev.Asked, number)).id, "once", text))
    offer = await driver.next(ev.Asked, 3)
    assert (offer.kind, offer.title) == ("permission", "Run specs/h.json now?")
    assert json.loads(harness.repo.read("specs/h.json")) == spec() and not harness.asked("producer")
    assert all(word in harness.asked("zeus")[-1].text for word in ("Skippers", "One page", "matches no file"))
    driver.submit(Answer(offer.id, "once"))
    assert (await driver.rest()).status == "verified" and harness.repo.has("out/doc.md")


async def test_layer_from_another_package(harness, tmp_path, monkeypatch):
    info = tmp_path / "site" / "shouting-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: shouting\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[sisyphus.layers]\nshouting = shouting_layer:LAYER\n")
    shutil.copy(__file__.replace("test_spec_runs", "shouting_layer"), info.parent)
    monkeypatch.setattr(sys, "path", [*sys.path, str(info.parent)])
    harness.script("producer", "ahoy", "AHOY!!")
    save(harness, boulder("Call", {"check": "shouts", "description": "Loud", "marks": 2}), layer="shouting")
    assert (await harness.turn(RUN)).status == "verified"
    assert "Plain text." in harness.asked("producer")[0].text and harness.repo.read("out/doc.md") == b"Call: AHOY!!\n"


def test_command_survives_ctrl_c_and_can_be_undone(harness):
    harness.repo.commit({"out/doc.md": "mine\n"})
    harness.script("producer", then=slow_hangs)
    save(harness, boulder("Quick [/b]"), boulder("Slow"))
    child = harness.start("run", "spec.json")
    assert "Quick [/b]: passed on attempt 1 of 2\n" in iter(child.stderr.readline, "")
    child.send_signal(signal.SIGINT)
    table = child.communicate()[0]
    assert child.returncode == 130 and "1 of 2 passed, 1 aborted. Cost:" in table and "Quick [/b]" in table
    assert b"fresh" in harness.repo.read("out/doc.md")
    assert harness.sisyphus("undo").code == 0 and harness.repo.read("out/doc.md") == b"mine\n"


async def test_session_resumes_after_a_kill(harness):
    harness.script("producer", then=slow_hangs)
    save(harness, boulder("Slow"))
    child = harness.start("run", "spec.json")
    wait_until(lambda: harness.asked("producer"))
    child.kill()
    child.wait()
    driver = await harness.open(latest=True)
    await eventually(lambda: len(driver.all(ev.LaneChanged, state="cancelled")) == 2)
    harness.script("producer", then=TABLE)
    assert (await driver.turn(RUN)).status == "verified" and not harness.asked()


@pytest.mark.parametrize("given", [{0: True, 1: True}, {1: True, 2: True, 3: False}], ids=["from 0", "stray failure"])
async def test_verdicts_with_a_doubtful_number_go_back_to_hades(harness, given):
    def verdicts(passes):
        return call("submit_verdicts", verdicts=[{"criterion": n, "pass": one} for n, one in passes.items()])

    harness.script("producer", then=TABLE)
    harness.script("hades", verdicts(given), verdicts({1: False, 2: True}))
    save(harness, boulder("Fleet", CUSTOM, CUSTOM | {"description": "Is brief"}, maxRetries=0))
    assert (await harness.turn(RUN)).status == "failed" and "from 1 to 2" in harness.asked("hades")[1].news


async def test_nothing_is_written_under_the_plan_lock(harness):
    save(harness)
    driver = await harness.open()
    driver.submit(Prompt("/plan"))
    with pytest.raises(Refusal, match="locked"):
        driver.submit(Prompt(RUN))
