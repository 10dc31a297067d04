"""One running guest: its process in the sandbox, and the ACP session with it. It knows nothing of our sessions."""

import asyncio
import math
import os
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar, cast

from pydantic import ValidationError

import acp
from acp import schema
from sisyphus_agents import __version__
from sisyphus_agents.config.guests import guest_name, guests_own_model, require_program
from sisyphus_agents.config.layers import Config
from sisyphus_agents.guests.failures import Failures
from sisyphus_agents.guests.meter import Meter
from sisyphus_agents.guests.pipes import Pipes
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.messages import Image
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.providers.base import ProviderError
from sisyphus_agents.workspace.confinement import Confinement
from sisyphus_agents.workspace.processes.process import Process, within
from sisyphus_agents.workspace.shell import Shell

T = TypeVar("T")
SessionOpened = schema.NewSessionResponse | schema.LoadSessionResponse | schema.ResumeSessionResponse

GREETING_SECONDS = 30  # also the wait for sense after a line of garbage
_LAST_WORDS_BYTES = 4000
_LOOK_SECONDS = 0.25  # between looks at how long the guest has been silent
_DRAIN_SECONDS = 1.0  # for its output and its exit to catch up with each other


class Listener(Protocol):
    """Whoever takes in the guest's work during one prompt."""

    @property
    def patience(self) -> float:
        """Say how many times as long as usual the guest may now be silent."""

    def hear(self, update: object) -> None: ...

    async def permits(self, call: schema.ToolCallUpdate) -> bool: ...


