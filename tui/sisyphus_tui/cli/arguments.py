"""What the command line takes. A `handler` is the module and function of this package that runs a subcommand."""

import argparse
import json
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

from sisyphus_agents.config.options import Options
from sisyphus_agents.protocol.limits import ATTEMPTS
from sisyphus_agents.protocol.records import Effort, Mode
from sisyphus_agents.protocol.report import ReportFormat

SUBCOMMANDS = {
    "exec": ("headless:execute", "run one turn with no UI"),
    "check": ("check:run", "prove the working tree's change with the project's tests; needs no model"),
    "ship": ("ship:run", "commit a session's change, prove that commit, push it and open a pull request"),
    "report": ("report:run", "print the proof of a session's whole change"),
    "hook": ("hook:hook", "add the proof to Claude Code or Codex, or take it out"),
    "board": ("app:board", "show every session, and which of them wait for you"),
    "attach": ("app:attach", "open the app on a session of any folder"),
    "stop": ("background:stop", "interrupt a session's turn"),
    "wait": ("background:wait", "give a session's result, once its turn has ended"),
    "land": ("background:land", "bring a worktree session's change into its project, and prove it there"),
    "discard": ("background:discard", "delete a session's worktree"),
    "diff": ("history:diff", "print what agents changed in a session, as a patch"),
    "undo": ("history:undo", "take back the file changes of this folder's latest turn"),
    "redo": ("history:redo", "restore what undo or rewind took back"),
    "rewind": ("history:rewind", "put the chat and the files back to just before a turn"),
    "fork": ("history:fork", "copy a session, to go on in another way"),
    "sessions": ("history:sessions", "list this folder's sessions, or search all that was said in them"),
    "rename": ("history:rename", "give a session a name, which then serves as its id"),
    "delete": ("history:delete", "delete a session, and leave the project's files as they are"),
    "export": ("history:export", "print a session as Markdown"),
    "presets": ("roster:presets", "list the presets"),
    "tools": ("roster:tools", "list what a preset may call"),
    "prompt": ("roster:prompt", "print what a preset sends to the model, with its size"),
    "validate": ("specs:validate", "check a spec"),
    "run": ("specs:run", "turn a spec into its document"),
    "doctor": ("doctor:doctor", "check the set-up, and say how to mend it"),
    "mcp": ("mcp:mcp", "log in to a remote MCP server, or out of it"),
    "serve": ("servers:serve", "serve the HTTP API on loopback"),
    "acp": ("servers:acp", "speak the Agent Client Protocol on stdio"),
    "completion": ("completion:completion", "print a completion script for your shell"),
}


class Parser(argparse.ArgumentParser):
    """Keeps a list of the arguments that take a path, for shell completion."""

    def __init__(self, *args: Any, **options: Any) -> None:
        self.path_arguments: list[argparse.Action] = []
        super().__init__(*args, **options)

    def add_argument(self, *names: Any, **options: Any) -> argparse.Action:
        action = super().add_argument(*names, **options)
        if action.type is Path or action.metavar in ("PATH", "FILE"):
            self.path_arguments.append(action)
        return action


def parse(argv: list[str]) -> argparse.Namespace:
    # The app takes a free prompt, so the subcommand is told from it by name, wherever the options stand.
    app = app_parser()
    first = next((word for word in argv if word in SUBCOMMANDS), None)
    if first and "--" not in argv[: (at := argv.index(first))] and _only_options(app, argv[:at]):
        return subcommand_parser(first).parse_args(argv[:at] + argv[at + 1 :])
    return app.parse_args(argv)


def options_of(args: argparse.Namespace, **more: Any) -> Options:
    given = {name: value for name, value in vars(args).items() if name in Options.__struct_fields__}
    given |= {name: tuple(given.get(name) or ()) for name in ("allow", "checks", "folders")}
    return Options(**given | more)


def app_parser(takes_prompt: bool = True) -> Parser:
    listed = "\n".join(f"  {name:<12}{purpose}" for name, (_, purpose) in SUBCOMMANDS.items())
    parser = _parser("sisyphus", "app:launch", "An orchestrator agent and its parallel lanes, live in the terminal.")
    parser.epilog = f"commands (see sisyphus COMMAND --help):\n{listed}"
    if takes_prompt:
        parser.add_argument("prompt", nargs="?", metavar="PROMPT", help="sent at once")
    parser.add_argument("--demo", action="store_true", help="a tour with a scripted model; needs no key")
    parser.add_argument("--version", action="store_const", dest="handler", const="app:version", help="print it")
    _add_session(parser)
    _add_resume(parser, picks=True)
    return parser


def subcommand_parser(name: str) -> Parser:
    handler, purpose = SUBCOMMANDS[name]
    parser = _parser(f"sisyphus {name}", handler, f"{purpose[0].upper()}{purpose[1:]}.")
    for add_to in _ARGUMENTS[name]:
        add_to(parser)
    return parser


