"""Starts and stops the tester, and gives the author `compare` and `submit_examples`."""

from sisyphus_agents.loop.agent import Agent, CommandRun, Outcome, Stop
from sisyphus_agents.orchestration.compare import Compare
from sisyphus_agents.orchestration.example_forms import SUBMIT_EXAMPLES, Submission, admission_text
from sisyphus_agents.orchestration.hub import Hub, HubTool
from sisyphus_agents.orchestration.tester import TESTER
from sisyphus_agents.proof.examples.admission import admit, dropped
from sisyphus_agents.proof.examples.judging import BothTrees
from sisyphus_agents.proof.lab import NotRun
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.records import Status
from sisyphus_agents.tools.base import CallContext, Result

# The verdict waits for the tester, so it must not explore for long.
_TESTER_WARNED_AT = 6
_TESTER_STOPPED_AT = 9


class SubmitExamples(HubTool[Submission]):
    name = SUBMIT_EXAMPLES.tool
    gist = "make a command that you tried count as evidence"
    description = (
        f"{SUBMIT_EXAMPLES.description} Each must fail without your change, unless it `stays`. "
        "The program runs them on both whenever it runs the checks. One replaces your own earlier one of that name."
    )
    arguments = Submission
    harmless = top_only = True

    def summary(self, args: Submission) -> str:
        return ", ".join(example.name for example in args.examples)

    async def run(self, args: Submission, call: CallContext) -> Result:
        """Try the author's new examples on the old code, and keep the sound ones in place of any of the same name."""
        state = self.runtime.state
        examples = self.hub.evidence.examples
        others = {example.id for example in state.examples.kept.values() if example.by != "author"}
        offered = [given.example("author", state.turn) for given in args.examples]
        offered = [example for example in offered if example.id not in others]
        if not offered:
            return Result("There is no new example among these.")
        try:
            trees = await _both_trees(self.hub)
        except NotRun as reason:
            raise Refusal(f"They could not be run: {reason}") from None
        judged = await admit(offered, (await examples.words()).said, examples.runner, trees.old)

        names = {example.name for example in judged.kept}
        own = [example for example in state.examples.kept.values() if example.by == "author"]
        replaced = [dropped(example, "the author replaced it") for example in own if example.name in names]
        refused = state.examples.without_losses(judged).dropped
        self.runtime.emit(ev.ExamplesJudged(judged.kept, (*refused, *replaced)))
        return Result(admission_text(judged), ok=bool(judged.kept))


async def _both_trees(hub: Hub) -> BothTrees:
    return await BothTrees.of(await hub.evidence.latest_change(), hub.evidence.examples.runner)


def install(hub: Hub) -> None:
    runtime, examples = hub.runtime, hub.evidence.examples

    def note_comparison(agent: str, run: CommandRun) -> None:
        runtime.agents[agent].commands.append(run)

    runtime.add_tools(Compare(lambda: _both_trees(hub), note_comparison), SubmitExamples(hub))

    async def before_step(agent: Agent) -> None:
        if agent.spec.name != TESTER:
            examples.start_tester_if_due()
        elif agent.steps == _TESTER_WARNED_AT:
            runtime.tell(agent.id, "program", "Submit what you have now, even an empty list.", "Asked to finish")
        elif agent.steps >= _TESTER_STOPPED_AT:
            raise Stop(Outcome("limit", f"it gave no examples in {_TESTER_STOPPED_AT} requests"))

    async def at_end(status: Status) -> None:
        await examples.stop_tester()

    runtime.hooks.before_step.append(before_step)
    hub.turns.at_end.append(at_end)
