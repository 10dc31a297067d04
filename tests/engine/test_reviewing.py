"""The diff view's questions and commands, in a real session."""

import pytest

from sisyphus_agents.engine import archive
from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.diffs import ChangedFile, Scope
from sisyphus_agents.protocol.errors import Refusal
from support.harness import eventually
from support.model import call
from support.projects import PYTEST, set_up

LINES = "".join(f"line {n}\n" for n in range(1, 41))
TURN, SESSION, UNCOMMITTED = Scope(), Scope("session"), Scope("uncommitted")


class Desk:
    def __init__(self, harness, driver):
        self.harness, self.driver, self.ask, self.submit = harness, driver, driver.session.answer, driver.submit

    async def turn(self, script):
        self.harness.script("main", call("bash", command=script))
        return await self.driver.turn()

    async def listed(self, scope):
        return [(file.code, file.path) for file in (await self.ask(q.ChangedFiles(scope))).files]

    async def diff(self, scope, path="f"):
        return await self.ask(q.DiffOfFile(scope, ChangedFile(path)))

    async def changed(self, scope, path="f"):
        return [[row for row in hunk.lines if row[0] != " "] for hunk in (await self.diff(scope, path)).hunks]

    async def do(self, kind, scope, number, path="f", **more):
        diff = await self.diff(scope, path)
        await self.submit(kind(scope, diff.file, (diff.hunks[number].id,), **more))


@pytest.fixture
async def desk(harness):
    harness.repo.commit({"f": LINES, ".gitignore": "*.log\n"})
    harness.config = 'review = "off"\n[checks]\nt = "! grep -q line.2$ f"'
    return Desk(harness, await harness.open(preset="standard", permissions="full"))


async def test_a_revert_trims_its_own_turn_and_the_verdict_and_the_model_learn_of_it(harness, desk):
    assert (await desk.turn("sed -i 's/^line 2$/TWO/; s/^line 20$/TWENTY/' f")).status == "verified"
    await desk.turn("sed -i 's/^line 38$/LATE/' f")
    await desk.do(cmd.RevertHunks, SESSION, 1)
    await desk.submit(cmd.TakeBackRevert())
    await desk.do(cmd.RevertHunks, SESSION, 0)
    await eventually(lambda: desk.driver.evidence.stale)
    assert await desk.changed(TURN) == [["-line 38", "+LATE"]]
    patch = archive.diff(desk.driver.session.config.places, desk.driver.session.id)
    assert b"TWENTY" in patch and b"TWO" not in patch
    harness.model.forget()
    assert (await desk.turn("echo more >> f")).status == "failed"
    assert "+TWO" in (news := harness.asked()[0].news) and "TWENTY" not in news
    for _ in range(3):
        assert not archive.restore(desk.driver.session.config.places, cmd.Undo(), desk.driver.session.id).problems
    assert harness.repo.read("f").decode() == LINES
    with pytest.raises(Refusal, match="no revert"):
        await desk.submit(cmd.TakeBackRevert())


async def test_only_the_hunk_that_was_drawn_is_applied(harness, desk):
    repo = harness.repo
    repo.write({"f": LINES.replace("line 8\n", "MINE\n")})
    await desk.turn("sed -i 's/^line 2$/TWO/; s/^line 5$/FIVE/; s/^line 30$/THIRTY/' f")
    drawn = await desk.diff(TURN)
    repo.write({"f": (edited := repo.read("f").replace(b"THIRTY", b"THIRTY!"))})
    for kind in (cmd.RevertHunks, cmd.StageHunks):
        with pytest.raises(Refusal, match="changed since it was drawn"):
            await desk.submit(kind(TURN, drawn.file, tuple(hunk.id for hunk in drawn.hunks)))
    assert repo.read("f") == edited and not repo.git("diff", "--cached")
    repo.write({"f": edited.replace(b"!", b"")})
    await desk.do(cmd.StageHunks, split := Scope(split=True), 1)
    assert repo.git("show", ":f") == LINES.replace("line 5\n", "FIVE\n")
    assert [hunk.staging for hunk in (await desk.diff(TURN)).hunks] == ["partly staged", ""]
    await desk.do(cmd.RevertHunks, split, 2)
    repo.write({"f": (edited := repo.read("f").replace(b"line 30", b"AGAIN"))})
    with pytest.raises(Refusal, match="changed again"):
        await desk.submit(cmd.TakeBackRevert())
    assert repo.read("f") == edited


