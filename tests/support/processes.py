"""Looks at processes, which may end at any moment. One that has ended but is not yet collected counts as gone."""

from contextlib import suppress

import psutil


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def descendants(is_wanted, of=None):
    found = []
    for child in psutil.Process(of).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if is_wanted(child) and not is_gone(child.pid):
                found.append(child)
    return found
