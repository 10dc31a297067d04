"""A report as GitHub Actions' workflow commands, which become annotations on the changed lines."""

from sisyphus_agents.proof.render.failures import failure_outputs
from sisyphus_agents.protocol.proof import GREEN, Finding
from sisyphus_agents.protocol.report import Report

_IN_A_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_A_PROPERTY = _IN_A_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def render(report: Report) -> str:
    """Every line is a command, since in any other line a test's name could start one."""
    lines = [_annotation(finding) for finding in report.evidence.findings]
    lines += [_command("error", output, title=name) for name, output in failure_outputs(report) if output]
    lines.append(_command("notice" if report.status in GREEN else "error", report.sentence, title="sisyphus"))
    return "\n".join(lines)


def as_plain_log(text: str) -> str:
    """Return text in which the runner finds no command, of the present form or of the old one."""
    lines = (f"| {line}" if line.lstrip().startswith("::") else line for line in text.splitlines())
    return "\n".join(lines).replace("##[", "## [")


def _annotation(finding: Finding) -> str:
    level_while_open = "error" if finding.fails else "warning"
    level = level_while_open if finding.is_open else "notice"
    line = str(finding.line) if finding.path and finding.line else ""
    return _command(level, f"{finding.sentence} [{finding.id}]", file=finding.path, line=line, title=finding.kind)


def _command(level: str, message: str, **properties: str) -> str:
    given = ",".join(f"{name}={value.translate(_IN_A_PROPERTY)}" for name, value in properties.items() if value)
    return f"::{level} {given}::{message.translate(_IN_A_MESSAGE)}"
