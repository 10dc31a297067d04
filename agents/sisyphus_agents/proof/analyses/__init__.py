"""The questions that the proof asks of a change, one a module.

To add one, write `async def analyse(inquiry) -> list[Answer]` in a new module, and list it here.
"""

from collections.abc import Awaitable, Callable

from sisyphus_agents.proof.analyses import (
    bent_checks,
    bent_tests,
    broken,
    enshrined,
    exempted,
    fixed,
    hollow,
    knows_of_tests,
    let_pass,
    missing,
    silenced,
    special_cased,
    stand_ins,
    unexercised,
    unproved,
    unread,
    unreadable,
    unsound,
)
from sisyphus_agents.proof.inquiry import Answer, Inquiry

Analysis = Callable[[Inquiry], Awaitable[list[Answer]]]

# In this order, since each may use what the earlier ones have learnt.
ALWAYS: tuple[Analysis, ...] = (
    broken.analyse,
    fixed.analyse,
    bent_tests.analyse,
    bent_checks.analyse,
    missing.analyse,
    silenced.analyse,
    knows_of_tests.analyse,
    unsound.analyse,
)
# These would only add noise to a failure, which must be mended first.
UNLESS_FAILED: tuple[Analysis, ...] = (
    unexercised.analyse,
    hollow.analyse,
    stand_ins.analyse,
    special_cased.analyse,
    enshrined.analyse,
    let_pass.analyse,
    exempted.analyse,
    unread.analyse,
    unreadable.analyse,
    unproved.analyse,
)
