"""Finds how a project says that its web app starts. It reads files, and runs nothing."""

import json
import re
from collections.abc import Iterator

from sisyphus_agents.checks.folder import Folder
from sisyphus_agents.protocol.text import headline

_MOST_LINES = 12
_MOST_FOLDERS = 12
_SCRIPTS = ("dev", "start", "serve", "preview")
_PROSE = ("README*", "readme*", "CONTRIBUTING*", "AGENTS.md", "CLAUDE.md")
_RECIPES = ("Makefile", "justfile", "Justfile", "Dockerfile", "compose.y*ml", "docker-compose.y*ml")
_MARKS = ("package.json", "manage.py", "Procfile")
_SERVER = re.compile(
    r"\b(flask\b.*\brun|runserver|(uvi|guni|hyper)corn .*\w:\w|fastapi (dev|run)|streamlit run|http\.server|http-server"
    r"|rails s(erver)?\b|artisan serve|php -S|phx\.server|spring-boot:run|bootRun|(hugo|jekyll|mkdocs) serve)"
)
_NODE_SERVER = re.compile(
    r"\b(vite|next|nuxt|nuxi|astro|remix|react-scripts|react-router|ng serve|vue-cli-service|webpack[- ](dev|serve)"
    r"|parcel|gatsby|nest start|http-server|live-server|serve)\b"
)
_WEB_PACKAGES = frozenset(("express", "fastify", "koa", "hono", "@hapi/hapi"))
_PREPARATION = re.compile(
    r"\b(db upgrade|manage\.py (migrate|loaddata)|alembic upgrade|prisma (migrate|db) |db:(setup|seed))"
)


def how_it_starts(top: Folder) -> list[str]:
    """Return the project's own words on starting its app, each with its file. Blocks."""
    parts = {part for mark in _MARKS for part in top.below(["*", "apps/*", "packages/*"], mark)}
    folders = [top, *sorted(parts, key=lambda part: part.name)[:_MOST_FOLDERS]]
    statements = [
        f"{folder.name and folder.name + '/'}{file}: {headline(words, 200)}"
        for folder in folders
        for file, words in (*_of_manifests(folder), *_of_texts(folder))
    ]
    return list(dict.fromkeys(statements))[:_MOST_LINES]


def _of_manifests(folder: Folder) -> Iterator[tuple[str, str]]:
    for file in ("Procfile.dev", "Procfile"):
        for line in re.findall(r"(?m)^web:.*", folder.text(file)):
            yield file, line
    yield from _of_package(folder)
    if "django" in folder.text("manage.py"):
        yield "manage.py", "a Django project, which `python manage.py runserver $PORT --noreload` starts"
    for line in re.findall(r"(?m)^(?:export )?FLASK_APP *=.*", folder.text(".flaskenv")):
        yield ".flaskenv", f"{line.strip()}, so `flask run --port $PORT` starts it"
    for file in ("app.py", "wsgi.py", "main.py", "app/__init__.py", "app/main.py"):
        if framework := re.search(r"= *(?:\w+\.)?(Flask|FastAPI)\(", folder.text(file)):
            yield file, f"makes a {framework[1]} app"
    if folder.has("index.html") and not folder.has(*_MARKS):
        yield "index.html", "a static page, which `python3 -m http.server $PORT` serves"


def _of_package(folder: Folder) -> Iterator[tuple[str, str]]:
    scripts = folder.table("package.json", "scripts")
    is_a_server = not _WEB_PACKAGES.isdisjoint(folder.table("package.json", "dependencies"))
    for name in _SCRIPTS:
        script = scripts.get(name)
        if isinstance(script, str) and (is_a_server or _NODE_SERVER.search(script)):
            yield "package.json", f"the script {name} is {json.dumps(script, ensure_ascii=False)}"


def _of_texts(folder: Folder) -> Iterator[tuple[str, str]]:
    """Yield the lines that start a server, and with them those that prepare its database."""
    for file in filter(None, map(folder.first, (*_PROSE, *_RECIPES))):
        lines = [line[:500].strip() for line in folder.text(file).splitlines()]
        if any(map(_SERVER.search, lines)):
            yield from ((file, line) for line in lines if _SERVER.search(line) or _PREPARATION.search(line))
