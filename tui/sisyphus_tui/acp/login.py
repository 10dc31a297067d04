"""How an editor's user gets a model and a key."""

from acp import schema

_ID, _NAME = "setup", "Set up a model"


def methods(client: schema.ClientCapabilities | None) -> list[schema.TerminalAuthMethod | schema.AuthMethodAgent]:
    """An editor with a terminal runs our own command there, with `--login` added."""
    if client and ((client.auth and client.auth.terminal) or (client.field_meta or {}).get("terminal-auth")):
        about = "Choose a provider and a model, and enter its key"
        return [schema.TerminalAuthMethod(id=_ID, name=_NAME, description=about, args=["--login"])]
    about = "Run `sisyphus acp --login` in a terminal, and then choose this"
    return [schema.AuthMethodAgent(id=_ID, name=_NAME, description=about)]


def is_method(method_id: str) -> bool:
    return method_id == _ID
