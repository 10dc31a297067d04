"""Writes what the reviewer is told: the request, the change, and enough of the work's history to be fair."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from sisyphus_agents.loop import wording
from sisyphus_agents.orchestration.users_words import quoted
from sisyphus_agents.project.files import decoded, is_documentation
from sisyphus_agents.proof.render.text import evidence_text
from sisyphus_agents.protocol.files import Texts
from sisyphus_agents.protocol.plans import plan_text
from sisyphus_agents.protocol.proof_notes import first_few
from sisyphus_agents.protocol.records import Evidence, Plan
from sisyphus_agents.protocol.text import clip, fenced
from sisyphus_agents.workspace.files.diffs import unified

_DIFF_BYTES = 80_000
_FILE_BYTES = 30_000
_PART_BYTES = 8_000
_MOST_FINDINGS = 50
_SMALL_DIFF_BYTES = 4_000  # such a change is sent whole, even if most of it was read before

Versions = Mapping[str, bytes | None]  # by path; None for a file that is not there


@dataclass(frozen=True)
class Revert:
    """A file before and after the user reverted a part of it."""

    path: str
    before: bytes | None
    after: bytes | None


@dataclass(frozen=True)
class Background:
    """What happened around a change. Nothing is known of one that was made outside a session."""

    plan: Plan | None = None  # that the user approved
    reverted: Sequence[Revert] = ()  # the latest first
    refused: Sequence[str] = ()
    commands: Sequence[str] = ()  # that the author ran
    merged: Versions = field(default_factory=dict)  # files as a merge left them, before the author went on
    reviewed: Versions = field(default_factory=dict)  # files as the last review read them
    earlier_defects: Sequence[str] = ()  # that the last review reported


@dataclass
class _Diff:
    text: str = ""
    merged: list[str] = field(default_factory=list)  # the files in which a merge's part is left out
    reviewed: list[str] = field(default_factory=list)  # those in which the part that was read before is left out


@dataclass(frozen=True)
class Brief:
    texts: Texts
    evidence: Evidence
    words: Sequence[str]
    claim: str
    background: Background
    is_hidden: Callable[[str], bool]  # of a path

    def text(self, room: int) -> str:
        """Return the brief, with at most `room` bytes of the diff. Blocks."""
        background, diff = self.background, self._diff()
        findings = enumerate(self.evidence.findings[:_MOST_FINDINGS], 1)
        measured = evidence_text(replace(self.evidence, claimed=()), with_findings=False)
        reverted = "".join(self._file_diff(revert.path, revert.before, revert.after) for revert in background.reverted)
        plan = plan_text(background.plan) if background.plan else ""
        sections = {
            "The user's own words, oldest first; what earlier ones asked for may be done already": (
                quoted(self.words) or "None are known."
            ),
            "The last plan that the user approved": clip(plan, _PART_BYTES),
            "What the user reverted, and so does not want unless they have asked for it since": (
                reverted and fenced(clip(reverted, _PART_BYTES), "diff")
            ),
            "What the user did not allow": wording.bullets(background.refused[-10:]),
            "The change": fenced(clip(diff.text, min(_DIFF_BYTES, room), "Read the files for the rest."), "diff"),
            "Left out of that diff": _left_out(diff),
            "Defects of the last review; report again each that still stands": wording.bullets(
                background.earlier_defects
            ),
            "What the program measured": measured,
            "The examples that it ran": wording.examples_text(self.evidence),
            "The program's findings": "\n".join(f"{number}. {finding.sentence}" for number, finding in findings),
            "Commands that the author ran": wording.bullets(background.commands[-20:]),
            "The author's answer, which is only a claim": self.claim and fenced(clip(self.claim, _PART_BYTES)),
        }
        return wording.sections_text(sections)

    def _diff(self) -> _Diff:
        whole = self._diff_leaving_out({})
        if len(whole.text) <= _SMALL_DIFF_BYTES:
            return whole
        follow_up = self._diff_leaving_out(self.background.reviewed)
        return follow_up if follow_up.text else whole

    def _diff_leaving_out(self, reviewed: Versions) -> _Diff:
        """Each file starts from whichever earlier version is nearest to what it holds now."""
        diff = _Diff()
        for path, (old, new) in sorted(self.texts.items(), key=lambda item: is_documentation(item[0])):
            shortest = self._file_diff(path, old, new)
            noted_in = None
            for versions, paths in ((self.background.merged, diff.merged), (reviewed, diff.reviewed)):
                if path in versions and len(text := self._file_diff(path, versions[path], new)) < len(shortest):
                    shortest = text
                    noted_in = paths
            if noted_in is not None:
                noted_in.append(path)
            diff.text += clip(shortest, _FILE_BYTES, "Read the file for the rest.")
        return diff

    def _file_diff(self, path: str, old: bytes | None, new: bytes | None) -> str:
        if old == new:
            return ""
        if self.is_hidden(path) or b"\0" in (old or b"") + (new or b""):
            return f"{path} changed; it is secret or binary.\n"
        return unified(path, None if old is None else decoded(old), decoded(new))


def _left_out(diff: _Diff) -> str:
    lines = []
    if diff.merged:
        lines.append(f"What a merge brought, which is not the author's work, in: {first_few(diff.merged)}")
    if diff.reviewed:
        lines.append(f"The part of this change that an earlier review has read, in: {first_few(diff.reviewed)}")
    return wording.bullets(lines)
