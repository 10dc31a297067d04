"""The diff of the open session: its scopes, its proof, and the keys that act on a hunk."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace
from textual.binding import BindingType

from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.diffs import ChangedFile, ChangeList, CommitPreview, FileDiff, Hunk, Scope
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.proof import Finding
from sisyphus_agents.protocol.text import count, encodable
from sisyphus_tui.app import shipping
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.dialogs.form import Field, Form
from sisyphus_tui.app.diff import commenting, status
from sisyphus_tui.app.diff.commit import CommitForm
from sisyphus_tui.app.diff.reader import COMMENT_KEYS, FINDING_KEY, HUNK_KEYS, READING_KEYS, SHARED_KEYS, DiffReader
from sisyphus_tui.app.drawing.spans import Line, Spans
from sisyphus_tui.app.keys import key, key_name
from sisyphus_tui.app.prompt.editor import edit_file

_ELSEWHERE = ChangedFile("")  # stands for the findings that are in none of the files
ACTING_KEYS: list[BindingType] = [
    *HUNK_KEYS,
    *COMMENT_KEYS,
    key("diff.revert", "x", "revert(False)", "revert", "Revert the hunk; on a comment, delete that"),
    key("diff.take_back", "u", "take_back", "take back", "Take back the latest revert", show=False),
    key("diff.stage", "s", "stage(False)", "stage", "Stage the hunk, or unstage it"),
    key("diff.commit", "C", "commit", "commit", "Commit what is staged, or else the session's change"),
    key("diff.ship", "P", "ship", "ship", "Commit the session's change, prove it, push it and open a pull request"),
    key("diff.scope", "tab", "scope", "scope", "Next of turn, session, uncommitted and branch"),
    key("diff.split", "v", "split", "split hunks", "Split the hunks at every unchanged line, or join them again"),
    key("diff.edit", "e", "edit", "edit", "Open the line in your editor"),
    FINDING_KEY,
    key("diff.waive", "w", "waive", "waive", "Waive the finding", show=False),
    key("diff.review", "r", "review", "review", "Run the checks and the reviewer, as /review does"),
    key("diff.revert_file", "X", "revert(True)", "revert file", "Revert the whole file", show=False),
    key("diff.stage_file", "a", "stage(True)", "stage file", "Stage the whole file, or unstage it", show=False),
    key("diff.base", "b", "base", "base", "Compare with another branch or commit", show=False),
]


class DiffScreen(DiffReader):
    BINDINGS: ClassVar[list[BindingType]] = [*ACTING_KEYS, *READING_KEYS, *SHARED_KEYS]  # as the key bar has them

    def __init__(self, ctx: AppContext) -> None:
        super().__init__(ctx, "Diff", self._fetch, list(ctx.view.comments.values()), commenting.open_session(ctx))
        self.scope, self.listing = Scope(), ChangeList()
        self._base = ""  # the one that the user named
        self._reverted: list[tuple[str, str]] = []  # each revert's file and hunk, for the cursor to return to
        self._known: object = None  # the news that the list of files reflects
        self._is_catching_up = False

    async def show(self, scope: Scope, listing: ChangeList | None = None, path: str = "") -> None:
        """Raises Refusal or UsageError, and then nothing has changed."""
        scope = replace(scope, split=self.scope.split)
        known, listing = self._news(), listing or await self.ctx.query(q.ChangedFiles(scope))
        self.scope, self._base = scope, scope.base or self._base
        await self._adopt(known, listing, path)
        self.moved(to_hunk=True)

    def tabs(self) -> Spans:
        return status.tabs(self._scopes(), self.scope, self.listing, self.ctx.view.turn)

    def status(self, width: int) -> Line:
        view, keys = self.ctx.view, partial(key_name, self.app, DiffScreen)
        waiting = status.waiting(self.findings(), len(self.comments), keys, self.document.row.item)
        has_coverage = bool(view.evidence.proof and view.evidence.proof.coverage)
        return status.status_line(status.state_of(view), has_coverage, self.said, self.page_in_view, waiting, width)

    def findings(self) -> Sequence[Finding]:
        return self.ctx.view.evidence.findings

    def marked_paths(self) -> set[str]:
        evidence = self.ctx.view.evidence
        missed = [one.path for one in evidence.proof.coverage if one.missed] if evidence.proof else []
        return {*missed, *(one.path for one in evidence.findings)}

    async def holders(self, text: str) -> Collection[str]:
        return set(await self.ctx.query(q.FilesHolding(self.scope, text)))

    def on_mount(self) -> None:
        self.ctx.frames.watchers.append(self._notice)

    def on_unmount(self) -> None:
        self.ctx.frames.watchers.remove(self._notice)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        needs_git = action in ("stage", "commit", "ship", "base", "review")
        return (self.listing.in_git or not needs_git) and super().check_action(action, parameters)

    async def action_scope(self, to: int | None = None) -> None:
        scopes = self._scopes()
        at = [scope.kind for scope in scopes].index(self.scope.kind) + 1 if to is None else to
        path = self.document.file.path if self.document.files else ""
        await self.act(lambda: self.show(scopes[at % len(scopes)], path=path))

    async def action_split(self) -> None:
        async def split() -> None:
            self.scope = replace(self.scope, split=not self.scope.split)
            await self._read_again()
            said = "Each run of changed lines is now a hunk." if self.scope.split else "The hunks are git's again."
            self.moved(to_hunk=True, said=said)

        await self.act(split)

    async def action_base(self) -> None:
        def compare(texts: list[str]) -> None:
            if texts[0]:
                self.ctx.start(lambda: self.act(lambda: self.show(Scope("branch", texts[0]))))

        intro = "Shows all that has changed since this branch left it, committed or not."
        await self.ctx.ask(Form("Compare with", Field(placeholder="A branch, tag or commit"), intro=intro), compare)

    def action_waive(self) -> None:
        if isinstance(finding := self.document.row.item, Finding):
            self.ctx.send(cmd.Waive(finding.id))
        else:
            self.moved(said="The cursor is on no finding.")

    def action_review(self) -> None:
        self.ctx.send(review_prompt(self.ctx, self.listing.base if self.scope.kind == "branch" else ""))
        self.moved()

    async def after_sending(self) -> None:
        await self.app.screen_stack[0].run_action("show('prompt')")  # what is typed next is meant for the agent

    async def action_revert(self, whole_file: bool) -> None:
        if not whole_file and (item := self.document.row.item):
            if isinstance(item, Finding):
                return self.moved(said="The cursor is on a finding. Move it to a line of the hunk first.")
            commenting.delete(self.recipient, self.comments, item)
            return self.comments_changed()

        async def revert(file: ChangedFile, hunks: Sequence[Hunk]) -> str:
            was_last = hunks[-1] == self.document.page(self.document.cursor.file).diff.hunks[-1]
            await self.ctx.perform(cmd.RevertHunks(self.scope, file, tuple(hunk.id for hunk in hunks)))
            self._reverted.append((file.path, hunks[0].id))
            if was_last and self.document.cursor.file + 1 < len(self.document.files):
                await self.document.go_to(self.document.cursor.file + 1)
            undo = key_name(self.app, DiffScreen, "diff.take_back")
            return f"Reverted {_named(file, whole_file)}. {undo} takes that back."

        return await self._change(revert, whole_file)

    async def action_take_back(self) -> None:
        async def take_back() -> None:
            await self.ctx.perform(cmd.TakeBackRevert())
            await self._read_again()
            path, hunk = self._reverted.pop() if self._reverted else (None, "")
            if path and (at := self.document.index(path)) is not None:
                await self.document.go_to(at, hunk)
            self.moved(to_hunk=True, said="Took back the revert.", tone="success")

        await self.act(take_back)

    async def action_stage(self, whole_file: bool) -> None:
        async def stage(file: ChangedFile, hunks: Sequence[Hunk]) -> str:
            if not (hunks := [hunk for hunk in hunks if hunk.staging != "committed"]):
                return "That is committed already."
            staged = any(hunk.staging != "staged" for hunk in hunks)
            await self.ctx.perform(cmd.StageHunks(self.scope, file, tuple(hunk.id for hunk in hunks), staged))
            return f"{'Staged' if staged else 'Unstaged'} {_named(file, whole_file)}."

        await self._change(stage, whole_file)

    async def action_commit(self) -> None:
        async def offer() -> None:
            if self.ctx.view.running:
                raise Refusal("A turn is running. Commit once it has ended.")
            await self._ask_message(await self.ctx.query(q.PreviewCommit(self.scope)))

        await self.act(offer)

    def action_ship(self) -> None:
        async def ship() -> None:
            if self.ctx.view.running:
                raise Refusal("A turn is running. Ship once it has ended.")
            await shipping.ship(self.ctx, self.ctx.view.session_id)
            await self.act(self._read_again)

        self.ctx.start(ship)

    def action_edit(self) -> None:
        row, path = self.document.row, self.document.file.path
        if isinstance(row.item, Finding) and row.hunk < 0:
            path, row = path or row.item.path, row._replace(new=row.item.line)

        async def edit() -> None:
            if not (file := Path(self.listing.root, path)).is_file():
                raise UsageError(f"{path} is not there to edit." if path else "That finding has no file.")
            await edit_file(self.app, file, line=max(1, row.new))
            await self.act(self._read_again)

        self.ctx.start(edit)

    async def _change(self, work: Callable[[ChangedFile, Sequence[Hunk]], Awaitable[str]], whole_file: bool) -> None:
        """The hunks are those on screen now, and not those that a reading under way may bring."""
        document = self.document
        diff = document.page(document.cursor.file).diff
        if not (hunks := diff.hunks if whole_file else [document.hunk] if document.hunk else []):
            return self.moved(said="The cursor is on no hunk.")

        async def change() -> None:
            try:
                said = await work(diff.file, hunks)
            finally:
                await self._read_again()
            self.moved(to_hunk=True, said=said, tone="success")

        return await self.act(change)

    async def _ask_message(self, preview: CommitPreview, problem: str = "") -> None:
        ctx = self.ctx
        uncommitted = [file.path for file in ctx.view.git.files] if ctx.view.git else []
        form = CommitForm(
            preview, uncommitted, lambda: ctx.query(q.DraftCommit(self.scope)), ctx.refused_commit, problem
        )
        await ctx.ask(form, lambda texts: ctx.start(lambda: self._commit(preview, texts[0])))

    async def _commit(self, preview: CommitPreview, message: str) -> None:
        """Where git or a hook refuses, the dialog comes back with the message and the reason."""
        paths = [path for file in preview.files for path in (file.path, file.old_path) if path]
        command = cmd.Commit(message, () if preview.is_staged else tuple(paths))
        self.moved(said="Committing…")
        try:
            if preview.is_signed:
                await shipping.commit_signed(self.ctx, self.listing.root, command)
            else:
                await self.ctx.perform(command)
        except Refusal as refusal:
            self.ctx.refused_commit = message
            if not self.is_active:
                raise
            self.moved()
            return await self._ask_message(preview, str(refusal))
        self.ctx.refused_commit = ""
        await self.act(self._read_again)
        return self.moved(said=f"Committed {count(len(preview.files), 'file')}.", tone="success")

    def _scopes(self) -> list[Scope]:
        base = self._base or self.listing.base
        in_git = [Scope("uncommitted"), *[Scope("branch", base)] * bool(base)]
        return [Scope("turn"), Scope("session"), *(in_git if self.listing.in_git else ())]

    def _findings_elsewhere(self) -> tuple[Finding, ...]:
        paths = {encodable(file.path) for file in self.listing.files}
        return tuple(one for one in self.findings() if one.path not in paths)

    async def _fetch(self, file: ChangedFile) -> FileDiff:
        if not file.path:
            return FileDiff(file, findings=self._findings_elsewhere())
        try:
            return await self.ctx.query(q.DiffOfFile(self.scope, file))
        except (Refusal, UsageError) as error:
            return FileDiff(file, note=str(error))

    async def _adopt(self, known: object, listing: ChangeList, path: str | None) -> None:
        self._known, self.listing = known, listing
        self.hunks.nothing = status.NOTHING[self.scope.kind]
        await self.document.set_files([_ELSEWHERE] * bool(self._findings_elsewhere()) + list(listing.files), path)
        if self.is_attached:
            self.list_files()
            self.refresh_bindings()

    async def _read_again(self) -> None:
        await self._adopt(self._news(), await self.ctx.query(q.ChangedFiles(self.scope)), None)

    def _news(self) -> object:
        view = self.ctx.view
        return view.changes, view.git, view.evidence.proof, view.evidence.stale, view.running

    def _notice(self, parts: set[str]) -> None:
        if parts & {"header", "asks", "evidence"}:
            self.repaint()
        if parts & {"git", "evidence"} and not self._is_catching_up and self._news() != self._known:
            self._is_catching_up = True
            self.ctx.start(self._catch_up)

    async def _catch_up(self) -> None:
        try:
            while self.is_attached and self._news() != self._known:
                known = self._news()
                scope, listing = self.scope, await self.ctx.query(q.ChangedFiles(self.scope))
                async with self.turn_taking:
                    if scope == self.scope and known != self._known:
                        await self._adopt(known, listing, None)
        except (Refusal, UsageError) as error:
            self.moved(said=str(error), tone="warning")
        finally:
            self._is_catching_up = False


def review_prompt(ctx: AppContext, base: str) -> cmd.Prompt:
    return cmd.Prompt(f"/{ctx.connection.built_in('review')} {base}".strip())


def _named(file: ChangedFile, whole_file: bool) -> str:
    name = file.path.rpartition("/")[2]
    return name if whole_file else f"a hunk of {name}"
