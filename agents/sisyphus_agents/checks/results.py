"""Reads the output of a check that gave no report: a few words for the screen, and whether it could run at all."""

import hashlib
import re
from collections import Counter

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.text import count, headline, printable


class Summary(Data, frozen=True):
    text: str
    could_not_run: bool  # the runner itself is missing
    signature: str  # equal for the same failure


_MISSING = re.compile(
    r"^\S*python[\d.]*: No module named '?(?P<module>pytest|mypy|ruff|pyright|tox|nox|coverage|flake8)\b"
    r"|^(?:\S*sh|make(?:\[\d+\])?|\S*env): (?:(?:line )?\d+: )?(?P<program>[^\s:]+): "
    r"(?:[Cc]ommand not found|not found|No such file or directory)$"
    r"|^error: (?:no such command: `|Failed to spawn: `|')(?P<tool>[\w-]+)(?:`|' is not installed)"
    r"|^Command not found: (?P<other>\S+)",
    re.M,
)
_MISSING_BUILDER = re.compile(r"(?m)^ModuleNotFoundError: No module named '(setuptools|distutils|Cython)'")
_PROBLEMS = re.compile(
    r"(?m)^Found (\d+) errors?\b|^(\d+) errors?, \d+ warning|problems? \((\d+) errors?|to (\d+) previous error"
)
_FAILURE = re.compile(
    r"(?m)^[ \t]*(?:(?:FAILED|ERROR|FAIL|E)[: \t] *\S|--- FAIL|not ok |[●✕✖×✗] "
    r"|test .* FAILED$|[\w.]*(?:Error|Exception)\b"
    r"|(?:left|right|Expected|Received|expected|actual):|error(?:\[\w+\])?:|\S+:\d+:\d*:? "
    r"|\S+\(\d+,\d+\): |\d+:\d+ +error"
    r"|[A-Z]+\d{3,4} |--> ).*$"
)
_NOISE = re.compile(
    r"(?:/private)?(?:/tmp|/var/folders|/var/tmp)/[^\s'\":,)]*|pytest-(?:of-)?\w+|\btmp\w{6,}|0x[0-9a-fA-F]+"
    r"|\d{4}-\d\d-\d\d[T _][\d:._]+Z?|\b\d+:\d\d:\d\d(?:\.\d+)?|\b\d+(?:\.\d+)? ?(?:[mµn]?s|sec|seconds?)\b"
    r"|(?<=duration_ms)\W+[\d.]+|(?<=\w)(?::\d+)+|\(\d+,\d+\)|^[ \t]*\d+:\d+|(?<=line )\d+|(?<=not ok )\d+"
    r"|(?<![\d.])v?\d+\.\d+\.\d+[\w.+-]*"  # a package manager prints the project's version
    r"|(?<=seed)\W+\d+|[0-9a-f]{8}-[0-9a-f-]{27}"
)


def summarise(command: str, output: str, exit_code: int) -> Summary:
    output = _readable(output)
    signature = _signature(output, exit_code) if exit_code else ""
    if exit_code and (absent := _absent(command, output, exit_code)):
        return Summary(f"{absent} is not installed", True, signature)
    if not exit_code:
        return Summary("", False, signature)
    errors = max((int("".join(found)) for found in _PROBLEMS.findall(output)), default=output.count(": error TS"))
    return Summary(count(errors, "error") if errors else f"exit code {exit_code}", False, signature)


def _absent(command: str, output: str, exit_code: int) -> str:
    if "build_ext" in command and (builder := _MISSING_BUILDER.search(output)):
        return builder[1]
    found = _MISSING.search(output)
    if found and not found["program"]:
        return headline(next(filter(None, found.groups())), 40)
    # A program that the project itself should hold or build is missing through a fault in the change.
    if found and (exit_code == 127 or "Error 127" in output or re.match(r"(yarn|pnpm) ", command)):
        return "" if found["program"].startswith("./") else headline(found["program"], 40)
    return ""


def _signature(output: str, exit_code: int) -> str:
    """From the lines that name failures, where there are any, so that more passing tests change nothing."""
    steady = _without_noise(_failure_lines(output) or output.split("\n"))
    return hashlib.sha256(f"{exit_code}{steady}".encode(errors="replace")).hexdigest()[:16]


def names_fewer_failures(output: str, earlier_output: str) -> bool:
    """Say whether an output names some of the failures that an earlier one did, and no other."""
    now, earlier = (Counter(_without_noise(_failure_lines(_readable(text)))) for text in (output, earlier_output))
    return bool(now) and now < earlier


def _readable(output: str) -> str:
    return "\n".join(line[:500] for line in printable(output).split("\n"))


def _failure_lines(output: str) -> list[str]:
    return [line for line in _FAILURE.findall(output) if "skipped=" not in line]


def _without_noise(lines: list[str]) -> list[str]:
    return sorted(filter(None, (" ".join(_NOISE.sub("", line).split()) for line in lines)))
