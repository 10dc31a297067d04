"""What is proved from a command's text, checked against what bash really does."""

import os
import random
import subprocess

import pytest

from sisyphus_agents.workspace.commands import programs
from sisyphus_agents.workspace.commands.analysis import analyse, is_read_only
from support.repo import Repo

READING = [
    "ls 2>&1 && cat README.md | head -1",
    "git status --short; git diff HEAD -- src; git --no-pager log --oneline -5",
    "git -C src branch -a && git stash list && git remote -v && git config user.name",
    "git show HEAD@{0} --stat",
    "sed -n 1,20p README.md",
    "sed -n '/^a/,$p; 3q' README.md | sed -E 's/[a-z]+\\//x/g'",
    "cd src && ls -la",
    "(cd src; wc -l *.py) | sort -rn | uniq -c",
    "find . -name '*.py' -not -path './.git/*' -mtime -1 2>/dev/null",
    'grep -n "a$" README.md || echo "none: $?"',
    "LC_ALL=C sort -k2,2 -t: README.md > /dev/null",
    "cat README.md | awk '{print $1}'",
    'for f in src/*.py; do echo "== $f"; head -3 "$f"; done',
    "[ -f README.md ] && echo yes",
    "if test -d src; then ls src; else pwd; fi",
    'echo "in $(pwd)" ${HOME}',
    "ls \\\n  -la  # the lot",
    "timeout 5 wc -l < README.md",
    "cat <<'EOF'\n$(touch marker)\nEOF",
    "command -v git; git --version",
]
WRITING = [
    *("ls && touch m", "ls\ntouch m", "echo $(touch m)", "echo `touch m`", 'echo "`touch m`"', "ls & touch m"),
    *("echo hi > m", "echo hi >> m", "ls &> m", "ls >| m", "ls >& m", "cat <> m", "> m", "ls 2> m", "{ ls; } > m"),
    *("sort -o m a", "sort -ro m a", "sort --out=m a", "sort --compress-program=x a", "sort > /dev/null -o m a"),
    *("sort *", "sort {-o,m}", "sort $'-o' m", "sort -\\\no m", 'sort "-"o m', "sort \\-o m", "sort $flag", "uniq a m"),
    *("find . -delete", "find . -exec touch m \\;", "find . -fprint m", "find . -fls m", "tree -o m"),
    *("sed -i s/a/b/ a", "sed -ni p a", "sed 'w m' a", "sed 's/a/b/w m' a", "sed s/a/b/e a", "sed p a -i", "sed -f x"),
    *("sed -n 1p -e 'w m' a", "sed 's/[/]/g;/w m' a", "awk '{print > \"m\"}' a", "awk 'BEGIN{system(\"x\")}'"),
    *("git -c core.pager=x log", "git diff --output=m", "git log --out m", "git grep -Ox a", "git diff --ext-diff"),
    *(
        "git log --grep -- --output=m",
        "git branch new",
        "git tag v1",
        "git config a.b c",
        "git stash",
        "git remote rm a",
    ),
    *("git reflog expire --all", "git --exec-path=. status", "rg --pre x a", "rg --pre=x a", "rg --hostname-bin x a"),
    *(
        "PATH=. ls",
        "PATH=.; ls",
        "for PATH in .; do ls; done",
        "LD_PRELOAD=x ls",
        "./ls",
        "env touch m",
        "$x",
        "export A",
    ),
    *("cat <(touch m)", "ls > >(touch m)", "echo ${x:-`touch m`}", "echo ${x@P}", "echo $((a[$(touch m)]))"),
    *(
        "cat <<EOF\n`touch m`\nEOF",
        "cat <<'E'\nE\ntouch m\nE",
        "ls() { touch m; }; ls",
        "printf -v PATH .",
        "[ a > m ]",
    ),
    *(
        "test -v 'a[$(touch m)]'",
        "command touch m -v",
        "ls;\\ #;touch m",
        "ls\r#;touch m",
        "ls '",
    ),
    "echo \"$(cat <<'E'\nE\ntouch m\nE\n)\"",
]
# Kept out of the mutants, which are really run.
BEYOND_FILES = ["date 0101", "cat < /dev/tcp/127.0.0.1/1"]
PIECES = [
    *("ls", "cat", "echo", "sort", "uniq", "sed", "find", "git diff", "git branch", "test", "printf", "cd", "touch m"),
    *(
        "-o",
        "m",
        "a",
        "-i",
        "-n",
        "1p",
        "'w m'",
        "-delete",
        "--output=m",
        "*",
        "x=",
        "$x",
        "${x}",
        "{a,m}",
        "/dev/null",
    ),
    *(";", "&&", "|", "&", "\n", "(", ")", "{", "}", "[", "]", "!", "#", "'", '"', "`", "$(", "$", "\\", "\\\n", "\\ "),
    *(">", "<", "2>&1", ">&", "<<<", "<<'E'\n", "<<E\n", "\nE\n", "\t", "\r", "=", "~", "\u2003", ";touch m"),
]


