"""Puts a session together from its options, its config and, on resume, its log."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents import features
from sisyphus_agents.catalog.agents import AgentSpec
from sisyphus_agents.catalog.catalog import Catalog
from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.changes.ledger import Ledger
from sisyphus_agents.changes.recovery import recover
from sisyphus_agents.changes.relinking import relink_worktrees
from sisyphus_agents.changes.snapshots import Snapshots
from sisyphus_agents.config.files import unwritable
from sisyphus_agents.config.layers import Config, load, model_problem
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.places import Places
from sisyphus_agents.config.schema import Route
from sisyphus_agents.engine import added_folders
from sisyphus_agents.engine.located import find_to_resume
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.gate import close_calls
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.orchestration.presets import default_model, set_effort
from sisyphus_agents.orchestration.proving import cancel_unfinished
from sisyphus_agents.orchestration.reports import ending
from sisyphus_agents.orchestration.rounds import pause_goal
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import COMMENT_KEY
from sisyphus_agents.protocol.errors import SetupNeeded, UsageError
from sisyphus_agents.protocol.records import MAIN, Mode
from sisyphus_agents.protocol.text import count, encodable
from sisyphus_agents.providers.models import Models
from sisyphus_agents.store import index
from sisyphus_agents.store.journal import Journal
from sisyphus_agents.store.state import Lane, State
from sisyphus_agents.tools.workspace import Workspace
from sisyphus_agents.workspace.secrets import Secrets
from sisyphus_agents.workspace.shell import Shell

_STRICTEST_FIRST: tuple[Mode, ...] = ("read-only", "ask", "workspace", "full")
_FOLDER = "folder"  # the key under which a session remembers where it last worked
_NO_GIT = (
    "The git program is not installed, so there is no git panel, and what a command changes cannot be undone. "
    "Install git and start again."
)


def assemble(options: Options, *, for_work: bool = True, stored: bool = True) -> Hub:
    """Blocks, so it runs in a thread. A hub that is not `for_work` can only be looked at, and needs no model.

    One that is not `stored` keeps its log in memory, and so leaves no session behind.
    """
    path = log_path(Places.find(options.cwd, options.home), options)  # first, since it may give the folder its store
    config = load(options)
    if for_work:
        check_writable(config.places.sessions)
        config.places.remember()
    relink_worktrees(config.places)
    if not (name := _worktree_name(path, options)):
        return _hub(config, options, path, for_work, stored)
    branch = Branch(config.places, name)
    if path.exists():
        branch.require()
    branch.enter(path.stem)
    try:
        return _hub(replace(config, places=branch.places), options, path, for_work, stored)
    except BaseException:
        leave_unused_worktree(config.places, options, path)
        raise


def leave_unused_worktree(places: Places, options: Options, log: Path) -> None:
    """There is no log before the first message. Blocks."""
    if options.worktree and not log.exists():
        Branch(places, options.worktree).leave(log.stem)


def _hub(config: Config, options: Options, path: Path, for_work: bool, stored: bool) -> Hub:
    catalog, models, places = Catalog.load(config), Models(config), config.places
    if path.exists():  # its record of files is completed before it is read
        with suppress(OSError):  # tried again, and reported, before the first write
            recover(Snapshots(places, places.root))
    journal = Journal(path, config.mask, stored=stored)
    try:
        spec = _preset(catalog, config, options, journal.state)
        route = config.settings.agents.get(spec.name, Route())
        model = _model(
            config, options, journal.state, default_model(config.settings, route, spec), for_work and not options.lands
        )
        secrets = Secrets(config)
        secrets.sources.learn_nearby()
        ledger = Ledger(places, places.root, journal)
        workspace = Workspace(places.root, Shell(config, secrets, places.root), secrets, ledger)
        top = Agent(MAIN, spec, model, route, workspace, places.cwd)
        hub = Hub(Runtime(config, options, catalog, journal, models, top))
        for folder in options.folders:  # before anything is logged
            added_folders.checked(hub.runtime, folder)
        for install in features.INSTALLERS:
            install(hub)
    except BaseException:
        journal.close()
        raise
    return hub


def begin(hub: Hub, sandbox: str) -> None:
    """Log the first events of a new or resumed session: its header, its settings, and what the user should know."""
    runtime = hub.runtime
    options = runtime.options
    top = runtime.top
    if not runtime.journal.seq:
        runtime.emit(
            ev.SessionStarted(
                ev.FORMAT_VERSION,
                runtime.journal.path.stem,
                str(runtime.config.places.outside_worktree().cwd),
                options.worktree or "",
                in_background=options.detached and bool(options.worktree),
            )
        )
    earlier = runtime.state.configured
    default = default_model(runtime.config.settings, top.route, top.spec)
    effort = earlier.effort if earlier else None
    runtime.emit(ev.Configured(top.spec.name, top.model, _opening_mode(runtime), sandbox, default, effort=effort))
    if options.effort:
        set_effort(runtime, options.effort)
    added_folders.restore(runtime, earlier.folders if earlier else ())
    for folder in options.folders:
        added_folders.add(runtime, folder)
    close_what_was_cut_off(hub)
    _tell_of_move(runtime)
    runtime.rights.turn_started()  # shows the rights that the next turn will start with
    for note in _notes(runtime):
        runtime.emit(ev.Notice(note))
    for warning in _warnings(runtime):
        runtime.emit(ev.Notice(warning, "warning"))


def _opening_mode(runtime: Runtime) -> Mode:
    """Return the mode that was asked for, or else the configured one. A resumed session keeps a stricter mode."""
    mode = runtime.top.spec.permissions or runtime.config.settings.permissions
    if earlier := runtime.state.configured:
        mode = min(mode, earlier.permissions, key=_STRICTEST_FIRST.index)
    return runtime.options.permissions or mode


def _notes(runtime: Runtime) -> Iterator[str]:
    places, state = runtime.config.places, runtime.state
    if places.origin and not state.turn:
        yield f"Working in {places.root}, from HEAD. `sisyphus land {runtime.journal.path.stem}` brings it here."
    unsent = [kept for key, kept in state.remembered.items() if key.startswith(COMMENT_KEY) and kept]
    if unsent:
        yield f"Not sent yet: {count(len(unsent), 'review comment')}. /diff shows the change with them."


def _warnings(runtime: Runtime) -> Iterator[str]:
    config = runtime.config
    yield from config.warnings
    yield from runtime.catalog.problems
    for name in config.settings.agents:
        if name not in runtime.catalog.agents:
            yield f"config.toml: [agents.{name}] names no agent. `sisyphus presets` and docs/agents.md list them."
    if damaged := runtime.journal.damaged:
        yield f"{count(damaged, 'damaged line')} of this session's log could not be read."
    if config.ignored and (runtime.options.unattended or runtime.options.detached):
        yield f"Ignoring {', '.join(config.ignored)}: this folder is not trusted. Pass --trust to use them."
    if not shutil.which("git"):
        yield _NO_GIT


def _tell_of_move(runtime: Runtime) -> None:
    """The conversation names the old path, where the agent must not go on working."""
    started, now = runtime.state.started, encodable(str(runtime.config.places.outside_worktree().cwd))
    if not started or (before := runtime.state.remembered.get(_FOLDER, started.cwd)) == now:
        return
    runtime.emit(ev.Remembered(_FOLDER, now))
    runtime.emit(ev.Notice(f"This session's folder has moved from {before}."))
    if not started.worktree:
        runtime.tell(MAIN, "context", f"The working folder has moved from {before} to {now}. Use only the new path.")


def close_what_was_cut_off(hub: Hub) -> None:
    """After a kill, the log says that things are running. Nothing is run again; each is closed as interrupted."""
    runtime, state = hub.runtime, hub.runtime.state
    last = runtime.journal.left_off
    at = last.at if last else 0.0  # when they really ended
    if isinstance(last, ev.LaneChanged) and state.in_turn:
        _send_lost_notice(runtime, last.id)
    for agent in list(state.threads):
        close_calls(runtime, agent)
    for asked in list(state.asks):
        runtime.emit(ev.Answered(asked, "void"))
    for id, lane in state.lanes.items():
        if lane.live:
            _close_lane(runtime, id, at)
    cancel_unfinished(runtime)
    hub.plans.settle()
    if state.in_turn:
        pause_goal(runtime, "the program stopped")
        runtime.emit(ev.TurnEnded("interrupted", state.threads[MAIN].last_text, "the program stopped", at=at))


def _close_lane(runtime: Runtime, id: str, at: float) -> None:
    """Record the end of a lane that was at work when the program stopped."""
    lane = runtime.state.lanes[id]
    last_words = runtime.state.threads[id].last_text
    if _answered_to_code(runtime, lane):
        runtime.emit(ev.LaneChanged(id, "cancelled", "the program stopped", last_words, at=at))
        return
    runtime.emit(ev.LaneChanged(id, "interrupted", "the program stopped", last_words, at=at))
    news = f"{id} interrupted: the program stopped. Its history is kept, and `send_message` continues it."
    runtime.tell(lane.started.parent, "notice", news, f"{id} interrupted")


def _answered_to_code(runtime: Runtime, lane: Lane) -> bool:
    """The code that started an internal lane is gone after a restart, so the lane cannot be continued."""
    spec = runtime.catalog.agents.get(lane.started.name)
    return bool(spec and spec.role == "internal")


def _send_lost_notice(runtime: Runtime, id: str) -> None:
    """A lane's notice follows its end at once, so a log that stops at the end has lost it."""
    if not (lane := runtime.state.lanes.get(id)) or lane.live:
        return
    if not _answered_to_code(runtime, lane):
        runtime.tell(lane.started.parent, "notice", ending(runtime, lane, runtime.top), f"{id} {lane.state}")


