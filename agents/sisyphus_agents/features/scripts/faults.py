"""Words a script's failure for the model that wrote it: where, what, and what to do."""

import re
from collections.abc import Iterable, Sequence

from sisyphus_agents.protocol.limits import RESULT_BYTES
from sisyphus_agents.protocol.text import clip, headline

MODULES = (
    "asyncio, base64, bisect, collections, copy, csv, dataclasses, datetime, decimal, fnmatch, functools, hashlib, "
    "itertools, json, math, os.path, pathlib, random, re, statistics, time, tomllib, typing and unicodedata"
)
AWAIT = "Put `await` before the call, or pass it to `await asyncio.gather(...)`."
_SUBSET = (
    "This is a subset of Python. It lacks yield, del, async with, exception subclasses, gather's return_exceptions "
    "(use try/except in an async def), and asyncio's Semaphore, wait_for and TaskGroup. Write it more plainly."
)
# By the start of `Type: message`. The first that matches holds.
_ADVICE = {
    r"TimeoutError: sleep": "It slept too long in all, and was stopped. Wait on a call instead.",
    r"TimeoutError: feed": "It computed too long, and was stopped. Look for an endless loop, or do less at once.",
    r"MemoryError": "It took too much memory, and was stopped. Keep less at once.",
    r"RuntimeError: suspension limit": "It paused too often, and was stopped. Look for an endless loop.",
    r"RuntimeError: invalid input type": "It ran to its end, but cannot give back objects. End with plain data.",
    r"(Type|Attribute)Error: .*coroutine": f"A result was used before it was there. {AWAIT}",
    r"TypeError: .*can't be awaited": "That is no async call: drop its `await`.",
    r"PermissionError|RuntimeError: '.*' is not supported in this environment": (
        "A script has no files, network or environment of its own. It has {functions}."
    ),
    r"ModuleNotFoundError|ImportError": f"It can import {MODULES}. It has {{functions}} with no import.",
    r"NameError": "Define or import it: nothing is kept from earlier scripts. It has {functions}.",
    r"NotImplementedError|TypeError: Monty|AttributeError: module": _SUBSET,
    r"SyntaxError|IndentationError": "Nothing ran. Mend the line, and send the whole script again.",
}


def describe(problem: str, code: str, lines: Sequence[int], functions: Iterable[str]) -> str:
    """`lines` are those of the script that were running, the innermost last."""
    source = code.split("\n")
    where = [f"Line {number}: {headline(source[number - 1], 160)}" for number in lines if 0 < number <= len(source)]
    advice = next(
        (text for pattern, text in _ADVICE.items() if re.match(pattern, problem)),
        "Mend that, or catch it with try/except. What it did before then stays done.",
    )
    advice = advice.format(functions=f"the functions {', '.join(functions) or 'of Python alone'}")
    return "\n".join([*list(dict.fromkeys(where))[-4:], clip(problem, RESULT_BYTES // 4), advice])
