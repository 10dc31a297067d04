"""A file that has no grammar is measured where a page proves its change."""

from sisyphus_agents.proof.examples.runner import ExampleRunner
from support.harness import intent, write
from support.model import call


async def test_a_vue_file_that_a_page_proves_is_not_named_as_not_measured(harness, monkeypatch):
    async def without_a_browser(runner, procedure, tree):
        return await runner._run_command(procedure.serve, tree)

    monkeypatch.setattr(ExampleRunner, "_visit_page", without_a_browser)
    harness.repo.commit({"App.vue": "<template>Hi</template>\n"})
    procedure = {"serve": "grep -q Hello App.vue", "page": "pass"}
    harness.script("tester", call("submit_examples", examples=[{"name": "Hello", "quote": "Say hello", **procedure}]))
    harness.script("main", [intent(), call("read", path="App.vue"), write("App.vue", "<template>Hello</template>\n")])
    ended = await harness.turn("Say hello.")
    assert ended.status == "verified" and "not measured" not in ended.reason
