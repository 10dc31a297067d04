"""Rake and RSpec, and what RSpec, Minitest and test-unit report."""

import os
import re

from sisyphus_agents.checks.folder import Commands, Folder
from sisyphus_agents.checks.report import Probe
from sisyphus_agents.checks.runners.base import Runner
from sisyphus_agents.checks.unchanged import SNAPSHOT_VARIABLES

_TASKS = {"test": r"TestTask|task\W+test\b|load_tasks", "spec": r"task\W+spec\b|RakeTask.new\W+spec\b"}


def checks(folder: Folder) -> Commands:
    # Bundler leaves a lock, so with none the gems are the system's.
    bundle = "bundle exec " if folder.has("Gemfile.lock", "gems.locked") else ""
    rakefile = folder.text("Rakefile") + folder.text("Rakefile.rb")
    named = re.search(r"""TestTask\.(?:new|create)[ (]+[:"'](\w+)""", rakefile)
    defined = [name for name, pattern in _TASKS.items() if re.search(pattern, rakefile)]
    task = (
        named[1]
        if named and not re.search(r"task\W+test\b|[:\"']test\b[\"']?\)", rakefile)
        else next(iter(defined), "")
    )
    is_minitest = "minitest" in folder.text("spec/spec_helper.rb")
    if folder.has(".rspec", "spec/spec_helper.rb") and not is_minitest:
        return {"tests": f"{bundle}rspec"}
    if folder.has("bin/rails"):
        return {"tests": "bin/rails test"}
    return {"tests": f"{bundle}rake {task}"} if task else {}


def prepare(probe: Probe) -> dict[str, str]:
    probe.script("ruby_probe.rb", "sisyphus_probe.rb")
    # RUBYOPT is split at spaces, so the folder goes another way.
    return {
        "RUBYLIB": os.pathsep.join(filter(None, [str(probe.setup), os.environ.get("RUBYLIB")])),
        "RUBYOPT": f"-rsisyphus_probe {os.environ.get('RUBYOPT', '')}".strip(),
        "SISYPHUS_REPORTS": str(probe.out),
        "SISYPHUS_ROOT": str(probe.root),
        "SISYPHUS_SNAPSHOT_VARIABLES": " ".join(SNAPSHOT_VARIABLES),
    }


RUNNER = Runner(
    language="ruby",
    files=r"\.(rb|rake|erb|gemspec)$|(^|/)(Rakefile|Gemfile)$",
    manifests=(".rspec", "Rakefile", "Gemfile"),
    test_command=r"\brspec\b|\b(rake|rails)\b",
    checks=checks,
    prepare=prepare,
)
