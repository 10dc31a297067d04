"""The web: searching it, and fetching a page."""

from sisyphus_agents.features.web.fetch import WebFetch
from sisyphus_agents.features.web.search import WebSearch
from sisyphus_agents.orchestration.hub import Hub


def install(hub: Hub) -> None:
    hub.runtime.add_tools(WebSearch(hub.runtime.settings.web.searxng), WebFetch())