def check_writable(folder: Path) -> None:
    try:
        os.makedirs(folder.parent.parent, mode=0o700, exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(b"\n")  # a full disk still takes an empty file
    except OSError as error:
        raise unwritable(folder, error) from None


def _worktree_name(log: Path, options: Options) -> str:
    if not log.exists():
        if options.worktree == "":
            raise UsageError("--worktree needs a name.")
        return options.worktree or ""
    own = index.header(log).worktree
    if options.worktree not in (None, own):
        where = f"the worktree {own}" if own else "this folder itself"
        raise UsageError(f"This session works in {where}. Leave --worktree out, or start a new session.")
    return own


def log_path(places: Places, options: Options) -> Path:
    if options.resume:
        return find_to_resume(places, options.resume)
    if not options.latest:
        return index.new_path(places, is_landing=options.lands)
    if not (path := index.last_spoken_in(places)):
        raise UsageError(
            "This folder has no session to continue. Start one without --continue. "
            "`sisyphus board` lists the tasks in the background and the sessions of a project that has moved. "
            "Name one with -r ID."
        )
    return path


def _preset(catalog: Catalog, config: Config, options: Options, state: State) -> AgentSpec:
    if not (state.configured and state.turn):  # a fork from before the first turn is configured already
        return catalog.preset(options.preset or (state.configured or config.settings).preset)
    own = catalog.preset(state.configured.preset)
    wanted = catalog.preset(options.preset) if options.preset else own
    if wanted.name not in (own.name, own.hands_over):
        raise UsageError(f"This session began with the {own.name} preset, which is now fixed. Start a new session.")
    return wanted


def _model(config: Config, options: Options, state: State, default: str, needed: bool) -> str:
    settings = config.settings
    earlier = state.configured
    model = default
    # A resumed session keeps its model, unless the config has since named another default or dropped its provider.
    if earlier and (not default or (earlier.default_model == default and not model_problem(settings, earlier.model))):
        model = earlier.model
    model = options.model or model
    if not model:
        if needed:
            raise SetupNeeded(
                "No model is set. Run `sisyphus` to choose one, pass --model PROVIDER/MODEL, "
                f'or put model = "PROVIDER/MODEL" in {config.places.config / "config.toml"}.'
            )
        return ""
    if problem := model_problem(settings, model):
        raise UsageError(f"--model: {problem}" if options.model else problem)
    return model
