"""What the project remembers of its failing checks and tests, and which of them the user has waived."""

import contextlib
from collections.abc import Collection
from pathlib import Path

from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.config.files import read_toml, write_toml
from sisyphus_agents.protocol.errors import Refusal, UsageError


class KnownFailures:
    """A check that counts by its exit code is known by the signature of its output."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._before_turn: dict[str, str] | None = None

    def start_turn(self) -> None:
        self._before_turn = None

    def note(self, wanted: CheckSpec, signature: str | None) -> bool:
        """Whether it failed in this way before the turn."""
        key, failing = _key(wanted), dict(read_toml(self._file).get("failing", {}))
        if self._before_turn is None:
            self._before_turn = dict(failing)
        if failing.pop(key, None) != signature:
            with contextlib.suppress(UsageError):  # a full disk must not turn a failure into no result
                self._save("failing", failing | ({} if signature is None else {key: signature}))
        return signature is not None and signature == self._before_turn.get(key)

    def is_waived(self, wanted: CheckSpec) -> bool:
        known, key = read_toml(self._file), _key(wanted)
        waiver = known.get("waived", {}).get(key)
        return waiver is not None and waiver == known.get("failing", {}).get(key)

    def waive(self, wanted: CheckSpec) -> None:
        known, key = read_toml(self._file), _key(wanted)
        if key not in known.get("failing", {}):
            raise Refusal("Run the checks again first, so that the waiver covers this very failure.")
        self._save("waived", known.get("waived", {}) | {key: known["failing"][key]})

    def waived_tests(self, passing: Collection[str] = ()) -> set[str]:
        """A test that passes loses its waiver."""
        waived = set(read_toml(self._file).get("waived_tests", ()))
        if not waived.isdisjoint(passing):
            waived.difference_update(passing)
            with contextlib.suppress(UsageError):  # it is dropped after a later run
                self._save("waived_tests", sorted(waived))
        return waived

    def waive_tests(self, names: Collection[str]) -> None:
        self._save("waived_tests", sorted(self.waived_tests().union(names)))

    def _save(self, key: str, value: object) -> None:
        write_toml(self._file, read_toml(self._file) | {key: value})


def _key(wanted: CheckSpec) -> str:
    return f"{wanted.cwd}: {wanted.command}"
