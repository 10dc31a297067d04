"""A spec made ready to run: its sources read, and all refused that can be refused without a session."""

import os
from pathlib import Path

from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.paths import real_path
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.limits import FILE_BYTES
from sisyphus_agents.protocol.records import Mode
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.specs.layers import Layer, load_layer
from sisyphus_agents.specs.models import Boulder, Spec, unknown
from sisyphus_agents.specs.report import report_path
from sisyphus_agents.specs.sources import File, Sources
from sisyphus_agents.specs.validation import load_spec, refusal
from sisyphus_agents.workspace.files.textfile import TextFile
from sisyphus_agents.workspace.secrets import Secrets


class Order(Data, frozen=True):
    """What the user asked to run. Paths start from the current folder."""

    spec: Path
    section: str | None = None
    output: Path | None = None
    loaded: Spec | None = None  # where the file has been read already, or is not written yet


class Load(Data, frozen=True):
    """A boulder with its files, by the instruction that they came under."""

    boulder: Boulder
    stack: list[tuple[str, list[File]]]

    @property
    def files(self) -> list[File]:
        return [file for _, files in self.stack for file in files]


class SpecRun(Data, frozen=True):
    spec: Spec
    layer: Layer
    loads: list[Load]
    output: Path  # as named, so that the gate judges both the name and what it leads to
    warnings: list[str]

    @property
    def report(self) -> Path:
        return report_path(self.output)


def prepare(order: Order, config: Config, mode: Mode) -> SpecRun:
    """Blocks, and raises UsageError."""
    cwd, secrets = config.places.cwd, Secrets(config)
    path = cwd / order.spec
    spec = order.loaded or load_spec(path, str(order.spec))
    wanted = _chosen(spec, order.section)
    named = order.output or Path(os.path.expanduser(spec.output))
    if os.path.isdir(cwd / named) or not named.name or (not order.output and spec.output.endswith("/")):
        raise refusal(str(order.spec), [f"output: {named} is a folder. Name a file."])
    problems = []
    for target in (named, report_path(named)):
        real = real_path(cwd / target)
        # The user's own --output is left to the gate; a spec may come from a stranger.
        if mode != "full" and not order.output and not real.is_relative_to(cwd):
            problem = "lies outside the current folder, where a spec writes only with --permissions full."
        elif mode != "full" and secrets.is_secret(cwd / target):
            problem = "is a secret, which a spec replaces only with --permissions full."
        else:
            problem = "is the spec itself." if str(real) == os.path.realpath(path) else _unwritable(real)
        if problem:
            problems.append(f"output: {target} {problem}")
            break
    ours = {os.path.realpath(cwd / target) for target in (named, report_path(named))}
    base = cwd if spec.base_dir is None else path.parent / os.path.expanduser(spec.base_dir)
    sources, loads = Sources(base, lambda file: mode != "full" and secrets.is_secret(file), ours), []
    for index, boulder in wanted:
        loads.append(Load(boulder, []))
        for place, source in enumerate(boulder.stack):
            try:
                loads[-1].stack.append((source.instruction, sources.files(source.source)))
            except UsageError as error:
                problems.append(f"boulders[{index}].stack[{place}].source: {error}")
    if problems:
        raise refusal(str(order.spec), problems)
    warnings = [f"{name} is binary, so it is left out of the sources." for name in sources.left_out]
    empty = dict.fromkeys(file.name for load in loads for file in load.files if not file.text.strip())
    warnings += [f"These sources are empty: {headline(', '.join(empty), 300)}"] if empty else []
    return SpecRun(spec, load_layer(spec.layer), loads, cwd / named, warnings)


def _chosen(spec: Spec, section: str | None) -> list[tuple[int, Boulder]]:
    numbered = list(enumerate(spec.boulders))
    if section is None:
        return numbered
    if not (chosen := [(at, one) for at, one in numbered if one.name.casefold() == section.strip().casefold()]):
        raise UsageError(f"--section: {unknown('section', section, (one.name for one in spec.boulders))}")
    return chosen


def _unwritable(path: Path) -> str:
    there = next(one for one in (path, *path.parents) if os.path.lexists(one))
    if there != path and not there.is_dir():
        return f"cannot be made, because {there.name} is a file."
    if not (os.access(there, os.W_OK) and there.stat().st_mode & 0o222):
        return "is read-only." if there == path else f"cannot be made, because {there} is read-only."
    if there != path:
        return ""
    if not path.is_file() or path.stat().st_size > FILE_BYTES:
        return f"is not a regular file of at most {FILE_BYTES:,} bytes. Name another."
    try:
        TextFile(path.read_bytes())
    except ValueError:
        return "is a binary file. Name another."
    return ""
