"""Keeps a command from creating certain paths on Linux, without putting anything in their place.

A mount protects only what exists. So `file_calls.py` shows this guard each call that could create a file, and it
refuses those that name a reserved path. The supervisor loads this file, so it imports little and nothing of ours.

A program can change the path between our reading it and the kernel's, and some kernels have no such filter. So a note
on disk says how the paths stood, and stays if one appeared that may be the command's. `config/trust.py` reads it.
"""

import os


class Guard:
    def __init__(self, paths: list[str], note: str) -> None:
        self._reserved = tuple({f"{view}/".casefold() for path in paths for view in (path, os.path.realpath(path))})
        self._known = {path: state(path) for path in paths}
        self._suspect: set[str] = set()
        self._active = False  # the command may have made something since the last look
        self._note = note
        try:
            self._note_fd: int | None = os.open(note, os.O_WRONLY | os.O_CREAT, 0o600)
        except OSError:
            self._note_fd = None
        self._write_note()

    def refuses(self, paths: list[str], could_create: bool) -> bool:
        """Say whether a call names a reserved path. One that needs a missing path is left to fail by itself."""
        for path in paths:
            if f"{path}/".casefold().startswith(self._reserved) and (could_create or os.path.lexists(path)):
                return True
        return False

    def note_activity(self) -> None:
        if not self._active:
            self._look()
            self._active = True

    def note_rest(self) -> None:
        self._look()
        self._active = False

    def finish(self) -> None:
        """Drop the note once the command has ended, unless something suspect appeared."""
        self._look()
        if self._note_fd is not None and not self._suspect:
            try:
                os.unlink(self._note)
            except OSError:
                return  # the user has trusted the folder meanwhile

    def _look(self) -> None:
        """What changed while the command made nothing is the user's doing."""
        for path, known in self._known.items():
            if path not in self._suspect and (now := state(path)) != known:
                if now and self._active:
                    self._suspect.add(path)
                else:
                    self._known[path] = now
                    self._write_note()

    def _write_note(self) -> None:
        text = os.fsencode("".join(f"{path}\0{known}\0" for path, known in self._known.items()))
        try:
            if self._note_fd is not None:
                os.ftruncate(self._note_fd, os.pwrite(self._note_fd, text, 0))
        except OSError:
            return  # a full disk must not stop the command that would free it


def state(path: str) -> str:
    try:
        return f"link {os.readlink(path)}"
    except OSError:
        return "there" if os.path.lexists(path) else ""
