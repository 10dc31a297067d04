"""Reads a check's output: a few words for the screen, and whether it proves anything."""

import hashlib
import re
from collections import Counter

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.text import count, headline, printable


class Summary(Data, frozen=True):
    text: str
    no_tests: bool  # a known runner ran none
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
_TOTALS = re.compile(  # the closing lines of pytest, jest, vitest, cargo and playwright
    r"^=* ?((?:\d+ [a-z ]+, )*\d+ [a-z ]+|no tests ran) in [\d.]+ ?s.*$"
    r"|^[ \t]*Tests:? +(\d+ (?:passed|failed|skipped|todo|total).*)$|^test result: \w+\. (.*)$"
    r"|^[ \t]+(\d+ (?:passing|failing|pending))\b",
    re.M,
)
_WORDS = {
    "failed": ("failed", "failing", "fail", "failures", "FAIL"),
    "error": ("error", "errors"),
    "passed": ("passed", "passing", "pass", "xpassed", "xfailed", "PASS"),
    "skipped": ("skipped", "pending", "ignored", "todo", "SKIP"),
}
_OUTCOMES = {word: outcome for outcome, words in _WORDS.items() for word in words}
_NONE_FOUND = re.compile(r"(?m)^(No tests found\b|No test files found\b|Error: No test files found|NO TESTS RAN)")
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
    r"|(?<=seed)\W+\d+|[0-9a-f]{8}-[0-9a-f-]{27}"
)


def summarise(command: str, output: str, exit_code: int) -> Summary:
    output = "\n".join(line[:500] for line in printable(output).split("\n"))
    signature = _signature(output, exit_code) if exit_code else ""
    tally = _tally(output)
    if tally is None and exit_code == 5 and re.search(r"\bpytest\b", command):
        tally = Counter()
    if exit_code and tally is None and (absent := _absent(command, output, exit_code)):
        return Summary(f"{absent} is not installed", False, True, signature)
    if tally is not None:
        ran = tally["passed"] + tally["failed"] + tally["error"]
        # A runner that ran nothing and failed for another reason, such as a syntax error, has failed.
        if not ran and (not exit_code or _found_none(output, exit_code)):
            return Summary(f"no tests ran{', all skipped' if tally['skipped'] else ''}", True, False, signature)
        if ran and (not exit_code or tally["failed"] + tally["error"]):
            words = [count(n, "error") if one == "error" else f"{n:,} {one}" for one in _WORDS if (n := tally[one])]
            return Summary(", ".join(words), False, False, signature)
    if not exit_code:
        return Summary("", False, False, signature)
    errors = max((int("".join(found)) for found in _PROBLEMS.findall(output)), default=output.count(": error TS"))
    return Summary(count(errors, "error") if errors else f"exit code {exit_code}", False, False, signature)


def _absent(command: str, output: str, exit_code: int) -> str:
    found = _MISSING.search(output)
    if found and not found["program"]:
        return headline(next(filter(None, found.groups())), 40)
    # A program that the project itself should hold or build is missing through a fault in the change.
    if found and (exit_code == 127 or "Error 127" in output or re.match(r"(yarn|pnpm) ", command)):
        return "" if found["program"].startswith("./") else headline(found["program"], 40)
    return ""


def _found_none(output: str, exit_code: int) -> bool:
    if exit_code == 5 or re.search(r"Error 5$", output, re.M):
        return True
    return bool(_NONE_FOUND.search(output))


def _tally(output: str) -> Counter[str] | None:
    """None where no known runner speaks."""
    totals = ["".join(found) for found in _TOTALS.findall(output)]
    pairs = [pair for line in totals for pair in re.findall(r"(\d+) (\w+)", line)]
    node = re.findall(r"(?m)^[#ℹ] (pass|fail|skipped|todo) (\d+)$", output)
    pairs += [(number, word) for word, number in node]
    unittest = re.findall(r"(?m)^Ran (\d+) tests? in [\d.]+s\n+(?:OK|FAILED|NO TESTS RAN)(.*)", output)
    for total, rest in unittest:
        others = [(number, word) for word, number in re.findall(r"(?:\(|, )(failures|errors|skipped)=(\d+)", rest)]
        pairs += [*others, (max(0, int(total) - sum(int(number) for number, _ in others)), "passed")]
    go = re.findall(r"(?m)^(ok|\?|FAIL) *\t\S+[ \t](.*)", output)
    cases = re.findall(r"(?m)^--- (PASS|FAIL|SKIP): ", output)
    pairs += [(1, word) for word in cases]
    if go and not cases and any(state == "ok" and "[no tests to run]" not in rest for state, rest in go):
        return None  # it names packages, not tests
    if not (totals or node or unittest or go or _NONE_FOUND.search(output)):
        # With -qq, pytest prints its progress and no totals.
        progress = "".join(re.findall(r"(?m)^([.sxXFE]+) +\[ *\d+%\]$", output))
        pairs = [(1, {"s": "skipped", "F": "failed", "E": "error"}.get(mark, "passed")) for mark in progress]
        if not pairs:
            return None
    tally: Counter[str] = Counter()
    for number, word in pairs:
        tally[_OUTCOMES.get(word, "")] += int(number)
    return tally


def _signature(output: str, exit_code: int) -> str:
    """From the lines that name failures, where there are any, so that more passing tests change nothing."""
    lines = [line for line in _FAILURE.findall(output) if "skipped=" not in line] or output.split("\n")
    steady = sorted(" ".join(_NOISE.sub("", line).split()) for line in lines)
    return hashlib.sha256(f"{exit_code}{list(filter(None, steady))}".encode(errors="replace")).hexdigest()[:16]
