"""Carries out a front end's commands."""

from collections.abc import Awaitable
from contextlib import suppress

from sisyphus_agents.config.layers import model_problem
from sisyphus_agents.config.sources import save_choice
from sisyphus_agents.engine import added_folders, landing, memory, user_actions
from sisyphus_agents.engine.attachments import attachments
from sisyphus_agents.engine.monitor import Monitor
from sisyphus_agents.engine.review_commands import Reviewing
from sisyphus_agents.features import attempts, background
from sisyphus_agents.orchestration.check_choices import set_check, show_known
from sisyphus_agents.orchestration.hub import Hub, SlashCommand
from sisyphus_agents.orchestration.presets import announce, set_effort, switch_preset
from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.limits import PROMPT_BYTES
from sisyphus_agents.protocol.plans import DECISIONS
from sisyphus_agents.protocol.records import MAIN, Mode
from sisyphus_agents.protocol.slash import parse_slash
from sisyphus_agents.store import index

_GO_ON = "Go on from where you stopped."
_STRICTER: dict[Mode, Mode] = {"full": "workspace", "workspace": "ask", "ask": "read-only", "read-only": "workspace"}


class Controls:
    def __init__(self, hub: Hub, monitor: Monitor) -> None:
        self._hub, self._runtime, self._monitor = hub, hub.runtime, monitor
        self._reviewing = Reviewing(hub, monitor.poke)
        self._attempts = hub.runtime.options.attempts  # for the first prompt
        if hub.runtime.config.places.origin:
            about = "Have the agent settle this worktree's conflicts with the main workspace"
            hub.slashes.setdefault("catch-up", SlashCommand(about, lambda _: landing.catch_up(hub)))

    def handle(self, command: cmd.Command) -> Awaitable[None] | None:
        if isinstance(command, cmd.KeepComment):
            self._keep_comment(command)
            return None
        if self._hub.turns.restoring and not isinstance(command, cmd.Interrupt | cmd.StopJobs | cmd.Answer):
            raise Refusal("Files are being restored. Try again in a moment.")
        if isinstance(command, cmd.ReviewCommand):
            return self._reviewing.start(command)
        try:
            self._handle(command)
        except UsageError as error:
            raise Refusal(str(error)) from None
        return None

    def _handle(self, command: cmd.Command) -> None:
        """Each command belongs to one of these groups, and the others pass it over."""
        self._steer_agents(command)
        self._steer_plan(command)
        self._change_setting(command)
        self._act_on_project(command)

    def _steer_agents(self, command: cmd.Command) -> None:
        hub, runtime = self._hub, self._runtime
        match command:
            case cmd.Prompt():
                if approval := hub.plans.approve_as_told():  # a plan that an earlier run left waiting
                    runtime.tell(MAIN, "context", approval)
                self._prompt(command, grants=bool(approval))
            case cmd.Withdraw():
                self._withdraw(command.id)
            case cmd.Interrupt():
                hub.turns.interrupt(command.everything)
            case cmd.ContinueLane():
                self._continue(command.id)
            case cmd.CancelLane():
                self._cancel(command.id)
            case cmd.StopJobs():
                background.stop(runtime, command.id)
            case cmd.Answer():
                runtime.asker.answer(command)

    def _steer_plan(self, command: cmd.Command) -> None:
        match command:
            case cmd.DecidePlan():
                self._decide(command)
            case cmd.EditPlan():
                self._hub.plans.edit(command.revision, command.steps)
            case cmd.SetPlanMode():
                self._hub.plans.set_mode(command.on)

    def _change_setting(self, command: cmd.Command) -> None:
        runtime = self._runtime
        match command:
            case cmd.SetModel():
                self._set_model(command)
            case cmd.SetPreset():
                if runtime.state.turn:
                    raise Refusal("The preset is fixed once a session has had a turn. /new starts another.")
                switch_preset(runtime, command.preset)
            case cmd.SetPermissions():
                self._set_permissions(command.mode)
            case cmd.CycleMode():
                self._cycle_mode()
            case cmd.SetEffort():
                set_effort(runtime, command.effort)
            case cmd.AddFolder():
                added_folders.add(runtime, command.path)
            case cmd.NameSession():
                runtime.emit(index.naming(command.name))
            case cmd.AddInstruction():
                memory.add_line(runtime, command.path, command.line)
            case cmd.ReloadInstructions():
                memory.reload(runtime, command.path)

    def _act_on_project(self, command: cmd.Command) -> None:
        hub, runtime = self._hub, self._runtime
        match command:
            case cmd.RunChecks():
                runtime.spawn(user_actions.run_checks(hub))
            case cmd.SetCheck():
                self._set_check(command)
            case cmd.Waive():
                hub.evidence.proving.waive(command.id)
                user_actions.revise_status(hub)
            case cmd.Undo() | cmd.Rewind():
                self._begin_restoring(command)
            case cmd.Land():
                landing.land(hub, command.session)
            case cmd.RunShell():
                hub.turns.interruptible(runtime.spawn(user_actions.run_shell(runtime, command.command)))

    def _cancel(self, lane: str) -> None:
        if not self._hub.lanes.find(lane).live:
            raise Refusal(f"{lane} has already ended.")
        self._hub.turns.stopped_lanes.add(lane)
        self._hub.lanes.cancel(lane, "by the user")

    def _set_permissions(self, mode: Mode) -> None:
        runtime = self._runtime
        announce(runtime, mode)
        if runtime.state.turn:
            runtime.tell_setting("The user set permissions to", f"{mode}.")
        runtime.spawn(runtime.asker.reconsider())

    def _set_check(self, check: cmd.SetCheck) -> None:
        runtime = self._runtime
        set_check(runtime, check.name, check.command)
        self._hub.evidence.forget_proof()
        if check.name and runtime.state.evidence.checks and not runtime.state.in_turn:
            runtime.spawn(user_actions.run_checks(self._hub))

    def _begin_restoring(self, request: cmd.Undo | cmd.Rewind) -> None:
        if self._runtime.state.in_turn:
            raise Refusal("A turn is running. Wait for it, or stop it with Esc Esc, and try again.")
        self._hub.turns.restoring = True
        self._runtime.spawn(self._restore(request)).add_done_callback(lambda _: self._monitor.poke())

    def _keep_comment(self, command: cmd.KeepComment) -> None:
        self._runtime.journal.keep()  # a review can come before the first message
        self._runtime.emit(ev.Remembered(cmd.COMMENT_KEY + command.id, command.comment))

    async def _restore(self, request: cmd.Undo | cmd.Rewind) -> None:
        await user_actions.restore(self._hub, request)
        await show_known(self._runtime)  # an accepted check comes and goes with its turn

    def _prompt(self, prompt: cmd.Prompt, grants: bool = False) -> None:
        """Run a slash command, or hand a message with its attachments to the agent that it is for. Raises Refusal."""
        hub = self._hub
        _require_fitting(prompt)
        slash = parse_slash(prompt.text) if prompt.agent == MAIN else None
        if slash and slash.name in hub.slashes:
            if prompt.images:
                raise Refusal(f"/{slash.name} takes no images. Send them in a message of their own.")
            hub.slashes[slash.name].run(slash.argument)
        elif prompt.agent == MAIN:
            self._prompt_top_agent(prompt, grants)
        else:
            self._prompt_lane(prompt, grants)

    def _prompt_top_agent(self, prompt: cmd.Prompt, grants: bool) -> None:
        images, files = attachments(self._runtime, self._runtime.top, prompt)
        if self._attempts:
            attempts.start(self._hub, self._attempts, prompt.text, images, files)
            self._attempts = None
            return
        self._hub.turns.hear_user(prompt.text, grants=grants)
        for file in files:  # inside the turn, so that a rewind takes them back too
            self._runtime.tell(MAIN, "context", file)
        self._runtime.tell(MAIN, "user", prompt.text, images=images)

    def _prompt_lane(self, prompt: cmd.Prompt, grants: bool) -> None:
        lane = self._hub.lanes.agent(prompt.agent)
        images, files = attachments(self._runtime, lane, prompt)
        self._hub.turns.hear_user(f"{prompt.agent}: {prompt.text}", grants=grants or lane.spec.access != "read-only")
        for file in files:
            self._runtime.tell(prompt.agent, "context", file)
        self._hub.lanes.message(prompt.agent, "user", prompt.text, images=images)
        self._runtime.tell(MAIN, "context", f"The user wrote to {prompt.agent}: {prompt.text}")

    def _continue(self, id: str | None) -> None:
        lanes = self._runtime.state.lanes
        if id and self._hub.lanes.find(id).live and not self._hub.lanes.agent(id).halted:
            raise Refusal(f"{id} is still {lanes[id].state}.")
        if not (ids := [id] if id else [id for id, lane in lanes.items() if lane.state == "interrupted"]):
            raise Refusal("No lane is interrupted.")
        for lane_id in ids:
            self._prompt(cmd.Prompt(_GO_ON, lane_id))

    def _cycle_mode(self) -> None:
        """A plan that has steps is never thrown away by this."""
        mode, plan = self._runtime.mode, self._runtime.state.plan
        if mode == "workspace" and not (plan and plan.stage not in ("done", "rejected")):
            with suppress(Refusal):  # this preset makes no plans
                return self._hub.plans.set_mode(True)
        if plan and plan.locks and not plan.steps and not plan.request:
            self._hub.plans.set_mode(False)
        return self._set_permissions(_STRICTER[mode])

    def _withdraw(self, id: int) -> None:
        for agent, thread in self._runtime.state.threads.items():
            if id in thread.inbox and thread.inbox[id].source == "user":
                self._runtime.emit(ev.MessageWithdrawn(agent, id))
                return
        raise Refusal("That message has already been delivered.")

    def _decide(self, command: cmd.DecidePlan) -> None:
        hub, runtime = self._hub, self._runtime
        if (news := hub.plans.decide(command.revision, command.decision, command.comment)) is None:
            return
        if command.decision == "reject":
            runtime.tell(MAIN, "context", news)
            return
        approved = command.decision == "approve"
        label = ". ".join(filter(None, [DECISIONS[command.decision], command.comment]))
        hub.turns.say(news, label=label, grants=approved)

    def _set_model(self, command: cmd.SetModel) -> None:
        runtime, model = self._runtime, command.model.strip()
        if problem := model_problem(runtime.settings, model):
            raise Refusal(f"Not switched: {problem}")
        if command.agent and command.agent not in runtime.catalog.agents:
            raise Refusal(f"There is no agent called {command.agent}.")
        if command.save:
            # A preset that is pinned would not follow the default model.
            name = command.agent or (runtime.top.spec.name if runtime.top.route.model else "")
            save_choice(runtime.config.places, ("agents", name, "model") if name else ("model",), model)
        if command.agent:
            runtime.routes[command.agent] = runtime.route(command.agent).model_copy(update={"model": model})
        if command.agent in ("", runtime.top.spec.name):
            runtime.top.model, runtime.top.stand_in, runtime.top.prefix = model, "", None
            announce(runtime)
        runtime.spawn(runtime.models.prepare(model))


def _require_fitting(prompt: cmd.Prompt) -> None:
    if not (prompt.text.strip() or prompt.images):
        raise Refusal("The message is empty.")
    size = len(prompt.text.encode(errors="replace"))
    if size > PROMPT_BYTES:
        raise Refusal(f"The message has {size:,} bytes, and the limit is {PROMPT_BYTES:,}. Put it in a file.")
