import asyncio
import os
import shutil
import subprocess

import psutil
import pytest

from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.limits import RESULT_BYTES

FILES = {
    ".gitignore": "out/\n*.log\n",
    ".hidden/a.py": "needle\n",
    "app/[id]/page.tsx": "needle\n",
    "out/built.py": "needle\n",
    "src/-n.py": "--flag\r\nneedle\r\n",
    "src/deep/界 b.ts": "needle\n",
    "src/empty.py": "",
    "src/run.log": "needle\n",
    "blob": b"needle\0",
}
FOUND = [".hidden/a.py", "app/[id]/page.tsx", "src/-n.py", "src/deep/界 b.ts"]


@pytest.fixture(autouse=True, params=["rg", "git"])
def programs(request, tmp_path, monkeypatch, repo):
    repo.write(FILES)
    (folder := tmp_path / "bin").mkdir()
    for name in {request.param, "git"}:
        (folder / name).symlink_to(shutil.which(name) or pytest.skip(f"{name} is not installed"))
    monkeypatch.setenv("PATH", str(folder))
    return folder


def paths(text):
    return [line.split(":")[0] for line in text.split("\n")]


@pytest.mark.parametrize("in_git", [True, False])
async def test_ignore_rules_hold_unless_the_path_is_named(repo, use, in_git):
    repo.write({".git/note": "needle\n"})
    if not in_git:
        shutil.rmtree(repo.path / ".git")
    assert paths(await use("grep", pattern="needle")) == FOUND
    assert paths(await use("grep", pattern="needle", path="src")) == FOUND[2:]
    assert await use("grep", pattern="needle", path="out") == "out/built.py:1:needle"
    assert await use("grep", pattern="needle", path="src/run.log") == "src/run.log:1:needle"
    assert await use("glob", pattern="out/*") == "out/built.py"
    assert paths(await use("glob", pattern="**/*")) == sorted([*FOUND, ".gitignore", "blob", "src/empty.py"])


async def test_rules_above_the_repository_do_not_apply(repo, use):
    (repo.path.parent / ".gitignore").write_text("*\n")
    assert paths(await use("grep", pattern="needle")) == FOUND


async def test_globs(repo, use):
    for pattern, found in {
        "*.{ts,tsx}": ["app/[id]/page.tsx", "src/deep/界 b.ts"],
        "src/*": ["src/-n.py", "src/empty.py"],
        "src/**/*.ts": ["src/deep/界 b.ts"],
        "app/[id]/*": ["app/[id]/page.tsx"],
        "-n*": ["src/-n.py"],
        f"{repo.path}/src/e*.py": ["src/empty.py"],
    }.items():
        assert paths(await use("glob", pattern=pattern)) == found
    assert use.effects("glob", pattern="../other/*")[0].path.resolve() == repo.path.parent / "other"
    for include, found in {"*.{py,log}": FOUND[0::2], "src/**": FOUND[2:], "!*.py": FOUND[1::2]}.items():
        assert paths(await use("grep", pattern="needle", include=include)) == found
    assert (await use("grep", pattern="needle", include="*.rs")).startswith("No matches")


async def test_patterns_and_paths_stay_data(repo, use):
    repo.write({"--help": "x(1)\n", "two\nlines": "x(2)\n"})
    assert await use("grep", pattern="--flag$") == "src/-n.py:1:--flag"
    assert await use("grep", pattern=r"(?i)X\(\d", path="--help") == "--help:1:x(1)"
    assert await use("grep", pattern=r"x\(2") == "two\nlines:1:x(2)"
    assert paths(await use("grep", pattern="needle", path="app/[id]")) == ["app/[id]/page.tsx"]
    with pytest.raises(Refusal, match="backslash"):
        await use("grep", pattern="x(")


async def test_a_secret_shows_only_when_it_is_the_path(repo, use):
    repo.write({".env": "TOKEN=abc\n"})
    (repo.path / "alias").symlink_to(".env")
    nothing = await use("grep", pattern="TOKEN=zzz")
    assert await use("grep", pattern="TOKEN=abc") == await use("grep", pattern="TOKEN", include=".env") == nothing
    assert await use("grep", pattern="TOKEN", path=".env") == ".env:1:TOKEN=abc"


async def test_a_long_line_is_shown_around_its_match(repo, use):
    repo.write({"min.js": "é;" * 400_000 + "PIN=7" + ";b" * 400_000 + "\nPIN=8\n"})
    first, second = (await use("grep", pattern="PIN")).split("\n")
    assert "é;PIN=7;b" in first and len(first) < 500 and second == "min.js:2:PIN=8"


async def test_a_flood_is_cut_and_says_so(repo, use):
    repo.write({"many.txt": ("flood " * 60 + "\n") * 20_000} | {f"lot/{n}": "" for n in range(510)})
    text = await use("grep", pattern="flood")
    assert len(text.encode()) <= RESULT_BYTES and "narrow" in text
    assert "500 of 510 files" in await use("glob", pattern="lot/*")


async def test_a_pipe_is_not_waited_for(repo, use):
    os.mkfifo(repo.path / "pipe")
    assert paths(await use("grep", pattern="needle")) == FOUND
    with pytest.raises(Refusal, match="special"):
        await use("grep", pattern="x", path="pipe")


async def test_a_cancel_ends_the_program(repo, use, programs, tmp_path):
    stuck = tmp_path / "stuck"
    # Written by another process: a child that one of our threads forks meanwhile would keep it busy.
    script = f"#!/bin/sh\necho $$ > {tmp_path}/pid\nexec /bin/sleep 600\n"
    subprocess.run(["/bin/sh", "-c", 'printf %s "$1" > "$0"', stuck, script], check=True)
    stuck.chmod(0o755)
    stuck.replace(programs / "rg")
    search = asyncio.create_task(use("grep", pattern="x"))
    async with asyncio.timeout(30):
        while not ((tmp_path / "pid").exists() and (pid := (tmp_path / "pid").read_text())):
            assert not search.done(), search.result()
            await asyncio.sleep(0.01)
        search.cancel()
        while psutil.pid_exists(int(pid)):
            await asyncio.sleep(0.01)
    assert search.cancelled()


async def test_a_match_in_another_encoding_says_why_it_has_marks(repo, use):
    repo.write({"old.txt": "needle café\n".encode("cp1252"), "new.txt": "thread café\n"})
    assert "not UTF-8" in await use("grep", pattern="needle") and "UTF-8" not in await use("grep", pattern="thread")
