"""The switches by which a run would rewrite its own snapshots, or pick its tests by an earlier run.

Runners that we know have them taken away. In a command that starts no such runner, they are a flaw of its report.
"""

import re

from sisyphus_agents.checks.kinds import Flaw

_VERBS = ("UPDATE", "REGEN", "REGENERATE", "OVERWRITE", "ACCEPT", "RECORD")
_NOUNS = ("SNAPSHOT", "SNAPSHOTS", "SNAPS", "GOLDEN", "GOLDENS", "GOLDEN_FILES", "EXPECT", "EXPECTED", "BASELINES")
SNAPSHOT_VARIABLES = (
    *(f"{verb}_{noun}" for verb in _VERBS for noun in _NOUNS),
    *(f"{noun}_{verb}" for verb in _VERBS for noun in _NOUNS),
    *("BLESS", "INSTA_UPDATE", "INSTA_FORCE_PASS", "TRYBUILD", "TRYCMD", "TAP_SNAPSHOT", "EXPECTTEST_ACCEPT"),
)
SNAPSHOT_FLAGS = (
    *("--update-snapshot", "--update-snapshots", "--updateSnapshot", "--snapshot-update", "--test-update-snapshots"),
    *("--update-golden", "--update-goldens", "--bless"),
)
_PICKING_FLAGS = ("--last-failed", "--only-failures", "--onlyFailures", "--onlyChanged", "--rerun-failed", "--testmon")

_SETS_VARIABLE = re.compile(rf"""\b({"|".join(SNAPSHOT_VARIABLES)})=["']?(?!0\b|false|no)\w""")


def flaw_of(command: str) -> Flaw | None:
    """Return why a run of this command, as it is written, would prove nothing."""
    flags = {word.partition("=")[0] for word in command.split()}
    if _SETS_VARIABLE.search(command) or flags.intersection(SNAPSHOT_FLAGS):
        return "rewrites-snapshots"
    return "picks-tests" if flags.intersection(_PICKING_FLAGS) else None
