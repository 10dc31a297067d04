"""The words that report an undo, a redo or a rewind, in every front end."""

from sisyphus_agents.protocol.commands import Rewind, Undo
from sisyphus_agents.protocol.records import Change, Restoration
from sisyphus_agents.protocol.text import count

_MEANS = {"command": ", in a command", "background": ", in a job", "check": ", in a check"}


def authorship(name: str, change: Change) -> str:
    """Return who made a change and how, given the name to show for its agent."""
    return name + _MEANS.get(change.how, "")


def restoration_text(request: Undo | Rewind, done: Restoration) -> str:
    if done.stuck:
        return f"No file of “{done.title}” could be restored, so nothing was changed."
    verb = "Went back to before" if isinstance(request, Rewind) else "Redid" if request.redo else "Undid"
    files = count(len(done.changes), "file")
    return f"{verb} “{done.title}”: {f'the chat and {files}' if done.conversation else files}."
