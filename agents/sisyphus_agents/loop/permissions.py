"""Judges what a call would do: it goes ahead, the user is asked, or it is refused. The gate does the asking."""

from pathlib import Path

from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.paths import real_path
from sisyphus_agents.loop.approvals import Approvals, Grant, Scope
from sisyphus_agents.loop.boundaries import Boundaries
from sisyphus_agents.loop.command_rules import CommandRules
from sisyphus_agents.loop.decisions import Allow, Ask, PermissionContext
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import encodable, headline
from sisyphus_agents.tools.effects import Acts, Delegates, Edits, Effect, Fetches, Reads, Runs


class Permissions:
    def __init__(self, config: Config, allow: tuple[str, ...]) -> None:
        self._approvals = Approvals(config.places.project_data / "approvals.toml", allow)
        self._boundaries = Boundaries(config)
        self._commands = CommandRules(self._approvals, self._boundaries)

    async def judge(self, effect: Effect, context: PermissionContext) -> Allow | Ask:
        """Raises a Refusal where no answer from the user could allow it."""
        if context.lock and isinstance(effect, Edits | Delegates | Acts):
            raise Refusal(context.lock)
        match effect:
            case Runs():
                return await self._commands.judge(effect, context)
            case Reads():
                return self._read(effect, context)
            case Edits():
                return self._edit(effect, context)
            case Acts(name, detail, always_ask=True):
                return Ask(headline(f"Use {name}"), detail)
            case Acts(name, detail) if context.mode != "full":
                return self._unless_approved(
                    Ask(headline(f"Use {name}"), detail, "", name, grants=(Grant("act", name),))
                )
            case Fetches(host) if context.mode != "full":
                grant = Grant("fetch", host.lower().removesuffix("."))
                return self._unless_approved(Ask(headline(f"Fetch from {host}", 300), remember=host, grants=(grant,)))
        return Allow()

    def remember(self, ask: Ask, scope: Scope) -> None:
        self._approvals.add(ask.grants, scope)

    def _unless_approved(self, ask: Ask) -> Allow | Ask:
        return Allow() if all(grant in self._approvals for grant in ask.grants) else ask

    def _resolve(self, path: Path, context: PermissionContext) -> Path:
        try:
            resolved = real_path(context.cwd / path)
        except ValueError:
            raise Refusal(f"{str(path)!a} is not a valid path. Give one without special characters.") from None
        self._boundaries.guard_keys(resolved)
        return resolved

    def _read(self, effect: Reads, context: PermissionContext) -> Allow | Ask:
        path = self._resolve(effect.path, context)
        if context.mode == "full" or not context.workspace.secrets.is_secret(context.cwd / effect.path):
            return Allow()
        name, grants = context.show(path), (Grant("secret", encodable(str(path))),)
        detail = (
            "What it holds would be sent to the model's provider, but for the values that are recognised as secret."
        )
        return self._unless_approved(Ask(_title("Read the secret", name), detail, "", f"reading {name}", grants=grants))

    def _edit(self, effect: Edits, context: PermissionContext) -> Allow | Ask:
        path, root = self._resolve(effect.path, context), context.workspace.root
        name = context.show(path)
        if context.mode == "full":
            return Allow()
        if self._boundaries.is_protected(path, root):
            raise Refusal(
                f"{name} is read-only, because it controls what git or this program runs. "
                "Use a git command for git's own files. For the others, tell the user what to change."
            )
        if context.workspace.secrets.is_secret(context.cwd / effect.path):
            action, subject, covers = "Edit the secret", str(path), f"editing {name}"
        elif not self._boundaries.is_writable(path, root):
            action, subject, covers = "Edit outside the workspace:", str(path), f"editing {name}"
        elif context.mode == "ask":
            action, subject, covers = "Edit", "*", "edits in the workspace"
        else:
            return Allow()
        grants = (Grant("edit", encodable(subject)),)
        return self._unless_approved(Ask(_title(action, name), effect.diff, "diff", covers, grants=grants))


def _title(action: str, name: str) -> str:
    """A long path keeps its end, which names the file."""
    return headline(f"{action} {name if len(name) <= 90 else '…' + name[-89:]}", 120)
