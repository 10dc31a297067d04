"""`sisyphus ship`, from a session's change to a pull request."""

import io
import json
import re
import shutil
import subprocess

import pytest

from sisyphus_tui.cli import committing, ship
from support.dock import ROWS

PLUM = ROWS.replace("row 2\n", "PLUM\n")


@pytest.fixture
def answers(monkeypatch):
    """Gives the command a terminal, at which these lines are typed."""

    def type_in(text):
        monkeypatch.setattr("sys.stdin", io.StringIO(text))
        for module in (ship, committing):
            monkeypatch.setattr(module, "can_ask", lambda: True)

    return type_in


async def test_the_commit_holds_nothing_of_the_users_and_shipping_again_updates_the_request(dock):
    repo = dock.repo
    repo.write({"rows.txt": ROWS.replace("row 10\n", "staged\n"), "staged.txt": "mine\n"})
    repo.git("add", ".")
    await dock.work()
    mine = repo.read("rows.txt").decode().replace("row 18\n", "unstaged\n")
    repo.write({"rows.txt": mine, "notes.txt": "mine\n"})
    dock.harness.script("commit-drafter", then="Add a plum\n\nAsked for by @team.")
    ran = await dock.run("ship")
    assert (ran.code, ran.stdout) == (0, "https://forge.example/pull/1\n"), ran.stderr
    assert dock.pushed() == {"add-a-plum": ["rows.txt"]} and dock.remote_git("show", "add-a-plum:rows.txt") == PLUM
    assert repo.git("status", "--porcelain") == "MM rows.txt\nA  staged.txt\n?? notes.txt\n"
    assert repo.git("show", ":rows.txt") == PLUM.replace("row 10\n", "staged\n")
    assert repo.read("rows.txt").decode() == mine
    assert "staged" not in dock.harness.asked("commit-drafter")[0].text
    [request] = dock.forge["requests"]
    assert (request["title"], request["target"]) == ("Add a plum", "main")
    assert request["body"].startswith("Asked for by `@team`.") and repo.git("rev-parse", "HEAD")[:12] in request["body"]

    dock.set_forge(requests=[request | {"body": f"My words.\r\n{request['body']}\r\nMore."}])
    assert await dock.work("echo More. >> README.md", latest=True) == "passing"
    assert (await dock.ship()).code == 0
    [request] = dock.forge["requests"]
    assert dock.pushed() == {"add-a-plum": ["README.md", "rows.txt"]}
    assert re.findall("## Proof: .*", request["body"]) == ["## Proof: verified"]
    assert request["body"].startswith("My words.") and request["body"].endswith("More.\n")
    assert (
        repo.git("rev-parse", "HEAD")[:12] in request["body"] and (await dock.run("report")).stdout in request["body"]
    )
    assert len(json.loads((await dock.run("sessions", "--json")).stdout)) == 1

    await dock.run("undo")
    assert (await dock.ship()).code == 0 and dock.pushed() == {"add-a-plum": ["rows.txt"]}


async def test_a_commit_that_passes_only_beside_the_users_file_goes_only_as_a_draft(dock):
    dock.harness.config = '[checks]\nplum = "grep -q PLUM rows.txt && cat helper.txt"'
    dock.repo.write({"helper.txt": "mine\n"})
    assert await dock.work() == "verified"
    before = dock.everything()
    ran = await dock.ship()
    assert ran.code == 3 and "helper.txt" in ran.stdout and dock.everything() == before
    assert (await dock.ship("--draft")).code == 0
    [request] = dock.forge["requests"]
    assert request["isDraft"] and "## Proof: failed" in request["body"]

    await dock.work("rm helper.txt", latest=True)
    await dock.work("echo theirs > helper.txt", latest=True)
    dock.repo.git("add", "helper.txt")
    dock.repo.git("commit", "-qm", "Add the helper")
    dock.repo.git("push", "-q")
    assert (await dock.ship()).code == 0 and not dock.forge["requests"][0]["isDraft"]


async def test_a_worktree_is_shipped_by_its_name_through_glab(dock):
    (dock.bin / "gh").unlink()
    dock.install("glab")
    await dock.work(worktree="plum")
    assert (await dock.ship("plum")).code == 0 and dock.pushed() == {"plum": ["rows.txt"]}
    assert dock.repo.git("status", "--porcelain", "--branch") == "## main\n"
    assert (await dock.ship("plum", "--draft")).code == 0
    [request] = dock.forge["requests"]
    assert request["isDraft"] and "## Proof: verified" in request["body"]


async def test_each_refusal_on_the_way_loses_nothing_and_can_be_tried_again(dock):
    await dock.work()
    before = dock.everything()
    dock.set_forge(complaints={"list": "To get started, run: gh auth login"})
    ran = await dock.ship()
    assert ran.code == 2 and "gh auth login" in ran.stderr and dock.everything() == before

    dock.set_forge(complaints={"create": "The forge is down"})
    hook = dock.hook("pre-commit", "echo TOO-SOON; exit 1")
    ran = await dock.ship()
    assert ran.code == 2 and "TOO-SOON" in ran.stderr and dock.everything() == before

    hook.unlink()
    hook = dock.script(dock.remote / "hooks/pre-receive", "echo CLOSED; exit 1")
    ran = await dock.ship()
    assert ran.code == 1 and "CLOSED" in ran.stderr and dock.pushed() == {}

    hook.unlink()
    ran = await dock.ship()
    assert ran.code == 1 and "The forge is down" in ran.stderr and "Proving" not in ran.stderr
    dock.set_forge(complaints={})
    assert (await dock.ship("--check", "test -e missing")).code == 3
    assert (await dock.ship()).code == 0 and dock.forge["requests"][0]["title"] == "Add a plum"
    assert dock.remote_git("rev-list", "--count", "main..add-a-plum") == "1\n"


