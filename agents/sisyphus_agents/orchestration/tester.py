"""The tester: a lane that turns the user's words into examples, and never sees the change."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sisyphus_agents.config.guests import is_guest
from sisyphus_agents.loop import wording
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.consult import Question, consult
from sisyphus_agents.orchestration.example_forms import SUBMIT_EXAMPLES, Submission, admission_text
from sisyphus_agents.orchestration.judges import model_of
from sisyphus_agents.orchestration.lanes import Assignment, Lanes
from sisyphus_agents.orchestration.page_help import app_section
from sisyphus_agents.orchestration.tester_tools import BashOnCopy, ReadingCopy
from sisyphus_agents.orchestration.users_words import UsersWords, fitted, quoted
from sisyphus_agents.project.python_environments import find_environment
from sisyphus_agents.proof.examples.admission import MOST_AT_ONCE, admit
from sisyphus_agents.proof.examples.runner import ExampleRunner
from sisyphus_agents.proof.lab import NotRun
from sisyphus_agents.proof.pages.errand import why_no_pages
from sisyphus_agents.proof.trial import Tree
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.examples import Example
from sisyphus_agents.protocol.plans import plan_text
from sisyphus_agents.protocol.records import Plan
from sisyphus_agents.protocol.text import clip, headline
from sisyphus_agents.tools.base import Tool
from sisyphus_agents.workspace.files.outline import outline

TESTER = "tester"
_READING_TOOLS = ("read", "glob", "grep")
_PLAN_BYTES = 12_000


@dataclass(frozen=True)
class Request:
    """All that the tester is given."""

    words: UsersWords
    old_code: Callable[[], Awaitable[Tree]]  # raises NotRun
    plan: Plan | None = None  # one that the user has approved
    known: Sequence[Example] = ()  # those that need not be written again


class Tester:
    """One consultation of the tester. What it submits is judged at once, and goes into the session's log."""

    def __init__(self, runtime: Runtime, lanes: Lanes, runner: ExampleRunner, request: Request) -> None:
        self._runtime = runtime
        self._lanes = lanes
        self._runner = runner
        self._request = request
        self._has_submitted = False

    async def write_examples(self) -> None:
        """A tester that fails blocks nothing, so the user is only told."""
        try:
            async with self._runner.folder_of(await self._request.old_code()) as folder:
                await self._consult(folder)
        except (NotRun, OSError, Refusal) as reason:
            if not self._has_submitted:
                self._runtime.emit(ev.Notice(f"The tester wrote no examples: {headline(str(reason), 200)}"))

    async def _consult(self, folder: Path) -> None:
        runtime = self._runtime
        spec = runtime.catalog.agents[TESTER]
        model = model_of(runtime, spec)
        brief = await asyncio.to_thread(self._brief, folder, await self._web_app(folder), runtime.window(model))
        tools: list[Tool[Any]] = [ReadingCopy(runtime.tools[name], folder) for name in _READING_TOOLS]
        question = Question(
            Assignment(spec, "Write examples from the request", brief, background=True),
            SUBMIT_EXAMPLES,
            check=self._take,
            second_chances=1,
            tools=[*tools, BashOnCopy(self._runner, self._request.old_code)],
            place=folder if is_guest(model) else None,
        )
        consultation = consult(runtime, self._lanes, question)
        try:
            await consultation.answer()
        finally:
            consultation.cancel("its examples are no longer needed")
            await runtime.journal.until(lambda: not consultation.lane.live)

    async def _take(self, submission: Submission) -> None:
        """Keep the examples that count. The first time, the tester may replace those that do not."""
        is_first = not self._has_submitted
        self._has_submitted = True
        offered = [given.example("tester", self._runtime.state.turn) for given in submission.examples]
        if not offered:
            return
        judged = await admit(offered, self._request.words.said, self._runner, await self._request.old_code())
        judged = self._runtime.state.examples.without_losses(judged)
        self._runtime.emit(judged)
        if judged.dropped and is_first and len(offered) <= MOST_AT_ONCE:
            advice = "Submit a better form of a dropped one if the request supports it, or else an empty list."
            raise Refusal(f"{admission_text(judged)}\n{advice}")

    async def _web_app(self, folder: Path) -> str:
        """Return what the tester must know of the project's pages, if it has any."""
        section = await asyncio.to_thread(app_section, folder)
        if section and (lacking := why_no_pages()):
            self._runtime.warn_once(f"No example can open this app's pages. {lacking}")
            return "No page can be opened on this machine, so use neither `serve` nor `page`."
        return section

    def _brief(self, folder: Path, web_app: str, room: int) -> str:
        request = self._request
        latest = request.words.of_this_turn or request.words.said[-1:]
        shown = fitted(request.words.said, room)
        earlier = shown[: -len(latest)]
        sections = {
            "What the user said earlier": quoted(earlier),
            "The request": quoted(shown[len(earlier) :]),
            "The plan that the user approved": clip(plan_text(request.plan), _PLAN_BYTES) if request.plan else "",
            "Examples that are kept already": wording.bullets(
                f"{example.name}: “{example.quote}”" for example in request.known
            ),
            "The project": "\n".join(self._project_lines(folder)),
            "Its web app": web_app,
        }
        return wording.sections_text(sections)

    def _project_lines(self, folder: Path) -> list[str]:
        root = self._runtime.workspace.root
        lines = outline(folder)
        if find_environment(root, root):
            lines.append("The project's Python environment is active: its programs are on PATH.")
        return lines
