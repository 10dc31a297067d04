import time

from sisyphus_agents.specs.lessons import PROMPT_CHARACTERS, Lessons
from sisyphus_agents.specs.models import Boulder
from sisyphus_agents.specs.report import Failure
from support.specs import HAS_TABLE, boulder


def named(name, check="custom"):
    return Boulder.model_validate(boulder(name, HAS_TABLE | {"check": check}))


def teach(lessons, name, message, check="custom"):
    lessons.learn(named(name), [Failure(1, check, message, message)])


def test_chosen_by_tag_and_layer(tmp_path):
    own, other = Lessons(tmp_path, "documentation"), Lessons(tmp_path, "other")
    teach(own, "Harbour fees", "JUDGED")
    teach(own, "Harbour fees", "CHECKED", "contains-table")
    assert own.choose(named("Tides")) == ""
    assert "CHECKED" in (chosen := own.choose(named("Tides", "contains-table"))) and "JUDGED" not in chosen
    assert "JUDGED" in (chosen := other.choose(named("Other fees", "contains-table"))) and "CHECKED" not in chosen


def test_ranked_by_recency_and_use(tmp_path, monkeypatch):
    lessons, today = Lessons(tmp_path, "documentation"), time.time()
    for name, days in (("Fees ancient", 400), ("Fees used", 10), ("Fees fresh", 0)):
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda days=days: today - days * 86_400)
            teach(lessons, name, "Mend it.")
    for _ in range(3):
        lessons.choose(named("Used"))
    chosen = lessons.choose(named("Fees"))
    assert chosen.index("used") < chosen.index("fresh") < chosen.index("ancient")


def test_capped_and_unhurt_by_a_damaged_file(tmp_path):
    lessons = Lessons(tmp_path, "documentation")
    for number in range(12):
        teach(lessons, "Fees", f"{number} " + "long " * 200)
    (tmp_path / "global" / "damaged.json").write_bytes(b"{\xff")
    assert 1000 < len(lessons.choose(named("Fees"))) <= PROMPT_CHARACTERS
