"""A template counts as read where a test renders it, and only there."""

import pytest

from support.projects import PYTEST, prove, set_up

VIEWS = """\
from jinja2 import Environment, FileSystemLoader

pages = Environment(loader=FileSystemLoader("templates"))


def home():
    return pages.get_template("home.html").render()


def about():
    return pages.get_template("about.html").render()
"""
TESTS = "import views\n\n\ndef test_home():\n    assert views.home()\n"
TEMPLATES = {
    "templates/base.html": "<body>{% block main %}{% endblock %}</body>\n",
    "templates/home.html": '{% extends "base.html" %}{% block main %}Home{% endblock %}\n',
    "templates/about.html": "About\n",
    "templates/spare.html": "Spare\n",
}


@pytest.mark.parametrize("quick_seconds", [1000, -1], ids=["quick suite", "slow suite"])
async def test_only_the_templates_that_nothing_renders_are_not_measured(harness, monkeypatch, quick_seconds):
    monkeypatch.setattr("sisyphus_agents.proof.analyses.unread._QUICK_SECONDS", quick_seconds)
    files = {"pytest.ini": "[pytest]\n", "views.py": VIEWS, "test_views.py": TESTS, **TEMPLATES}
    set_up(harness, monkeypatch, PYTEST._replace(files=files), python_packages=("jinja2", "markupsafe"))
    harness.repo.write({path: text + "<p>More</p>\n" for path, text in TEMPLATES.items()})
    proof = await prove(harness)
    assert proof.status == "passing"
    assert proof.not_measured == ("templates/about.html", "templates/spare.html")
