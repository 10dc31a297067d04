"""The permission rules, over a real repository."""

import random
from pathlib import Path

import pytest
from msgspec.structs import replace

from sisyphus_agents.changes.snapshots import Snapshots
from sisyphus_agents.loop.decisions import Allow, Ask
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.tools.effects import Acts, Delegates, Edits, Fetches, Reads, Runs
from sisyphus_agents.workspace.confinement import Confinement
from support.judging import Court

LOCK = "Declare an intent first."
MODES = ["read-only", "ask", "workspace", "full"]
MESSAGE = 'git commit -m "$(cat <<\'EOF\'\nDon\'t run `git reset --hard` (ever)\n\n$(it) is "bad"\nEOF\n)"'


@pytest.fixture
def court(tmp_path):
    return Court(tmp_path / "project")


@pytest.mark.parametrize(
    ("mode", "sandbox", "locked", "expected"),
    [
        # ls, a build, a commit, an unsandboxed build, typed text, a vouched check
        ("read-only", True, None, "boxed-ro boxed-ro boxed-ro refused refused boxed-ro"),
        ("read-only", False, None, "host-ro refused refused refused refused refused"),
        ("ask", True, None, "boxed-ro ask:boxed ask:host ask:host ask:boxed boxed"),
        ("ask", False, None, "host-ro ask:host ask:host ask:host ask:host host"),
        ("ask", True, LOCK, "boxed-ro ask:boxed-ro ask:boxed-ro refused refused ask:boxed-ro"),
        ("workspace", True, None, "boxed-ro boxed ask:host ask:host boxed boxed"),
        ("workspace", False, None, "host-ro ask:host ask:host ask:host ask:host host"),
        ("workspace", True, LOCK, "boxed-ro boxed-ro boxed-ro refused refused boxed-ro"),
        ("workspace", False, LOCK, "host-ro refused refused refused refused refused"),
        ("full", True, None, "host host host host host host"),
        ("full", True, LOCK, "boxed-ro boxed-ro boxed-ro refused refused boxed-ro"),
        ("full", False, LOCK, "host-ro refused refused refused refused refused"),
    ],
)
async def test_commands_in_each_mode(court, mode, sandbox, locked, expected):
    runs = [Runs("ls"), Runs("make"), Runs("git commit -m x"), Runs("make", unsandboxed=True)]
    runs += [Runs("ls", typed=True), Runs("make test", vouched=True)]
    assert [await court.outcome(run, mode, sandbox, locked) for run in runs] == expected.split()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("effect", [Edits(Path("a.py")), Delegates(), Acts("mcp__db__query")])
async def test_lock_refuses_changes_and_gives_its_reason(court, mode, effect):
    with pytest.raises(Refusal, match=LOCK):
        await court.judge(effect, mode, locked=LOCK)


async def test_paths_are_judged_by_what_they_resolve_to(court, tmp_path):
    root = court.repo.path
    court.repo.write({"settings/hooks.json": "{}"})
    for link, target in {"out": tmp_path, "hooks": root / ".git/hooks", ".claude": "settings", "note": ".env"}.items():
        (root / link).symlink_to(target)
    protected = [".git/config", ".GIT/config", "hooks/pre-push", "src/../.Sisyphus/config.toml", ".mcp.json"]
    protected += ["settings/hooks.json", "vendor/lib/.git/config", court.config.places.config / "config.toml"]
    expected = dict.fromkeys(protected, "refused") | dict.fromkeys(["../a", "out/a", ".env", "note"], "ask")
    expected |= dict.fromkeys(["src/new.py", ".gitignore", ".github/ci.yml"], "allow")
    assert {path: await court.outcome(Edits(root / path)) for path in expected} == expected
    assert {await court.outcome(Edits(root / path), "full") for path in expected} == {"allow"}
    assert [await court.outcome(Reads(root / path)) for path in ("note", ".git/config")] == ["ask", "allow"]


async def test_isolated_lane_may_edit_its_own_tree_alone(court):
    tree = court.config.places.project_data / "lanes/one"
    context = court.context("workspace")
    context = replace(context, cwd=tree, workspace=replace(context.workspace, root=tree))
    assert await court.permissions.judge(Edits(tree / "a.py"), context) == Allow()
    assert isinstance(await court.permissions.judge(Edits(court.repo.path / "a.py"), context), Ask)
    with pytest.raises(Refusal):
        await court.permissions.judge(Edits(tree / "../../approvals.toml"), context)


