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
    """Return the document with this run's sections in it: written anew, or spliced into the `old` text."""
    if not old.strip() or _can_replace(old, spec, sections):
        made = {section.name: section for section in sections}
        names = [boulder.name for boulder in spec.boulders]
        blocks = [_block(made.get(name, Section(name)), _body(old, name)) for name in names]
        return "\n\n".join(filter(None, [f"# {spec.title}", _inert(spec.description.strip()), *blocks])) + "\n"
    for section in sections:
        old = _spliced(old, section, [boulder.name for boulder in spec.boulders])
    return old


def _can_replace(old: str, spec: Spec, sections: Sequence[Section]) -> bool:
    """Return whether the run covered every section, and either all passed or the old text has our marks."""
    if len(sections) != len(spec.boulders):
        return False
    passed = [section.status == "passed" for section in sections]
    return all(passed) or (any(passed) and bool(_MARKED.search(old)))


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
    """Return where a section lies in the text: between its comments, or else under a heading of its name."""
    marked = list(_MARKED.finditer(text))
    for section in marked:
        if folded(section[1]) == folded(_label(name)):
            return section.span()
    return _span_by_heading(text, name, marked)


def _span_by_heading(text: str, name: str, marked: list[re.Match[str]]) -> tuple[int, int] | None:
    """Return the text from the heading of this name to the next of its rank, or to the next marked section."""
    line_starts = [0, *(found.end() for found in _BREAK.finditer(text))]
    headings = outline(text).headings
    unmarked = [heading for heading in headings if not _is_inside(line_starts[heading.line], marked)]
    named = [heading for heading in unmarked if folded(heading.text) == folded(name)]
    if not named:
        return None
    own = min(named, key=lambda heading: heading.level == 1)
    if own.level == 1 and own == headings[0]:  # the document's title may have the same name, and is no section
        return None
    start = line_starts[own.line]
    boundaries = [line_starts[heading.line] for heading in unmarked if heading.level <= own.level]
    boundaries += [section.start() for section in marked]
    end = min((boundary for boundary in boundaries if boundary > start), default=len(text))
    return start, len(text[:end].rstrip())


def _is_inside(offset: int, sections: list[re.Match[str]]) -> bool:
    return any(section.start() <= offset < section.end() for section in sections)


def _label(name: str) -> str:
    return name.replace("&", "&amp;").replace(">", "&gt;")


def _inert(text: str) -> str:
    """A draft may quote a document like this one, and its comments must not pass for ours."""
    return text.replace(_OURS, "<!-- sisyphus ")
