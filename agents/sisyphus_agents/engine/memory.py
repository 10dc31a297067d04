"""The instruction files in force, for `/memory`. An agent hears of a change by a message, so its cache holds."""

import codecs
from pathlib import Path

from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.config.paths import seen_from
from sisyphus_agents.loop.instructions import Instructions
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.context import InstructionFile
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.limits import RESULT_BYTES
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import clip, encodable


def files(runtime: Runtime) -> list[InstructionFile]:
    """The project's come first."""
    top, root = runtime.top, runtime.workspace.root
    finder = Instructions(runtime.config, top.workspace.secrets, root)
    found = finder.applying(top.cwd)
    for path in sorted(
        {*top.instructed} - {one.path for one in found}
    ):  # shown once it worked on a file that they cover
        found += finder.read_again(path)
    texts: dict[Path, str | None] = {one.path: one.text for one in found} | dict.fromkeys(finder.unwritten())
    listed = [
        InstructionFile(str(path), _name(path, root), not path.is_relative_to(root), text)
        for path, text in texts.items()
    ]
    return sorted(listed, key=lambda file: (file.is_own, file.text is None))


def add_line(runtime: Runtime, path: str, line: str) -> None:
    file = _find(runtime, path)
    if not (line := encodable(" ".join(line.split()).removeprefix("- "))):
        raise Refusal("There is nothing to add.")
    try:
        old = b"" if file.text is None else Path(path).read_bytes()
        if old.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise Refusal(f"{file.name} is not UTF-8. Save it as UTF-8, and add the line again.")
        end = b"\r\n" if b"\r\n" in old else b"\n"
        is_open = old.removeprefix(codecs.BOM_UTF8) and not old.endswith(b"\n")
        write_atomically(Path(path), old + end * bool(is_open) + f"- {line}".encode() + end)
    except OSError as error:
        raise Refusal(f"Cannot write {file.name}: {error.strerror}.") from None
    runtime.emit(ev.Notice(f"Added to {file.name}: {line}"))
    _tell(runtime, f"The user added this to the instructions in {file.name}. It holds from now on:\n- {line}")


def reload(runtime: Runtime, path: str) -> None:
    file = _find(runtime, path)
    runtime.emit(ev.Notice(f"{file.name} holds as you saved it, from the agent's next step."))
    text = clip(file.text or "(nothing)", RESULT_BYTES, f"Read {path} for the rest.")
    _tell(runtime, f"The user edited {file.name}. In place of what it said before, it now says:\n\n{text}")


def _find(runtime: Runtime, path: str) -> InstructionFile:
    if not (file := next((file for file in files(runtime) if file.path == path), None)):
        raise Refusal(f"{path} is not among the instruction files in force. `sisyphus doctor` says why.")
    return file


def _tell(runtime: Runtime, news: str) -> None:
    """Those that have not begun read the file itself."""
    for id in (MAIN, *(id for id, lane in runtime.state.lanes.items() if lane.live)):
        agent = runtime.agents.get(id)
        if agent and agent.spec.context != "none" and runtime.thread(agent).history:
            runtime.tell(id, "context", news)


def _name(path: Path, root: Path) -> str:
    is_at_home = not path.is_relative_to(root) and path.is_relative_to(Path.home())
    return encodable(f"~/{path.relative_to(Path.home())}" if is_at_home else seen_from(root, path))