async def test_scopes_and_files_of_every_kind(harness, desk):
    repo = harness.repo
    repo.git("checkout", "-qb", "topic")
    repo.commit({"mine": "m\n", "dos": "a\nb\n", "run": "true\n", ".gitattributes": "dos text eol=crlf\n"})
    repo.git("checkout", "-q", "main")
    repo.commit({"later": "l\n"})
    repo.git("checkout", "-q", "topic")
    await desk.turn(r"printf 'a\r\nB\r\n' > dos; chmod +x run; ln -s f link; printf x > $'caf\xe9'")
    assert await desk.listed(TURN) == await desk.listed(UNCOMMITTED)
    assert [path for _, path in await desk.listed(Scope("branch"))] == [
        ".gitattributes",
        "caf\udce9",
        "dos",
        "link",
        "mine",
        "run",
    ]
    assert await desk.ask(q.FilesHolding(UNCOMMITTED, "TRUE")) == ["run"]
    assert await desk.changed(UNCOMMITTED, "dos") == [["-b\r", "+B\r"]]
    for path in ("dos", "run", "link", "caf\udce9"):
        await desk.do(cmd.StageHunks, UNCOMMITTED, 0, path)
    tree = repo.git("write-tree")
    repo.git("add", "-A")
    assert repo.git("write-tree") == tree
    for path in ("dos", "run", "link", "caf\udce9"):
        await desk.do(cmd.RevertHunks, UNCOMMITTED, 0, path)
    assert not repo.git("diff", "HEAD") and not repo.git("diff", "--cached") and not await desk.listed(TURN)
    assert repo.read("dos") == b"a\r\nb\r\n"


async def test_commit(harness):
    repo = harness.repo
    repo.write({"mine": "my own\n", ".git/hooks/pre-commit": "#!/bin/sh\ntest -e ok || { echo too soon; exit 1; }\n"})
    (repo.path / ".git/hooks/pre-commit").chmod(0o755)
    repo.write({"AGENTS.md": "End each commit message with a ticket.\n"})
    harness.script("commit-drafter", "```\nAdd a note\n```")
    desk = Desk(harness, await harness.open(preset="standard", permissions="full"))
    await desk.turn("echo noted > note; echo PIN=12 > .env")
    preview = await desk.ask(q.PreviewCommit(TURN))
    assert ([file.path for file in preview.files], preview.is_staged) == ([".env", "note"], False)
    assert await desk.ask(q.DraftCommit(TURN)) == "Add a note"
    assert "+noted" in (brief := harness.asked("commit-drafter")[0].text) and "PIN" not in brief
    assert "with a ticket" in brief
    with pytest.raises(Refusal, match="too soon"):
        await desk.submit(command := cmd.Commit("Add a note\n\n#1 is why", ("note",)))
    repo.write({"ok": ""})
    await desk.submit(command)
    assert repo.git("show", "--name-only", "--format=%B").split() == ["Add", "a", "note", "#1", "is", "why", "note"]
    assert (await desk.diff(TURN, "note")).hunks[0].staging == "committed"
    await desk.driver.next(ev.Notice, text=f"Committed {repo.git('log', '-1', '--format=%h %s').strip()}")


async def test_review_puts_the_proof_of_anybodys_change_at_its_lines(harness, monkeypatch):
    set_up(harness, monkeypatch, PYTEST)
    repo, path = harness.repo, PYTEST.code
    repo.git("checkout", "-qb", "topic")
    repo.commit({path: (code := repo.read(path).decode().replace(*PYTEST.fix)) + "\n\ndef unused():\n    return 1\n"})
    line = next(n for n, row in enumerate(code.split("\n"), 1) if PYTEST.fix[1] in row)
    found = [{"problem": "Off by one.", "path": path, "line": line}]
    harness.script("reviewer", call("submit_review", verdict="FAIL", findings=found))
    desk = Desk(harness, await harness.open())
    assert (await desk.driver.turn("/review main")).status == "unverified" and not harness.asked()
    last = code.count("\n") + 4
    for finding in (await desk.diff(Scope("branch", "main"), path)).findings:
        desk.submit(cmd.Waive(finding.id))
    await desk.driver.next(ev.TurnEnded, status="verified")
    for moved in (0, 1):
        diff = await desk.diff(Scope("branch", "main"), path)
        assert (diff.ran, diff.missed) == ((line + moved,), (last + moved,))
        assert [(one.kind, one.line - moved) for one in diff.findings] == [("unexercised", last), ("disputed", line)]
        repo.write({path: b"# a line more\n" + repo.read(path)})
    await desk.driver.turn("Mend it.")
    assert "Off by one." in harness.asked()[0].news
