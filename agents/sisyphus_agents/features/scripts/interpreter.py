"""Runs one script in a sandboxed interpreter of its own, under limits, with the functions that it is lent."""

import asyncio
import contextlib
import json
import math
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from sisyphus_agents.config.files import read_text
from sisyphus_agents.features.scripts import faults, worker
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.limits import RESULT_BYTES
from sisyphus_agents.protocol.text import clip, encodable
from sisyphus_agents.tools.base import Result

COMPUTE_SECONDS = 10.0  # waiting for calls does not count
SLEEP_SECONDS = 120.0
MEMORY_BYTES = 256_000_000
PRINTED_CHARACTERS = 2_000_000
CALLS = 1_000
_SCRIPT = "<python-input-1>"  # how a traceback names what is fed after the prelude
# Monty reads `[id for id in ids]` at the top level as the built-in `id`, unless the name is also a global.
_BUILT_IN = (
    "abs, all, any, bin, bool, bytes, chr, complex, dict, divmod, enumerate, filter, float, format, frozenset, "
    "getattr, hasattr, hash, hex, id, int, isinstance, issubclass, iter, len, list, map, max, min, next, object, oct, "
    "open, ord, pow, print, property, range, repr, reversed, round, set, setattr, slice, sorted, str, sum, tuple, "
    "type, zip"
)

# Given the call's positional and keyword arguments. A Refusal reaches the script as a RuntimeError that it can
# catch; any other exception ends the script, and is raised by `run_script`.
AsyncFunction = Callable[[list[Any], dict[str, Any]], Awaitable[Any]]
PlainFunction = Callable[[list[Any], dict[str, Any]], str]  # gives what to add to the script's output
# Models often write an object that names no properties as JSON text.
ScriptArgs = Annotated[
    dict[str, Any], BeforeValidator(lambda given: json.loads(given) if isinstance(given, str) else given)
]


@dataclass(frozen=True)
class Script:
    code: str
    functions: Mapping[str, AsyncFunction]
    plain_functions: Mapping[str, PlainFunction] = field(default_factory=dict)
    args: Mapping[str, Any] = field(default_factory=dict)


class Failed(Exception):
    """The script did not reach its end. The message is for the model."""


async def run_script(script: Script, data: Path) -> Result:
    """However it ends, the worker and every call that the script made have ended too. `data` is our folder."""
    host = _Host(script)
    work = host.hold(_evaluate(script, host, data))
    try:
        ends: list[asyncio.Future[Any]] = [work, host.aborted]
        await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        if host.aborted.done():
            raise host.aborted.result()
        ending, ok = work.result(), True
    except Failed as failure:
        ending, ok = f"The script failed.\n{failure}", False
    finally:
        await host.close()
    text = "\n".join(filter(None, ["".join(host.printed).rstrip("\n"), ending]))
    text = text or "The script ended with no output. To see a value, print it or make it the last expression."
    return Result(clip(text, RESULT_BYTES - 5000, "Have the script filter its output."), ok)


class _Host:
    """Our side of a running script."""

    def __init__(self, script: Script) -> None:
        self._script = script
        self._tasks: set[asyncio.Future[Any]] = set()
        self._calls = self._size = 0
        self.printed: list[str] = []
        self.aborted: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()

    def hold(self, work: Awaitable[str]) -> asyncio.Future[str]:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def print(self, stream: str, text: str) -> None:
        self.printed.append(text[: max(0, PRINTED_CHARACTERS - self._size)])
        self._size += len(text)
        if self._size > PRINTED_CHARACTERS:
            self._abort(Failed(f"It printed over {PRINTED_CHARACTERS:,} characters, and was stopped. Print less."))

    def call(self, request: str) -> None:
        with self._serving(request) as (name, given, named):
            self.print("stdout", self._script.plain_functions[name](given, named))

    async def call_async(self, request: str) -> str:
        # A task of our own, since the interpreter lets the coroutines that it starts outlive the script.
        return await self.hold(self._answer(request))

    async def close(self) -> None:
        self._abort(Failed("It has ended."))
        if tasks := list(self._tasks):
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _answer(self, request: str) -> str:
        with self._serving(request) as (name, given, named):
            return _as_json(await self._script.functions[name](given, named))

    @contextlib.contextmanager
    def _serving(self, request: str) -> Iterator[tuple[str, list[Any], dict[str, Any]]]:
        self._calls += 1
        if self._calls > CALLS:
            self._abort(Failed(f"It made over {CALLS:,} calls, and was stopped. Split the work among scripts."))
        if self.aborted.done():
            raise RuntimeError("The script is being stopped.")
        try:
            yield json.loads(request)
        except Refusal as refusal:
            raise RuntimeError(encodable(str(refusal))) from None
        except Exception as error:
            self._abort(error)
            raise

    def _abort(self, cause: Exception) -> None:
        if not self.aborted.done():
            self.aborted.set_result(cause)


async def _evaluate(script: Script, host: _Host, data: Path) -> str:
    launcher = await asyncio.to_thread(worker.quiet_launcher, data)  # which also loads the library
    import pydantic_monty as monty

    code, prelude = encodable(script.code).removeprefix("\ufeff"), _prelude(script)
    limits = monty.ResourceLimits(
        max_feed_duration_secs=COMPUTE_SECONDS,
        max_total_sleep_secs=SLEEP_SECONDS,
        max_memory=MEMORY_BYTES,
        max_suspensions=10 * CALLS,
    )
    try:
        async with (
            monty.AsyncMonty(binary_path=launcher, min_processes=0, max_processes=1) as pool,
            pool.checkout(limits=limits, os_policy={"sleep_system_max": math.inf}) as session,
        ):

            async def feed(source: str, **inputs: Any) -> Any:
                lent = {"_call_host": host.call, "_await_host": host.call_async}
                return await session.feed_run(source, inputs=inputs, external_lookup=lent, print_callback=host.print)

            with worker.dies_with_us(session.worker_pid):
                await feed(prelude, _args=_as_json(script.args))
                # The value goes back in to become text, since that too can take endless time and memory.
                shown, unawaited = await feed("_show(_value), _unawaited", _value=await feed(code))
    except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
        lines = [frame.line for frame in error.traceback() if frame.filename == _SCRIPT]
        names = map(_identifier, [*script.functions, *script.plain_functions])
        raise Failed(faults.describe(error.display("type-msg"), code, lines, names)) from None
    except monty.MontyError as error:
        raise Failed(f"The interpreter was stopped: {error}. Do less at once, and end with plain data.") from None
    if unawaited or shown.startswith("<coroutine "):
        what = ", ".join(f"`{name}`" for name in dict.fromkeys(unawaited)) or "its last expression"
        raise Failed(f"A call of {what} was never awaited, so it did not run; the awaited ones did. {faults.AWAIT}")
    return str(shown)


def _prelude(script: Script) -> str:
    lines = [_shared_prelude(), f"{_BUILT_IN} = {_BUILT_IN}", "args = json.loads(_args)"]
    lines += [f"{_identifier(name)} = _async_function({name!r})" for name in script.functions]
    lines += [f"{_identifier(name)} = _plain_function({name!r})" for name in script.plain_functions]
    return "\n".join(lines)


@cache
def _shared_prelude() -> str:
    return read_text(Path(__file__).with_name("prelude.monty"))


def _identifier(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def _as_json(value: Any) -> str:
    return encodable(json.dumps(value, ensure_ascii=False))
