"""Turns a policy into a profile for Seatbelt, the sandbox of macOS.

Of the rules for one operation, the last that matches decides. A rule that names the operation beats any with a
wildcard, wherever it stands, so whatever is denied by name must be allowed again by name.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from sisyphus_agents.workspace.sandbox.policy import Policy

PROGRAM = "/usr/bin/sandbox-exec"
# The sysctls are listed, because one that has no name to deny gives any process's environment.
_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork file-read* pseudo-tty ipc-posix-sem ipc-posix-shm user-preference-read)
(allow sysctl-read (sysctl-name-prefix "hw." "machdep.cpu." "kern.os" "kern.max" "kern.proc.pid." "kern.proc.pgrp."
  "kern.sysv.sem" "net.routetable.")
  (sysctl-name "kern.argmax" "kern.bootargs" "kern.boottime" "kern.hostname" "kern.ngroups"
  "kern.secure_kernel" "kern.tcsm_available" "kern.tcsm_enable" "kern.usrstack64" "kern.version" "vm.loadavg"
  "machdep.ptrauth_enabled" "security.mac.lockdown_mode_state" "sysctl.proc_cputype" "sysctl.proc_translated"))
(allow sysctl-write (sysctl-name "kern.grade_cputype" "kern.tcsm_enable"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow iokit-get-properties)
(allow signal process-info* mach-priv-task-port (target same-sandbox))
(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|fd/[0-9]+|dtracehelper)$"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger"
  "com.apple.system.notification_center" "com.apple.bsd.dirhelper" "com.apple.FSEvents" "com.apple.logd"
  "com.apple.system.opendirectoryd.membership" "com.apple.PowerManagement.control"
  "com.apple.cfprefsd.daemon" "com.apple.cfprefsd.agent"))
(allow system-socket (socket-domain AF_UNIX) (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))"""
# Java binds 127.0.0.1 as ::ffff:127.0.0.1, which "localhost" does not match. Seatbelt has no host between it and "*".
_LISTENING = '(allow network-bind network-inbound (local ip "*:*"))'
# `mktemp` and Apple's libraries ask the system for the user's temporary folder, whatever TMPDIR says.
_USERS_TEMP = "/private/var/folders/[^/]+/[^/]+/T"
# Both folders are the machine's own, and hold the sockets of its programs, so nothing in them may be connected to.
# What is trusted outside the sandbox stays closed: our other sessions' files, and where Apple's shims find `git`.
_TEMPORARY_FOLDERS = f"""\
(allow file-write* (regex #"^({_USERS_TEMP}|/private/tmp)/"))
(deny file-write* (regex #"^({_USERS_TEMP}|/private/tmp)/(sisyphus-|xcrun_db)"))"""
# Seatbelt cannot give a program a folder of its own, and scripts that it left in the real one would be run outside.
_FOLDERS_ONLY = "(deny file-write* {0}) (allow file-write-create (require-all {0} (vnode-type DIRECTORY)))"
# Names, proxies and certificates each come from a service of the system.
_WHOLE_NETWORK = """\
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.networkd" "com.apple.ocspd" "com.apple.trustd.agent"
  "com.apple.SecurityServer" "com.apple.SystemConfiguration.DNSConfiguration"
  "com.apple.SystemConfiguration.configd"))"""


def wrap(argv: Sequence[str], policy: Policy, closed_ports: Sequence[int]) -> list[str]:
    rules = dict.fromkeys(policy.writable, "(allow file-read-data file-write* network-bind network-outbound {0})")
    rules |= dict.fromkeys(
        (*policy.read_only, *policy.reserved), "(allow file-read-data {0}) (deny file-write* network-outbound {0})"
    )
    rules |= dict.fromkeys(policy.private, _FOLDERS_ONLY)
    rules |= dict.fromkeys((*policy.hidden, *policy.env_files), "(deny file-read-data file-write* {0})")
    lines = [_BASE, _LISTENING, _TEMPORARY_FOLDERS]
    # Outer paths go first.
    lines += [rule.format(f"(subpath {_quote(path)})") for path, rule in sorted(rules.items())]
    lines += [f"(deny file-write-unlink (literal {_quote(folder)}))" for folder in _holders(policy)]
    lines += [f"(allow network-outbound (subpath {_quote(path)}))" for path in policy.sockets]
    lines += [_WHOLE_NETWORK] if policy.network else _loopback(closed_ports)
    return [PROGRAM, "-p", "\n".join(lines), "--", *argv]


def variables(policy: Policy, env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that keep a Mac's own tools within the profile."""
    return {
        # Java would connect to ::ffff:127.0.0.1, which no rule can allow without allowing every address.
        "JAVA_TOOL_OPTIONS": f"-Djava.net.preferIPv4Stack=true {env.get('JAVA_TOOL_OPTIONS', '')}".strip(),
        "xcrun_db": str(policy.cache / "xcrun_db"),
        "CLANG_MODULE_CACHE_PATH": str(policy.cache / "clang"),
    }


def hiding_secrets(argv: Sequence[str], policy: Policy) -> list[str]:
    hidden = (*policy.hidden, *policy.env_files)
    lines = ["(version 1)", "(allow default)", *(f"(deny file-read-data (subpath {_quote(path)}))" for path in hidden)]
    opened = (path for path in policy.read_only if any(folder in hidden for folder in path.parents))
    lines += [f"(allow file-read-data (subpath {_quote(path)}))" for path in opened]
    return [PROGRAM, "-p", "\n".join(lines), "--", *argv]


def _loopback(closed_ports: Sequence[int]) -> list[str]:
    """macOS has no private loopback, so the ports that other programs listen on are closed one by one."""
    closed = [f'(deny network-outbound (remote ip "localhost:{port}"))' for port in closed_ports]
    return ['(allow network-outbound (remote ip "localhost:*"))', *closed]


def _holders(policy: Policy) -> list[Path]:
    """Renaming one of these folders would move a secret out from under its rule."""
    return sorted({folder for path in policy.hidden for folder in path.parents if path.exists()})


def _quote(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)
