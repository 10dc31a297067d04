"""Tells a failure that the sandbox or a hidden secret caused from an ordinary one."""

import re
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Literal

from sisyphus_agents.protocol.processes import HiddenServices
from sisyphus_agents.workspace.sandbox.bubblewrap import host_sockets
from sisyphus_agents.workspace.sandbox.network import host_ports
from sisyphus_agents.workspace.sandbox.policy import PROTECTED, Policy

Cause = Literal["", "wall", "secret"]

_WALL_WORDS = (
    "read-only file system|network is unreachable|could(?: not|n't) resolve (?:host|proxy)|failed to lookup address"
    "|temporary failure in name resolution"
    + ("|operation not permitted|nodename nor servname" if sys.platform == "darwin" else "")
)
_WALL_CODES = "EROFS|ENETUNREACH|EAI_AGAIN"
_WALL_NAMED = re.compile(f"{_WALL_WORDS}|{_WALL_CODES}", re.IGNORECASE)
# As a system error is worded, and not as a test's title would name it.
_WALL = re.compile(
    rf"(?:[:\],] ['\"]?|\()(?:{_WALL_WORDS})|(?:\b(?:code:?|errno|error:|connect|getaddrinfo) '?|^)(?:{_WALL_CODES})\b"
    r"|dial (?:tcp|udp)[: ]+lookup|UnknownHostException|^(?:bwrap|sandbox-exec): |\"no new privileges\" flag",
    re.IGNORECASE,
)
_UNREADABLE = re.compile(r"permission denied|\bEACCES\b|no such file|\bENOENT\b|not found|resource busy", re.IGNORECASE)
_REFUSED = re.compile(r"refused|(?:not|n't|failed to|unable to) connect", re.IGNORECASE)
_NO_SSH = re.compile(r"Host key verification failed|Permission denied \(publickey")
# Hiding files takes a namespace, in which sudo and ssh refuse to work.
_FROM_HIDING = re.compile(r"read-only file system|^bwrap: |\"no new privileges\" flag|Bad owner or perm", re.IGNORECASE)
_FILLER = r"(?:\W+(?:the|a|an|is|was|env|environment|var|variable|setting|key|value|required))*\W+"
_UNSET = re.compile(
    rf"\b(?:KeyError|missing|set|no|undefined|not found|requires?|needs?){_FILLER}(?=(\w+))"
    rf"|\b(\w+){_FILLER}(?:not set|unset|unbound|undefined|not defined|not found|missing|required|must be|parameter n)",
    re.IGNORECASE,
)
_PORT = re.compile(r"(?:(?:localhost|127\.0\.0\.1|::1\]?)['\"]?(?::|, ?)|port ?[ =:] ?)(\d{2,5})\b", re.IGNORECASE)
# A test runner quotes source, compares values and lists titles, and any of them may hold these words.
_QUOTED = re.compile(
    r"\s*(?:E\s+)?(?:assert|raise |throw |with |def |expect\(|#|>|[-+] |\d+ \|"
    r"|(?:not )?ok \d|[✔✓✖✕×●] |(?:expected|actual):)"
    r"|.*(?:AssertionError|NameError|ReferenceError| - assert| PASSED\b)"
)
_RAISED = re.compile(r"\s*>?\s*(?:\d+ \|\s*)?(?:raise|throw) ")
# Where pytest, unittest, TAP, jest, cargo and go start the account of one failure.
_FAILURE = re.compile(r"(?m)^(?:_+ \S.* _+|={70}|\s*not ok \d.*|\s*● (?!Console).*|---- \S+ stdout ----|--- FAIL.*)$")
_CLOSING = re.compile(r"(?m)^(?:=+ (?:short test summary|warnings summary)|\s*(?:ok \d|1\.\.\d))")
_ASSERTED = re.compile(r"(?m)AssertionError|^E\s+assert |ERR_ASSERTION|^\s*expect\(|assertion .*failed")
_DEFINED = re.compile(r"(?m)^[ \t]*(?:export +)?([A-Za-z_]\w*) *=")
_LINE = 1000


def cause_of(command: str, output: str, policy: Policy | None, withheld: Collection[str]) -> Cause:
    """One test that fails by itself makes the whole run an ordinary failure, whatever else was stopped."""
    reader = _DenialReader(command, policy, withheld)
    output = _with_short_lines(output)
    if not (cause := reader.cause(output)):
        return ""
    failures = (_CLOSING.split(part, 1)[0] for part in _FAILURE.split(output)[1:])
    return "" if any(_ASSERTED.search(part) and not reader.cause(part) for part in failures) else cause


