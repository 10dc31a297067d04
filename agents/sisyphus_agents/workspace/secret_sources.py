"""Reads the places where secrets are kept, so that their values are masked wherever they turn up."""

import os
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.config.files import read_toml
from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.places import claude_home
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.secret_forms import is_distinct
from sisyphus_agents.workspace import project_words, secret_values
from sisyphus_agents.workspace.secret_files import SecretFiles
from sisyphus_agents.workspace.secret_values import Found
from sisyphus_agents.workspace.survey import Survey

_IN_HOME = (
    *(".netrc", ".authinfo", ".git-credentials", ".config/git/credentials"),
    *(".npmrc", ".yarnrc.yml", ".pypirc", ".config/pip/pip.conf", ".pip/pip.conf", ".gem/credentials", ".envrc"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".gradle/gradle.properties", ".aws/credentials", ".env"),
    *(".docker/config.json", ".config/gh/hosts.yml", ".vault-token", ".cache/huggingface/token", ".pgpass", ".my.cnf"),
    *(".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile", ".config/fish/config.fish"),
    *(".m2/settings.xml", ".nuget/NuGet/NuGet.Config", ".config/composer/auth.json", ".kube/config"),
    *(".composer/auth.json", ".bundle/config"),
)
_MOST_NEIGHBOURS = 200
_FRESH_SECONDS = 2.0


class SecretSources:
    """Adds to the session's mask. Every method but `spot` blocks."""

    def __init__(self, config: Config, survey: Survey, is_opened: Callable[[Path], bool]) -> None:
        self._config = config
        self._survey = survey
        self._files = SecretFiles(survey, is_opened)
        # Held until the values are masked, since whoever finds a file marked as read relies on that.
        self._lock = threading.Lock()
        self._added: set[Found] = set()
        self._surveyed: dict[Path, float] = {}  # when, by root

    def learn_nearby(self) -> None:
        """Learn what takes no search: variables, provider keys, and the files at the top of the project."""
        config = self._config
        for provider in config.settings.providers.values():
            config.mask.add(os.environ.get(provider.api_key_env, ""), provider.api_key_env)
        with suppress(UsageError):  # reported when a key is needed
            for key in read_toml(config.places.key_file).values():
                config.mask.add(key if isinstance(key, str) else "")
        variables = [found for name, value in os.environ.items() for found in secret_values.named(name, value)]
        with self._lock:
            self._add(variables + self._files.at_top_of(config.places.root))

    def learn(self, root: Path, *, afresh: bool = False) -> None:
        """Learn the secrets of the workspace, its neighbours and the user's home.

        Unless `afresh`, a search that has only just been made is not made again.
        """
        with self._lock:
            if not afresh and time.monotonic() < self._surveyed.get(root, 0) + _FRESH_SECONDS:
                return
            in_home = [str(Path.home() / name) for name in _IN_HOME]
            found = self._files.in_files([*in_home, str(claude_home() / "settings.json")])
            for folder in dict.fromkeys((root, self._config.places.root, *self._config.folders)):
                found += self._files.in_tree(folder)
            self._add(found + self._in_neighbours())
            self._surveyed[root] = time.monotonic()
            self._config.mask.settle()  # here, since whoever masks a text may be on the event loop

    def learn_file(self, *paths: Path) -> None:
        """Learn from files that are about to be shown, wherever they lie."""
        with self._lock:
            self._add(self._files.in_shown_files(paths))

    def learn_secret_files(self, paths: Iterable[str]) -> None:
        """Learn from files that are secret whatever their names, as those that the user denies are."""
        with self._lock:
            self._add(self._files.in_files(paths))

    def learn_folder(self, folder: Path, *, whole_tree: bool) -> None:
        """Learn from a folder outside the workspace that a command reaches."""
        with self._lock:
            self._add(self._files.in_tree(folder) if whole_tree else self._files.at_top_of(folder))

    def learn_setting(self, name: str, value: str) -> None:
        """Learn what is secret in one variable or header, such as an MCP server's."""
        with self._lock:
            self._add(secret_values.named(name, value))

    def learn_printed(self, output: str, command: str, root: Path) -> None:
        """Learn the secret variables that a command printed from a place that is not known.

        One that the command or the project's own files hold is an example or a fixture.
        """
        unmasked = secret_values.in_printed_variables(self._config.mask.hide(output))
        with self._lock:
            public = self._files.public_values
            printed = [found for found in unmasked if found.value not in command and found.value not in public]
            values = {found.value for found in printed}
            public |= project_words.in_unignored_files(values, root, is_left_out=lambda path: False)
            self._add(found for found in printed if found.value not in public)

    def spot(self, text: str) -> None:
        """Learn what is a credential by its shape alone."""
        for found in secret_values.by_shape(text):
            self._config.mask.add(found.value, found.name)

    def _in_neighbours(self) -> list[Found]:
        """Read the secret files at the top of the projects beside this one, which a script can show unseen."""
        listing = self._survey.listing(str(self._config.places.project.parent))
        neighbours = [listing.folder, *listing.entered[:_MOST_NEIGHBOURS]] if listing else []
        return [found for folder in neighbours for found in self._files.at_top_of(Path(folder))]

    def _add(self, secrets: Iterable[Found]) -> None:
        """Mask new secrets. Whether one is only a word of the project's source is judged later, when it is needed."""
        new = [found for found in dict.fromkeys(secrets) if found not in self._added]
        self._added.update(new)
        root = self._config.places.root
        in_paths = project_words.in_paths({found.value for found in new}, root, self._survey)
        doubtful = {found.value for found in new if project_words.may_be_in_source(found.value)} - in_paths
        self._mask([found for found in new if found.value not in doubtful], words=in_paths)
        if doubtful:
            undecided = [found for found in new if found.value in doubtful]
            self._config.mask.defer(
                [(found.name, found.value) for found in undecided],
                judge=lambda: self._mask(undecided, words=project_words.in_source(doubtful, root)),
            )

    def _mask(self, secrets: Iterable[Found], words: set[str]) -> None:
        for found in secrets:
            is_in_project = found.value in words or found.is_public_elsewhere
            if is_distinct(found.value) and not is_in_project:
                self._config.mask.add(found.value, found.name)
            else:
                self._config.mask.add_weak(found.value, found.name, is_in_project=is_in_project)
