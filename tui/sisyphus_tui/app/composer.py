"""The prompt, and where its text goes: to the agent, a lane, a command or the shell."""

import re
import time
from typing import ClassVar

from textual.binding import BindingType
from textual.widget import Widget

from sisyphus_agents.protocol.commands import Answer, Interrupt, Prompt, RunShell, Withdraw
from sisyphus_agents.protocol.events import Asked
from sisyphus_agents.protocol.queries import Files
from sisyphus_agents.protocol.records import Choice
from sisyphus_agents.protocol.slash import parse_slash
from sisyphus_agents.protocol.text import count, headline
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.keys import key
from sisyphus_tui.app.prompt import PromptBox

TO_LANE = re.compile(r"@(\S+)\s+(.+)", re.DOTALL)
YES = r"y|yes|yep|yeah|yup|ok|okay|sure|approved?|lgtm|looks good|go|go ahead|go on|proceed|do it"
BARE_ANSWER = re.compile(rf"(?:(?P<yes>(?:{YES})(?:[ ,]+(?:{YES}|please))?)|n|no|nope|reject)[ .!]*", re.IGNORECASE)
TWICE_SECONDS = 1.5


class Composer(Widget):
    BINDINGS: ClassVar[list[BindingType]] = [
        key(
            "prompt.interrupt", "escape", "interrupt", "interrupt", "Interrupt; twice stops every lane too", early=False
        )
    ]

    def __init__(self, ctx: AppContext) -> None:
        self.box = PromptBox(ctx.config.places.project_data / "history.jsonl", self._completions)
        super().__init__(self.box)
        self.ctx = ctx
        self._interrupted_at = -TWICE_SECONDS
        self._ask: Asked | None = None
        self._answers = False

    def repaint(self, ask: Asked | None) -> None:
        """What is typed under a question answers it, unless the draft was begun before the question came."""
        ctx = self.ctx
        if ask is not self._ask:
            self._ask, self._answers = ask, bool(ask and ask.kind == "question" and not self.box.text)
        self.box.has_queued = bool(ctx.view.queued or ctx.connection.early_prompts)
        self.box.placeholder = self._invitation()
        if ctx.returned:
            self.box.text = "\n".join(filter(None, [*ctx.returned, self.box.text]))
            ctx.returned.clear()

    def on_prompt_box_submitted(self, event: PromptBox.Submitted) -> None:
        """Send the text where it belongs: to a slash command, the shell, a lane, a question, a plan or the agent."""
        ctx = self.ctx
        text = event.text.strip()
        slash = parse_slash(text)
        addressed = TO_LANE.fullmatch(text)
        plan = ctx.view.waiting_plan
        if slash and not slash.may_be_path:
            from sisyphus_tui.app.commands.table import dispatch

            dispatch(ctx, slash.name, slash.argument)
        elif text.startswith("!") and text[1:].strip():
            ctx.send(RunShell(text[1:].strip()))
        elif addressed and (lane := ctx.view.lane_called(addressed[1])):
            ctx.send(Prompt(addressed[2], lane))
        elif self._answers and self._ask and self._ask.id in ctx.view.asks:
            self._answer(self._ask, event.text)
        elif plan and (bare := BARE_ANSWER.fullmatch(text)):
            from sisyphus_tui.app.dialogs.plan import ask_what_is_meant

            ctx.start(lambda: ask_what_is_meant(ctx, plan, text, agrees=bool(bare["yes"])))
        else:
            ctx.send(Prompt(event.text))

    def _answer(self, question: Asked, typed: str) -> None:
        """Answer a question with what was typed, or with the option that has that number."""
        options = {str(number): option for number, option in enumerate(question.options, 1)}
        answer = options.get(typed.strip(), typed.strip())
        self.ctx.send(Answer(question.id, "once", answer), otherwise=lambda: self.ctx.give_back(Prompt(typed)))

    def on_prompt_box_take_back(self) -> None:
        self.take_back()

    def take_back(self) -> None:
        ctx = self.ctx
        if early := ctx.connection.early_prompts:
            ctx.connection.waiting.remove(early[-1])
            ctx.give_back(early[-1])
        elif queued := ctx.view.queued:
            ctx.send(Withdraw(queued[-1].id), lambda: ctx.give_back(Prompt(queued[-1].text, queued[-1].agent)))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        view = self.ctx.view
        return action != "interrupt" or view.running or self.ctx.busy() or bool(view.asks)

    def action_interrupt(self) -> None:
        twice = time.monotonic() - self._interrupted_at < TWICE_SECONDS
        self._interrupted_at = time.monotonic()
        self.ctx.send(Interrupt(everything=twice))

    def _invitation(self) -> str:
        view = self.ctx.view
        if self._answers and self._ask:
            return "Your answer, or an option's number" if self._ask.options else "Your answer"
        if view.waiting_plan:
            return "Say yes, or what should change in the plan"
        if view.running:
            return "Steer the work: it reads this at its next step"
        if paths := view.paths_to_review:
            return f"Ask anything, or /diff to review and ship {count(len(paths), 'changed file')}"
        return "Ask anything"

    async def _completions(self, trigger: str) -> list[Choice]:
        if trigger == "/":
            from sisyphus_tui.app.commands.table import offered

            return await offered(self.ctx)
        view = self.ctx.view
        choices = []
        for lane in view.lanes.values():
            is_latest_of_its_name = view.lane_called(lane.name) == lane.id
            address = lane.name if is_latest_of_its_name else lane.id
            choices.append(Choice(address, f"{lane.state}: {headline(lane.started.task)}"))
        try:
            choices += map(Choice, await self.ctx.query(Files()))
        except Exception as error:
            self.ctx.report(error)
        return choices
