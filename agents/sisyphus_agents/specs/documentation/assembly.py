"""Joins sections into a document. Each lies between two comments, by which a later run finds it again."""

import re
from collections.abc import Sequence

from sisyphus_agents.protocol.text import count
from sisyphus_agents.specs.documentation.outline import folded, outline, with_fence_closed
from sisyphus_agents.specs.models import Spec
from sisyphus_agents.specs.report import Section

_OURS = "<!-- sisyphus:"
_END, _NOTE = f"{_OURS}end -->", f"{_OURS}note -->"
# A section never reaches over the start of another, should the user have deleted its end.
_MARKED = re.compile(rf"^{_OURS}section ([^\n]*) -->[ \t]*\n((?:(?!^{_OURS}section ).)*?)^{_END}", re.M | re.S)
_NOTES = re.compile(rf"^>.*{_NOTE}[ \t]*\n*", re.M)
_BREAK = re.compile(r"\r\n?|\n")


def assemble(spec: Spec, sections: Sequence[Section], old: str) -> str:
    passed = [one for one in sections if one.status == "passed"]
    whole = len(sections) == len(spec.boulders)
    # The old text is given up only where this run has all that it takes to replace it.
    if not old.strip() or (whole and (len(passed) == len(sections) or (passed and _MARKED.search(old)))):
        made = {one.name: one for one in sections}
        blocks = [_block(made.get(one.name, Section(one.name)), _body(old, one.name)) for one in spec.boulders]
        return "\n\n".join(filter(None, [f"# {spec.title}", _inert(spec.description.strip()), *blocks])) + "\n"
    for section in sections:
        old = _spliced(old, section, [one.name for one in spec.boulders])
    return old


def _spliced(text: str, section: Section, order: list[str]) -> str:
    span = _span(text, section.name)
    if section.status == "aborted" or (section.status == "flagged" and not (span or _MARKED.search(text))):
        return text
    block = _block(section, _body(text, section.name))
    if span:
        return text[: span[0]] + block + text[span[1] :]
    later = (span for name in order[order.index(section.name) + 1 :] if (span := _span(text, name)))
    if following := next(later, None):
        return f"{text[: following[0]]}{block}\n\n{text[following[0] :]}"
    return f"{text.rstrip()}\n\n{block}\n"


def _block(section: Section, earlier: str) -> str:
    heading, good = f"## {section.name}", _NOTES.sub("", earlier).strip()
    if section.status == "passed":
        draft = with_fence_closed(_inert(section.content))
        titled = any(one.line == 0 for one in outline(draft).headings)
        body = draft if titled else f"{heading}\n\n{draft}"
    elif section.status == "flagged":
        kept = " The text above is from before." if good not in ("", heading) else ""
        news = f"no draft met its criteria in {count(section.attempts, 'attempt')}."
        body = f"{good or heading}\n\n> **Flagged:** {news}{kept} {_NOTE}"
    else:
        body = earlier or f"{heading}\n\n> **Not written yet.** {_NOTE}"
    return f"{_OURS}section {_label(section.name)} -->\n\n{body}\n\n{_END}"


def _body(text: str, name: str) -> str:
    start, end = _span(text, name) or (0, 0)
    return (marked[2] if (marked := _MARKED.fullmatch(text[start:end])) else text[start:end]).strip("\n")


def _span(text: str, name: str) -> tuple[int, int] | None:
    """By its comments; in a document that lost them or never had them, by a heading of its name."""
    marked = list(_MARKED.finditer(text))
    if own := next((one for one in marked if folded(one[1]) == folded(_label(name))), None):
        return own.span()
    starts = [0, *(found.end() for found in _BREAK.finditer(text))]
    headings = [(starts[one.line], one) for one in outline(text).headings]
    free = [(at, one) for at, one in headings if not any(other.start() <= at < other.end() for other in marked)]
    # The title of the document may be the same, and is no section.
    named = sorted(((at, one) for at, one in free if folded(one.text) == folded(name)), key=lambda x: x[1].level == 1)
    if not named or (named[0][1].level == 1 and named[0] == headings[0]):
        return None
    start, heading = named[0]
    ends = [at for at, one in free if one.level <= heading.level] + [one.start() for one in marked] + [len(text)]
    return start, len(text[: min(end for end in ends if end > start)].rstrip())


def _label(name: str) -> str:
    return name.replace("&", "&amp;").replace(">", "&gt;")


def _inert(text: str) -> str:
    """A draft may quote a document like this one, and its comments must not pass for ours."""
    return text.replace(_OURS, "<!-- sisyphus ")
