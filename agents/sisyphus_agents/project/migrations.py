"""Tells a database migration from other code."""

import re

_FOLDER = re.compile(r"(^|/)(migrations|versions)/")
_MARK = re.compile(rb"(?m)^class Migration\(|^(\xef\xbb\xbf)?down_revision\b")


def is_migration(path: str, content: bytes | None) -> bool:
    """Say whether a file is a migration of Django, Alembic or Prisma."""
    if not _FOLDER.search(path):
        return False
    return path.endswith("/migration.sql") or (path.endswith(".py") and bool(_MARK.search(content or b"")))
