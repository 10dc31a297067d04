"""Rake and RSpec."""

import re

from sisyphus_agents.evidence.folder import Commands, Folder

FILES = r"\.(rb|rake|erb)$|(^|/)(Rakefile|Gemfile)$"


def checks(folder: Folder) -> Commands:
    bundle = "bundle exec " if folder.has("Gemfile") else ""
    if folder.has(".rspec", "spec/spec_helper.rb"):
        return {"tests": f"{bundle}rspec"}
    has_task = re.search(r"TestTask|task\W+test\b|load_tasks", folder.text("Rakefile"))
    return {"tests": f"{bundle}rake test"} if has_task else {}
