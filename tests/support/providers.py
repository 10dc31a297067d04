"""Drives `Models` against the scripted model."""

import os
from pathlib import Path

from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.protocol.messages import Image, Message, Text
from sisyphus_agents.providers.base import Request
from sisyphus_agents.providers.models import Models
from support.model import Model

APIS = ("openai-chat", "openai-responses", "anthropic")
PNG = Image("image/png", "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==")


def user(text):
    return Message("user", (Text(text),))


class Wire:
    def __init__(self):
        self.server = Model()
        self.home = Path(os.environ["SISYPHUS_HOME"])
        self.models = None
        self.opened = []
        self.deltas = []

    def configure(self, api, more="", provider="local", url=None):
        """`more` starts inside the provider's table."""
        return self.configure_table(f'api = "{api}"\nbase_url = "{url or self.server.url}/v1"\n{more}', provider)

    def configure_table(self, table, provider="local"):
        self.home.mkdir(exist_ok=True)
        (self.home / "config.toml").write_text(f"[providers.{provider}]\n{table}")
        self.config = load(Options(cwd=self.home))
        self.models = Models(self.config)
        self.opened.append(self.models)
        return self.models

    async def ask(self, *messages, model="local/main", **fields):
        request = Request(model, "Be brief.", messages or (user("Hello."),), **fields)
        return await self.models.stream(request, lambda *delta: self.deltas.append(delta))

    @property
    def last(self):
        return self.server.asked()[-1]
