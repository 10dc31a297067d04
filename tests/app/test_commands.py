"""Slash commands, keys and settings, around the real engine."""

import pytest

from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from support.harness import delegate
from support.model import Cut, Failure


async def test_what_is_typed_before_the_session_opens_is_kept(harness, launch):
    harness.script("main", "heard you")
    async with launch(opens=False) as terminal:
        await terminal.submit("early words")
        await terminal.type("next draft")
        await terminal.see("heard you")
        assert "early words" in harness.asked()[0].news
        assert terminal.draft == "next draft"


async def test_refused_input_goes_back_to_the_prompt(harness, launch):
    async with launch() as terminal:
        for typed, message in {
            "/permisions ask": "Did you mean /permissions?",
            "/permissions loose": "There is no permission mode loose",
            "/diff nothing.txt": "nothing.txt has no changes",
        }.items():
            await terminal.press("ctrl+u", *typed, "enter")
            await terminal.see(message)
            await terminal.until(lambda typed=typed: terminal.draft == typed)
        assert not harness.asked()


async def test_shell_paths_copy_export_and_cost(harness, launch):
    harness.script("main", delegate("explore"), then="the answer")
    async with launch() as terminal:
        await terminal.submit("!echo $((6 * 7))th")
        await terminal.see("42th")
        await terminal.submit("/etc/hosts is odd")
        await terminal.see("the answer", "○ ready")
        await terminal.submit("/copy ")
        await terminal.until(lambda: terminal.app.clipboard == "the answer")
        await terminal.submit("/export README.md")
        await terminal.see("Saved README-2.md")
        assert b"/etc/hosts is odd" in harness.repo.read("README-2.md")
        await terminal.submit("/cost ")
        await terminal.see("Cached", "explore-1  local/main", "Total")


async def test_new_then_resume_with_search_and_preview(harness, launch):
    harness.script("main", "about quinces", "about pears")
    async with launch("First topic") as terminal:
        await terminal.see("about quinces", "○ ready")
        first = terminal.view.session_id
        await terminal.submit("/new ")
        await terminal.lose("about quinces")
        await terminal.submit("Second topic")
        await terminal.see("about pears", "○ ready")
        await terminal.submit("/resume ")
        await terminal.see("Sessions")
        await terminal.type("quinces")
        await terminal.see("First topic", "Agent: about quinces")
        await terminal.lose("Second topic")
        await terminal.press("enter")
        await terminal.until(lambda: terminal.view.session_id == first)
        await terminal.see("about quinces")


async def test_leaving_a_running_turn_asks_first(harness, launch):
    harness.script("main", Cut("at work", silent=True))
    async with launch("Begin.") as terminal:
        await terminal.see("at work")
        await terminal.submit("/new ")
        await terminal.see("Stop this turn?")
        await terminal.press("enter")
        await terminal.lose("Stop this turn?")
        assert terminal.view.running


async def test_palette_sets_model_pin_preset_and_theme_beside_a_hand_written_config(harness, launch):
    harness.config = "# my comment"
    async with launch() as terminal:
        written = (harness.home / "config.toml").read_text()
        await terminal.press("ctrl+p", *"model", "enter")
        await terminal.see("Pin a model")
        await terminal.press(*"pin a model", "enter")
        await terminal.see("follows its parent")
        await terminal.press(*"explore", "enter")
        await terminal.see("Model for explore")
        await terminal.press(*"local/tiny", "enter")
        await terminal.see("explore now runs on local/tiny")
        for command in ("/model local/other", "/preset Standard", "/theme light"):
            await terminal.submit(command)
        await terminal.until(lambda: load(terminal.ctx.options).settings.theme == terminal.app.theme == "light")
        settings = load(terminal.ctx.options).settings
        assert (settings.model, settings.agents["explore"].model) == ("local/other", "local/tiny")
        await terminal.see("standard", "local/other")
        assert (harness.home / "config.toml").read_text() == written


async def test_shift_tab_goes_round_and_never_reaches_full(launch):
    async with launch() as terminal:

        def mode():
            return "plan" if terminal.view.plan and terminal.view.plan.locks else terminal.view.configured.permissions

        for expected in ("plan", "ask", "read-only", "workspace", "plan"):
            await terminal.press("shift+tab")
            await terminal.until(lambda expected=expected: mode() == expected)


async def test_ctrl_c_clears_the_draft_and_twice_quits(launch, monkeypatch):
    monkeypatch.setattr("sisyphus_tui.app.application.TWICE_SECONDS", 600)
    async with launch() as terminal:
        await terminal.type("draft")
        await terminal.press("ctrl+c")
        assert (terminal.draft, terminal.app.return_value) == ("", None)
        terminal.burst("ctrl+c")
        await terminal.until(lambda: terminal.app.return_value == "quit")


async def test_keys_are_rebound_and_faults_are_named(harness, launch):
    harness.config = '[keys]\n"show.lanes" = "F9"\n"lanes.cancle" = "z"\n"plan.drop" = "control-x"\n"plan.edit" = "y"'
    async with launch() as terminal:
        await terminal.see('has no id "lanes.cancle"', '"control-x" is not a key', "F9 ─")
        await terminal.see('"plan.approve" and "plan.edit" are both on')
        await terminal.press("f2")
        assert terminal.focus == "PromptBox"
        await terminal.press("f9")
        assert terminal.focus == "lanes"
        await terminal.press("f1")
        await terminal.until(lambda: any("F9" in row and "show.lanes" in row for row in terminal.text.splitlines()))


