"""The body of a pull request. The report stands between two marks, so that shipping again replaces it alone."""

import re

from msgspec.structs import replace

from sisyphus_agents.proof.render import markdown
from sisyphus_agents.proof.render.markdown_text import sentence
from sisyphus_agents.protocol.report import Report

_OPENING = "<!-- sisyphus: the report begins -->"
_CLOSING = "<!-- sisyphus: the report ends -->"
_REPORT = re.compile(rf"(?ms)^{_OPENING}\r?$.*^{_CLOSING}(?=\r?$)")
_DESCRIBED_PARAGRAPHS = 8
_PARAGRAPH_LENGTH = 1_000


def description(commit_message: str) -> str:
    """Return the body of a commit's message as Markdown. A model may have written it, so it stays text."""
    body = commit_message.strip().partition("\n")[2]
    paragraphs = [text.strip() for text in re.split(r"\n\s*\n|\n(?=[-*] )", body) if text.strip()]
    return "\n\n".join(map(_paragraph, paragraphs[:_DESCRIBED_PARAGRAPHS]))


def with_report(body: str, report: Report) -> str:
    """Put the report in place of the one that a body has, or else at its end."""
    found = _REPORT.search(body)
    before, after = (body[: found.start()], body[found.end() :]) if found else (body, "")
    room = markdown.MOST_BYTES - len(f"{before}{after}".encode(errors="replace"))
    parts = [before.strip(), _OPENING, markdown.render(_without_local_paths(report), room), _CLOSING, after.strip()]
    return "\n\n".join(filter(None, parts)) + "\n"


def _paragraph(text: str) -> str:
    if text.startswith(("- ", "* ")):
        return f"- {sentence(text[2:], _PARAGRAPH_LENGTH)}"
    return sentence(text, _PARAGRAPH_LENGTH)


def _without_local_paths(report: Report) -> Report:
    """A screenshot lies on this machine, where no reviewer can open it."""
    examples = tuple(replace(example, screenshot="", screenshot_before="") for example in report.proof.examples)
    return replace(report, evidence=replace(report.evidence, proof=replace(report.proof, examples=examples)))