async def test_granted_folder_is_writable(tmp_path):
    court = Court(tmp_path / "project", '[sandbox]\nwrite = ["../shared"]')
    assert await court.outcome(Edits(tmp_path / "shared/a")) == "allow"


@pytest.mark.parametrize("mode", MODES)
async def test_key_file_is_always_refused(court, mode):
    keys = court.config.places.key_file
    keys.write_text("")
    for effect in (Reads(keys), Edits(keys), Runs(f"cat {keys}"), Runs("cat ~/sisyphus/key*")):
        assert await court.outcome(effect, mode) == "refused"


async def test_edit_in_ask_mode_shows_its_diff(court):
    ask = await court.judge(Edits(court.repo.path / "src/a.py", "+b"), "ask")
    assert (ask.title, ask.detail, ask.syntax) == ("Edit src/a.py", "+b", "diff")
    court.permissions.remember(ask, "session")
    assert [await court.outcome(Edits(Path(path)), "ask") for path in ("b.py", "../b.py")] == ["allow", "ask"]


async def test_hosts_and_tools_ask_once_each(court):
    for approved, other in [(Fetches("a.example"), Fetches("b.example")), (Acts("one"), Acts("two"))]:
        court.permissions.remember(await court.judge(approved), "session")
        assert [await court.outcome(approved), await court.outcome(other)] == ["allow", "ask"]
        assert await court.outcome(other, "full") == "allow"
    assert (await court.judge(Acts("one", always_ask=True), "full")).remember == ""


@pytest.mark.parametrize(
    "command", ["cat .env", "cat < .env", "cd src; head ../.e*", "grep -f.env x", "sh -c 'cat .env'", "source .env"]
)
async def test_command_that_names_a_secret_asks(court, command):
    ask = await court.judge(Runs(command))
    assert ".env" in ask.title and ask.confinement.secrets and ask.confinement.sandboxed and not ask.remember


async def test_what_could_reach_a_secret_asks_only_without_a_sandbox(court):
    for command in ["grep -rn TOKEN .", "rg TOKEN", "cat $(ls -A)", "cat .[e]nv*x", 'cat "$x"', "diff . src"]:
        assert await court.outcome(Runs(command), sandbox=False) == "ask:host-ro", command
        assert await court.outcome(Runs(command)) == "boxed-ro", command
    for command in ["ls -la .env", "cat src/*.py", "grep -n a src/a.py", "cd src && git status"]:
        assert await court.outcome(Runs(command), sandbox=False) == "host-ro", command


@pytest.mark.parametrize(
    ("command", "remember"),
    [
        ("git add -A && git commit -m 'Fix it' && git status", "git add, git commit"),
        (MESSAGE, "git commit"),
        ("git commit -F - <<'EOF'\nFix it\nEOF\n", "git commit"),
        ("cd src && git push -u origin main 2>&1 | tail -3", "git push"),
        ("git checkout -b topic", "git checkout"),
        ("pip3 install 'rich>=1'", "pip install"),
        ("source .venv/bin/activate && pip install -e .", "source .venv/bin/activate, pip install"),
        (".venv/bin/python -m pip install rich", "pip install"),
        *((f"{prefix} x", prefix) for prefix in ("uv add", "npm i", "pnpm add", "yarn add", "cargo add", "go get")),
    ],
)
async def test_what_needs_the_host_asks_once(court, command, remember):
    ask = await court.judge(Runs(command))
    assert ask.remember == remember
    court.permissions.remember(ask, "project")
    court.restart()
    hidden_secrets = "" if "git " in command else "all but logins"
    assert await court.judge(Runs(command)) == Allow(
        Confinement(False, writes=True, hidden_secrets=hidden_secrets, project_programs=bool(hidden_secrets))
    )
    assert court.repo.git("status", "--porcelain") == ""


