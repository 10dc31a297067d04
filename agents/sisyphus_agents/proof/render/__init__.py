"""A report in each of its formats, one module a format. Names and output stay text in all of them."""

from collections.abc import Callable

from sisyphus_agents.proof.render import github, json, markdown, text
from sisyphus_agents.protocol.report import Report, ReportFormat
from sisyphus_agents.protocol.text import encodable, printable

_RENDERERS: dict[ReportFormat, Callable[[Report], str]] = {
    "text": text.render,
    "json": json.render,
    "markdown": markdown.render,
    "github": github.render,
}


def render(report: Report, format: ReportFormat) -> str:
    """Return the report, fit to be printed in a terminal."""
    return printable(encodable(_RENDERERS[format](report)))
