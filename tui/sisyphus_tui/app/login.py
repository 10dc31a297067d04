"""The app as far as its set-up of a model, for an editor that sends its user to a terminal to log in."""

from sisyphus_tui.app.application import SisyphusApp
from sisyphus_tui.app.provider_setup import connect, lacks_setup


class LoginApp(SisyphusApp):
    model: str | None = None

    def begin(self) -> None:
        self.ctx.start(self._log_in, group="session")

    async def _log_in(self) -> None:
        wanted = self.ctx.options.model or self.ctx.config.get("model", default="")
        incomplete = await lacks_setup(self.ctx, wanted.partition("/")[0])
        self.model = await connect(self.ctx, wanted=wanted if incomplete else "")
        await self.ctx.connection.end()
        self.exit("quit")
