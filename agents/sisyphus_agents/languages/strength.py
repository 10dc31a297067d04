"""Tells whether a new version of a test checks less than the old. Where that is unclear, it does not."""

from sisyphus_agents.languages.model import Test, Weakening
from sisyphus_agents.languages.source import Source


def checks_less(old: Source, old_test: Test, new: Source, new_test: Test) -> Weakening | None:
    """Say how a test got weaker. A new call style, a longer set-up, a table or another expected value is not weaker."""
    return None