async def test_what_cannot_be_shipped_gets_one_message_and_changes_nothing(dock):
    git = dock.repo.git

    async def refusal(*words):
        before = dock.everything()
        ran = await dock.ship(*words)
        assert ran.code == 2 and dock.everything() == before
        return ran.stderr

    assert "no conversation" in await refusal()
    await dock.work("true")
    assert "nothing to ship" in await refusal()
    await dock.work()
    assert "no branch name" in await refusal("--branch=a b")
    assert "default branch" in await refusal("--branch", "main")
    git("branch", "taken/one")
    assert "a branch taken/one already" in await refusal("--branch", "taken")
    theirs = git("commit-tree", "-p", "HEAD", "-m", "Theirs", "HEAD^{tree}").strip()
    git("push", "-q", "origin", f"{theirs}:refs/heads/shared")
    assert "origin/shared already" in await refusal("--branch", "shared")
    git("switch", "-qc", "shared")
    assert "never forced" in await refusal()
    git("switch", "-q", "--detach")
    assert "detached" in await refusal()
    git("switch", "-q", "main")
    git("merge", "-q", "--no-ff", "--no-commit", theirs)
    assert "A merge is in progress" in await refusal()
    git("merge", "--quit")
    git("remote", "set-url", "origin", str(dock.remote.with_name("nowhere")))
    assert "cannot be reached" in await refusal()
    git("remote", "remove", "origin")
    assert "no remote" in await refusal()
    shutil.rmtree(dock.repo.path / ".git")
    assert "not a git repository" in (await dock.ship(dock.session)).stderr


async def test_commits_of_the_users_go_along_only_if_they_agree(dock, answers):
    dock.repo.commit({"private.txt": "mine\n"})
    plum = "sed -i 's/^row 2$/PLUM/' rows.txt && echo PIN=12 > .env && git add -A"
    await dock.work(f"{plum} && git commit -qm 'By the agent' && echo more > more.md")
    ran = await dock.ship("--yes")
    assert ran.code == 2 and "Add files" in ran.stderr and "By the agent" not in ran.stderr
    assert "secret files that its commits add: .env" in ran.stderr
    answers("\n")
    assert (await dock.ship()).code == 1 and dock.pushed() == {}
    (dock.bin / "gh").unlink()
    answers("y\n\n")
    ran = await dock.ship()
    assert dock.pushed() == {"add-a-plum": [".env", "more.md", "private.txt", "rows.txt"]}
    assert "## Proof: verified" in dock.repo.read(ran.stdout.strip()).decode()


@pytest.mark.parametrize(
    ("hook", "code"),
    [("touch spoiled && git add spoiled", 3), ("git add -u", 2), ("echo tidy >> rows.txt && git add rows.txt", 0)],
)
@pytest.mark.sample(every=2)
async def test_what_a_hook_adds_to_the_commit_is_proved_and_is_never_the_users(dock, hook, code):
    await dock.work()
    dock.repo.write({"README.md": "Mine.\n"})
    dock.hook("pre-commit", hook)
    before = dock.everything()
    assert (await dock.ship()).code == code
    if code:
        (dock.repo.path / "spoiled").unlink(missing_ok=True)
        assert dock.everything() == before
    else:
        assert dock.remote_git("show", "add-a-plum:rows.txt") == f"{PLUM}tidy\n"
        assert dock.repo.git("status", "--porcelain") == " M README.md\n"


async def test_a_landing_is_committed_alone_and_makes_no_session(dock):
    await dock.work(worktree="plum")
    dock.repo.write({"rows.txt": ROWS.replace("row 18\n", "mine\n")})
    dock.harness.script("commit-drafter", then="Add a plum")
    ran = dock.harness.sisyphus("land", "plum", "--commit", "--json")
    assert (ran.code, ran.result["session"]) == (0, dock.session), ran.stderr
    assert (
        dock.repo.git("show", "HEAD:rows.txt") == PLUM and dock.repo.git("log", "-1", "--format=%s") == "Add a plum\n"
    )
    assert dock.repo.git("status", "--porcelain") == " M rows.txt\n"
    assert [card["id"] for card in json.loads((await dock.run("sessions", "--json")).stdout)] == [dock.session]


@pytest.mark.toolchains
@pytest.mark.parametrize("program", ["gh", "glab"])
async def test_the_real_program_has_every_option_that_is_passed(dock, program):
    (dock.bin / "gh").unlink()
    real = subprocess.run(["sh", "-c", f"command -v {program}"], capture_output=True, text=True).stdout.strip()
    if not real:
        pytest.skip(f"{program} is not installed")
    dock.install(program)
    await dock.work("sed -i 's/^row 2$/PLUM/' rows.txt && touch spoiled")
    await dock.ship("--draft")
    await dock.work("rm spoiled", latest=True)
    await dock.ship()
    await dock.ship("--draft")
    assert len(dock.forge["calls"]) == 8
    for _, group, action, *words in dock.forge["calls"]:
        help = subprocess.check_output([real, group, action, "--help"], text=True)
        fields = words[words.index("--json") + 1].split(",") if "--json" in words else []
        for name in (*(word for word in words if word.startswith("--")), *fields):
            assert re.search(rf"\s{name}[\s,]", help), f"{program} {group} {action} lacks {name}"
