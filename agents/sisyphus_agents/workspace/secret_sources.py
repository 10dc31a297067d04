"""Reads the places where secrets are kept, so that their values are masked wherever they turn up."""

import os
import re
import stat
import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.config.files import read_toml
from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.places import claude_home
from sisyphus_agents.git.run import git, git_folders, listed, names
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.workspace import secret_values
from sisyphus_agents.workspace.files.textfile import TextFile
from sisyphus_agents.workspace.secret_values import Found
from sisyphus_agents.workspace.survey import SECRETS_FOLDER, Survey

TEMPLATES = (".example", ".sample", ".template", ".dist")
_IN_HOME = (
    *(".netrc", ".authinfo", ".git-credentials", ".config/git/credentials", ".gitconfig", ".config/git/config"),
    *(".npmrc", ".yarnrc.yml", ".pypirc", ".config/pip/pip.conf", ".pip/pip.conf", ".gem/credentials", ".envrc"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".gradle/gradle.properties", ".aws/credentials", ".env"),
    *(".docker/config.json", ".config/gh/hosts.yml", ".vault-token", ".cache/huggingface/token", ".pgpass", ".my.cnf"),
    *(".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile"),
    *(".m2/settings.xml", ".nuget/NuGet/NuGet.Config", ".config/composer/auth.json", ".kube/config"),
    *(".composer/auth.json", ".bundle/config"),
)
_HOLDS_SECRETS = re.compile(
    r"\.(?:env|envrc|secrets?)(?:\..*)?|.*\.(?:env|tfvars|key)|\.(?:npmrc|pypirc|netrc|pgpass|flaskenv|dev\.vars)"
    r"|\.yarnrc(?:\.yml)?|\.git-credentials|(?:secrets?|credentials)\.(?:json|ya?ml|toml|ini)",
    re.IGNORECASE,
)
_NAMES_A_SECRET = re.compile(r"secret|cred(?:ential|s)|passw|token|api.?key", re.IGNORECASE)
_CODE = (".py", ".js", ".mjs", ".ts", ".rb", ".php")
_LARGEST = 100_000  # bytes
_MOST_FILES = 500
_MOST_VALUES = 200  # of one file; each costs a search of every event
_FRESH_SECONDS = 2.0


class SecretSources:
    """Every method but `spot` blocks."""

    def __init__(self, config: Config, survey: Survey, is_opened: Callable[[Path], bool]) -> None:
        self._config, self._survey, self._is_opened = config, survey, is_opened
        self._lock = threading.Lock()
        self._reading = threading.Lock()  # whoever finds a file marked as read must find its values masked too
        self._read: dict[str, tuple[int, int, int]] = {}  # how each file stood when it was read
        self._ignored: dict[Path, tuple[list[str], list[str]]] = {}  # by root: the files asked about, and the answer
        self._surveyed: dict[Path, float] = {}

    def learn_nearby(self) -> None:
        """What takes no search: variables, provider keys, and the files at the top of the project."""
        config, root = self._config, self._config.places.root
        for name, value in os.environ.items():
            self._add(secret_values.named(name, value, f"{name}="))
        for provider in config.settings.providers.values():
            config.mask.add(os.environ.get(provider.api_key_env, ""), provider.api_key_env)
        with suppress(UsageError):  # reported when a key is needed
            for key in read_toml(config.places.key_file).values():
                config.mask.add(key if isinstance(key, str) else "")
        for top in self._survey.walk(root):
            self._read_all(filter(_holds_secrets, top.settings))
            break

    def learn(self, root: Path, *, afresh: bool = False) -> None:
        """Unless `afresh`, a search that has only just been made is not made again."""
        with self._lock:
            if not afresh and time.monotonic() < self._surveyed.get(root, 0) + _FRESH_SECONDS:
                return
            home = Path.home()
            self._read_all([*(str(home / name) for name in _IN_HOME), str(claude_home() / "settings.json")])
            for folder in dict.fromkeys((root, self._config.places.root, *self._config.folders)):
                found = self._survey.settings(folder)
                repositories = [folder, *(Path(path).parent for path in found if path.endswith("/.git"))]
                self._read_all(str(one / "config") for top in repositories[:50] for one in git_folders(top)[:2])
                self._read_all([*filter(_holds_secrets, found), *self._ignored_among(folder, found)][:_MOST_FILES])
            self._surveyed[root] = time.monotonic()

    def learn_file(self, path: Path) -> None:
        """For a file that is about to be shown, wherever it lies."""
        self._read_all(filter(_holds_secrets, [str(path)]))

    def spot(self, text: str) -> None:
        self._add(secret_values.by_shape(text))

    def _ignored_among(self, root: Path, paths: list[str]) -> list[str]:
        """Settings that are kept out of git are the user's own. Most ignored folders are a build's."""
        asked, ignored = self._ignored.get(root, (None, []))
        if asked != paths or (str(root / ".gitignore") in paths and self._has_changed(str(root / ".gitignore"))):
            inside = [path[len(str(root)) + 1 :] for path in paths if not path.endswith("/.git")]
            ignored = []
            with suppress(OSError, subprocess.TimeoutExpired):  # none is ignored, or this is no repository
                question = listed({*inside, *map(os.path.dirname, inside)} - {""})
                plain = {"GIT_LITERAL_PATHSPECS": "0"}
                # Without the index, a path in a submodule is no error.
                answer = set(names(git(root, "check-ignore", "--no-index", "-z", "--stdin", feed=question, env=plain)))
                own = (one for one in inside if os.path.dirname(one) not in answer or _among_secrets(one))
                ignored = [str(root / one) for one in own if one in answer]
            self._ignored[root] = (paths, ignored)
        return ignored

    def _has_changed(self, path: str) -> bool:
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            return False
        if not stat.S_ISREG(status.st_mode) or status.st_size > _LARGEST:
            return False
        before, self._read[path] = self._read.get(path), (status.st_ino, status.st_size, status.st_ctime_ns)
        return before != self._read[path]

    def _read_all(self, paths: Iterable[str]) -> None:
        for path in paths:
            with self._reading:
                if self._has_changed(path):
                    self._read_file(path)

    def _read_file(self, path: str) -> None:
        if path.lower().endswith(TEMPLATES) or self._is_opened(Path(os.path.realpath(path))):
            return
        name, text = os.path.basename(path), _text(path)
        if name.endswith(_CODE):
            found = secret_values.in_settings(text, is_code=True)
        elif _holds_secrets(path) or name == ".authinfo" or _NAMES_A_SECRET.search(name) or _among_secrets(path):
            found = secret_values.in_secret_file(name, text)
        else:
            found = secret_values.in_settings(text)
        # What was copied from a template is as public as that is.
        templates = "\n".join(_text(path + end) for end in TEMPLATES)
        self._add(one for one in found if one.value not in templates)

    def _add(self, found: Iterable[Found]) -> None:
        for one in list(dict.fromkeys(found))[:_MOST_VALUES]:
            self._config.mask.add(one.value, one.name, before=one.before, after=one.after)


def _holds_secrets(path: str) -> bool:
    return bool(_HOLDS_SECRETS.fullmatch(os.path.basename(path)))


def _among_secrets(path: str) -> bool:
    return bool(SECRETS_FOLDER.fullmatch(os.path.basename(os.path.dirname(path))))


def _text(path: str) -> str:
    with suppress(OSError, ValueError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return TextFile(file.read(_LARGEST)).text
    return ""