class Link:
    """Every method that waits for the guest raises ProviderError if it fails. The caller then closes the link."""

    def __init__(self, config: Config, model: str, pipes: Pipes) -> None:
        guest = config.settings.guests[guest_name(model)]
        self.model = model
        self.session_id = ""
        self.stall_seconds = config.settings.limits.stall_seconds
        self.meter = Meter()
        self.failures = Failures(model, guest, config.mask)
        self.process: Process
        self.is_idle = asyncio.Event()  # no request waits for its answer
        self.is_idle.set()
        self._guest = guest
        self._pipes = pipes
        self._last_words = bytearray()
        self._listener: Listener | None = None
        self._crash: Exception | None = None  # of the listener, which the library would only log
        self._can = schema.AgentCapabilities()
        self._is_greeted = False
        self._connection: acp.core.ClientSideConnection | None = None

    @classmethod
    async def start(
        cls, config: Config, model: str, shell: Shell, cwd: Path, confinement: Confinement, owner: str
    ) -> Self:
        """Start the guest's program. Nothing is said to it yet."""
        pipes, stdin, stdout = await Pipes.open()
        link = cls(config, model, pipes)
        try:
            with stdin, stdout:
                argv = [require_program(config.settings, model), *map(os.path.expanduser, link._guest.command[1:])]
                link.process = await shell.converse(
                    argv, cwd=cwd, confinement=confinement, owner=owner, pipes=(stdin, stdout), on_error=link._keep
                )
        except BaseException as error:
            await pipes.close()
            if isinstance(error, Refusal | UsageError):
                raise ProviderError("fatal", str(error)) from None
            raise
        return link

    @property
    def is_alive(self) -> bool:
        return not self.process.exited.is_set()

    @property
    def can_resume(self) -> bool:
        return self._resumes_quietly or bool(self._can.load_session)

    @property
    def last_result(self) -> object:
        return self._pipes.last_result

    async def greet(self) -> str:
        """Agree on the protocol, and return the guest's name and version as it gives them."""
        # We offer no files and no terminal, so all that it does happens in its own sandbox.
        self._connection = acp.connect_to_agent(cast(acp.Client, self), self._pipes, use_unstable_protocol=True)
        us = schema.Implementation(name="sisyphus", version=__version__)
        greeting = await self._answer(self._peer.initialize(acp.PROTOCOL_VERSION, client_info=us))
        if greeting.protocol_version != acp.PROTOCOL_VERSION:
            raise self.failures.other_version(f"version {greeting.protocol_version}")
        self._is_greeted = True
        self._can = greeting.agent_capabilities or self._can
        return f"{greeting.agent_info.name} {greeting.agent_info.version}" if greeting.agent_info else ""

    async def begin_session(self, cwd: Path, effort: str = "") -> None:
        opened = await self._answer(self._peer.new_session(str(cwd)))
        self.session_id = opened.session_id
        await self._configure(opened, effort)

    async def resume_session(self, session_id: str, cwd: Path, effort: str = "") -> bool:
        """Take up an earlier session, and say whether the guest still had it."""

        async def resume() -> SessionOpened | None:
            with suppress(acp.RequestError):
                if self._resumes_quietly:
                    return await self._peer.resume_session(session_id=session_id, cwd=str(cwd), mcp_servers=[])
                if self._can.load_session:  # it replays the conversation, to no listener
                    return await self._peer.load_session(session_id=session_id, cwd=str(cwd))
            return None

        if (opened := await self._answer(resume())) is None:
            return False
        self.session_id = session_id
        await self._configure(opened, effort)
        return True

    async def prompt(self, text: str, images: Sequence[Image], listener: Listener) -> schema.StopReason:
        """Have the guest work until it stops, and return why it did."""
        if images and not (self._can.prompt_capabilities and self._can.prompt_capabilities.image):
            text += "\n\n[An image was attached, which you cannot be shown. Say so if you need it.]"
            images = ()
        pictures = [
            schema.ImageContentBlock(type="image", data=image.data, mime_type=image.media_type) for image in images
        ]
        words = schema.TextContentBlock(type="text", text=encodable(text))
        self._listener = listener
        try:
            asking = self._peer.prompt(session_id=self.session_id, prompt=[words, *pictures])
            return (await self._answer(asking)).stop_reason
        finally:
            self._listener = None

    async def cancel(self) -> None:
        """Ask the guest to end the prompt that it is on."""
        with suppress(ConnectionError):  # the prompt reports that
            await self._peer.cancel(self.session_id)

    async def close(self) -> None:
        """End the program and all that it started."""
        await self.process.kill()
        await (self._connection or self._pipes).close()

    # The library calls these two.

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        try:
            if isinstance(update, schema.UsageUpdate):
                self.meter.note(update)
            if self._listener:
                self._listener.hear(update)
        except Exception as error:
            self._crash = error

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        is_permitted = False
        try:
            is_permitted = bool(self._listener and await self._listener.permits(tool_call))
        except Exception as error:
            self._crash = error
        self._pipes.active_at = time.monotonic()  # the wait was ours
        # After "always" it would not ask again, so that is only for a guest that offers nothing else.
        for kind in ("allow_once", "allow_always") if is_permitted else ("reject_once", "reject_always"):
            if option := next((option for option in options if option.kind == kind), None):
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    @property
    def _peer(self) -> acp.core.ClientSideConnection:
        assert self._connection, "the guest was not greeted"
        return self._connection

    @property
    def _resumes_quietly(self) -> bool:
        sessions = self._can.session_capabilities
        return sessions is not None and sessions.resume is not None

    def _keep(self, standard_error: bytes) -> None:
        self._last_words += standard_error
        del self._last_words[:-_LAST_WORDS_BYTES]

    async def _configure(self, opened: SessionOpened, effort: str) -> None:
        """Put the session in the mode that we rely on, with the model and the effort that the user chose."""
        modes = opened.modes
        offers_mode = modes and any(mode.id == self._guest.mode for mode in modes.available_modes)
        if modes and offers_mode and modes.current_mode_id != self._guest.mode:
            await self._answer(self._peer.set_session_mode(session_id=self.session_id, mode_id=self._guest.mode))
        if wanted := guests_own_model(self.model):
            option, offered = _choice(opened, "model")
            if wanted not in offered:
                raise self.failures.no_such_model(wanted, offered)
            await self._answer(self._peer.set_config_option(option, self.session_id, wanted))
        option, offered = _choice(opened, "thought_level")
        if effort in offered:
            await self._answer(self._peer.set_config_option(option, self.session_id, effort))

    async def _answer(self, request: Coroutine[Any, Any, T]) -> T:
        """Wait for the answer to a request, for as long as the guest lives and is not silent for too long."""
        asked_at = time.monotonic()
        self._pipes.active_at = asked_at
        answer = asyncio.create_task(request)
        self.is_idle.clear()
        try:
            while not answer.done():
                await asyncio.wait([answer], timeout=_LOOK_SECONDS)
                if self._crash:
                    raise self._crash
                if not answer.done():
                    # Messages show that a prompt is being worked on. Any other request needs its answer in time.
                    await self._require_life(answer, self._pipes.active_at if self._listener else asked_at)
            return answer.result()
        except acp.RequestError as error:
            raise self.failures.refused(error) from None
        except ValidationError as error:
            fault = error.errors()[0]
            raise self.failures.garbled(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None
        except ConnectionError:
            raise await self._why_it_ended() from None
        finally:
            answer.cancel()
            self.is_idle.set()

    async def _require_life(self, answer: asyncio.Task[Any], waiting_since: float) -> None:
        if not self.is_alive:  # a child of its may still hold the pipe open
            await asyncio.wait([answer], timeout=_DRAIN_SECONDS)
            if not answer.done():
                raise ConnectionError
        elif time.monotonic() - waiting_since > (allowed := self._allowed_silence()):
            if self._pipes.stray_line:
                raise self.failures.garbled(self._pipes.stray_line)
            if self._pipes.heard_at > waiting_since:
                raise self.failures.unanswered(allowed)
            raise self.failures.silent(allowed, was_working=self._is_greeted)

    def _allowed_silence(self) -> float:
        is_doubted = self._pipes.stray_line or not self._is_greeted
        usual = min(self.stall_seconds, GREETING_SECONDS if is_doubted else math.inf)
        return usual * (self._listener.patience if self._listener else 1)

    async def _why_it_ended(self) -> ProviderError:
        if self._pipes.is_garbled:
            return self.failures.garbled(self._pipes.stray_line)
        await within(_DRAIN_SECONDS, self.process.exited)
        last_words = f"{self._pipes.stray_line}\n{self._last_words.decode(errors='replace')}"
        return self.failures.ended(self.process.exit_code, last_words, was_working=self._listener is not None)


def _choice(opened: SessionOpened, category: str) -> tuple[str, list[str]]:
    """Return the id of the guest's setting of that kind, and the values that it takes."""
    for option in opened.config_options or ():
        if isinstance(option, schema.SessionConfigOptionSelect) and option.category == category:
            groups = [
                item.options if isinstance(item, schema.SessionConfigSelectGroup) else [item] for item in option.options
            ]
            return option.id, [choice.value for group in groups for choice in group]
    return "", []
