import asyncio
import codecs
import os
import random
import subprocess

import pytest

from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.tools.editing import replacing
from sisyphus_agents.workspace.confinement import Confinement
from sisyphus_agents.workspace.files.diffs import Alignment, unified
from sisyphus_agents.workspace.files.nearest import explain_miss
from sisyphus_agents.workspace.files.textfile import TextFile


@pytest.fixture
def opened(repo, use):
    async def write_and_read(content):
        repo.write({"f": content})
        await use("read", path="f")

    return write_and_read


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc\r\n"),
        (b"a\r\nb\r\n", "a\r\nb", "a\r\nx", b"a\r\nx\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd\n", "a\nb\nC\nd\n", b"a\r\nb\nC\r\nd\n"),
        (b"x = 1 # caf\xe9\n", "x = 1 # caf\ufffd", "x = 2 # caf\ufffd", b"x = 2 # caf\xe9\n"),
        ("é = 1\r\n".encode("utf-16"), "é = 1\n", "é = 2\n界\n", "é = 2\r\n界\r\n".encode("utf-16")),
        (codecs.BOM_UTF8 + b"a\n", "a", "b", codecs.BOM_UTF8 + b"b\n"),
    ],
)
async def test_an_edit_keeps_the_form_of_the_file(repo, use, opened, before, old, new, after):
    await opened(before)
    await use("edit", path="f", old=old, new=new)
    assert repo.read("f") == after


