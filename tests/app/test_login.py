"""The set-up, where an editor sends its user to it, and where the environment names a gateway."""

from sisyphus_agents.config.layers import load
from sisyphus_tui.app.login import LoginApp


async def test_login_asks_for_the_missing_key_and_ends(harness, launch, monkeypatch):
    monkeypatch.delenv("TEST_MODEL_KEY")
    async with launch(size=(80, 24), opens=False, kind=LoginApp) as terminal:
        await terminal.see("Key for local")
        terminal.burst(*"dummy", "enter")
        await terminal.until(lambda: terminal.app._exit)
    assert terminal.app.model == "local/main" and "dummy" in (harness.home / "keys.toml").read_text()


async def test_a_gateway_in_the_environment_is_offered_and_kept(harness, launch, monkeypatch, loopback_only):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", harness.model.url)
    async with launch(size=(100, 30), opens=False, model="anthropic/main") as terminal:
        await terminal.see("Choose the address for anthropic")
        await terminal.press("enter")
        await terminal.see("From ANTHROPIC_BASE_URL", "The vendor")
        assert not harness.asked()
        await terminal.press("enter")
        await terminal.until(lambda: terminal.view.configured)
    assert load(harness.options()).settings.providers["anthropic"].base_url == harness.model.url and harness.asked()