async def test_everyday_work_does_not_ask(court):
    court.repo.write({"src/__pycache__/a.pyc": "x", "scratch.tmp": "x"})
    for command in [
        *("pytest -q", "uv run pytest", "npm test", "cargo build", "go test ./...", "pip list", "git apply x.patch"),
        *("rm -rf src", "rm -rf src/__pycache__ scratch.tmp", "find . -name '*.pyc' -delete", "echo x > README.md"),
        *(
            "echo x >> data.db",
            "sed -i s,a,x/.git/, README.md",
            "echo .env >> .gitignore",
            "make > /tmp/log",
            "python - <<EOF\nprint(1)\nEOF",
        ),
    ]:
        assert await court.outcome(Runs(command)) == "boxed", command


async def test_nothing_rides_along_with_an_approved_prefix(court):
    court.restart("git commit", "git push")
    court.repo.write({"nested/.git/config": ""})
    for command in [
        *("git commit; make", "git commit -m $(make)", 'git commit -m "`make`"', "git commit > ../a", "git commit $x"),
        *("GIT_EDITOR=make git commit", "PATH=.; git commit", "git -c core.editor=make commit", "./git commit"),
        *("git push --receive-pack=make", "git push --exec make", "git commit -F .env", "git commit && grep -r T ."),
        *("cd nested && git commit", "git -C .. commit", "false && cd src; cd nested; git commit", "env git commit"),
        *('git commit -m "$(cat <<EOF\n$(make)\nEOF\n)"', "git commit --amend", "git push -f", "git commit | sh"),
    ]:
        assert isinstance(await court.judge(Runs(command)), Ask), command


async def test_approval_inside_the_sandbox_does_not_lead_out_or_outlast_the_session(court):
    court.permissions.remember(await court.judge(Runs("pytest -q"), "ask"), "session")
    assert await court.outcome(Runs("pytest tests"), "ask") == "boxed"
    assert await court.outcome(Runs("pytest tests", unsandboxed=True), "ask") == "ask:host"
    court.restart()
    assert await court.outcome(Runs("pytest tests"), "ask") == "ask:boxed"


async def test_losing_what_no_checkpoint_holds_asks(court):
    court.repo.write({"src/notes.db": "x"})
    for command in [
        *("rm data.db", "rm -f *.db", "echo > data.db", "mv README.md data.db", "cd src && rm ../data.db", "rm -r src"),
        *("find . -name '*.db' -delete", "sed -i s/a/b/ data.db", "ls | tee data.db", "rm {data,other}.db"),
    ]:
        assert "undo cannot restore" in (await court.judge(Runs(command))).title, command
        assert await court.outcome(Runs(command), "full") == "host"


async def test_visible_write_to_a_protected_path_is_refused(court):
    assert await court.outcome(Runs("echo {} > .mcp.json")) == "refused"
    ask = await court.judge(Runs("rm .git/index.lock", unsandboxed=True))
    assert ".git/index.lock" in ask.title and not ask.remember


DESTRUCTIVE = [
    *(
        "git reset --hard",
        "git reset --har",
        "git reset HEAD~2",
        "git clean -fd",
        "git clean -f -e -n",
        "git restore .",
    ),
    *("git checkout -- .", "git checkout .", "git checkout README.md", "git checkout HEAD src", "git checkout -f main"),
    *(
        "git restore -SW a",
        "git switch --discard-changes main",
        "git branch -D x",
        "git branch --del x",
        "git stash drop",
    ),
    *(
        "git push -uf",
        "git push --force-with-lease=a",
        "git push origin +main",
        "git push origin :x",
        "git rebase main",
    ),
    *("git commit --amend", "git -C . -c a=b reset --hard", "/usr/bin/git reset --hard", "g'i't reset \\--hard"),
    *(
        "git -c alias.x='reset --hard' x",
        "git submodule foreach git clean -f",
        "git reset 2>&1 --hard",
        "git res\\\net --hard",
    ),
]
DISGUISES = [
    *(
        "{}",
        "ls && {}",
        "({})",
        "echo $({})",
        "echo `{}`",
        "env A=1 {}",
        "A=1 {}",
        "sudo -u me {}",
        "ls | xargs -n 1 {}",
    ),
    *('sh -c "{}"', 'bash -lc "{}"', 'eval "{}"', 'echo "{}" | sh', "bash <<'E'\n{}\nE", "cat <<E\n`{}`\nE", "time {}"),
    *("f() {{ {}; }}", "while :; do {}; done", "echo ${{x:-`{}`}}", "find . -exec {} \\;", "timeout 9 {}", "{}\nif '"),
]


