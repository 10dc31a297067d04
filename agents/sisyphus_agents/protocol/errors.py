"""The faults whose text is written for a reader, and so never shown as a traceback."""


class UsageError(Exception):
    """Bad usage, config or input. The message tells the user what to mend."""


class Refusal(Exception):
    """A call or command that was refused or failed. The message says why, and what to do next."""


class SetupNeeded(UsageError):
    """There is no model, key or chosen address yet, which the app's set-up can mend."""


class HostGone(UsageError):
    """A session's process has ended, or has dropped this client."""


class HostFault(Exception):
    """Something that nobody foresaw went wrong in a session's process."""
