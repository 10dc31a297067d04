"""`/check`, and the tool with which an agent offers a check."""

import functools

from pydantic import Field

from sisyphus_agents.checks.spec import covered_by
from sisyphus_agents.orchestration.check_choices import set_check, show_known
from sisyphus_agents.orchestration.hub import Hub, HubTool, SlashCommand
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.text import encodable, headline
from sisyphus_agents.tools.base import Arguments, CallContext, Result


class Proposal(Arguments):
    name: str = Field(min_length=1)
    command: str = Field(min_length=1)
    paths: tuple[str, ...] = ()
    reason: str


class ProposeCheck(HubTool[Proposal]):
    name = "propose_check"
    gist = "if the listed checks are wrong"
    description = "Asks the user to add a check, or to replace the one of that name, if those listed are wrong."
    arguments = Proposal
    harmless = top_only = True

    def summary(self, args: Proposal) -> str:
        return args.command

    async def run(self, args: Proposal, call: CallContext) -> Result:
        name, reason = headline(encodable(args.name), 60), headline(encodable(args.reason), 300)
        try:
            covered_by(name, args.paths, ())
            scope = f" for {headline(', '.join(args.paths), 120)}" if args.paths else ""
            title = (
                f"Use this from now on as the project's check “{name}”{scope}, in place of any of that name. {reason}"
            )
            answer = await self.runtime.asker.ask(
                ev.Asked(0, call.agent, "permission", title, args.command, "bash", call_id=call.id)
            )
            if not answer.granted:
                why = (
                    "No user is present to accept it."
                    if answer.choice == "absent"
                    else f"The user declined. {answer.text}"
                )
                return Result(f"{why.strip()} The checks stay as they are; name the command in your answer.")
            set_check(self.runtime, name, args.command, args.paths, f"you accepted it: {reason}")
        except UsageError as error:
            raise Refusal(str(error)) from None
        self.hub.evidence.forget_proof()
        return Result("The user accepted it. It runs when you end your reply.")


def install(hub: Hub) -> None:
    hub.runtime.add_tools(ProposeCheck(hub))
    if hub.runtime.options.watch:
        hub.runtime.hooks.background.append(functools.partial(show_known, hub.runtime))

    def check(command: str) -> None:
        if command.strip():
            set_check(hub.runtime, "", command)
        hub.turns.perform("/check", functools.partial(hub.evidence.verify, regardless=True, afresh=True))

    hub.slashes["check"] = SlashCommand("Run the checks now; with a command, add it to them first", check)
