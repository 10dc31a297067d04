"""Commands that show, copy or save a text: diffs, output, the plan, the costs, the session."""

import asyncio
import difflib
import itertools
import os
import re
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.plans import plan_text
from sisyphus_agents.protocol.proof import Finding, ProvedTest
from sisyphus_agents.protocol.records import MAIN, Check, Plan
from sisyphus_agents.protocol.text import count, encodable
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.commands.review import open_diff
from sisyphus_tui.app.dialogs.cost import cost_rows
from sisyphus_tui.app.dialogs.plan import PlanHistory
from sisyphus_tui.app.dialogs.sheet import Sheet
from sisyphus_tui.app.dialogs.viewer import AgentViewer, TextViewer, ViewerText
from sisyphus_tui.app.drawing.lines import line, wrapped
from sisyphus_tui.app.drawing.rows import Row
from sisyphus_tui.app.drawing.spans import Span

LISTINGS = {
    "skills": ("Skills", "No skills. A skill is a folder with a SKILL.md, in .agents/skills or .claude/skills."),
    "mcp": ("MCP servers", "No MCP servers. Add one as [mcp.NAME] in config.toml, or in the project's .mcp.json."),
}


async def show_evidence(ctx: AppContext, item: Check | Finding | ProvedTest) -> None:
    if isinstance(item, Check):
        return await _show_output(ctx, item)
    if isinstance(item, ProvedTest):
        where = "On the code as it was:\n\n" if item.effect in ("fixed", "changed") else ""
        texts = [ViewerText(where + item.output if item.output else "No output is kept for this test.")]
    elif item.path and await open_diff(ctx, [item.path], finding=item):
        return None
    else:
        texts = [ViewerText(item.sentence)]
    await ctx.choose(TextViewer(item.name if isinstance(item, ProvedTest) else item.place or item.kind, *texts))
    return None


async def show_unmeasured(ctx: AppContext, paths: tuple[str, ...]) -> None:
    await ctx.choose(TextViewer("No check reads these files", ViewerText("\n".join(paths))))


async def _show_output(ctx: AppContext, check: Check) -> None:
    output = await ctx.query(q.CheckOutput(check.name))
    ending = check.state if check.exit_code is None else f"{check.state}, exit code {check.exit_code}"
    await ctx.choose(
        TextViewer(f"{check.name}: {ending}", ViewerText(f"$ {check.command}\n\n{output or '(no output)'}"))
    )


async def show_plan(ctx: AppContext) -> None:
    if not (plan := ctx.view.plan):
        return
    texts = [ViewerText(plan_text(plan), "markdown", "Plan")] if plan.steps else []
    drafts = [(draft.revision, plan_text(_as_drafted(draft))) for draft in (*ctx.view.earlier_plans, plan)]
    changes = [
        "\n".join(difflib.unified_diff(old.splitlines(), new.splitlines(), f"draft {a}", f"draft {b}", lineterm=""))
        for (a, old), (b, new) in itertools.pairwise(drafts)
    ]
    texts += [ViewerText("\n".join(reversed(changes)), "diff", "Changes")] if any(changes) else []
    texts += [ViewerText(_reviews(plan), "markdown", "Review by Momus")] if plan.reviews else []
    texts += [ViewerText(plan.analysis, "markdown", "Analysis by Metis")] if plan.analysis else []
    await ctx.choose(PlanHistory(ctx, plan, *texts))


def _as_drafted(plan: Plan) -> Plan:
    """Without the progress made since, which is no change to the plan."""
    return replace(plan, notes=(), steps=tuple(replace(step, done=False, lane="") for step in plan.steps))


def _reviews(plan: Plan) -> str:
    parts = []
    for review in reversed(plan.reviews):
        findings = (f"- {f'Step {one.step}: ' if one.step else ''}{one.problem}" for one in review.findings)
        parts += [
            f"## Draft {review.revision}: {review.verdict or 'no verdict'}",
            "\n".join(findings) or "No findings.",
        ]
    return "\n\n".join(parts)


async def save_plan(ctx: AppContext) -> None:
    if plan := ctx.view.plan:
        name = "-".join(["plan", *re.findall(r"\w+", plan.title.lower())])[:50]
        await _save(ctx, f"{name}.md", plan_text(plan))


async def export(ctx: AppContext, path: str) -> None:
    await ctx.connection.ready()
    if not ctx.view.turn:
        raise UsageError("There is nothing to export yet.")
    text = await ctx.query(q.Export(ctx.view.session_id))
    await _save(ctx, path or f"session-{ctx.view.session_id}.md", text)


async def _save(ctx: AppContext, name: str, text: str) -> None:
    cwd = ctx.config.places.cwd
    path = await asyncio.to_thread(write_new, cwd / os.path.expanduser(name), text)
    ctx.tell(f"Saved {path.relative_to(cwd) if path.is_relative_to(cwd) else path}")


def write_new(wanted: Path, text: str) -> Path:
    """Never over an existing file: the name gets a number instead."""
    path, number = wanted, 1
    while True:
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(encodable(text).rstrip("\n") + "\n")
            return path
        except FileExistsError:
            if path.is_dir():
                raise UsageError(f"{path} is a folder. Name a file.") from None
            number += 1
            path = wanted.with_stem(f"{wanted.stem}-{number}")
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


async def copy(ctx: AppContext, _: str) -> None:
    if not (reply := ctx.view.transcripts[MAIN].last_reply):
        raise UsageError("There is no answer to copy yet.")
    ctx.app.copy_to_clipboard(reply.text)
    ctx.tell(f"Copied the last answer, {count(len(reply.text), 'character')}.")


async def cost(ctx: AppContext, _: str) -> None:
    await ctx.choose(Sheet[None]("Cost", partial(cost_rows, ctx.view)))


async def find(ctx: AppContext, _: str) -> None:
    await ctx.choose(AgentViewer(ctx))


async def listing(kind: str, ctx: AppContext, _: str) -> None:
    title, nothing = LISTINGS[kind]
    choices = await ctx.query(q.Listing(kind))

    def rows(width: int) -> list[Row]:
        return [
            Row([line(Span(one.name, "primary bold")), *wrapped(one.description, width, "", (Span("  "),), 4)])
            for one in choices
        ] or [Row(wrapped(nothing, width, "muted"))]

    await ctx.choose(Sheet[None](title, rows))
