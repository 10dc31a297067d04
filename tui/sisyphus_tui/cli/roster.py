"""`sisyphus presets`, `tools` and `prompt`."""

import argparse
import sys

import msgspec

from sisyphus_agents.engine import roster
from sisyphus_agents.protocol.text import count, headline, printable
from sisyphus_tui.cli.arguments import options_of


def presets(args: argparse.Namespace) -> int:
    found, problems = roster.presets(options_of(args))
    _table([(one.name, one.description) for one in found])
    for problem in problems:
        print(f"warning: {printable(problem)}", file=sys.stderr)
    return 0


def tools(args: argparse.Namespace) -> int:
    found = roster.tools(options_of(args))
    _table([(tool.name, headline(tool.description.partition(". ")[0].rstrip("."), 100)) for tool in found])
    if not found:
        print("This preset has no tools.", file=sys.stderr)
    return 0


def prompt(args: argparse.Namespace) -> int:
    prefix = roster.prefix(options_of(args))
    schemas = [msgspec.json.encode(tool) for tool in prefix.tools]
    print(printable(prefix.system))
    if schemas:
        print("\n# Tools\n", *(schema.decode() for schema in schemas), sep="\n")
    words, tool_bytes = len(prefix.system.encode()), sum(map(len, schemas))
    print(f"\n{words + tool_bytes:,} bytes: {words:,} of prompt and {tool_bytes:,} for {count(len(schemas), 'tool')}.")
    return 0


def _table(rows: list[tuple[str, str]]) -> None:
    width = max((len(name) for name, _ in rows), default=0)
    for name, description in rows:
        print(f"{name:<{width}}  {description}")
