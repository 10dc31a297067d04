"""Examples in the output of `exec`, and what the evidence panel's keys lead to."""

import pytest

from sisyphus_agents.protocol import events as ev
from sisyphus_tui.app.commands.examples import ask_for_example, ask_for_test
from support.harness import intent, write
from support.model import call

REQUEST = "Mend it, so that double(4) gives 8."
COMMAND = 'python3 -B -c "from sums import double; assert double(4) == 8"'
EXAMPLE = {"name": "Twice four", "quote": "double(4) gives 8", "command": COMMAND}
MEND = [intent("fix"), call("read", path="sums.py"), write("sums.py", "def double(n):\n    return 2 * n\n")]
TEST = """import unittest

from sums import double


class Sums(unittest.TestCase):
    def test_{name}(self):
        self.assertEqual(double({given}), {wanted})
"""


@pytest.fixture(autouse=True)
def project(harness):
    old_test = TEST.format(name="two", given=2, wanted=4)
    harness.repo.commit({"sums.py": "def double(n):\n    return n + 2\n", "test_two.py": old_test})
    harness.config = '[checks]\ntests = "python3 -B -m unittest"'


def test_exec_lists_the_examples(harness):
    harness.script("tester", then=call("submit_examples", examples=[EXAMPLE]))
    harness.script("main", MEND)
    line = "Example for “double(4) gives 8” by the tester (Twice four): failed before, passes now"
    assert line in harness.sisyphus("exec", REQUEST).stderr


async def test_an_example_that_is_made_a_test_leaves_the_change_green(harness):
    harness.script("tester", call("submit_examples", examples=[EXAMPLE]), then=call("submit_examples", examples=[]))
    new_test = write("test_four.py", TEST.format(name="four", given=4, wanted=8))
    harness.script("main", MEND, "Done.", [intent(), new_test])
    driver = await harness.open()
    assert (await driver.turn(REQUEST)).status == "verified"
    driver.submit(ask_for_test(driver.evidence.proof.examples[0]))
    assert (await driver.rest()).status in ("verified", "passing") and not driver.all(ev.RoundStarted)


async def test_a_command_that_is_submitted_later_proves_the_fix(harness):
    submit = call("more_tools", tool="submit_examples", arguments={"examples": [EXAMPLE]})
    harness.script("main", [*MEND, call("bash", command=COMMAND)], "Done.", "I add no test.", [intent("fix"), submit])
    driver = await harness.open()
    assert (await driver.turn(REQUEST)).status == "unverified"
    driver.submit(ask_for_example(driver.evidence.claimed[0]))
    assert (await driver.rest()).status == "verified"
    assert [(example.by, example.after) for example in driver.evidence.proof.examples] == [("author", "passed")]
