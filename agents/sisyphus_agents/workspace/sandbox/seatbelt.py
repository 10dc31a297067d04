"""Turns a policy into a profile for Seatbelt, the sandbox of macOS.

Of the rules for one operation, the last that matches decides. A rule that names the operation beats any with a
wildcard, wherever it stands, so whatever is denied by name must be allowed again by name.
"""

import json
from collections.abc import Sequence
from pathlib import Path

from sisyphus_agents.workspace.sandbox.policy import Policy

PROGRAM = "/usr/bin/sandbox-exec"
_TMP = Path("/private/tmp")
# The sysctls are listed, because one that has no name to deny gives any process's environment.
_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork file-read* pseudo-tty ipc-posix-sem ipc-posix-shm user-preference-read)
(allow sysctl-read (sysctl-name-prefix "hw." "machdep.cpu." "kern.os" "kern.max" "kern.proc.pid." "kern.proc.pgrp."
  "net.routetable.") (sysctl-name "kern.argmax" "kern.bootargs" "kern.boottime" "kern.hostname" "kern.ngroups"
  "kern.secure_kernel" "kern.tcsm_available" "kern.tcsm_enable" "kern.usrstack64" "kern.version" "vm.loadavg"
  "machdep.ptrauth_enabled" "security.mac.lockdown_mode_state" "sysctl.proc_cputype" "sysctl.proc_translated"))
(allow sysctl-write (sysctl-name "kern.grade_cputype" "kern.tcsm_enable"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow signal process-info* (target same-sandbox))
(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|fd/[0-9]+|dtracehelper)$"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger"
  "com.apple.system.notification_center" "com.apple.bsd.dirhelper" "com.apple.FSEvents" "com.apple.logd"
  "com.apple.system.opendirectoryd.membership" "com.apple.PowerManagement.control"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "localhost:*"))"""


def wrap(argv: Sequence[str], policy: Policy, closed_ports: Sequence[int]) -> list[str]:
    """macOS has no private loopback, so the ports that other programs listen on are closed one by one."""
    # /tmp is the host's own here, and holds the sockets of its agents, so nothing in it may be connected to.
    rules = {_TMP: "(allow file-write* {0})"}
    rules |= dict.fromkeys(policy.writable, "(allow file-read-data file-write* network-bind network-outbound {0})")
    rules |= dict.fromkeys(
        (*policy.read_only, *policy.reserved), "(allow file-read-data {0}) (deny file-write* network-outbound {0})"
    )
    rules |= dict.fromkeys((*policy.hidden, *policy.env_files), "(deny file-read-data file-write* {0})")
    # Outer paths go first.
    lines = [_BASE, *(rule.format(f"(subpath {_quote(path)})") for path, rule in sorted(rules.items()))]
    lines += [f"(deny file-write-unlink (literal {_quote(folder)}))" for folder in _holders(policy)]
    lines += [f"(allow network-outbound (subpath {_quote(path)}))" for path in policy.sockets]
    lines.append('(allow network-outbound (remote ip "localhost:*"))')
    lines += [f'(deny network-outbound (remote ip "localhost:{port}"))' for port in closed_ports]
    return [PROGRAM, "-p", "\n".join(lines), "--", *argv]


def veil(argv: Sequence[str], policy: Policy) -> list[str]:
    hidden = (*policy.hidden, *policy.env_files)
    lines = ["(version 1)", "(allow default)", *(f"(deny file-read-data (subpath {_quote(path)}))" for path in hidden)]
    opened = (path for path in policy.read_only if any(folder in hidden for folder in path.parents))
    lines += [f"(allow file-read-data (subpath {_quote(path)}))" for path in opened]
    return [PROGRAM, "-p", "\n".join(lines), "--", *argv]


def _holders(policy: Policy) -> list[Path]:
    """Renaming one of these folders would move a secret out from under its rule."""
    return sorted({folder for path in policy.hidden for folder in path.parents if path.exists()})


def _quote(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)
