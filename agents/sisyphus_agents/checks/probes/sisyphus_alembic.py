"""Runs a project's Alembic migrations on an empty database in memory, and compares that with its models.

The project's env.py runs only as far as `context.configure`, which gives away the models. Where its database is not
SQLite, a stand-in follows the names of tables and columns and nothing else, since SQLite refuses much of the rest.
"""

from __future__ import annotations

import os
import re
import sys
import traceback
from contextlib import suppress
from typing import Any, Callable, Iterator

import sqlalchemy
from alembic.autogenerate import compare_metadata
from alembic.ddl.impl import DefaultImpl
from alembic.operations import Operations
from alembic.runtime.environment import EnvironmentContext

_CONFIGURE = EnvironmentContext.configure
_NOT_FOR_US = ("connection", "url", "dialect_name", "dialect_opts", "literal_binds", "version_table_schema")
_SAYINGS = {
    "add": "the models have the {}, and no migration adds it",
    "remove": "the migrations leave the {}, and the models do not have it",
    "modify": "no migration changes the {} as the models do",
}


class _Compared(BaseException):
    """Carries the faults out through env.py, which must not go on to its own database."""


def check_alembic() -> list[str]:
    from alembic.config import main

    return _check(lambda arguments: main(arguments, prog="alembic"))


def check_flask(app: str = "") -> list[str]:
    from flask.cli import cli

    if app:
        os.environ.setdefault("FLASK_APP", app)
    return _check(lambda arguments: cli.main(["db", *arguments], prog_name="flask"))


def _check(run_command: Callable[[list[str]], object]) -> list[str]:
    sqlalchemy.event.listen(sqlalchemy.engine.Engine, "do_connect", _refuse_servers)
    EnvironmentContext.configure = _compare_instead
    try:
        # The online half of env.py has the most options, but gets to them only with SQLite.
        with suppress(Exception, SystemExit):
            run_command(["current"])
        run_command(["upgrade", "heads", "--sql"])
    except _Compared as compared:
        return list(compared.args)
    return ["env.py never calls context.configure"]


def _refuse_servers(dialect: Any, *_: object) -> None:
    if dialect.name != "sqlite":
        raise ConnectionError("this check uses no database")


def _compare_instead(environment: Any, connection: Any = None, **options: Any) -> None:
    # Older templates of Flask-Migrate name the models at the top of env.py, and pass them on only online.
    models = options.get("target_metadata") or _variable_of_env("target_metadata")
    options = {name: value for name, value in options.items() if name not in _NOT_FOR_US}
    environment.context_opts["as_sql"] = False
    with sqlalchemy.create_engine("sqlite://").connect() as empty:
        _CONFIGURE(environment, empty, **{**options, "target_metadata": models})
        raise _Compared(*_faults(environment, models, is_sqlite=connection is not None))


def _variable_of_env(name: str) -> Any:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return next((frame.f_globals.get(name) for frame in frames if frame.f_code.co_filename.endswith("env.py")), None)


def _faults(environment: Any, models: Any, is_sqlite: bool) -> Iterator[str]:
    context = environment.get_context()
    stand_in = None if is_sqlite else _StandIn(context)
    revisions = list(environment.script.walk_revisions())
    if sum(revision.is_head and not revision.branch_labels for revision in revisions) > 1:
        yield "the migrations have several heads, so `upgrade` cannot choose one"
    for revision in reversed(revisions):
        try:
            with Operations.context(context):
                revision.module.upgrade()
        except Exception as error:
            why = str(error).partition("\n")[0]
            yield f"{os.path.basename(revision.path)} fails on an empty database: {type(error).__name__}: {why}"
            return
    if models is not None:
        differences = stand_in.differences(models) if stand_in else _differences(context, models)
        yield from (_SAYINGS[verb].format(thing) for verb, thing in differences)


def _differences(context: Any, models: Any) -> Iterator[tuple[str, str]]:
    """Yield what Alembic would put in a new migration, each as a verb and the thing that it is done to."""
    for found in compare_metadata(context, models):
        for kind, *details in found if isinstance(found, list) else [found]:
            verb, _, noun = kind.partition("_")
            if verb == "modify":
                yield verb, f"column {details[1]}.{details[2]} (its {noun})"
            elif noun == "column":
                yield verb, f"column {details[1]}.{details[2].name}"
            else:
                yield verb, f"{'foreign key' if noun == 'fk' else noun} {_name_of(details[0])}"


def _name_of(item: Any) -> str:
    return str(item.name or f"on {', '.join(map(str, item.columns))}")


class _StandIn(DefaultImpl):  # type: ignore[misc]
    """Follows the names of tables and columns. Any SQL of a migration's own finds nothing, and does nothing."""

    def __init__(self, context: Any) -> None:
        super().__init__(context.dialect, context.connection, False, False, None, context.opts)
        self._tables: dict[str, set[str]] = {}
        self._own_sql = ""
        context.impl = self
        sqlalchemy.event.listen(context.connection, "before_cursor_execute", self._find_nothing, retval=True)

    def differences(self, models: Any) -> Iterator[tuple[str, str]]:
        """Yield what the models have and the database would lack. What a migration's own SQL names may be there."""
        in_own_sql = set(re.findall(r"\w+", self._own_sql))
        for metadata in models if isinstance(models, (list, tuple)) else [models]:
            for table in metadata.tables.values():
                if table.name in self._tables:
                    missing = {column.name for column in table.columns} - self._tables[table.name] - in_own_sql
                    yield from (("add", f"column {table.name}.{name}") for name in missing)
                elif table.name not in in_own_sql:
                    yield "add", f"table {table.name}"

    def create_table(self, table: Any, **_: object) -> None:
        self._tables[table.name] = {column.name for column in table.columns}

    def drop_table(self, table: Any, **_: object) -> None:
        self._tables.pop(table.name, None)

    def rename_table(self, old: str, new: str, *_: object, **__: object) -> None:
        self._tables[new] = self._tables.pop(old, set())

    def add_column(self, table: str, column: Any, **_: object) -> None:
        self._tables.setdefault(table, set()).add(column.name)

    def drop_column(self, table: str, column: Any, **_: object) -> None:
        self._tables.get(table, set()).discard(column.name)

    def alter_column(self, table: str, column: str, *, name: str = "", **_: object) -> None:
        if name and table in self._tables:
            self._tables[table] = self._tables[table] - {column} | {name}

    def execute(self, sql: object, *_: object, **__: object) -> None:
        self._own_sql += f"\n{getattr(sql, 'text', sql if isinstance(sql, str) else '')}"

    def _exec(self, *_: object, **__: object) -> None:
        """Every other operation ends here, such as those on indexes and constraints."""

    def _find_nothing(self, connection: Any, cursor: Any, sql: str, *details: Any) -> tuple[str, object]:
        self._own_sql += f"\n{sql}" if re.search(r"(?i)\b(create|alter)\b", sql) else ""
        is_for_many = details[-1]
        return ("PRAGMA user_version = 0", [()]) if is_for_many else ("SELECT 1 WHERE 0", ())
