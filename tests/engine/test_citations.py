from sisyphus_agents.orchestration.citations import bad_citations


def test_only_citations_that_lead_nowhere_are_marked(tmp_path):
    for name in ("src/deep/a.py", "app/[id]/page.tsx", "my notes/b.py", "Makefile"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("1\n2\n3\n")
    good = (
        f"See `src/deep/a.py:3`, (a.py:1-3), deep/a.py:2:10, {tmp_path}/Makefile:1, app/[id]/page.tsx:2, 见a.py:1行, "
        "[it](src/deep/a.py:2), `my notes/b.py:1`, http://x.test/no.py:80, example.com:8080, 127.0.0.1:80, "
        "localhost:3000, python:3.11, 12:30:45.\n```\nquoted.py:9\n```\n"
    )
    assert bad_citations(good, tmp_path / "src", tmp_path) == ()
    bad = "**a.py:4**, (src/no.ts:1), Makefile:9, a.py:2-40 and a.py:4."
    assert bad_citations(bad, tmp_path, tmp_path) == ("a.py:4", "src/no.ts:1", "Makefile:9", "a.py:2-40")
