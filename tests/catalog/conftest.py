import pytest

from sisyphus_agents.catalog.catalog import Catalog
from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options


@pytest.fixture
def catalog_with(tmp_path, clean_environment):
    """Loads a catalog after writing files: `~/x` in the home, `./x` in the project, any other in the config folder."""

    def build(files=None, *, trust=True):
        for name, content in (files or {}).items():
            base = {"~": clean_environment, ".": tmp_path}.get(name[0])
            path = base / name[2:] if base else clean_environment / "sisyphus" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Catalog.load(load(Options(cwd=tmp_path, trust=trust)))

    return build


@pytest.fixture
def prompt_of():
    """An agent's prompt with all that it may have, less the tools and lanes in `without`."""

    def build(catalog, name, *, without=(), model="host/plain", as_lane=None, category=""):
        agent = catalog.agents[name]
        lanes = [
            lane
            for lane in catalog.agents.values()
            if lane.is_lane
            and lane.name not in without
            and (agent.lanes is None or lane.name in agent.lanes)
            and (agent.access != "read-only" or lane.access == "read-only")
        ]
        return catalog.system_prompt(
            agent,
            model=model,
            tools=[tool for tool in agent.tools if tool not in without],
            lanes=lanes,
            categories=any(lane.name == "sisyphus-junior" for lane in lanes),
            as_lane=not agent.is_preset if as_lane is None else as_lane,
            category=category,
        )

    return build
