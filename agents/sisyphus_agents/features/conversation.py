"""Todos, questions to the user, and /compact."""

import functools
from typing import Literal

from pydantic import Field

from sisyphus_agents.loop import compaction
from sisyphus_agents.orchestration.hub import Hub, HubTool, SlashCommand
from sisyphus_agents.proof.verdict import Facts
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.records import Todo
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.tools.base import Arguments, CallContext, Result


class TodoArgument(Arguments):
    text: str
    state: Literal["pending", "active", "done"] = "pending"


class TodoArguments(Arguments):
    todos: tuple[TodoArgument, ...] = Field(max_length=100)


class TodoWrite(HubTool[TodoArguments]):
    name = "todo_write"
    description = (
        "Replaces your todo list, which the user sees. For work of several steps that needs no plan. "
        "You are sent back to any todo that you leave open."
    )
    arguments = TodoArguments
    harmless = True

    def summary(self, args: TodoArguments) -> str:
        return f"{sum(item.state == 'done' for item in args.todos)} of {len(args.todos)} done"

    async def run(self, args: TodoArguments, call: CallContext) -> Result:
        self.runtime.emit(ev.TodosChanged(call.agent, tuple(Todo(item.text, item.state) for item in args.todos)))
        return Result(f"Saved: {self.summary(args)}.")


class Question(Arguments):
    question: str = Field(min_length=1)
    options: tuple[str, ...] = Field(default=(), max_length=9, description="Likely answers, the recommended one first.")


class AskUserQuestion(HubTool[Question]):
    name = "ask_user_question"
    description = "Asks the user one question and waits. Only for what is theirs to decide and the code cannot tell."
    arguments = Question
    harmless = True

    async def run(self, args: Question, call: CallContext) -> Result:
        asked = ev.Asked(0, call.agent, "question", args.question, options=args.options, call_id=call.id)
        answer = await self.runtime.asker.ask(asked)
        if answer.granted and answer.text:
            return Result(f"The user answered: {answer.text}", kept=f'The answer to "{headline(args.question, 200)}"')
        why = "No user is present." if answer.choice == "absent" else f"The user did not answer. {answer.text}".strip()
        return Result(f"{why} Go on with the most reasonable assumption, and state it in your answer.")


def install(hub: Hub) -> None:
    hub.runtime.add_tools(TodoWrite(hub), AskUserQuestion(hub))
    hub.slashes["compact"] = SlashCommand(
        "Summarise the conversation to free its context", functools.partial(_compact, hub)
    )


def _compact(hub: Hub, focus: str) -> None:
    runtime = hub.runtime

    async def compact() -> Facts:
        await compaction.shrink(runtime, runtime.top, runtime.window(runtime.top.model) // 2, focus)
        return Facts(summary="the conversation was summarised")

    if runtime.top.is_guest:
        raise Refusal(f"{runtime.top.current_model} keeps its own context, and compacts it by itself.")
    if not runtime.thread(runtime.top).history:
        raise Refusal("There is nothing to compact yet.")
    hub.turns.perform("/compact", compact)
