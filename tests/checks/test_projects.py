"""Each test runner really reports by test, on each tree, with coverage where it has any."""

import pytest

from support.projects import PROJECTS, edit, kinds, prove, set_up


@pytest.mark.parametrize("name", PROJECTS)
@pytest.mark.sample(every=3)
async def test_a_bent_test_a_fix_and_unused_code(harness, monkeypatch, name):
    set_up(harness, monkeypatch, project := PROJECTS[name])
    edit(harness, project.tests, *project.loosen)
    proof = await prove(harness)
    assert (proof.status, kinds(proof)) == ("failed", ["bent"]), proof
    assert proof.findings[0].path == project.tests and proof.findings[0].line

    harness.repo.git("checkout", ".")
    edit(harness, project.code, *project.fix)
    harness.repo.write({project.code: harness.repo.read(project.code).decode() + project.unused})
    proof = await prove(harness)
    assert (proof.passed, kinds(proof)) == (2, ["unexercised"] if project.unused else []), proof
    assert [(one.ran, len(one.missed)) for one in proof.coverage] == ([(1, 1)] if project.unused else [])
    assert harness.repo.git("status", "--porcelain") == f" M {project.code}\n"


@pytest.mark.parametrize("name", PROJECTS)
@pytest.mark.sample(every=3)
async def test_a_broken_test_is_named_without_a_search_for_fixed_ones(harness, monkeypatch, name):
    set_up(harness, monkeypatch, project := PROJECTS[name])
    edit(harness, project.tests, "2000", "2400")
    harness.repo.git("commit", "-qam", "Weigh more")
    edit(harness, project.code, "1000", "750")
    proof = await prove(harness)
    assert proof.status == "failed" and (len(proof.broken), len(proof.fixed), proof.still_failing) == (1, 0, ()), proof
    assert "whole" in proof.broken[0].lower()
