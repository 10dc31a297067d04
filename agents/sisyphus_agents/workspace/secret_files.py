"""Decides which files hold secrets, and reads each one again only when it has changed."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path

from sisyphus_agents.protocol.secret_names import (
    TEMPLATES,
    is_named_like_a_secret,
    is_secret_file,
    is_secrets_folder,
)
from sisyphus_agents.workspace import secret_values
from sisyphus_agents.workspace.files.stamps import Stamp, stamp_of
from sisyphus_agents.workspace.files.textfile import TextFile
from sisyphus_agents.workspace.git_secrets import RepositorySecrets
from sisyphus_agents.workspace.secret_values import Found
from sisyphus_agents.workspace.survey import Survey

_CODE = (
    *(".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".rb", ".php", ".go", ".rs", ".java", ".kt", ".swift"),
    *(".c", ".h", ".cpp", ".cs", ".dart", ".ex", ".exs", ".lua"),
)
_LARGEST = 2_000_000  # bytes read of one file
_MOST_VALUES = 1_000  # of one file
_MOST_REPOSITORIES = 50  # in one tree
# An ignored folder of data can hold any number of JSON files. One past these limits is read when a call names it.
_MOST_SETTINGS = 500
_LARGEST_SETTINGS = 100_000  # bytes
_MOST_SETTINGS_IN_A_FOLDER = 40
_MOST_SETTINGS_BYTES = 1_000_000


class SecretFiles:
    """Each method returns the secrets that no earlier call has returned, and blocks. One thread at a time may call."""

    def __init__(self, survey: Survey, is_opened: Callable[[Path], bool]) -> None:
        self.public_values: set[str] = set()  # those of templates, and of the files that the settings open
        self._survey = survey
        self._is_opened = is_opened
        self._read: dict[str, Stamp | None] = {}  # how each file stood when it was read
        self._repositories: dict[Path, RepositorySecrets] = {}

    def in_files(self, paths: Iterable[str]) -> list[Found]:
        """Read files that are known to hold secrets."""
        return [found for path in paths if self._has_changed(path) for found in self._read_file(path)]

    def at_top_of(self, folder: Path) -> list[Found]:
        """Read the secret files that lie directly in a folder. This asks git nothing."""
        listing = self._survey.listing(str(folder))
        return self.in_files(filter(_is_secret_file, listing.settings)) if listing else []

    def in_tree(self, top: Path) -> list[Found]:
        """Read the secret files under a folder, the settings that git ignores, and git's own settings."""
        paths = self._survey.settings(top)
        found = self.in_files(filter(_is_secret_file, paths))
        private: list[str] = []
        for folder, inside in islice(_by_repository(top, paths).items(), _MOST_REPOSITORIES):
            found += self._repository(folder).new_in_settings()
            private += self._private_among(folder, inside)
        return found + self.in_files(_within_limits(private))

    def in_shown_files(self, paths: Iterable[Path]) -> list[Found]:
        """Read those that hold secrets among files that a call shows, wherever they lie and whatever their names."""
        files = list(dict.fromkeys(os.path.realpath(path) for path in paths if os.path.isfile(path)))
        found = self.in_files(filter(_is_secret_file, files))
        for folder, inside in groupby(sorted(files), _repository_of):
            found += self.in_files(self._private_among(folder, list(inside)))
        return found

    def _private_among(self, folder: Path, paths: list[str]) -> list[str]:
        """Return the files that git ignores. With no repository to ask, their names decide."""
        private = self._repository(folder).private_files(paths)
        if private is None:
            return [path for path in paths if _is_placed_like_a_secret(path) and not path.endswith(_CODE)]
        return private

    def _repository(self, folder: Path) -> RepositorySecrets:
        return self._repositories.setdefault(folder, RepositorySecrets(folder))

    def _has_changed(self, path: str) -> bool:
        return stamp_of(path) != self._read.get(path)

    def _read_file(self, path: str) -> list[Found]:
        self._read[path] = stamp_of(path)
        secrets = list(dict.fromkeys(_secrets_in(path)))[:_MOST_VALUES]
        if path.lower().endswith(TEMPLATES) or self._is_opened(Path(os.path.realpath(path))):
            self.public_values.update(found.value for found in secrets)
            return []
        # What was copied from a template is as public as that is.
        templates = "\n".join(text_of(path + suffix) for suffix in TEMPLATES)
        in_templates = {found.value for found in secret_values.in_secret_file(os.path.basename(path), templates)}
        return [found for found in secrets if found.value not in in_templates]


def _secrets_in(path: str) -> Iterable[Found]:
    name, text = os.path.basename(path), text_of(path)
    if name.endswith(_CODE):
        return secret_values.in_settings(text, is_code=True)
    if _is_secret_file(path) or _is_placed_like_a_secret(path):
        return secret_values.in_secret_file(name, text)
    return secret_values.in_settings(text)


def _is_secret_file(path: str) -> bool:
    return is_secret_file(os.path.basename(path))


def _is_placed_like_a_secret(path: str) -> bool:
    folder, name = os.path.split(path)
    return is_named_like_a_secret(name) or is_secrets_folder(os.path.basename(folder))


def _repository_of(path: str) -> Path:
    """Return the top of the repository that a file lies in, or else the file's folder."""
    folders = Path(path).parents
    return next((folder for folder in folders if os.path.lexists(folder / ".git")), folders[0])


def _by_repository(top: Path, paths: Sequence[str]) -> dict[Path, list[str]]:
    """Sort the files under a folder by the innermost repository that each lies in."""
    groups: dict[str, list[str]] = {str(top): []}
    groups |= {os.path.dirname(path): [] for path in paths if path.endswith("/.git")}
    owners: dict[str, str] = {}  # by folder
    for path in paths:
        folder = os.path.dirname(path)
        if folder not in owners:
            owner = folder
            while owner not in groups:
                owner = os.path.dirname(owner)
            owners[folder] = owner
        if not path.endswith("/.git"):
            groups[owners[folder]].append(path)
    return {Path(folder): inside for folder, inside in groups.items()}


def _within_limits(paths: Sequence[str]) -> list[str]:
    """Choose the ignored settings to read: first those that are named like secrets, and then the nearest."""
    in_folder: Counter[str] = Counter()
    bytes_left = _MOST_SETTINGS_BYTES
    chosen: list[str] = []
    for path in sorted(paths, key=lambda path: not _is_placed_like_a_secret(path)):
        folder = os.path.dirname(path)
        in_folder[folder] += 1
        if in_folder[folder] > _MOST_SETTINGS_IN_A_FOLDER or len(chosen) == _MOST_SETTINGS:
            continue
        with suppress(OSError):
            size = os.path.getsize(path)
            if size <= min(bytes_left, _LARGEST_SETTINGS):
                bytes_left -= size
                chosen.append(path)
    return chosen


def text_of(path: str) -> str:
    """Return the start of a text file, or nothing if it is binary or cannot be read."""
    with suppress(OSError, ValueError):
        # A file of /proc has no size, and reading one can block.
        if os.path.isfile(path) and os.path.getsize(path):
            with open(path, "rb") as file:
                return TextFile(file.read(_LARGEST)).text
    return ""
