"""Lessons: feedback that turned a failing draft into a passing one, kept for later producers."""

import contextlib
import hashlib
import math
import re
import time
from collections.abc import Iterable
from pathlib import Path

import msgspec

from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.specs.models import Boulder
from sisyphus_agents.specs.report import Failure

PROMPT_CHARACTERS = 2000
KEPT = 200  # in each folder
_HALF_LIFE = 30 * 86_400


class Lesson(msgspec.Struct):
    text: str
    tags: frozenset[str]
    learned: float  # Unix time
    uses: int = 0

    def weight(self) -> float:
        return math.pow(0.5, max(0.0, time.time() - self.learned) / _HALF_LIFE) * math.log2(2 + max(0, self.uses))


class Lessons:
    """A file each, so that runs side by side need no lock. Its methods block."""

    def __init__(self, folder: Path, layer: str) -> None:
        self._own, self._global = folder / "layers" / layer, folder / "global"

    def choose(self, boulder: Boulder) -> str:
        """The best that share a tag with the boulder, a line each. Being chosen counts as a use."""
        tags = _subject(boulder) | {f"check:{one.check}" for one in boulder.criteria}
        kin = [(path, one) for path, one in (_read(self._own) | _read(self._global)).items() if one.tags & tags]
        lines, room = [], PROMPT_CHARACTERS
        for path, lesson in sorted(kin, key=lambda pair: -len(pair[1].tags & tags) * pair[1].weight()):
            if len(line := f"- {lesson.text}") < room:
                lines.append(line)
                room -= len(line) + 1
                lesson.uses += 1
                write_atomically(path, msgspec.json.encode(lesson))
        return "\n".join(lines)

    def learn(self, boulder: Boulder, failures: Iterable[Failure]) -> None:
        """What Hades said holds in any layer, but only for its subject. What a check found holds for that check."""
        for failure in {(one.check, one.criterion): one for one in failures}.values():
            judged = failure.check == "custom"
            folder = self._global if judged else self._own
            text = (
                f'A draft of "{headline(boulder.name)}" passed once this was mended: {headline(failure.message, 500)}'
            )
            tags = _subject(boulder) | (set() if judged else {f"check:{failure.check}"})
            # A criterion has one lesson, its latest.
            key = msgspec.json.encode([boulder.name, failure.check, failure.criterion])
            path, known = folder / f"{hashlib.sha256(key).hexdigest()[:16]}.json", _read(folder)
            known[path] = Lesson(text, frozenset(tags), time.time(), known[path].uses if path in known else 0)
            write_atomically(path, msgspec.json.encode(known.pop(path)))
            for weakest, _ in sorted(known.items(), key=lambda pair: -pair[1].weight())[KEPT - 1 :]:
                weakest.unlink(missing_ok=True)


def _subject(boulder: Boulder) -> set[str]:
    name = boulder.name.casefold()
    return {name, *re.findall(r"\w{4,}", name)}


def _read(folder: Path) -> dict[Path, Lesson]:
    lessons = {}
    for path in folder.glob("*.json"):
        with contextlib.suppress(FileNotFoundError, ValueError, msgspec.DecodeError):  # just dropped, or damaged
            lessons[path] = msgspec.json.decode(path.read_bytes(), type=Lesson)
    return lessons
