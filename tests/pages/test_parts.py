"""The parts of a page's visit that need no browser."""

import os
import socket
import sys

import pytest

from sisyphus_agents.changes.snapshots import Snapshots
from sisyphus_agents.checks.folder import top_folder
from sisyphus_agents.config.places import Places
from sisyphus_agents.proof.page_memory import PageMemory
from sisyphus_agents.proof.pages.driver.server import NotListening, Server
from sisyphus_agents.proof.pages.errand import Errand, check_script, why_no_pages
from sisyphus_agents.proof.pages.judging import judge
from sisyphus_agents.proof.pages.starting import how_it_starts
from sisyphus_agents.proof.pages.visit import SCREENSHOT_FILE, BlockedRequest, PageError, Visit
from sisyphus_agents.proof.pages.wording import describe
from sisyphus_agents.proof.trial import Tree, Trial
from sisyphus_agents.protocol.examples import Procedure
from support.harness import PATIENCE
from support.repo import Repo

UNDEFINED = (PageError("ReferenceError: chart is not defined"),)
MISSPELT = (PageError("ReferenceError: totl is not defined"),)
UNPARSED = (PageError("SyntaxError: Unexpected token"),)
LIBRARY = (BlockedRequest("https://cdn.invalid/chart.js", "script"),)
FONT = (BlockedRequest("https://cdn.invalid/sans.woff", "font"),)
OLD = Visit("failed")
STEPS = "by its steps"


@pytest.mark.parametrize(
    ("new", "old", "outcome"),
    [
        (Visit("passed", errors=UNDEFINED), OLD, "new error"),
        (Visit("passed", errors=UNDEFINED), Visit("failed", errors=UNDEFINED), STEPS),
        (Visit("passed", errors=UNDEFINED), Visit("failed", errors_after_failure=UNDEFINED), STEPS),
        (Visit("passed", errors=(PageError("at 17001"),)), Visit("failed", errors=(PageError("at 17950"),)), STEPS),
        (Visit("passed", errors=UNDEFINED, blocked=LIBRARY), OLD, STEPS),
        (Visit("passed", errors=UNDEFINED, blocked=FONT), OLD, "new error"),
        (Visit("failed", errors=UNDEFINED, blocked=LIBRARY), OLD, "undecided"),
        (Visit("failed", errors=UNPARSED, blocked=LIBRARY), OLD, "new error"),
        (Visit("failed", has_server_error=True, blocked=LIBRARY), OLD, STEPS),
        (Visit("failed", blocked=LIBRARY), Visit("passed", blocked=LIBRARY), STEPS),
        (Visit("failed", blocked=FONT), OLD, STEPS),
        (Visit("passed", errors=UNDEFINED, blocked=LIBRARY), Visit("failed", blocked=LIBRARY), STEPS),
        (Visit("passed", errors=MISSPELT, blocked=LIBRARY), Visit("failed", blocked=LIBRARY), "new error"),
        (Visit("passed", errors=MISSPELT, blocked=LIBRARY), OLD, STEPS),
        (Visit("no-server"), OLD, STEPS),
        (Visit("no-server"), Visit("no-server"), "undecided"),
        (Visit("server-crashed"), Visit("server-crashed"), STEPS),
    ],
)
def test_what_counts_against_the_change(new, old, outcome):
    assert judge(new, old).outcome == outcome


def test_blocked_request_is_named_with_what_to_do():
    said = describe(Visit("failed", errors=UNDEFINED, blocked=LIBRARY), OLD)
    assert "https://cdn.invalid/chart.js" in said and "page.route()" in said and "not counted" in said


def test_page_is_opened_again_on_old_code_that_differs(tmp_path):
    repo = Repo(tmp_path, {"app.js": "old", ".gitignore": "*.db\n", "own.db": "rows"})
    snapshots = Snapshots(Places.find(tmp_path), tmp_path)
    memory = PageMemory(tmp_path, snapshots.objects)
    page, trial = Procedure(serve="npm start", page="page.goto('/')"), Trial("failed", "")
    memory.note_old(page, Tree(snapshots.take(), {}), trial)

    repo.write({"app.js": "new", "tests/app.test.js": "new"})
    now = snapshots.take()
    assert memory.recall_old(page, Tree(now, {"app.js": b"old"})) is trial
    assert memory.recall_old(page, Tree(now, {})) is None
    os.utime(tmp_path / "own.db", (0, 0))
    assert memory.recall_old(page, Tree(now, {"app.js": b"old"})) is None


def why_not_listening(command, seconds=PATIENCE):
    server = Server(command)
    try:
        with pytest.raises(NotListening) as raised:
            server.wait(seconds)
    finally:
        server._process.kill()
        server._process.communicate()
    return str(raised.value)


def test_server_that_does_not_listen_is_explained(monkeypatch):
    listen = f"exec {sys.executable} -m http.server -b 127.0.0.1"
    assert "exit code 4 before it listened" in why_not_listening("exit 4")
    assert "did not listen within" in why_not_listening("exec sleep 600", seconds=0)
    with socket.create_server(("127.0.0.1", 0)) as other:
        assert "is in use" in why_not_listening(f"{listen} {other.getsockname()[1]}")
    monkeypatch.setattr("sisyphus_agents.proof.pages.driver.server._OTHER_PORT_SECONDS", 0)
    assert "and not on $PORT" in why_not_listening(f"{listen} 0")


def test_missing_browser_or_extra_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setattr("sisyphus_agents.proof.pages.errand._BROWSERS", ("no-such-browser",))
    assert "apt install chromium" in why_no_pages()
    monkeypatch.setitem(sys.modules, "playwright", None)
    assert "`browser` extra" in why_no_pages()


@pytest.mark.parametrize("script", ["await page.goto('/')", "page.goto(", "\0"])
def test_script_that_is_not_python_is_refused(script):
    with pytest.raises(ValueError, match="does not parse"):
        check_script(script)


def test_link_in_the_screenshot_s_place_is_not_followed(tmp_path):
    (tmp_path / "private.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    with Errand("", "", tmp_path, 10) as errand:
        (next(tmp_path.glob("visit-*")) / SCREENSHOT_FILE).symlink_to(tmp_path / "private.png")
        assert (errand.screenshot(), errand.visit()) == (b"", None)


def test_project_s_own_words_say_how_it_starts(tmp_path):
    files = {
        "Procfile": "\ufeffweb: gunicorn shop:app\r\nworker: rq worker\r\n",
        "README.md": "Run:\n\n    flask db upgrade\n    flask --app shop run\n\nEnjoy.\n",
        "client/package.json": '{"scripts": {"dev": "vite", "test": "vitest"}}',
        "tool/package.json": '{"scripts": {"start": "node cli.js", "dev": "vitest"}}',
    }
    assert how_it_starts(top_folder(Repo(tmp_path, files).path)) == [
        "Procfile: web: gunicorn shop:app",
        "README.md: flask db upgrade",
        "README.md: flask --app shop run",
        'client/package.json: the script dev is "vite"',
    ]
