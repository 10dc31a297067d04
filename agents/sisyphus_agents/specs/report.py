"""What happened to each boulder, and the report that is written beside the document."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec


class Failure(msgspec.Struct, frozen=True):
    attempt: int
    check: str
    criterion: str  # its description, which is for the user alone
    message: str  # what the producer was told


class Section(msgspec.Struct):
    name: str
    content: str = ""  # the latest draft
    attempts: int = 0
    status: Literal["passed", "flagged", "aborted"] = "aborted"
    failures: list[Failure] = []
    reason: str = ""  # why it was flagged or aborted


class Report(msgspec.Struct, frozen=True, rename="camel"):
    title: str
    started_at: str
    completed_at: str
    total_boulders: int
    passed_clean: int
    passed_after_climb: int
    flagged: int
    aborted: int
    boulders: list[Section]

    @classmethod
    def of(cls, title: str, started_at: str, sections: list[Section]) -> "Report":
        attempts = [one.attempts for one in sections if one.status == "passed"]
        statuses, clean = [one.status for one in sections], attempts.count(1)
        counts = len(sections), clean, len(attempts) - clean, statuses.count("flagged"), statuses.count("aborted")
        return cls(title, started_at, now(), *counts, sections)

    def summary(self) -> str:
        others = [f"{n} {what}" for n, what in ((self.flagged, "flagged"), (self.aborted, "aborted")) if n]
        return ", ".join([f"{self.passed_clean + self.passed_after_climb} of {self.total_boulders} passed", *others])

    def encoded(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def report_path(output: Path) -> Path:
    return output.with_name(f"{output.stem}-report.json")
