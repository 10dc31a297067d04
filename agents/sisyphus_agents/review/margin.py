"""Sets what the proof says of a file at the lines where that now stands."""

from contextlib import suppress

from msgspec.structs import replace

from sisyphus_agents.changes.objects import FILE, Objects
from sisyphus_agents.git.run import GitError
from sisyphus_agents.protocol.diffs import FileDiff
from sisyphus_agents.protocol.files import Version
from sisyphus_agents.protocol.records import Evidence
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.review import lines


def with_proof(objects: Objects, diff: FileDiff, current: Version | None, evidence: Evidence) -> FileDiff:
    """Add to a file's diff its findings and the lines that tests ran or missed, at today's line numbers.

    A line that has changed since the proof loses its mark, and its finding goes to the file as a whole.
    """
    name = encodable(diff.file.path)
    findings = [finding for finding in evidence.findings if finding.path == name]
    hit: list[int] = []
    missed: list[int] = []
    for coverage in evidence.proof.coverage if evidence.proof else ():
        if coverage.path == name:
            hit += coverage.hit
            missed += coverage.missed
    if not (findings or hit or missed):
        return diff
    since = _edits_since(objects, diff.file.path, current, evidence)

    def now(line: int) -> int:
        """Return a line's present number, or 0 if it has changed."""
        return lines.new_line(since, line) if since is not None and line else 0

    return replace(
        diff,
        ran=tuple(filter(None, map(now, hit))),
        missed=tuple(filter(None, map(now, missed))),
        findings=tuple(replace(finding, line=now(finding.line)) for finding in findings),
    )


def _edits_since(objects: Objects, path: str, current: Version | None, evidence: Evidence) -> list[lines.Edit] | None:
    """None where they are not known."""
    trees = [check.tree for check in evidence.checks] + [evidence.proof.reviewed_tree if evidence.proof else ""]
    if tree := next(filter(None, trees), None):
        with suppress(GitError):  # the snapshot lacks the file, or is no longer kept
            proved = objects.git("rev-parse", "--verify", "-q", f"{tree}:{path}").decode().strip()
            return lines.edits(objects, Version(proved, FILE), current)
    return None if evidence.stale else []
