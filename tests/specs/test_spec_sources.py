import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sisyphus_agents.config.options import Options
from sisyphus_agents.engine.specs import Order, rehearse
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.specs.sources import File
from support.repo import Repo
from support.specs import boulder, spec


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path / "repo")
    repo.write({".env": "KEY=1", "a.md": "a", "art/logo.png": b"\x89PNG\0", "art/note.txt": "note"})
    repo.write({"old.csv": b"ok\ncaf\xe9", "big.txt": "x" * 2_000_001})
    (repo.path / "innocent.txt").symlink_to(".env")
    (repo.path / "away").symlink_to(tmp_path)
    return repo


def prepared(repo, *sources, at="spec.json", mode=None, **more):
    repo.write({at: json.dumps(spec(boulder(sources=sources), **more))})
    return rehearse(Options(cwd=repo.path, permissions=mode), Order(Path(at)))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("*.rs", "*.rs matches no file"),
        (".env", ".env is a secret"),
        ("inno*", "innocent.txt is a secret"),
        ("art/logo.png", "logo.png: binary"),
        ("art", "is a folder"),
        ("old.csv", "old.csv is not UTF-8 text (see line 2)"),
        ("big.txt", "big.txt is over the limit"),
    ],
)
def test_unusable_source_is_named(repo, source, expected):
    with pytest.raises(UsageError, match=r"boulders\[0\].stack\[0\].source") as raised:
        prepared(repo, source)
    assert expected in str(raised.value)


@pytest.mark.parametrize("output", ["../doc.md", "away/doc.md", ".env", "spec.json", "art", "a.md/x", "art/logo.png"])
def test_unusable_output_is_named(repo, output):
    with pytest.raises(UsageError, match=f"output: {output}"):
        prepared(repo, output=output)


def test_full_permissions_lift_the_bounds(repo):
    assert prepared(repo, ".env", output="../doc.md", mode="full").loads[0].files[0].text == "KEY=1"


def test_names_and_encodings_as_people_save_them(repo):
    repo.write({"data/船 表.csv": "船,泊位\r\n1,2\r\n".encode("utf-8-sig"), "data/[id].ts": "x\r\n".encode("utf-16")})
    job = prepared(repo, "*.{csv,tsv}", "[id].ts", at="specs/s.json", baseDir="../data")
    assert [(file.name, file.text) for file in job.loads[0].files] == [("船 表.csv", "船,泊位\n1,2"), ("[id].ts", "x")]


def test_glob_passes_over_the_output_and_names_binaries(repo):
    repo.write({"doc.md": "from the last run"})
    job = prepared(repo, "*.md", "art/*", output="doc.md")
    assert [file.name for file in job.loads[0].files] == ["a.md", "art/note.txt"]
    assert "art/logo.png" in job.warnings[0]


def test_empty_source_is_named(repo):
    repo.write({"export.csv": "\r\n"})
    assert prepared(repo, "export.csv").warnings == ["These sources are empty: export.csv"]


def test_two_hundred_lines_are_not_long(repo):
    repo.write({"200.txt": "x\n" * 200, "201.txt": "x\n" * 201})
    assert [file.is_long for file in prepared(repo, "20?.txt").loads[0].files] == [False, True]


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("ab船\n", max_size=200), st.integers(4, 50))
def test_parts_lose_nothing(text, size):
    parts = File(Path("a.txt"), "a.txt", text).parts(size)
    assert "".join(parts) == text and all(len(part.encode()) <= size for part in parts)
