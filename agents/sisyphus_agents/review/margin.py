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
    """A line that has changed since the proof loses its mark, and its finding goes to the file."""
    name = encodable(diff.file.path)
    findings = [one for one in evidence.findings if one.path == name]
    coverage = [one for one in evidence.proof.coverage if one.path == name] if evidence.proof else []
    if not (findings or coverage):
        return diff
    since = _edits_since(objects, diff.file.path, current, evidence)

    def now(line: int) -> int:
        return lines.new_line(since, line) if since is not None and line else 0

    return replace(
        diff,
        ran=tuple(filter(None, (now(line) for one in coverage for line in one.hit))),
        missed=tuple(filter(None, (now(line) for one in coverage for line in one.missed))),
        findings=tuple(replace(one, line=now(one.line)) for one in findings),
    )


def _edits_since(objects: Objects, path: str, current: Version | None, evidence: Evidence) -> list[lines.Edit] | None:
    """None where they are not known."""
    trees = [check.tree for check in evidence.checks] + [evidence.proof.reviewed_tree if evidence.proof else ""]
    if tree := next(filter(None, trees), None):
        with suppress(GitError):  # the snapshot lacks the file, or is no longer kept
            proved = objects.git("rev-parse", "--verify", "-q", f"{tree}:{path}").decode().strip()
            return lines.edits(objects, Version(proved, FILE), current)
    return None if evidence.stale else []
