"""Tells a failure that the sandbox or a hidden secret caused from an ordinary one."""

import re
import sys
from collections.abc import Collection
from pathlib import Path

from sisyphus_agents.workspace.sandbox.bubblewrap import host_sockets
from sisyphus_agents.workspace.sandbox.network import host_ports
from sisyphus_agents.workspace.sandbox.policy import PROTECTED, Policy

_WALLS = re.compile(
    r"read-only file system|\bEROFS\b|network is unreachable|\bENETUNREACH\b|\bEAI_AGAIN\b|could not resolve host"
    r"|temporary failure in name resolution|failed to lookup address|dial (?:tcp|udp)[: ]+lookup"
    r"|^(?:bwrap|sandbox-exec): |\"no new privileges\" flag"
    + ("|operation not permitted|nodename nor servname" if sys.platform == "darwin" else ""),
    re.IGNORECASE,
)
_UNREADABLE = re.compile(r"permission denied|\bEACCES\b|no such file|\bENOENT\b|not found|resource busy", re.IGNORECASE)
_REFUSED = re.compile(r"refused|(?:not|n't|failed to|unable to) connect", re.IGNORECASE)
_UNSET = re.compile(r"KeyError|not set|unset|unbound|undefined|not defined|missing|required|must be set", re.IGNORECASE)
_PORT = re.compile(r"(?:(?:localhost|127\.0\.0\.1|::1\]?)['\"]?(?::|, ?)|port[ =])(\d{2,5})\b")
# A test runner quotes source and compares values, and either may hold any of these words.
_QUOTED = re.compile(r"\s*(?:E\s+)?(?:assert|raise |with |def |expect\(|#|>|[-+] |\d+ \|)|.*AssertionError|.* - assert")


def is_denial(command: str, output: str, policy: Policy | None, withheld: Collection[str]) -> bool:
    lines = [line for line in output.splitlines() if not _QUOTED.match(line) and "warn" not in line.lower()]
    if any(_UNSET.search(line) and any(word in withheld for word in re.findall(r"\w+", line)) for line in lines):
        return True
    if policy is None:
        return False
    if any(map(_WALLS.search, lines)):
        return True
    sockets = [str(path).removeprefix("/var") for path in host_sockets() if path not in policy.sockets]
    names = [*sockets, *(path.name for path in policy.env_files)]
    names += [str(path) for path in policy.hidden if path.exists() and not _holds(path, policy.writable)]
    hidden = re.compile("|".join(rf"{re.escape(name)}(?![\w.-])" for name in names) or "$^")
    for line in lines:
        if (_UNREADABLE.search(line) or _REFUSED.search(line)) and hidden.search(line):
            return True
        if "resource busy" in line and any(name in line for name in PROTECTED):
            return True
    ports = {int(port) for port in _PORT.findall(f"{command}\n{output}")} - set(policy.ports)
    return any(map(_REFUSED.search, lines)) and (any(name in command for name in sockets) or bool(ports & host_ports()))


def _holds(folder: Path, paths: Collection[Path]) -> bool:
    return any(path.is_relative_to(folder) for path in paths)
