"""Runs a Prisma project's SQLite migrations in memory, and compares the tables and columns with its schema.

Prisma's own comparison needs an engine that it downloads, and empties the shadow database that its settings name.
"""

from __future__ import annotations

import re
import sqlite3
from pathlib import Path

_COMMENT_OR_STRING = re.compile(r'("(?:[^"\\\n]|\\.)*")|//.*|/\*[\s\S]*?\*/')
_BLOCK = re.compile(r"(?ms)^\s*(model|view) +(\w+) *\{(.*?)^\s*\}")
_FIELD = re.compile(r"(?m)^[ \t]*(\w+)[ \t]+(\w+)(?:\(\".*?\"\))?(\?|\[\])?(.*)$")
_TABLE_NAME = re.compile(r'@@map\((?:name: *)?"(.*?)"')
_COLUMN_NAME = re.compile(r'@map\((?:name: *)?"(.*?)"')


def check_prisma(schema: str, migrations: str) -> list[str]:
    database = sqlite3.connect(":memory:")
    database.set_authorizer(lambda action, *_: sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_ATTACH else 0)
    for file in sorted(Path(migrations).glob("*/migration.sql")):
        try:
            database.executescript(_text(file))
        except sqlite3.Error as error:
            return [f"{file.parent.name} fails on an empty database: {error}"]
    files = sorted(Path(schema).rglob("*.prisma")) if Path(schema).is_dir() else [Path(schema)]
    wanted = _tables_in("\n".join(map(_text, files)))
    return [fault for table, columns in wanted.items() for fault in _compare(table, columns, database)]


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace")


def _tables_in(schema: str) -> dict[str, dict[str, bool]]:
    """Return, by table and column, whether a value is required."""
    blocks = _BLOCK.findall(_COMMENT_OR_STRING.sub(lambda found: found[1] or "", schema))
    relations = {name for _, name, _ in blocks}
    return {
        _mapped(_TABLE_NAME, body, name): {
            _mapped(_COLUMN_NAME, attributes, field): modifier != "?"
            for field, field_type, modifier, attributes in _FIELD.findall(body)
            if field_type not in relations
        }
        for kind, name, body in blocks
        if kind == "model" and "@@ignore" not in body
    }


def _mapped(attribute: re.Pattern[str], text: str, name: str) -> str:
    found = attribute.search(text)
    return found[1] if found else name


def _compare(table: str, wanted: dict[str, bool], database: sqlite3.Connection) -> list[str]:
    made = dict(database.execute('SELECT name, "notnull" OR pk FROM pragma_table_info(?)', [table]))
    if not made:
        return [f"the schema has the table {table}, and no migration adds it"]
    faults = []
    for column in {*wanted, *made}:
        if column not in made:
            faults.append(f"the schema has the column {table}.{column}, and no migration adds it")
        elif column not in wanted:
            faults.append(f"the migrations leave the column {table}.{column}, and the schema does not have it")
        elif wanted[column] != bool(made[column]):
            faults.append(f"no migration makes {table}.{column} {'required' if wanted[column] else 'optional'}")
    return faults
