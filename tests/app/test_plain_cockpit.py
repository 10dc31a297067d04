"""The plan, the lanes, a permission and the header, in few and plain words."""

import pytest
from msgspec.structs import replace

from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.records import Plan, Step
from sisyphus_tui.app.panels.step_rows import side_by_side, trial_in_short
from support.screens import staged

TRACEBACK = 'fails with exit code 1: File "shop/api.py", line 3\n    import orders\nImportError: no module named orders'
STEPS = (
    Step("model", "Store orders", "Add **one** table:\n\n- `id`\n- `total`", check="pytest -k store", trial=TRACEBACK),
    Step("api", "Serve orders", "API-DETAILS", depends_on=("model",), check="pytest -k serve"),
    Step("page", "Show orders", "PAGE-DETAILS", depends_on=("model",)),
)
DRAFT = Plan("awaiting", revision=1, title="Orders", steps=STEPS)


def lane(id, label, state, report=""):
    started = ev.LaneStarted(id, id[:-2], "main", "local/small", "A task", label=label)
    return [started, ev.LaneChanged(id, "running"), ev.LaneChanged(id, state, report=report)]


UNDER_WAY = [
    ev.TurnStarted(1),
    *lane("sisyphus-junior-1", "model", "finished", "FIRST-LINE\n\nThe table is there.\n```"),
    *lane("sisyphus-junior-2", "api", "running"),
    *lane("sisyphus-junior-3", "page", "cancelled"),
    ev.PlanChanged(
        replace(
            DRAFT,
            stage="approved",
            steps=tuple(replace(step, done=n == 1, lane=f"sisyphus-junior-{n}") for n, step in enumerate(STEPS, 1)),
        )
    ),
]


async def test_a_draft_shows_every_check_and_unfolds_one_step_or_all(launch, monkeypatch):
    async with staged(launch, monkeypatch, (80, 24), ev.PlanChanged(DRAFT)) as terminal:
        await terminal.press("f3")
        await terminal.see(
            "Add one table", "now fails: ImportError: no module", "-k serve", "Side by side: api and page"
        )
        assert "API-DETAILS" not in terminal.text and "line 3" not in terminal.text
        await terminal.press("space")
        await terminal.see("API-DETAILS", "PAGE-DETAILS")


async def test_a_step_is_added_after_the_chosen_one(launch, monkeypatch):
    async with staged(launch, monkeypatch, (80, 24), ev.PlanChanged(DRAFT)) as terminal:
        await terminal.press("f3")
        await terminal.see("Add one table")
        await terminal.press("a")
        await terminal.see("Add a step after step model")
        await terminal.press(*"Seed", "enter")
        steps = (STEPS[0], Step("4", "Seed", depends_on=("model",)), *STEPS[1:])
        await terminal.until(lambda: terminal.ctx.connection.waiting == [cmd.EditPlan(1, steps)])


async def test_lanes_go_by_their_names_and_a_cancelled_ones_step_does_not_run(launch, monkeypatch):
    async with staged(launch, monkeypatch, (160, 48), *UNDER_WAY) as terminal:
        await terminal.see("✓ model · worker  The table is there.", "▶ api Serve orders", "⊘ page Show orders")
        assert not any(word in terminal.text for word in ("sisyphus-junior", "FIRST-LINE", "pytest"))
        await terminal.press(*"@api go on", "enter")
        await terminal.until(lambda: terminal.ctx.connection.waiting == [cmd.Prompt("go on", "sisyphus-junior-2")])


async def test_lanes_of_an_earlier_turn_show_only_with_the_focus(launch, monkeypatch):
    log = [*UNDER_WAY, ev.TurnEnded("answered"), ev.TurnStarted(2)]
    async with staged(launch, monkeypatch, (160, 48), *log) as terminal:
        await terminal.see("api running · worker")
        assert "The table is there." not in terminal.text
        await terminal.press("f2")
        await terminal.see("Earlier turns", "The table is there.")


async def test_a_permission_shows_its_command_once_under_the_project_and_branch(launch, monkeypatch):
    command = "deploy " + "--far " * 30
    asked = ev.Asked(1, "main", "permission", f"Run outside the sandbox: {command[:59].rstrip()}…", command, "bash")
    async with staged(launch, monkeypatch, (80, 24), ev.TurnStarted(1), asked) as terminal:
        await terminal.see("repo · fix/login", "Run outside the sandbox", "y allow")
        assert terminal.text.count("deploy") == 1 and "once" not in terminal.text


def test_only_open_steps_that_need_not_wait_for_each_other_are_side_by_side():
    chain = (Step("1", "A"), Step("2", "B", depends_on=("1",)))
    assert side_by_side(chain) == ""
    assert side_by_side((*chain, Step("3", "C"), Step("4", "D", depends_on=("3",)))) == (
        "Side by side: 1 and 3; later 2 and 4"
    )


@pytest.mark.parametrize(
    ("trial", "short"),
    [
        ("fails with exit code 2", "fails with exit code 2"),
        ("fails with exit code 1: x\n=== 1 failed in 0.1s ===", "fails: 1 failed in 0.1s"),
        ("fails with exit code 1: " + "x" * 200, "fails with exit code 1"),
    ],
)
def test_a_trial_is_told_in_whole_words(trial, short):
    assert trial_in_short(trial) == short