def mutants(seed, count):
    dice = random.Random(seed)
    for _ in range(count):
        text = dice.choice(READING + WRITING)
        for _ in range(dice.randint(1, 4)):
            at = dice.randint(0, len(text))
            piece = dice.choice(["{}", " {}", " {} "]).format(dice.choice(PIECES))
            text = text[:at] + piece + text[at + dice.choice([0, 0, 1, 5]) :]
        yield text


@pytest.mark.parametrize("command", READING)
def test_everyday_reading_is_proved(command):
    assert is_read_only(analyse(command))


def test_nothing_that_can_write_is_proved():
    assert [command for command in WRITING + BEYOND_FILES if is_read_only(analyse(command))] == []


def test_what_is_proved_read_only_changes_nothing(tmp_path):
    repo = Repo(tmp_path / "repo", {"README.md": "b\na\n", "a": "a\n", "-o": "", "src/a.py": "a = 1\n"})

    def contents():
        # git refreshes the time stamps in its index as it reads.
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*") if path.name != "index"}

    before = contents()
    proved = [command for command in mutants(1, 12_000) if is_read_only(analyse(command))]
    assert len(proved) > 300
    for command in proved:
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        subprocess.run(["bash", "-c", command], cwd=repo.path, env=environment, input=b"", capture_output=True)
        assert contents() == before, command


@pytest.mark.parametrize(
    "command",
    [
        "echo " + "a" * 200_000,
        "echo " + "$(" * 3_000 + "ls" + ")" * 3_000,
        "(" * 5_000 + "ls" + " )" * 5_000,
        "ls;" * 5_000,
        "a|" * 40_000,
        "eval " * 5_000 + "ls",
        "env " * 5_000 + "ls",
    ],
    ids=lambda command: command[:8],
)
def test_huge_commands_are_given_up_on(command):
    script = analyse(command)
    assert script.too_complex and not is_read_only(script)


@pytest.mark.parametrize(
    ("command", "prefix"),
    [
        ("git commit -m x", "git commit"),
        ("git -C src push origin main", "git push"),
        ("python3 -m pip install rich", "pip install"),
        ("uv run --frozen python -B -m pytest -q", "uv run pytest"),
        ("python3 -B -m unittest", "python -m unittest"),
        (".venv/bin/pip install -e .", "pip install"),
        ("uv pip install rich", "uv pip install"),
        ("uv run pytest -q", "uv run pytest"),
        ("npm run build -- --watch", "npm run build"),
        ("pytest tests -q", "pytest"),
        ("sh build.sh", "sh build.sh"),
        *((command, None) for command in ("bash -c x", "python", "python -c x", "env x", "sudo x", "uv run python")),
        *((command, None) for command in ("git -c a=b commit", "git config a b", "rm a", "npm run", "node /dev/stdin")),
    ],
)
def test_prefix_is_never_one_that_covers_everything(command, prefix):
    assert programs.prefix(analyse(command).calls[0]) == (prefix and tuple(prefix.split()))
