"""What a proof tells beside its findings, in the same words on every front end."""

from collections.abc import Sequence

from sisyphus_agents.protocol.proof import Proof

_LISTED = 15
_SEEN_AT_A_GLANCE = 3


def _limits_of(proof: Proof) -> list[str]:
    """Return a line for each thing that the verdict does not speak for."""
    lines = []
    if proof.related_only:
        lines.append("Only the tests that reach the change ran: the whole suite would not fit its time limit.")
    if proof.not_measured:
        lines.append(unmeasured_note(proof.not_measured))
    lines += [f"Not measured: {spot.sentence}" for spot in proof.blind_spots]
    lines += [f"Not run: {text}" for text in proof.not_run]
    return lines


def notes_of(proof: Proof) -> list[str]:
    """Return what was not measured or run, and then what is shown though it is no finding."""
    remarks = [f"Noted: {remark.sentence}" for remark in proof.remarks[:_LISTED]]
    if more := len(proof.remarks) - len(remarks):
        remarks.append(f"Noted: {more:,} more")
    return [*_limits_of(proof), *remarks]


def unmeasured_note(paths: Sequence[str]) -> str:
    """The number of many comes first, since a narrow panel cuts the line short."""
    number = f" ({len(paths):,} files)" if len(paths) > _SEEN_AT_A_GLANCE else ""
    return f"Not measured{number}: {first_few(paths)}"


def first_few(names: Sequence[str]) -> str:
    more = len(names) - _LISTED
    return ", ".join(names[:_LISTED]) + (f" and {more:,} more" if more > 0 else "")
