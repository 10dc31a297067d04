"""A report as one line of JSON."""

import json

import msgspec

from sisyphus_agents.protocol.records import Check
from sisyphus_agents.protocol.report import Report

_ONLY_DURING_THE_RUN = ("output_file", "tree", "signature")


def render(report: Report) -> str:
    """It is ASCII, so that no reader takes one of its characters for the end of a line."""
    result = {
        "type": "result",
        "status": report.status,
        "reason": report.reason,
        "commit": report.commit,
        "is_committed": report.is_committed,
        "base": report.base,
        "command": report.command,
        "proof": report.proof,
        "checks": [_fields_of(check) for check in report.evidence.checks],
    }
    return json.dumps(msgspec.to_builtins(result), separators=(",", ":"))


def _fields_of(check: Check) -> dict[str, object]:
    """Every field is there, also an empty output."""
    return {name: value for name, value in msgspec.structs.asdict(check).items() if name not in _ONLY_DURING_THE_RUN}
