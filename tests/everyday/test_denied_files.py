"""A `Read(...)` deny rule holds for commands that do not name the file."""

import json
import random

import pytest

from sisyphus_agents.config.places import Places
from sisyphus_agents.workspace.denied import DeniedFiles, anchored
from sisyphus_agents.workspace.files.globs import matcher
from sisyphus_agents.workspace.survey import Survey
from support.harness import write
from support.shells import Bench

SEARCHES = ["grep -rn needle .", "git grep needle", "find . -name '*.*' -type f -not -path './.git/*' | xargs cat"]


@pytest.fixture(autouse=True)
def rules(user):
    deny = ["Read(./vault/**)", "Read(*.SQL)", "Read(./node_modules/**)"]
    files = {"vault/deep/a.txt": "needle hush\n", "db/dump.sql": "needle hush\n", "open.txt": "needle open\n"}
    user.repo.commit(files | {".claude/settings.json": json.dumps({"permissions": {"deny": deny}})})
    user.repo.write({"node_modules/a/index.js": "needle bulk\n", ".git/info/exclude": "node_modules"})


@pytest.mark.parametrize("mode", ["workspace", "full"])
async def test_searches_leave_them_out(user, sandbox, mode):
    await user.open(permissions=mode)
    await user.turn("git status --short", "git log -p", *SEARCHES)
    status, *found, piped = (result.text for result in user.results)
    assert status == "[No output]" and all("needle open" in text for text in found)
    assert ("settings deny" if mode == "full" else "needle open") in piped  # it might write, so it is not sandboxed
    assert "hush" not in user.shown and "bulk" not in user.shown and not user.asked
    await user.turn(
        "tar cf - . | grep -a needle",
        "git log -p --text",
        "git grep -ai needle HEAD",
        "grep -r needle . > out; cat out",
    )
    assert "hush" not in user.shown


async def test_a_script_sees_only_those_that_builds_need(user, sandbox):
    user.repo.commit({"run.sh": "cat node_modules/a/index.js vault/deep/a.txt db/dump.sql\n"})
    user.harness.config = '[checks]\ntests = "sh run.sh"'
    await user.turn("sh run.sh", write("a.txt"))
    assert "bulk" in user.shown and "hush" not in user.shown
    assert user.status == "unverified" and user.asked == ["Run outside the sandbox, with your secrets: sh run.sh"]


async def test_with_no_sandbox_a_search_is_refused(user, no_sandbox):
    await user.turn(*SEARCHES, "cat open.txt | grep needle", answer="once")
    assert all("settings deny" in result.text for result in user.results[:3]) and user.results[3].ok


def test_what_is_hidden_is_what_the_rule_covers(tmp_path):
    rng, root = random.Random(3), tmp_path / "tree"
    files = {"/".join([*rng.choices("abC", k=rng.randint(0, 3)), rng.choice(["x.k", "y.K", "z"])]) for _ in range(40)}
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    survey = Survey()
    for _ in range(100):
        parts = rng.choices(["a", "c", "*", "**", "{a,b}"], k=rng.randint(0, 2))
        scope = rng.choice(["", "./", "/"]) + "/".join([*parts, rng.choice(["*.k", "z", "b/**", "a/"])])
        denied = DeniedFiles([scope], Places(root, root, root, root), survey)
        matches, hidden = matcher(anchored(denied.scopes[0], root, root)[1]), denied.find(root, searching=True)
        for name in files:
            steps = name.casefold().split("/")
            covered = any(matches("/".join(steps[: end + 1])) for end in range(len(steps)))
            assert any(map((root / name).is_relative_to, hidden)) == covered, (denied.scopes, name)


async def test_no_hash_import_or_mention_shows_one(user, sandbox):
    user.repo.commit({"vault/notes.md": "hush\n", "open.md": "Be brief.\n", "AGENTS.md": "@vault/notes.md @open.md\n"})
    blob, folder, commit = user.repo.git("rev-parse", "HEAD:db/dump.sql", "HEAD:vault", "HEAD").split()
    await user.turn(f"git cat-file -p {blob[:9]}", f"git grep needle {folder}", f"git show {commit}")
    assert [result.ok for result in user.results] == [False, False, True]
    await user.driver.turn("The log says: see @db/dump.sql and @open.txt")
    sent = user.harness.asked()[-1].text
    assert "Be brief." in sent and "attached open.txt" in sent and "hush" not in sent


async def test_an_edit_rule_holds_for_a_command_that_does_not_name_the_file(user, sandbox):
    deny = ["Edit(./db/**)", "Edit(*.lock)", "Edit(./vault/deep/*)", "Read(./vault/**)"]
    script = "cat vault/deep/a.txt; for name in db/dump.sql db/new.sql a.lock open.txt; do echo new >> $name; done\n"
    settings = json.dumps({"permissions": {"deny": deny}})
    user.repo.commit({".claude/settings.json": settings, "a.lock": "", "run.sh": script})
    await user.turn("sh run.sh")
    assert user.repo.git("status", "--short").split() == ["M", "a.lock", "M", "open.txt"]  # builds write lock files
    assert "hush" not in user.shown


async def test_a_sandbox_that_no_session_built_obeys_the_rules(user, sandbox):
    deny = ["Read(./vault/**)", "edit(open.txt)", "Read(" + "{a,b}" * 9 + ")", "Read(", 7]
    user.repo.write({".claude/settings.json": "\ufeff" + json.dumps({"permissions": {"deny": deny}})})
    bench = Bench(user.repo.path)
    try:
        done = await bench.run("cat vault/deep/a.txt open.txt; echo more >> open.txt")
    finally:
        await bench.shell.close()
    assert "needle open" in done.output and "hush" not in done.output
    assert user.repo.read("open.txt") == b"needle open\n"


async def test_what_a_script_prints_of_one_is_masked_in_full(user, sandboxed):
    files = {"vault/keys": "import shared_helper\nDBPASS=Fig-Lime-73q\n", "a.py": "import shared_helper\n"}
    user.repo.commit(files | {"run.sh": "grep -n . db/dump.sql; head -1 vault/keys; cut -sd= -f2 vault/keys\n"})
    await user.open(permissions="full")
    await user.turn("sh run.sh")
    assert user.shown.splitlines()[:3] == [
        "1:[secret hidden: denied-file]",
        "import shared_helper",
        "[secret hidden: DBPASS]",
    ]
