"""The check that migrations match the models, with the real Django and Alembic."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from sisyphus_agents.checks import probes
from sisyphus_agents.checks.probes.sisyphus_prisma import check_prisma
from sisyphus_agents.checks.spec import wanted_checks
from support.projects import PYTEST, prove, set_up
from support.repo import Repo

DJANGO = {
    "manage.py": "import os, sys\nfrom django.core.management import execute_from_command_line as run\n"
    'os.environ["DJANGO_SETTINGS_MODULE"] = "conf"\nrun(sys.argv)\n',
    "conf.py": 'INSTALLED_APPS = ["shelf"]\nDEFAULT_AUTO_FIELD = "django.db.models.AutoField"\n'
    'DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "own.db"}}\n',
    "shelf/__init__.py": "",
    "shelf/views.py": "TITLE = 'Shelf'\n",
    "shelf/models.py": "from django.db import models\n\n\nclass Book(models.Model):\n    pass\n",
    "shelf/migrations/__init__.py": "",
    "shelf/migrations/0001_initial.py": "from django.db import migrations, models\n\n\n"
    "class Migration(migrations.Migration):\n"
    '    operations = [migrations.CreateModel("Book", [("id", models.AutoField(\n'
    '        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"))])]\n',
}
MODELS = """\
import sqlalchemy as sa

metadata = sa.MetaData()
book = sa.Table("book", metadata, sa.Column("id", sa.Integer, primary_key=True))
"""
PAGES = 'book.append_column(sa.Column("pages", sa.Integer))\n'
ADD_PAGES = 'op.add_column("book", sa.Column("pages", sa.Integer))'
ENV = """\
import sqlalchemy as sa
from alembic import context
from tables import metadata

if context.is_offline_mode():
    context.configure(url=URL, target_metadata=metadata)
else:
    context.configure(connection=sa.create_engine(URL).connect(), target_metadata=metadata)
context.run_migrations()
"""


def revision(name, parent, *steps):
    body = "".join(f"    {step}\n" for step in steps)
    head = "import sqlalchemy as sa\nfrom alembic import op\nfrom sqlalchemy.dialects import postgresql\n\n"
    head += f"revision = {name!r}\ndown_revision = {parent!r}\n"
    downgrade = "def downgrade():\n    op.drop_table('book')\n"
    return {f"migrations/versions/{name}.py": f"{head}\n\ndef upgrade():\n{body}\n\n{downgrade}"}


FIRST = revision("a", None, 'op.create_table("book", sa.Column("id", sa.Integer, primary_key=True))')


def alembic(url="sqlite:///own.db"):
    settings = "[alembic]\nscript_location = migrations\nprepend_sys_path = .\npath_separator = os\n"
    return {"alembic.ini": settings, "tables.py": MODELS, "migrations/env.py": f"URL = {url!r}\n{ENV}", **FIRST}


FLASK = {
    "site_app.py": "import os\nfrom flask import Flask\nfrom flask_migrate import Migrate\n"
    "from flask_sqlalchemy import SQLAlchemy\nfrom tables import metadata\n\napp = Flask(__name__)\n"
    'app.config["SQLALCHEMY_DATABASE_URI"] = "sqlite:///" + os.path.abspath("own.db")\n'
    "db = SQLAlchemy(app, metadata=metadata)\nMigrate(app, db)\nwith app.app_context():\n    db.create_all()\n",
    "tables.py": MODELS,
    "migrations/alembic.ini": "[alembic]\n",
    "migrations/env.py": "from alembic import context\nfrom flask import current_app\n\n"
    'db = current_app.extensions["migrate"].db\n'
    "context.configure(connection=db.engine.connect(), target_metadata=db.metadata)\ncontext.run_migrations()\n",
    **FIRST,
}
SCHEMA = """\
datasource db {
  provider = "sqlite"
  url      = "file:../own.db" // model Not {
}

model Book {
  id     Int     @id
  title  String? @map("name") @default("a // b")
  loans  Loan[]
  @@map("book")
}

