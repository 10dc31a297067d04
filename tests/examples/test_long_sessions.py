"""Examples hold a change however many there are, and however the code has moved since they were written."""

from sisyphus_agents.orchestration.examples import _to_run
from sisyphus_agents.protocol.examples import Example, Procedure


def example(id, by, **results):
    return Example(id, "It ends", "", by, Procedure("true"), turn=1, **results)


def test_the_authors_examples_cannot_crowd_out_the_testers():
    kept = [example("first", "tester"), *(example(str(number), "author") for number in range(30))]
    assert _to_run(kept, last_green=0) == [kept[0], *kept[-23:]]


def test_a_hang_that_a_green_turn_mended_is_not_taken_for_the_old_codes():
    hung = example("hung", "tester", before="failed", hung_before=True)
    assert _to_run([hung], last_green=0) == [hung]
    assert _to_run([hung], last_green=1) == [example("hung", "tester")]