@pytest.mark.parametrize("mode", MODES[1:])
async def test_destructive_git_asks_each_time(court, mode):
    court.restart("git")
    commands = DESTRUCTIVE + [disguise.format("git reset --hard") for disguise in DISGUISES]
    for command in commands:
        ask = await court.judge(Runs(command), mode)
        assert isinstance(ask, Ask) and ask.title.startswith("git ") and not ask.remember, command


async def test_harmless_git_is_not_taken_for_destructive(court):
    court.repo.git("branch", "src")
    for command in [
        *("git checkout main", "git checkout src", "git checkout -b x origin/x", "git switch -c fix", "git checkout -"),
        *("git restore --staged .", "git reset", "git reset HEAD README.md", "git reset README.md", "git clean -nd"),
        *("git commit -m --amend", "git commit -am 'git reset --hard'", "echo git reset --hard", "git stash", MESSAGE),
        *("git push --follow-tags", "git rebase --continue", "cat > a.md <<'E'\n`git clean -f`\nE"),
    ]:
        assert await court.outcome(Runs(command), "full") == "host", command
    assert await court.outcome(Runs("git stash"), "full", in_lane=True) == "ask:host"


@pytest.mark.parametrize("mode", MODES[1:])
async def test_huge_command_asks(court, mode):
    ask = await court.judge(Runs("echo " + "$(" * 9_000 + "ls" + ")" * 9_000), mode)
    assert "too long" in ask.title and len(ask.title) < 200


async def test_any_text_gets_a_ruling(court):
    dice = random.Random(2)
    pieces = [*"'\"`\\$(){}[]<>|&;*?~#=\n\0\ud800é-", "", "''", "<<E", "\nE\n", "$(", "../", "/", "a" * 300, "--", "-C"]
    pieces += [
        "git",
        "cd",
        "rm",
        "cp",
        "find",
        "-exec",
        "sh -c",
        "xargs",
        "eval",
        "sed",
        "checkout",
        "pip",
        "-m",
        "python",
    ]
    for _ in range(1_500):
        text = "".join(dice.choice(pieces) + dice.choice(["", " ", " "]) for _ in range(dice.randint(0, 9)))
        outcome = await court.outcome(Runs(text), sandbox=False)
        assert outcome in ("host-ro", "ask:host", "ask:host-ro", "refused"), text


@pytest.mark.parametrize("prefix", ["", "  ", "git 'commit"])
async def test_bad_allow_prefix_is_named(court, prefix):
    with pytest.raises(UsageError, match="--allow"):
        court.restart(prefix)


async def test_damaged_approvals_are_named(court):
    court.permissions.remember(await court.judge(Runs("git push")), "project")
    (court.config.places.project_data / "approvals.toml").write_text('approved = [{kind = "run", subject = ""}]')
    with pytest.raises(UsageError, match=r"approvals\.toml is damaged"):
        court.restart()


async def test_command_that_names_a_secret_variable_asks(court, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "1234")
    for command in ['deploy --token "${DEPLOY_TOKEN:?}"', "printenv DEPLOY_TOKEN"]:
        ask = await court.judge(Runs(command))
        assert ask.title.startswith("Show the secret DEPLOY_TOKEN") and ask.confinement.secrets
    assert await court.outcome(Runs("echo $HOME $UNSET_TOKEN")) == "boxed-ro"


async def test_deleting_many_files_takes_one_look_at_the_folder(court, monkeypatch):
    court.repo.write({f"old/{n}.txt": "x" for n in range(30)})
    looks, take = [], Snapshots.take
    await court.workspace.ledger.tree()
    monkeypatch.setattr(Snapshots, "take", lambda *args, **more: looks.append(1) or take(*args, **more))
    assert await court.outcome(Runs("rm old/*")) == "boxed" and len(looks) == 1


@pytest.mark.parametrize("command", ["g=git; $g reset --hard", '"$(which git)" clean -fd', "rm -rf .git"])
async def test_destruction_without_naming_git_first_asks_in_full(court, command):
    assert await court.outcome(Runs(command), "full") == "ask:host"
    assert await court.outcome(Runs("$MAKE clean"), "full") == "host"
