"""Checks that a project's migrations match its models. It runs in the project's Python, and opens no database of its.

python -m sisyphus_migrations django | alembic | flask [APP] | prisma SCHEMA MIGRATIONS
"""

from __future__ import annotations

import importlib
import runpy
import sqlite3
import sys
import warnings
from typing import Any


def keep_sqlite_in_memory() -> None:
    """Have whatever opens a SQLite file get an empty database instead."""
    connect = sqlite3.connect

    def connect_in_memory(database: object, *arguments: Any, **options: Any) -> Any:
        return connect(":memory:", *arguments, **options)

    vars(sqlite3)["connect"] = vars(sqlite3.dbapi2)["connect"] = connect_in_memory


def check_django() -> int:
    """Django compares without a database, and only warns where it can reach none."""
    from django.db.backends.base.base import BaseDatabaseWrapper
    from django.db.utils import OperationalError

    connect = BaseDatabaseWrapper.connect

    def connect_to_sqlite_alone(self: Any) -> None:
        if self.vendor != "sqlite":
            raise OperationalError("this check uses no database")
        connect(self)

    BaseDatabaseWrapper.connect = connect_to_sqlite_alone
    warnings.filterwarnings("ignore", "Got an error checking a consistent migration history")
    sys.argv = ["manage.py", "makemigrations", "--check", "--dry-run", "--noinput"]
    try:
        runpy.run_path("manage.py", run_name="__main__")
    except SystemExit as end:
        if end.code:
            print("`manage.py makemigrations --check` failed. `makemigrations` writes a migration that is missing.")
        raise
    return 0


def main(tool: str, *arguments: str) -> int:
    keep_sqlite_in_memory()
    if tool == "django":
        return check_django()
    # By name, since these lie beside this file and in no package.
    module = importlib.import_module("sisyphus_prisma" if tool == "prisma" else "sisyphus_alembic")
    faults = getattr(module, f"check_{tool}")(*arguments)
    for fault in sorted(faults):
        print(f"ERROR: {fault}")
    print("Add a migration that does what the models need." if faults else "The migrations match the models.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
