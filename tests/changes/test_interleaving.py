"""Two changes to different lines of one text are both kept, however close they are."""

import random

from sisyphus_agents.workspace.files.diffs import interleaved


def test_changes_to_different_lines_are_both_kept():
    chance = random.Random(1)
    for _ in range(300):
        base = [f"line {n}\n" for n in range(chance.randint(2, 8))]
        split = chance.randrange(1, len(base))
        both = [chance.choice([line, "", line.upper()]) for line in base]
        ours, theirs = both[:split] + base[split:], base[:split] + both[split:]
        assert interleaved(*map("".join, (base, ours, theirs))) == "".join(both)


def test_what_has_no_one_answer_is_refused():
    assert interleaved("a\n", "a\nb\n", "a\nc\n") is None
    assert interleaved("a\nb\nc\n", "a\nb\nx\nc\n", "a\n") is None
    assert interleaved("a\n", "a\nb\n", "A") is None
