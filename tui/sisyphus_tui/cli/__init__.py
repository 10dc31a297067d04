"""The command line. Each subcommand loads only what it needs, so that the app starts at once."""

import atexit
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence

from sisyphus_agents.config import debug_log
from sisyphus_agents.protocol.errors import HostFault, Refusal, UsageError
from sisyphus_agents.protocol.text import printable
from sisyphus_tui.cli.arguments import parse


def main(argv: Sequence[str] | None = None) -> int:
    # Loading makes many objects and no garbage; at the default threshold, collecting costs a sixth of the launch.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # taking them all apart at the end would cost as much
    _open_standard_streams()
    args = parse(list(sys.argv[1:] if argv is None else argv))
    module, _, function = args.handler.partition(":")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        # Until the run has handlers of its own.
        if module in ("headless", "specs", "check", "ship", "hook", "background"):
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        debug_log.start(args.debug)
        code: int = getattr(importlib.import_module(f"{__name__}.{module}"), function)(args)
        sys.stdout.flush()
    except (UsageError, Refusal) as error:
        print(f"sisyphus: {printable(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (OSError, HostFault) as error:
        print(f"sisyphus: {printable(str(error))}", file=sys.stderr)
        return 1
    return code


def _open_standard_streams() -> None:
    """In place of one that the caller closed, the next file opened would get its number, and its output."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