async def test_tab_and_mouse_reach_every_panel_on_a_narrow_screen(launch):
    async with launch(size=(80, 24)) as terminal:
        for expected in ("lanes", "plan", "evidence", "git", "PromptBox"):
            await terminal.press("tab")
            await terminal.until(lambda expected=expected: terminal.focus == expected)
        await terminal.click("Evidence")
        await terminal.see("No check was found")
        await terminal.click("Esc back")
        await terminal.see("Ask a question")


async def test_folder_is_trusted_on_request(harness, launch):
    harness.repo.write({".sisyphus/config.toml": 'permissions = "ask"\n[limits]\nlanes = 2'})
    async with launch() as terminal:
        await terminal.see("/trust")
        await terminal.submit("/trust ")
        await terminal.click("Trust it from now on")
        await terminal.until(lambda: terminal.ctx.config.trusted)
        await terminal.until(lambda: terminal.view.configured and terminal.view.configured.permissions == "ask")


@pytest.mark.parametrize("fault", ["theme = 3", 'keys = { "app.help" = 3 }', "notifications = []"])
async def test_fault_in_the_config_is_named_and_can_be_mended_without_quitting(harness, launch, fault):
    harness.config = fault
    async with launch(opens=False) as terminal:
        await terminal.see("did not open", fault.split()[0], "Try again")
        assert "Set up a model" not in terminal.text
        harness.config = ""
        harness.options()
        await terminal.press("enter")
        await terminal.see("○ ready")


async def test_session_that_will_not_open_offers_a_way_on(harness, launch):
    async with launch("kept prompt", opens=False, resume="nonesuch") as terminal:
        await terminal.see("The session did not open", "nonesuch")
        await terminal.press("enter")
        await terminal.see("Done.")
        assert "kept prompt" in harness.asked()[0].news


async def test_missing_key_is_asked_for_and_giving_up_keeps_the_message(harness, launch, monkeypatch):
    monkeypatch.delenv("TEST_MODEL_KEY")
    async with launch(opens=False) as terminal:
        await terminal.see("There is no key for local", "▌Enter the key for local")
        terminal.burst("escape")
        await terminal.until(lambda: "There is no key for local" in terminal.ctx.fault)
    async with launch(opens=False) as terminal:
        await terminal.click("Enter the key for local")
        await terminal.see("API key")
        await terminal.press(*"typed-dummy", "enter")
        await terminal.see("○ ready")
    assert harness.asked()[-1].headers["authorization"] == "Bearer typed-dummy"


async def test_first_run_tries_a_server_before_it_saves(harness, launch):
    harness.script("main", Failure(401, "wrong key"), "Ready.", "hello there")
    options = Options(cwd=harness.repo.path)
    async with launch("Hi.", (80, 24), options, opens=False) as terminal:
        await terminal.see("Welcome to sisyphus", "Take the tour")
        for typed, then in (
            ("another server", "Base URL"),
            (f"{harness.model.url}/v1", "Which API"),
            ("", "API key"),
            ("first-dummy", "Choose a model"),
            ("main", "wrong key"),
            ("another key", "API key"),
        ):
            await terminal.press(*typed, "enter")
            await terminal.see(then)
            assert "dummy" not in terminal.text and not list(harness.home.glob("*.toml"))
        await terminal.press(*"second-dummy", "enter")
        await terminal.see("The key is kept in")
        terminal.app.clear_notifications()  # on this small screen it covers the answer for some seconds
        await terminal.see("hello there")
    assert harness.asked()[-1].headers["authorization"] == "Bearer second-dummy"
    assert load(options).settings.model.endswith("/main")
    assert not (harness.home / "config.toml").exists()


async def test_first_run_with_a_key_variable_asks_only_for_the_model(harness, launch):
    options = harness.options()
    config = harness.home / "config.toml"
    config.write_text(
        config.read_text().replace('model = "local/main"', "").replace("api =", 'models = ["main"]\napi =')
    )
    async with launch(options=options, opens=False) as terminal:
        await terminal.see("local/main", "TEST_MODEL_KEY is set")
        await terminal.press("enter")
        await terminal.see("○ ready")
    assert load(options).settings.model == "local/main"
    assert not (harness.home / "keys.toml").exists()


@pytest.mark.parametrize(("key", "ending"), [("enter", "demo"), ("escape", None)])
async def test_first_run_can_end_in_the_tour(harness, launch, key, ending):
    async with launch(options=Options(cwd=harness.repo.path), opens=False) as terminal:
        await terminal.see("Take the tour")
        terminal.burst(key)
        await terminal.until(lambda: terminal.app._exit)
        assert terminal.app.return_value == ending


async def test_model_of_a_provider_without_a_key_asks_for_it_and_changes_nothing_if_given_up(harness, launch):
    harness.config = (
        f'[providers.spare]\napi = "openai-chat"\nbase_url = "{harness.model.url}/v1"\napi_key_env = "NONE"'
    )
    async with launch() as terminal:
        await terminal.submit("/model spare/main")
        await terminal.see("Key for spare")
        await terminal.press("escape")
        await terminal.see("local/main")
        assert load(terminal.ctx.options).settings.model == "local/main"
        await terminal.submit("/model spare/main")
        await terminal.see("Key for spare")
        await terminal.press(*"dummy", "enter")
        await terminal.see("spare/main", "○ ready")


async def test_the_users_command_takes_a_name_but_not_its_key(harness, launch):
    harness.repo.write({".claude/commands/help.md": "MY-HELP $ARGUMENTS"})
    async with launch(trust=True) as terminal:
        await terminal.submit("/help me")
        await terminal.until(lambda: harness.asked())
        assert "MY-HELP me" in harness.asked()[0].news
        await terminal.press("f1")
        await terminal.see("Anywhere")
        await terminal.press("escape")
        await terminal.lose("Anywhere")
        await terminal.submit("/sisyphus:help ")
        await terminal.see("Anywhere")
