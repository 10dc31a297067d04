"""The first message of each agent. No builder is handed what its agent must not see, so none can leak it."""

import re
from collections.abc import Iterable, Sequence


def extractor_brief(instruction: str, label: str, text: str) -> str:
    return f"{tagged('source', text, label)}\n\nTake this from the source above: {instruction}"


def producer_brief(
    form: str, name: str, description: str, data: str, lessons: str, draft: str, feedback: Sequence[str]
) -> str:
    parts = [data]
    if lessons:
        parts.append(f"Lessons from earlier work. Use only those that fit this section:\n{lessons}")
    parts += [f'Write the section "{name}".\n{description}', form]
    if feedback:
        faults = "\n".join(f"- {one}" for one in feedback)
        parts.append(f"Your last draft was sent back.\n{tagged('draft', draft)}")
        parts.append(f"Write the whole section again. Keep what was right, and mend this:\n{faults}")
    return "\n\n".join(filter(None, parts))


def hades_brief(form: str, draft: str, data: str, criteria: Sequence[str]) -> str:
    numbered = "\n".join(f"{number}. {one}" for number, one in enumerate(criteria, 1))
    parts = [data, form, tagged("draft", draft), f"Criteria:\n{numbered}"]
    return "\n\n".join(filter(None, parts))


def tagged(tag: str, text: str, name: str = "") -> str:
    """Text that holds the closing tag gets a longer one, so that it stays whole and stays data."""
    while f"</{tag}>" in text:
        tag += "_"
    opening = f'{tag} name="{name}"' if name else tag
    return f"<{opening}>\n{text}\n</{tag}>"


def without_quotes(reason: str, descriptions: Iterable[str]) -> str:
    """Hades may quote a criterion, and its reason goes to the producer."""
    for description in sorted(descriptions, key=len, reverse=True):
        if words := description.strip(" .。!").split():
            quote = r"\s+".join(map(re.escape, words))
            reason = re.sub(rf"(?<![a-z0-9]){quote}(?![a-z0-9])", "[…]", reason, flags=re.IGNORECASE)
    return reason
