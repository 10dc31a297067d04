"""The user's changes to the checks that were found."""

from sisyphus_agents.checks.choices import CheckChoice, save_choice
from sisyphus_agents.checks.spec import known_checks
from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.places import Places
from sisyphus_agents.config.schema import Settings


async def test_a_changed_check_keeps_its_folder_whatever_that_is_called(harness):
    harness.repo.commit({"a/b/c (1, 2)/go.mod": "module m\n"})
    config = Config(Places.find(harness.repo.path), Settings(), trusted=True)
    save_choice(config.places, "tests (a/b/c (1, 2))", CheckChoice("go test -short ./..."))
    (check,) = known_checks(config, harness.repo.path)
    assert (check.command, check.folder) == ("go test -short ./...", "a/b/c (1, 2)")
