"""Which files and variables are kept from the model."""

import os
from functools import cached_property
from pathlib import Path

from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.paths import is_within, real_path
from sisyphus_agents.config.places import claude_home, claude_state_file
from sisyphus_agents.protocol.secret_names import TEMPLATES
from sisyphus_agents.workspace.denied import DeniedFiles
from sisyphus_agents.workspace.denied_lines import DeniedLines
from sisyphus_agents.workspace.secret_sources import SecretSources
from sisyphus_agents.workspace.secret_values import is_secret_variable
from sisyphus_agents.workspace.survey import Survey

_IN_HOME = (
    *(".ssh", ".gnupg", ".password-store", ".netrc", ".authinfo", ".git-credentials", ".config/git/credentials"),
    *(".aws", ".azure", ".kube", ".oci", ".config/gcloud", ".config/doctl", ".config/rclone", ".s3cfg", ".boto"),
    *(".docker/config.json", ".config/containers/auth.json", ".vault-token", ".terraform.d/credentials.tfrc.json"),
    *(".npmrc", ".pypirc", ".gem/credentials", ".cargo/credentials", ".cargo/credentials.toml"),
    *(".config/gh", ".config/glab-cli", ".config/hub", ".config/op", ".config/sops", ".pgpass", ".my.cnf"),
    *(".claude.json", ".claude/.credentials.json", ".codex/auth.json", ".local/share/opencode/auth.json"),
    *(".gemini/oauth_creds.json", ".config/github-copilot", ".cache/huggingface/token"),
    *(".local/share/keyrings", ".local/share/python_keyring", "Library/Keychains"),
    *(".mozilla", ".config/google-chrome", ".config/chromium", ".bash_history", ".zsh_history"),
)
REGISTRY_LOGINS = (
    *(".npmrc", ".pypirc", ".netrc", ".git-credentials", ".config/git/credentials", ".config/gh", ".gem/credentials"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".local/share/python_keyring", "Library/Keychains"),
)
_SHORTEST_KEY = 8  # a local server's stand-in, such as "none", may be any other variable's value too


def is_env_file(name: str) -> bool:
    name = name.casefold()
    return (name == ".env" or name.startswith(".env.")) and not name.endswith(TEMPLATES)


class Secrets:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.survey = Survey()
        self.denied = DeniedFiles(config.deny_rules.read, config.places, self.survey, config.folders)
        self.unchangeable = DeniedFiles(config.deny_rules.edit, config.places, self.survey, config.folders)
        self.sources = SecretSources(config, self.survey, self.is_opened)
        self.denied_lines = DeniedLines(self.denied, self.survey, self.sources, config.mask)

    def is_secret(self, path: Path) -> bool:
        real = real_path(path)
        if is_within(real, real_path(self._config.places.key_file)):
            return True
        if self.is_opened(real):
            return False
        # A folder named .env is a virtualenv.
        if (is_env_file(path.name) or is_env_file(real.name)) and not os.path.isdir(real):
            return True
        return any(is_within(path, place) or is_within(real, place) for place in self.places)

    def is_opened(self, real: Path) -> bool:
        """Whether the settings let this secret be read."""
        return any(is_within(real, opened) for opened in self.opened)

    @cached_property
    def opened(self) -> tuple[Path, ...]:
        return granted_paths(self._config.settings.sandbox.read, self._config.places.root)

    @cached_property
    def places(self) -> tuple[Path, ...]:
        """The secret files and folders that are known by where they are, as named and as resolved."""
        ours = self._config.places
        named = [*(Path.home() / name for name in _IN_HOME), ours.config / "config.toml", ours.data / "sessions"]
        named += [ours.data / "hooks", ours.logins, claude_state_file(), claude_home() / ".credentials.json"]
        return tuple(dict.fromkeys([*named, *map(real_path, named)]))

    def environment(self, reveal: bool) -> dict[str, str]:
        """Return our variables for a command: never a provider's key, and other secrets only to `reveal` them."""
        settings = self._config.settings
        names = {provider.api_key_env for provider in settings.providers.values()}
        known = [*self._config.keys_in_use, *(os.environ.get(name, "").strip() for name in names)]
        keys = [key for key in known if len(key) >= _SHORTEST_KEY]
        return {
            name: value
            for name, value in os.environ.items()
            if name not in names
            and not any(key in value for key in keys)
            and (reveal or name in settings.sandbox.env or not is_secret_variable(name, value))
        }

    def withheld(self) -> set[str]:
        """The variables that a command gets only once the user allows secrets."""
        return self.environment(True).keys() - self.environment(False).keys()


def granted_paths(names: tuple[str, ...], root: Path) -> tuple[Path, ...]:
    return tuple(real_path(root / os.path.expanduser(name)) for name in names)