@pytest.mark.parametrize("seed", range(4))
def test_an_edit_changes_only_its_span(seed):
    chance = random.Random(seed)
    forms = [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (b"", "latin-1")]
    forms += [(codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be")]
    for _ in range(400):
        mark, encoding = chance.choice(forms)
        endings = chance.choice([["\n"], ["\r\n"], ["\n", "\r\n"]])
        letters = ["a", "b", " ", "\t", "\f", "é", "\rx", *endings, *([] if encoding == "latin-1" else ["界", "🙂"])]
        head, left, right, tail = ("".join(chance.choices(letters, k=chance.randrange(12))) for _ in range(4))
        file = TextFile(mark + f"{head}<{left}OLD{right}>{tail}".encode(encoding))
        old = file.text[file.text.index("<") : file.text.index(">") + 1]
        changed, _ = replacing("f", old, old.replace("OLD", "NEWER")).rewrite(file)
        assert changed == mark + f"{head}<{left}NEWER{right}>{tail}".encode(encoding)


async def test_an_overwrite_keeps_the_mark_and_the_endings(repo, use, opened):
    await opened(codecs.BOM_UTF8 + b"a\r\nb\r\n")
    await use("write", path="f", content="c\nd\n")
    assert repo.read("f") == codecs.BOM_UTF8 + b"c\r\nd\r\n"


@pytest.mark.parametrize("comment", [b"caf\xe9", "設定".encode("cp932"), "模式 路径 目录".encode("gbk")])
async def test_a_file_is_never_left_in_two_encodings(repo, use, opened, comment):
    await opened(b"# %b\nname = 1\n" % comment)
    with pytest.raises(Refusal, match="two encodings"):
        await use("edit", path="f", old="name", new="größe")
    await use("edit", path="f", old="name", new="size")
    assert repo.read("f") == b"# %b\nsize = 1\n" % comment


async def test_an_edit_never_splits_a_character_of_another_encoding(repo, use, opened):
    await opened("# 表\npath = a\\b\n".encode("cp932"))  # the second byte of 表 is a backslash
    with pytest.raises(Refusal, match="same character"):
        await use("edit", path="f", old="\\", new="/", replace_all=True)


async def test_mode_and_symbolic_links_survive_and_a_hard_link_is_not_written_through(repo, use):
    repo.write({"real": "one\n", "solo": "one\n"})
    os.link(repo.path / "real", repo.path / "hard")
    (repo.path / "soft").symlink_to("real")
    (repo.path / "solo").chmod(0o751)
    for name in ("soft", "solo"):
        await use("read", path=name)
        for old, new in (("one", "a longer line"), ("a longer line", "2")):
            await use("edit", path=name, old=old, new=new)
    assert repo.read("real") == repo.read("solo") == b"2\n" and repo.read("hard") == b"one\n"
    assert (repo.path / "soft").is_symlink() and (repo.path / "solo").stat().st_mode & 0o777 == 0o751
    assert use.effects("edit", path="soft", old="2", new="3")[0].path == repo.path / "soft"


async def test_a_workspace_that_was_moved_away_is_not_made_again(repo, use):
    use.effects("write", path="sub/new", content="x\n")
    moved = repo.path.rename(repo.path.with_name("moved"))
    with pytest.raises(Refusal, match="moved or deleted"):
        await use.run("write", path="sub/new", content="x\n")
    with pytest.raises(Refusal, match="moved or deleted"):
        await use.call.workspace.shell.run("true", cwd=repo.path, confinement=Confinement(), timeout=60, owner="main")
    assert not repo.path.exists()
    moved.rename(repo.path)


async def test_a_read_only_file_is_refused(repo, use, opened):
    await opened("a\n")
    (repo.path / "f").chmod(0o444)
    with pytest.raises(Refusal, match="read-only"):
        await use("write", path="f", content="b\n")


async def test_an_unread_file_is_neither_changed_nor_quoted(repo, use):
    repo.write({"f": "hidden = 1\n"})
    for name, arguments in (("write", {"content": "x"}), ("edit", {"old": "hidden = 2", "new": "x"})):
        with pytest.raises(Refusal, match="have not read") as refusal:
            await use(name, path="f", **arguments)
        assert "hidden" not in str(refusal.value)


async def test_a_save_while_the_approval_waits_survives(repo, use, opened):
    await opened("a\n")
    assert "-a\n+b\n" in use.effects("edit", path="f", old="a", new="b")[0].diff
    use.effects("write", path="new", content="ours\n")
    repo.write({"f": "a\ntheirs\n", "new": "theirs\n"})
    with pytest.raises(Refusal, match="changed since"):
        await use.run("edit", path="f", old="a", new="b")
    with pytest.raises(Refusal, match="have not read"):
        await use.run("write", path="new", content="ours\n")
    assert (repo.read("f"), repo.read("new")) == (b"a\ntheirs\n", b"theirs\n")


async def test_of_two_agents_editing_at_once_one_is_told(repo, use, opened):
    await opened("a\nb\n")
    other = use.another()
    await other("read", path="f")
    edits = use.run("edit", path="f", old="a", new="A"), other.run("edit", path="f", old="b", new="B")
    first, second = (isinstance(one, Refusal) for one in await asyncio.gather(*edits, return_exceptions=True))
    assert first != second and repo.read("f") == (b"a\nB\n" if first else b"A\nb\n")


async def test_ambiguity_gives_the_lines(repo, use, opened):
    await opened("x\ny\nx\n")
    with pytest.raises(Refusal, match="2 times, at lines 1, 3"):
        await use("edit", path="f", old="x", new="z")
    assert "2 replacements" in await use("edit", path="f", old="x", new="z", replace_all=True)
    assert repo.read("f") == b"z\ny\nz\n"


async def test_a_write_makes_folders_and_is_recorded(repo, use):
    result = await use.run("write", path="a/b/c.txt", content="1\n2\n")
    assert result.text == "Created a/b/c.txt: 2 lines." and result.diff.endswith("@@ -0,0 +1,2 @@\n+1\n+2\n")
    assert (await use.call.workspace.ledger.unproved())["a/b/c.txt"] == (None, b"1\n2\n")


@pytest.mark.parametrize(
    ("path", "reason"), [("f/g", "is a file"), (".", "is a folder"), ("d/", "names a folder"), ("a\0b", "usable path")]
)
async def test_a_write_to_an_impossible_place_says_why(repo, use, path, reason):
    repo.write({"f": ""})
    with pytest.raises(Refusal, match=reason):
        await use("write", path=path, content="x")


@pytest.mark.parametrize(
    ("text", "old", "said"),
    [
        ("all:\n\tcc main.c\n", "all:\n    cc main.c", "indents with 1 tab and your text with 4 spaces"),
        ("first  \nsecond\n", "first\nsecond", "trailing whitespace"),
        ("a\ntotal = price * 2\n", "total = price * 3", "line 2: the file has `2` where your text has `3`"),
        ("say(“hello”)\n", 'say("hello")', "LEFT DOUBLE QUOTATION MARK"),
        ("first\n\nsecond\n", "first\nsecond", "blank line"),
        ("Total = 1\n", "total = 1", "letter case"),
        ("first\nsecond", "second\n", "no final newline"),
        ("first\n", "1\tfirst", "line numbers"),
        ("first\n", "zzz qqq", "Nothing in the file"),
    ],
)
def test_a_miss_says_how_the_nearest_text_differs(text, old, said):
    assert said in explain_miss(text, old)


def test_a_miss_is_found_in_a_big_file():
    text = "".join(f"value_{n} = compute({n})\n" for n in range(50_000))
    assert "line 31338:" in explain_miss(text, "value_31337 = compote(31337)")


async def test_the_editor_views_creates_replaces_and_inserts(repo, use):
    async def editor(command, **arguments):
        return await use("str_replace_editor", command=command, path="f", **arguments)

    await editor("create", file_text="b\r\nd")
    await editor("insert", insert_line=0, insert_text="a")
    await editor("insert", insert_line=2, new_str="c\n")
    await editor("insert", insert_line=4, insert_text="e")
    await editor("str_replace", old_str="c\n")
    assert repo.read("f") == b"a\r\nb\r\nd\r\ne"
    assert await editor("view", view_range=[3, -1]) == "3\td\n4\te"
    assert "view_range=[3, -1]" in await editor("view", view_range=[1, 2])
    for command, arguments, reason in [
        ("insert", {"insert_line": 9, "insert_text": "x"}, "0 to 4"),
        ("create", {}, "file_text"),
        ("view", {"view_range": [3, 2]}, "view_range"),
    ]:
        with pytest.raises(Refusal, match=reason):
            await editor(command, **arguments)


@pytest.mark.parametrize("size", [0, 1, 30, 3000])
def test_a_diff_applies(repo, size):
    chance = random.Random(size)
    old = [f"{chance.randrange(size)}\n" for _ in range(size)]
    new = [chance.choices([line, "", f"new\n{line}"], [20, 1, 1])[0] for line in old]
    repo.write({"f": "".join(old)})
    diff = unified("f", "".join(old), "".join(new) + "end")
    subprocess.run(["git", "apply"], input=diff, text=True, cwd=repo.path, check=True)
    assert repo.read("f").decode() == "".join(new) + "end"


def test_many_changes_in_a_big_file_are_lined_up():
    old = [f"{n}\n" for n in range(30_000)]
    new = [f"changed {line}" if n % 10 == 0 else line for n, line in enumerate(old)]
    assert sum(block.size for block in Alignment(old, new).get_matching_blocks()) == 27_000
