"""The command with which anybody can repeat a proof."""

import re
import shlex

from sisyphus_agents.protocol.records import Evidence

_GIVEN_CHECK = re.compile(r"check( \d+)?")  # the names of those that `--check` adds


def given_checks(evidence: Evidence) -> tuple[str, ...]:
    """Return the commands of the checks that came from the command line, and that no file of the project names."""
    return tuple(check.command for check in evidence.checks if _GIVEN_CHECK.fullmatch(check.name))


def check_command(base: str, evidence: Evidence) -> str:
    words = ["sisyphus", "check", *(["--base", base[:12]] if base else [])]
    for command in given_checks(evidence):
        words += ["--check", command]
    if evidence.proof and evidence.proof.waived:
        words.append("--allow-failing")
    for finding in evidence.findings:
        if not finding.is_open:
            words += ["--waive", finding.id]
    return shlex.join(words)