model Loan {
  id     Int  @id
  book   Book @relation(fields: [bookId], references: [id])
  bookId Int
}
"""
PRISMA = {
    "prisma/schema.prisma": SCHEMA,
    "prisma/migrations/1_first/migration.sql": 'CREATE TABLE "book" ("id" INTEGER NOT NULL PRIMARY KEY, "name" TEXT);\n'
    'CREATE TABLE "Loan" ("id" INTEGER NOT NULL PRIMARY KEY, "bookId" INTEGER NOT NULL);\n',
}
# The project, a new column, and its migration.
CASES = {
    "django": (
        DJANGO,
        {"shelf/models.py": DJANGO["shelf/models.py"].replace("pass", "pages = models.IntegerField(null=True)")},
        {
            "shelf/migrations/0002_pages.py": "from django.db import migrations, models\n\n\n"
            'class Migration(migrations.Migration):\n    dependencies = [("shelf", "0001_initial")]\n'
            '    operations = [migrations.AddField("book", "pages", models.IntegerField(null=True))]\n'
        },
    ),
    "alembic on a server": (
        alembic("postgresql:///shelf"),
        {"tables.py": MODELS + PAGES},
        revision(
            "b",
            "a",
            'op.execute("CREATE EXTENSION citext")',
            'op.add_column("book", sa.Column("leaves", postgresql.JSONB, server_default=sa.text("\'1\'::jsonb")))',
            'op.alter_column("book", "leaves", new_column_name="pages", type_=sa.Integer, nullable=False)',
            'op.create_unique_constraint("one", "book", ["pages"])',
            'assert not op.get_bind().execute(sa.text("SELECT now()::date FROM book")).all()',
            'with op.batch_alter_table("book") as batch: batch.create_index("by_pages", ["pages"])',
        ),
    ),
    "flask": (FLASK, {"tables.py": MODELS + PAGES}, revision("b", "a", ADD_PAGES)),
    "prisma": (
        PRISMA,
        {"prisma/schema.prisma": "\ufeff" + SCHEMA.replace("  loans", "  pages  Int?\n  loans").replace("\n", "\r\n")},
        {"prisma/migrations/2_pages/migration.sql": 'ALTER TABLE "book" ADD COLUMN "pages" INTEGER;\n'},
    ),
}


def found(repo, changed):
    checks = wanted_checks(repo.path, {}, list(changed), lambda path: None)
    return [check for check in checks if check.kind == "migrations"]


def run_check(repo, changed):
    [check] = found(repo, changed)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = {"PATH": path, "PYTHONPATH": os.path.dirname(probes.__file__)}
    return subprocess.run(check.command, shell=True, cwd=check.cwd, env=variables, capture_output=True, text=True)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.sample(every=2)
def test_column_needs_its_migration_and_no_database_is_opened(tmp_path, name):
    project, column, migration = CASES[name]
    repo = Repo(tmp_path, project | column | {"own.db": "This would not open."})
    missing = run_check(repo, column)
    assert missing.returncode == 1 and "pages" in missing.stdout, missing
    repo.write(migration)
    present = run_check(repo, migration)
    assert present.returncode == 0, present
    assert (tmp_path / "own.db").read_text() == "This would not open."


def test_migration_that_cannot_run_is_named(tmp_path):
    broken = revision("b", "a", 'op.drop_table("shelf")')
    said = run_check(Repo(tmp_path, alembic() | broken), broken).stdout
    assert "b.py fails on an empty database: OperationalError" in said


def test_check_is_found_only_where_models_changed(tmp_path):
    repo = Repo(tmp_path, {f"site/{path}": text for path, text in DJANGO.items()})
    assert not found(repo, ["site/shelf/views.py"])
    assert [check.name for check in found(repo, ["site/shelf/models.py"])] == ["migrations (site)"]


@pytest.mark.parametrize("seed", range(20))
def test_prisma_misses_just_the_columns_that_no_migration_has(tmp_path, seed):
    dice = random.Random(seed)
    fields, columns, missing = ["id Int @id"], ["id INTEGER PRIMARY KEY"], []
    for number in range(dice.randrange(8)):
        is_optional = dice.random() < 0.5
        column = dice.choice([f"field{number}", f"mapped_{number}"])
        mapping = f'@map("{column}")' if column.startswith("mapped") else ""
        noise = dice.choice(["", '@default("} // x")', '// @map("not") }', "\n\n/// model Not {"])
        fields.append(f"field{number}\tString{'?' * is_optional} {mapping} {noise}")
        if dice.random() < 0.3:
            missing.append(f"the schema has the column Row.{column}, and no migration adds it")
        else:
            columns.append(f"{column} TEXT {'' if is_optional else 'NOT NULL'}")
    (tmp_path / "schema.prisma").write_text("model Row {\n" + "\n".join(fields) + "\n}\n")
    (tmp_path / "first").mkdir()
    (tmp_path / "first/migration.sql").write_text(f"CREATE TABLE Row ({', '.join(columns)});")
    assert sorted(check_prisma(str(tmp_path / "schema.prisma"), str(tmp_path))) == sorted(missing)


def test_prisma_on_a_server_has_no_check(tmp_path):
    repo = Repo(tmp_path, PRISMA | {"prisma/schema.prisma": SCHEMA.replace("sqlite", "postgresql")})
    assert not found(repo, ["prisma/schema.prisma"])


async def test_proof_stops_a_missing_migration_and_asks_no_test_to_run_one(harness, monkeypatch):
    test = "import runpy\n\n\ndef test_book():\n    assert runpy.run_path('tables.py')['book'].c.id.primary_key\n"
    project = PYTEST._replace(files=alembic() | {"pytest.ini": "[pytest]\n", "test_it.py": test})
    packages = ("alembic", "sqlalchemy", "mako", "markupsafe", "typing_extensions")
    set_up(harness, monkeypatch, project, python_packages=packages)
    harness.repo.write({"tables.py": MODELS + PAGES})
    assert (await prove(harness)).sentence == "failed: migrations failed"
    harness.repo.write(revision("b", "a", ADD_PAGES))
    proof = await prove(harness)
    assert (proof.status, proof.findings, proof.not_measured) == ("passing", (), ())
