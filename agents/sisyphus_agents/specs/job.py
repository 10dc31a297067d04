"""A spec made ready to run: its sources read, and all refused that can be refused without a session."""

import os
from collections.abc import Callable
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
    """Read a spec and its sources. This blocks, and raises one UsageError with the problems that it finds."""
    cwd, secrets = config.places.cwd, Secrets(config)

    def is_withheld(file: Path) -> bool:
        return mode != "full" and secrets.is_secret(file)

    spec_path = cwd / order.spec
    spec = order.loaded or load_spec(spec_path, str(order.spec))
    boulders = _chosen(spec, order.section)
    output = _named_output(order, spec, cwd)
    written = (output, report_path(output))
    problems = []
    for target in written:
        if problem := _output_problem(cwd / target, order, cwd, mode, is_withheld):
            problems.append(f"output: {target} {problem}")
            break
    base = cwd if spec.base_dir is None else spec_path.parent / os.path.expanduser(spec.base_dir)
    sources = Sources(base, is_withheld, {os.path.realpath(cwd / target) for target in written})
    loads, source_problems = _read_sources(boulders, sources)
    if problems or source_problems:
        raise refusal(str(order.spec), problems + source_problems)
    return SpecRun(spec, load_layer(spec.layer), loads, cwd / output, _warnings(loads, sources))


def _chosen(spec: Spec, section: str | None) -> list[tuple[int, Boulder]]:
    numbered = list(enumerate(spec.boulders))
    if section is None:
        return numbered
    chosen = [(index, boulder) for index, boulder in numbered if boulder.name.casefold() == section.strip().casefold()]
    if not chosen:
        raise UsageError(f"--section: {unknown('section', section, (boulder.name for boulder in spec.boulders))}")
    return chosen


def _named_output(order: Order, spec: Spec, cwd: Path) -> Path:
    output = order.output or Path(os.path.expanduser(spec.output))
    if os.path.isdir(cwd / output) or not output.name or (not order.output and spec.output.endswith("/")):
        raise refusal(str(order.spec), [f"output: {output} is a folder. Name a file."])
    return output


def _output_problem(target: Path, order: Order, cwd: Path, mode: Mode, is_withheld: Callable[[Path], bool]) -> str:
    """Return why a run may not write this file, as a phrase that follows its name, or nothing if it may."""
    real = real_path(target)
    # The user's own --output is left to the gate; a spec may come from a stranger.
    if mode != "full" and not order.output and not real.is_relative_to(cwd):
        return "lies outside the current folder, where a spec writes only with --permissions full."
    if is_withheld(target):
        return "is a secret, which a spec replaces only with --permissions full."
    if str(real) == os.path.realpath(cwd / order.spec):
        return "is the spec itself."
    return _unwritable(real)


def _read_sources(boulders: list[tuple[int, Boulder]], sources: Sources) -> tuple[list[Load], list[str]]:
    """Return each boulder with its files, and a problem for each source that cannot be read."""
    loads = []
    problems = []
    for index, boulder in boulders:
        stack = []
        for place, source in enumerate(boulder.stack):
            try:
                stack.append((source.instruction, sources.files(source.source)))
            except UsageError as error:
                problems.append(f"boulders[{index}].stack[{place}].source: {error}")
        loads.append(Load(boulder, stack))
    return loads, problems


def _warnings(loads: list[Load], sources: Sources) -> list[str]:
    warnings = [f"{name} is binary, so it is left out of the sources." for name in sources.left_out]
    if empty := dict.fromkeys(file.name for load in loads for file in load.files if not file.text.strip()):
        warnings.append(f"These sources are empty: {headline(', '.join(empty), 300)}")
    return warnings


def _unwritable(path: Path) -> str:
    """Return why a run could not write its output to a path, or nothing if it could."""
    there = next(nearest for nearest in (path, *path.parents) if os.path.lexists(nearest))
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
