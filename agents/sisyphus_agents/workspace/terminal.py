"""A shell on a pseudo-terminal that says when each command is done."""

import asyncio
import os
import re
import shlex
import termios
import time
from contextlib import suppress

from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.workspace.confinement import Confinement
from sisyphus_agents.workspace.processes.output import Output
from sisyphus_agents.workspace.processes.process import Launch, Process, within
from sisyphus_agents.workspace.processes.scratch import Scratch
from sisyphus_agents.workspace.sandbox.policy import Policy

ARGV = ("bash", "--noprofile", "--norc", "--noediting", "+H", "+o", "history", "-i")
_QUIET_SECONDS = 0.4
_SILENT_SECONDS = 2.0
_ASKS = re.compile(r"(?:[>:?$#)\]]|\.\.\.) \Z|[>:?]\Z")
_LINE_BYTES = 1000  # a terminal drops the rest of a longer line, unless the program reads key by key


class Pty:
    def __init__(self, launch: Launch, confinement: Confinement, policy: Policy | None, scratch: Scratch) -> None:
        self.confinement, self.policy = confinement, policy
        self.output = Output(scratch.new_file)
        self.command = ""  # the last one that the shell was given
        self.exit_code: int | None = None  # of that command; None while it runs
        self.idle = asyncio.Event()  # nothing runs, not even with `&`
        self._scratch = scratch
        self._news = asyncio.Event()
        self._last = b""
        self._interrupted = False
        # The mark is a control code, so it is stripped from the output like any other.
        tag = os.urandom(6).hex()
        self._mark = re.compile(rb"\x1b\]%b;(\d+);(\d*)\x07" % tag.encode())
        prompt = rf"""printf '\033]{tag};%d;%.1s\007' $? "$(jobs -rp)"; PS1= PS2=; export -n PROMPT_COMMAND"""
        launch.env.update(PROMPT_COMMAND=prompt, HISTFILE="", PYTHON_BASIC_REPL="1", NODE_NO_READLINE="1")
        self.process = Process(launch, self._feed, tty=True)
        modes = termios.tcgetattr(self.process.fd)
        modes[3] &= ~termios.ECHO
        termios.tcsetattr(self.process.fd, termios.TCSANOW, modes)
        termios.tcsetwinsize(self.process.fd, (50, 200))
        self._watcher = asyncio.create_task(self._watch())

    @property
    def busy(self) -> bool:
        return self.exit_code is None and not self.closed

    @property
    def closed(self) -> bool:
        return self.process.gone.is_set()

    async def enter(self, text: str) -> None:
        """Runs a command at the shell's prompt, or types a line into the program that is running."""
        self._interrupted = False
        if not self.busy:
            # Through a file, so that a command of any length or number of lines ends with one prompt.
            script = self._scratch.new_file("input")
            script.write_bytes(text.encode(errors="replace"))
            self.command, self.exit_code = text, None
            if self.idle.is_set():
                self.output.forget_recent()
            self.idle.clear()
            text = f'eval "$(<{shlex.quote(str(script))})"'
        elif termios.tcgetattr(self.process.fd)[3] & termios.ICANON and any(
            len(line) > _LINE_BYTES for line in text.encode(errors="replace").splitlines()
        ):
            raise Refusal(f"A typed line takes {_LINE_BYTES} bytes at most. Put the text in a file.")
        await self._press(text if text.endswith("\n") else text + "\n")

    async def interrupt(self, seconds: float) -> None:
        """Presses Ctrl+C. A program that outlasts two in a row ends with its terminal."""
        if self.busy:
            await self._press("\x03")
            await self.settle(seconds)
            if self.busy and self._interrupted:
                await self.process.kill()
            self._interrupted = True

    async def _press(self, keys: str) -> None:
        data, deadline = keys.encode(errors="replace"), time.monotonic() + 5
        while data and not self.closed:
            with suppress(OSError):  # full for now, or about to close
                data = data[os.write(self.process.fd, data) :]
            if data and time.monotonic() > deadline:
                raise Refusal("The program is not reading its input. Wait for it, or use `interrupt`.")
            await asyncio.sleep(0.01 if data else 0)

    async def settle(self, seconds: float, typed: bool = False) -> None:
        """Waits until the command is done or seems to want input. Text typed into a program may get no answer."""
        deadline = time.monotonic() + seconds
        while self.busy and (left := deadline - time.monotonic()) > 0:
            self._news.clear()
            await asyncio.sleep(0.005)  # a flood is judged in batches
            asks = _ASKS.search(self.output.peek(80))
            patience = _QUIET_SECONDS if asks else _SILENT_SECONDS if typed else left
            if not await within(min(left, patience), self._news):
                return

    def _feed(self, data: bytes) -> None:
        self.output.feed(data)
        seen = self._last + data
        for mark in self._mark.finditer(seen):
            if mark.end() > len(self._last):
                self.exit_code = int(mark[1])
                if not mark[2]:
                    self.idle.set()
        self._last = seen[-32:]
        self._news.set()

    async def _watch(self) -> None:
        await self.process.gone.wait()
        self.idle.set()
        self._news.set()
