"""Permissions, questions and plans, each as a permission request and what its options do."""

from collections.abc import Callable
from dataclasses import dataclass

from acp import schema
from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.plans import plan_text
from sisyphus_agents.protocol.records import Plan
from sisyphus_agents.protocol.text import fenced
from sisyphus_tui.acp.calls import Calls, signed
from sisyphus_tui.acp.content import Content, changes, markdown

# A permission request carries no text back, so an option that needs words takes them from the next prompt.
FromWords = Callable[[str], cmd.Command]


@dataclass(frozen=True)
class Option:
    name: str
    kind: schema.PermissionOptionKind
    effect: cmd.Command | FromWords


@dataclass(frozen=True)
class EditorQuestion:
    id: str  # of the tool call that shows it
    title: str
    content: list[Content]
    options: dict[str, Option]
    unanswered: cmd.Command  # for a request that is dismissed or fails; it never grants
    alone: bool = True  # whether that tool call exists only for this


def of_event(asked: ev.Asked, calls: Calls) -> EditorQuestion:
    id, deny = asked.id, cmd.Answer(asked.id, "deny")
    if asked.kind == "question":
        options = {
            f"option-{number}": Option(text, "allow_once", cmd.Answer(id, "once", text))
            for number, text in enumerate(asked.options, 1)
        }
        options["write"] = Option("Answer in my next message", "reject_once", lambda text: cmd.Answer(id, "once", text))
        options["skip"] = Option("Skip", "reject_once", deny)
    else:
        options = {"once": Option("Allow once" if asked.remember else "Allow", "allow_once", cmd.Answer(id, "once"))}
        if covers := asked.remember:
            options["session"] = Option(f"Allow {covers} for this session", "allow_always", cmd.Answer(id, "session"))
            options["project"] = Option(f"Always allow {covers} here", "allow_always", cmd.Answer(id, "project"))
        options["deny"] = Option("Deny", "reject_once", deny)
    if asked.syntax == "diff":
        content = changes(asked.detail, calls.folder_of(asked.agent))
    else:
        content = [markdown(fenced(asked.detail, asked.syntax))] if asked.detail else []
    call = calls.id_of(asked.agent, asked.call_id)
    return EditorQuestion(
        call or f"ask-{asked.seq}", signed(asked.agent, asked.title), content, options, deny, alone=not call
    )


def of_plan(plan: Plan, seq: int) -> EditorQuestion:
    parts = [plan_text(plan)]
    for review in plan.reviews[-1:]:
        findings = (f"- {f'Step {one.step}: ' if one.step else ''}{one.problem}" for one in review.findings)
        parts += [f"Review of revision {review.revision}: **{review.verdict or 'no verdict'}**", "\n".join(findings)]
    options = {
        "approve": Option("Approve", "allow_once", cmd.DecidePlan(plan.revision, "approve")),
        "reject": Option("Reject", "reject_once", cmd.DecidePlan(plan.revision, "reject")),
        "revise": Option(
            "Send back, with comments in my next message",
            "reject_once",
            lambda text: cmd.DecidePlan(plan.revision, "revise", text),
        ),
    }
    content = [markdown("\n\n".join(filter(None, parts)))]
    return EditorQuestion(
        f"plan-{seq}", f"Approve the plan: {plan.title}", content, options, cmd.Interrupt(everything=True)
    )
