"""What to do when bubblewrap is missing or does not run."""

import re
from pathlib import Path

INSTALL = "Install bubblewrap (apt install bubblewrap, dnf install bubblewrap or pacman -S bubblewrap)."
_RESTRICTED = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_AS_APPARMOR_FAILS = re.compile("RTM_NEWADDR|setting up uid map: Permission denied")
_APPARMOR = (
    "AppArmor denies it user namespaces, as on Ubuntu 24.04. Load the profile that allows them:\n"
    "sudo apt install apparmor-profiles\n"
    "sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/\n"
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict\n"
)
_NAMESPACES = (
    "It needs user namespaces: in a container, allow them in its security options; on WSL, use version 2; "
    "elsewhere, see that the sysctl user.max_user_namespaces is not 0."
)


def for_complaint(complaint: str) -> str:
    return _APPARMOR if _apparmor_restricts() or _AS_APPARMOR_FAILS.search(complaint) else _NAMESPACES


def _apparmor_restricts() -> bool:
    try:
        return _RESTRICTED.read_text().strip() == "1"
    except OSError:
        return False
