import json
from urllib.parse import parse_qs, urlsplit

import pytest

from support.harness import delegate
from support.model import call

SEARCH = call("web_search", query="c++ & größe")


@pytest.fixture(autouse=True)
def engine_on_loopback(site, monkeypatch):
    """ddgs has one engine, and it is our own site."""
    from ddgs.engines import ENGINES
    from ddgs.engines.duckduckgo import Duckduckgo

    monkeypatch.setattr(Duckduckgo, "search_url", f"{site.url}/html")
    monkeypatch.setitem(ENGINES, "text", {"duckduckgo": Duckduckgo})


async def test_a_read_only_lane_searches_searxng(harness, site, results):
    hits = [{"url": f"https://example.com/{n}", "title": f"Hit\n{n}", "content": None, "score": 1} for n in range(30)]
    site.put("/find/search", json.dumps({"results": hits}), "application/json")
    harness.config = f'[web]\nsearxng = "{site.url}/find/"'
    harness.script("librarian", SEARCH)
    await results(delegate("librarian"))
    news = harness.asked("librarian")[1].news
    assert "<untrusted-" in news and r"Hit 9\nhttps://example.com/9" in news and "Hit 10" not in news
    assert parse_qs(urlsplit(site.visits[0][0]).query) == {"q": ["c++ & größe"], "format": ["json"]}


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [("", 403, "search.formats"), ("<html>", 200, "search.formats"), ('{"results": []}', 200, "Nothing was found")],
)
async def test_searxng_without_results(harness, site, results, body, status, said):
    site.put("/search", body, status=status)
    harness.config = f'[web]\nsearxng = "{site.url}"'
    assert said in (await results(SEARCH))[0].text


async def test_search_needs_no_key(site, results):
    def answer_from_now_on(request):
        site.put(
            "/html", '<div class="body"><h2>The guide</h2><a href="https://example.com/guide">All of it.</a></div>'
        )
        return SEARCH

    empty, failed, found = await results(call("web_search", query=" "), SEARCH, answer_from_now_on)
    assert "query is empty" in empty.text and not failed.ok and "Try other words" in failed.text
    assert "The guide\nhttps://example.com/guide\nAll of it.\n</untrusted-" in found.text