def hidden_services(command: str, output: str, policy: Policy | None) -> HiddenServices:
    """Return the services of the user's machine that a command failed to reach, and that do run there."""
    if not (policy and policy.walled):
        return HiddenServices()
    output = _with_short_lines(output)
    failed = [line for line in _own_lines(output) if _REFUSED.search(line) or _UNREADABLE.search(line)]
    if not failed:
        return HiddenServices()
    ports: set[int] = set()
    if any(map(_REFUSED.search, failed)):
        named = {int(port) for port in _PORT.findall(f"{command}\n{output}")} - set(policy.ports)
        ports = named & host_ports()
        failed.append(command)
    sockets = [
        str(path)
        for path in host_sockets()
        if path not in policy.sockets and any(_names(line, [str(path).removeprefix("/var")]) for line in failed)
    ]
    return HiddenServices(tuple(sorted(ports)), tuple(sorted(sockets)))


def _with_short_lines(output: str) -> str:
    return "\n".join(line[:_LINE] for line in output.splitlines())


def _own_lines(output: str) -> list[str]:
    """Return the lines that are neither quoted source nor warnings."""
    return [line for line in output.splitlines() if not _QUOTED.match(line) and "warn" not in line.lower()]


class _DenialReader:
    def __init__(self, command: str, policy: Policy | None, withheld: Collection[str]) -> None:
        self._command, self._policy, self._withheld = command, policy, withheld

    def cause(self, output: str) -> Cause:
        """Return whether a command failed for want of a hidden "secret", at a "wall" of the sandbox, or neither."""
        policy = self._policy
        lines = _own_lines(output)
        if self._misses_variable(lines) or (policy and _misses_file(policy, lines)):
            return "secret"
        if not (policy and policy.walled):
            return ""
        if any(map(_WALL.search, lines)) and not self._makes_the_error_itself(output):
            return "wall"
        touches_protected = any("resource busy" in line and _names(line, PROTECTED) for line in lines)
        return "wall" if touches_protected or hidden_services(self._command, output, policy) else ""

    def _makes_the_error_itself(self, output: str) -> bool:
        """Return whether the command prints a wall's error, or the code or a mock raises it."""
        sources = [self._command, *filter(_RAISED.match, output.splitlines())]
        return any(_WALL_NAMED.search(source) or source.endswith("raise effect") for source in sources)

    def _misses_variable(self, lines: list[str]) -> bool:
        if not self._variables:
            return False
        unset = {before or after for line in lines for before, after in _UNSET.findall(line)}
        # Pydantic names a missing setting in lower case, on a line of its own.
        fields = (name.split()[-1:] for name, line in pairwise(lines) if "Field required" in line)
        return not self._variables.isdisjoint([*unset, *(name.upper() for field in fields for name in field)])

    @cached_property
    def _variables(self) -> set[str]:
        """A loader skips a hidden env file in silence, so what it defines is missing too."""
        return {*self._withheld, *_defined_in(self._policy.env_files if self._policy else ())}


def _misses_file(policy: Policy, lines: list[str]) -> bool:
    """Return whether some lines of output show that a command failed because a secret file was hidden from it."""
    if not policy.walled and any(map(_FROM_HIDING.search, lines)):
        return True
    hidden = [path for path in policy.hidden if path.exists() and not _holds(path, policy.writable)]
    if any(path.name == ".ssh" for path in hidden) and any(map(_NO_SSH.search, lines)):
        return True
    names = _names_of_hidden(hidden, policy)
    return any(_names(line, names) for line in filter(_UNREADABLE.search, lines))


def _names_of_hidden(hidden: list[Path], policy: Policy) -> list[str]:
    """Return each way in which an error may name a hidden file."""
    in_project = [str(path.relative_to(policy.root)) for path in hidden if path.is_relative_to(policy.root)]
    return [*map(str, hidden), *(path.name for path in policy.env_files), *in_project]


def _defined_in(files: Collection[Path]) -> Iterator[str]:
    for path in filter(Path.is_file, files):
        with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
            yield from _DEFINED.findall(file.read(100_000))


def _names(line: str, names: Collection[str]) -> bool:
    return any(re.search(rf"(?:(?<!\w)|(?=/)){re.escape(name)}(?![\w.-])", line) for name in names if name in line)


def _holds(folder: Path, paths: Collection[Path]) -> bool:
    return any(path.is_relative_to(folder) for path in paths)
