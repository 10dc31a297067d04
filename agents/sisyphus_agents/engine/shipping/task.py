"""A stored session as shipping needs it: its settings, its work that is not yet committed, and its own commits."""

import asyncio
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.changes import patches
from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.changes.recovery import recover
from sisyphus_agents.changes.snapshots import Snapshots
from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import cards, drafting
from sisyphus_agents.engine.located import places_of
from sisyphus_agents.engine.shipping.contents import Contents
from sisyphus_agents.engine.shipping.programs import Programs
from sisyphus_agents.engine.shipping.route import Checkout
from sisyphus_agents.engine.unstored import unstored_session
from sisyphus_agents.orchestration.task import task_verdict
from sisyphus_agents.proof.repeating import given_checks
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.files import FileEdit, Version
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.review.stored import Stored
from sisyphus_agents.store import index
from sisyphus_agents.store.file_history import FileHistory
from sisyphus_agents.store.journal import Journal
from sisyphus_agents.store.judgements import Judgement
from sisyphus_agents.workspace.secrets import Secrets

_SUBJECT_LENGTH = 72


class Task:
    """Raises UsageError or Refusal for a session whose work cannot be committed now."""

    def __init__(self, options: Options, log: Path) -> None:
        here = Places.find(options.cwd, options.home)
        if cards.read_card(here, log).state in ("working", "waiting"):
            raise Refusal(f"Session {log.stem} is at work. Wait for it, or stop it, and try again.")
        self.log = log
        self.places = places_of(here, log)
        self.worktree = _worktree_of(self.places, log)
        recover(Snapshots(self.places, self.places.root))
        self.state = Journal(log, visitor=True).state
        self.options = self._own_options(options)
        self.config = replace(load(self.options), places=self.places)
        self.secrets = Secrets(self.config)
        self.secrets.sources.learn_nearby()
        self.objects = Objects(self.places)

    def programs(self, root: Path) -> Programs:
        return Programs(root, self.secrets.environment(reveal=True))

    def note(self, event: ev.Event) -> None:
        """Add to the session's log, whether or not it is open somewhere."""
        with closing(Journal(self.log, self.config.mask, visitor=True)) as journal:
            journal.emit(event)

    def unshipped_work(self, checkout: Checkout) -> dict[str, list[FileEdit]]:
        """Return, by path, the edits that lead from what was shipped on this branch to the work as it stands."""
        files = self.state.files
        edits = []
        logged_since = files.edits
        if shipped := self._last_shipment(checkout):
            edits = _undone_or_redone_since(shipped, files)
            logged_since = files.edits[shipped.logged :]
        commits_stand = bool(files.head) and checkout.contains(files.head)  # the user may have reset the branch
        for logged in logged_since:
            if patches.is_agents(logged) and not (logged.committed and commits_stand):
                edits.append(logged.edit)
        work = patches.by_path(edits)
        return {path: own for path, own in work.items() if any(edit.how != "check" for edit in own)}

    def _last_shipment(self, checkout: Checkout) -> Judgement | None:
        """Return the judgement of the latest shipped commit that this branch still has."""
        for judgement in reversed(self.state.judgements.all):
            if judgement.commit and checkout.contains(judgement.commit):
                return judgement
        return None

    def has_made(self, stored: Stored, commit: str) -> bool:
        """Say whether a commit was shipped from this session, or changes nothing but what its agents changed."""
        if any(shipped.commit == commit for shipped in self.state.shipments):
            return True
        if not stored.history.commit(f"{commit}^") or stored.history.commit(f"{commit}^2"):
            return False
        work = patches.by_path(logged.edit for logged in self.state.files.edits if logged.edit.by != ev.BY_USER)
        changes = stored.history.differences(f"{commit}^", commit)
        for file in changes:
            edits = work.get(file.path, [])
            if not edits or file.is_submodule:
                return False
            old, new = (stored.version(entry, file.path, edits[-1].after) for entry in (file.old, file.new))
            if not _leads_between(edits, old, new):
                return False
        return bool(changes)

    def draft_message(self, root: Path, contents: Contents) -> tuple[str, list[str]]:
        """Return a commit's message, and a warning if no model could write it. It is then the session's title."""
        try:
            return asyncio.run(self._ask_for_message(root, contents)), []
        except (Refusal, UsageError) as error:
            title = headline(self.state.name or index.describe(self.log).title, _SUBJECT_LENGTH)
            return title or "Update files", [f"The message is the session's title. {headline(str(error), 200)}"]

    async def _ask_for_message(self, root: Path, contents: Contents) -> str:
        requests = drafting.requests_behind(self.state.files, contents.versions)
        model = self.options.model or (self.state.configured.model if self.state.configured else None)
        async with unstored_session(replace(self.options, model=model or None), lambda event: None) as hub:
            change = await asyncio.to_thread(drafting.describe_pairs, hub.runtime, self.objects, contents.versions)
            return await drafting.draft(hub, root, requests, change)

    def _own_options(self, options: Options) -> Options:
        """`--trust` covers only the folder that it was typed in. The checks that the session was given run again."""
        project = self.places.outside_worktree()
        is_here = options.cwd.resolve().is_relative_to(project.root)
        verdict = task_verdict(self.state)
        checks = options.checks or (given_checks(verdict.evidence) if verdict else ())
        return replace(options, cwd=project.cwd, trust=options.trust and is_here, checks=checks)


def _worktree_of(places: Places, log: Path) -> Branch | None:
    if not places.project.is_dir():
        raise UsageError(f"The project is no longer at {places.project}. Run this where it is now.")
    if not (name := index.header(log).worktree):
        return None
    branch = Branch(places, name)
    branch.require()
    if log.stem not in branch.record.sessions:
        raise UsageError(f"The worktree of session {log.stem} is gone, and another has its name now.")
    return branch


def _undone_or_redone_since(shipped: Judgement, files: FileHistory) -> list[FileEdit]:
    """Return the edits that do to the shipped commit what undo and redo have since done to the files."""
    known = [logged for logged in files.edits[: shipped.logged] if logged.edit.by != ev.BY_USER]
    undone = [logged.edit for logged in known if logged.taken_back and logged.index not in shipped.taken_back]
    redone = [logged.edit for logged in known if not logged.taken_back and logged.index in shipped.taken_back]
    return [*(replace(edit, before=edit.after, after=edit.before) for edit in reversed(undone)), *redone]


def _leads_between(edits: Sequence[FileEdit], old: Version | None, new: Version | None) -> bool:
    """Say whether some of these edits, with nobody else's between them, lead from one version to the other."""
    reached = False
    tip = old
    for edit in edits:
        reached = edit.before == old or (reached and edit.before == tip)
        tip = edit.after
        if reached and tip == new:
            return True
    return False
