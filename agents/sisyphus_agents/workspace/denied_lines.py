"""Masks what a script prints of a denied file, where no sandbox has hidden the file from it."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from sisyphus_agents.protocol.masking import Mask
from sisyphus_agents.protocol.secret_forms import is_distinct
from sisyphus_agents.workspace import project_words
from sisyphus_agents.workspace.denied import DeniedFiles
from sisyphus_agents.workspace.files.stamps import Stamp, stamp_of
from sisyphus_agents.workspace.secret_files import text_of
from sisyphus_agents.workspace.secret_sources import SecretSources
from sisyphus_agents.workspace.survey import Survey

_LABEL = "denied-file"
_MOST_FILES = 500
_MOST_BYTES = 5_000_000
_LINE_PREFIX = re.compile(r"^(?:[^\s:]+:(?:\d+:)?|\d+\t|[+-])")  # of a search, of `cat -n` and of a diff


class DeniedLines:
    def __init__(self, denied: DeniedFiles, survey: Survey, sources: SecretSources, mask: Mask) -> None:
        self._denied = denied
        self._survey = survey
        self._sources = sources
        self._mask = mask
        self._lines: dict[str, tuple[Stamp | None, set[str]]] = {}  # by file

    def learn_printed(self, output: str, root: Path) -> None:
        """Mask the secrets of the denied files, and the lines of the output that only those files hold. Blocks."""
        files = list(islice(self._files(root), _MOST_FILES))
        if not files:
            return
        self._sources.learn_secret_files(files)
        printed = {line.strip() for line in output.splitlines()}
        printed |= {_LINE_PREFIX.sub("", line).strip() for line in printed}
        leaked = {line for file in files for line in printed & self._lines_of(file) if re.search(r"\w", line)}
        leaked -= project_words.in_unignored_files(leaked, root, lambda path: self._denied.covers(path, root))
        for line in leaked:
            if is_distinct(line):
                self._mask.add(line, _LABEL)
            else:
                self._mask.add_weak(line, _LABEL, is_in_project=False)

    def _files(self, root: Path) -> Iterator[str]:
        bytes_left = _MOST_BYTES
        for covered in self._denied.find(root, searching=False):
            inside = (f"{listing.folder}/{name}" for listing in self._survey.walk(covered) for name in listing.names)
            for path in inside if covered.is_dir() else [str(covered)]:
                stamp = stamp_of(path)
                if stamp and stamp.size <= bytes_left and os.path.isfile(path):
                    bytes_left -= stamp.size
                    yield path

    def _lines_of(self, file: str) -> set[str]:
        stamp = stamp_of(file)
        if file not in self._lines or self._lines[file][0] != stamp:
            self._lines[file] = (stamp, {line.strip() for line in text_of(file).splitlines()})
        return self._lines[file][1]
