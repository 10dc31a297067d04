"""Clears away the copies of a project that a killed process left. As a program, it runs straight after the kill."""

import asyncio
import sys
from pathlib import Path

from sisyphus_agents.changes.branches import sweep_branches
from sisyphus_agents.changes.commit_copy import sweep_commit_copies
from sisyphus_agents.changes.lane_copies import sweep_lane_copies
from sisyphus_agents.config.places import Places


def main() -> None:
    project, config, data = map(Path, sys.argv[1:])
    places = Places(project, project, config, data)
    sweep_branches(places)
    sweep_commit_copies(places)
    asyncio.run(sweep_lane_copies(places))


if __name__ == "__main__":
    main()
