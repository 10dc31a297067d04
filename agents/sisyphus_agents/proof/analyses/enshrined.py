"""Was a test taught to expect the traces of a fault, such as `TOTAL NaN`? Only text shows it, so it is a doubt."""

import re

from sisyphus_agents.languages import Source
from sisyphus_agents.languages.values import values_in
from sisyphus_agents.project.files import decoded
from sisyphus_agents.proof.changed_file import ChangedFile
from sisyphus_agents.proof.findings import finding
from sisyphus_agents.proof.inquiry import Answer, Inquiry
from sisyphus_agents.proof.roles import Role

# What a program prints where a value is missing. A snapshot of an object names such a field on purpose.
_TRACE = re.compile(
    r"""(?<!": )\b(NaN|undefined)\b|\[object Object\]|Invalid Date|<nil>|%!\w?\(|\(null\)| object at 0x"""
    r"|Traceback \(most recent|command not found|Segmentation fault"
)
_NOTHING = re.compile(r"\b(None|null|nil)\b")  # a trace only in a text, where a number stood


async def analyse(inquiry: Inquiry) -> list[Answer]:
    change = inquiry.change
    edited = [file for file in change.having(Role.TEST, Role.DATA) if file.old and file.new]
    code = "\n".join(decoded(file.new) for file in change.changed_code) if edited else ""
    answers: list[Answer] = []
    for file in edited if code else ():
        traces = [trace for trace in _new_traces(file) if trace not in code]
        if traces:
            text = f"a test now expects {traces[0]} in place of a value, and the changed code never mentions it"
            answers.append(finding("bent", file.place, text, about=traces[0], is_doubt=True))
    return answers


def _new_traces(file: ChangedFile) -> list[str]:
    """Return the traces in texts that have taken the place of others which began or ended in the same way."""
    old = _texts(file.old_source, file.old)
    new = _texts(file.new_source, file.new)
    replaced = [text for text in old - new if not _TRACE.search(text)]
    traces = []
    for text in sorted(new - old) if replaced else ():
        match = _TRACE.search(text)
        if match and (not file.new_source or any(_fits(match, earlier) for earlier in replaced)):
            traces.append(match[0].strip())
        elif (match := _NOTHING.search(text)) and any(_stands_for_a_number(match, earlier) for earlier in replaced):
            traces.append(match[0])
    return traces


def _texts(source: Source | None, data: bytes | None) -> set[str]:
    """Return the strings of a file of tests, or the lines of a file of expected values."""
    if source is None:
        return set(decoded(data).splitlines())
    titles = {test.title for test in source.tests}
    return set(values_in(source.tree.tokens)) - titles


def _fits(trace: re.Match[str], earlier: str) -> bool:
    start = trace.string[: trace.start()]
    end = trace.string[trace.end() :]
    return bool(start or end) and earlier.startswith(start) and earlier.endswith(end)


def _stands_for_a_number(nothing: re.Match[str], earlier: str) -> bool:
    """A field of JSON may well become null, so it does not count."""
    start = nothing.string[: nothing.start()]
    end = nothing.string[nothing.end() :]
    was = earlier.removeprefix(start).removesuffix(end)
    return _fits(nothing, earlier) and not start.endswith('": ') and bool(re.fullmatch(r"-?\d[\d.,]*", was))