def _parser(program: str, handler: str, description: str) -> Parser:
    parser = Parser(
        program, description=description, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument(
        "--debug", type=Path, metavar="FILE", help="log requests, calls and states, with no content or key"
    )
    parser.set_defaults(handler=handler)
    return parser


def _add_roster(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--preset", metavar="NAME")
    parser.add_argument("--model", metavar="PROVIDER/MODEL")
    parser.add_argument("--trust", action="store_true", help="use this folder's own settings, hooks and servers")


def _add_session(parser: argparse.ArgumentParser) -> None:
    _add_roster(parser)
    parser.add_argument("--permissions", choices=get_args(Mode))
    parser.add_argument("--effort", choices=get_args(Effort), help="how hard the top agent thinks")
    parser.add_argument(
        "--add-dir", action="append", dest="folders", type=_folder, metavar="PATH", help="one more folder to work in"
    )
    parser.add_argument("--max-cost", type=_dollars, metavar="USD", help="for the session, lanes included")
    parser.add_argument("--check", action="append", dest="checks", metavar="COMMAND", help="a check for this run")
    parser.add_argument("--allow-failing", action="store_true", help="waive the tests that failed before the change")
    parser.add_argument("--allow", action="append", metavar="PREFIX", help="a command that need not ask")


def _add_resume(parser: argparse.ArgumentParser, picks: bool = False) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("-c", "--continue", dest="latest", action="store_true", help="your last conversation here")
    if picks:
        which.add_argument("-r", "--resume", nargs="?", const="", metavar="ID", help="or a name; alone, pick one")
    else:
        which.add_argument("-r", "--resume", metavar="ID", help="or a name")
    parser.add_argument("--worktree", metavar="NAME", help="work in a git worktree and branch of this name")
    parser.add_argument(
        "--attempts", type=_attempts, metavar="N", help="N agents try it apart; the best proved is kept"
    )


def _add_which_session(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-r", "--resume", metavar="ID", help="the latest session by default")


def _add_which_turn(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-r", "--resume", metavar="ID", help="of this session alone")
    parser.add_argument("--skip", action="store_true", help="pass over turns of which no file can be restored")


def _add_which_files(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--pick", action="append", default=[], metavar="PATH", help="also a change that may have been yours")
    add("--keep", action="append", default=[], metavar="PATH", help="leave this file as it is")
    add("-y", "--yes", action="store_true", help="do not ask about the files that were judged by timing")


def _add_commit(parser: argparse.ArgumentParser) -> None:
    purpose = "commit what it lands, or do not; a terminal is asked"
    parser.add_argument("--commit", action=argparse.BooleanOptionalAction, help=purpose)


def _add_result(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON, on the last line")
    parser.add_argument("--require-verified", action="store_true", help="exit 3 where a change is unverified")


def _only_options(app: argparse.ArgumentParser, words: list[str]) -> bool:
    """Whether these words hold no prompt, and end in no option that still wants its value."""
    known, _ = app.parse_known_args([*words, "\0"]) if words else (argparse.Namespace(prompt="\0"), [])
    return bool(known.prompt == "\0")


def _attempts(text: str) -> int | None:
    if text not in map(str, range(1, ATTEMPTS + 1)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to {ATTEMPTS}")
    return int(text) if text != "1" else None


def _folder(text: str) -> str:
    """Whole, since a session that is joined may have another working folder."""
    return os.path.join(os.getcwd(), os.path.expanduser(text)) if text else text


def _schema(name: str) -> dict[str, Any]:
    try:
        schema = json.loads(Path(name).read_bytes())
    except OSError as error:
        raise argparse.ArgumentTypeError(f"{name} cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise argparse.ArgumentTypeError(f"{name} is not JSON: {error}") from None
    if not isinstance(schema, dict):
        raise argparse.ArgumentTypeError(f"{name} must hold a JSON object")
    return schema


def _dollars(text: str) -> float:
    try:
        if 0 < (amount := float(text.removeprefix("$"))) < math.inf:
            return amount
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not an amount above 0, such as 2.50")


_AddArguments = Callable[[argparse.ArgumentParser], object]


def _takes(*names: str, **options: Any) -> _AddArguments:
    """Describe one argument, in the words of `add_argument`."""
    return lambda parser: parser.add_argument(*names, **options)


# What each subcommand takes, in the order of its help.
_ARGUMENTS: dict[str, list[_AddArguments]] = {
    "exec": [
        _add_session,
        _takes("prompt", metavar="PROMPT", help="piped text goes with it; - reads it from standard input"),
        _add_resume,
        _takes("--detach", action="store_true", help="run it in the background, and print the session's id"),
        _takes("--json", action="store_true", help="print one JSON event a line, the result last"),
        _takes("--output-schema", type=_schema, metavar="FILE", help="the answer is JSON that fits this JSON Schema"),
        _takes("--approve-plan", action="store_true", help="approve a plan that passed its review or needs none"),
        _takes("--require-verified", action="store_true", help="exit 3 unless the checks pass and nothing is open"),
    ],
    "check": [
        _add_session,
        _takes("--base", metavar="REF", help="compare with where HEAD left it, and not with HEAD"),
        _takes("--review", action="store_true", help="have a model read the change too"),
        _takes("--request", metavar="TEXT", help="hold it to these words, or to @FILE's"),
        _takes("--waive", action="append", default=[], metavar="ID", help="accept this finding, for this run"),
        _takes("--format", choices=get_args(ReportFormat), default="text", help="github: annotations and a summary"),
        _takes("--json", action="store_const", dest="format", const="json", help="the same as --format json"),
    ],
    "ship": [
        _add_session,
        _takes("id", nargs="?", metavar="ID", help="the session that -c continues, by default"),
        _takes("--branch", metavar="NAME", help="make this branch for it"),
        _takes("--draft", action="store_true", help="as a draft, which goes ahead whatever the verdict"),
        _takes("-m", "--message", metavar="TEXT", help="the commit's message; a model drafts one by default"),
        _takes("--no-request", action="store_true", help="push and save the report, but open no pull request"),
        _takes("-y", "--yes", action="store_true", help="do not ask before going ahead"),
    ],
    "report": [
        _takes("id", nargs="?", metavar="ID", help="the session that -c continues, by default"),
        _takes("--format", choices=get_args(ReportFormat), default="markdown"),
    ],
    "hook": [
        _takes("action", choices=("install", "uninstall", "trust", "run"), help="the agent itself calls `run`"),
        _takes("agent", nargs="?", choices=("claude", "codex")),
        _takes("--project", action="store_true", help="in this project's settings, and not in your own"),
        _takes("--review", action="store_true", help="have a model read each change too"),
    ],
    "board": [_add_session],
    "attach": [_takes("id", metavar="ID")],
    "stop": [_takes("id", metavar="ID")],
    "wait": [_takes("id", metavar="ID"), _add_result],
    "land": [_add_session, _takes("id", metavar="ID"), _add_commit, _add_result],
    "discard": [
        _takes("id", metavar="ID"),
        _takes("--force", action="store_true", help="also work that is not landed"),
    ],
    "diff": [_add_which_session, _takes("--turn", type=int, metavar="N", help="of this turn alone")],
    "undo": [_add_which_files, _add_which_turn],
    "redo": [_add_which_turn],
    "rewind": [
        _add_which_session,
        _add_which_files,
        _takes("turn", nargs="?", type=int, metavar="N", help="without it, the turns are listed"),
        _takes("--chat-only", action="store_true", help="leave the files as they are"),
    ],
    "fork": [
        _add_which_session,
        _takes("--before", type=int, metavar="N", help="leave out this turn and the later ones"),
    ],
    "sessions": [
        _takes("words", nargs="*", metavar="WORD", help="only the sessions that hold them all"),
        _takes("--json", action="store_true", help="print a JSON list"),
    ],
    "rename": [_takes("id", metavar="ID"), _takes("name", metavar="NAME", help="an empty one takes the name away")],
    "delete": [_takes("id", metavar="ID")],
    "export": [_takes("id", metavar="ID")],
    "presets": [_add_roster],
    "tools": [_add_roster],
    "prompt": [_add_roster],
    "validate": [
        _takes("spec", nargs="?", type=Path, metavar="SPEC"),
        _takes("--schema", action="store_true", help="print the JSON Schema of a spec"),
    ],
    "run": [
        _add_session,
        _takes("spec", type=Path, metavar="SPEC"),
        _takes("--dry-run", action="store_true", help="list the boulders, and make no request"),
        _takes("--section", metavar="NAME", help="make and replace only this boulder's section"),
        _takes("--output", type=Path, metavar="FILE", help="in place of the spec's own"),
    ],
    "doctor": [_add_roster, _takes("--try-checks", action="store_true", help="run the project's checks too")],
    "mcp": [
        _takes("action", choices=("login", "logout")),
        _takes("server", metavar="SERVER"),
        _takes("--trust", action="store_true", help="use this folder's own servers"),
    ],
    "serve": [_add_session, _takes("--port", type=int, default=0, metavar="N", help="a free one by default")],
    "acp": [
        _add_session,
        _takes("--login", action="store_true", help="set up a model and its key in this terminal, and end"),
    ],
    "completion": [_takes("shell", choices=("bash", "zsh", "fish"))],
}
