"""Does the change silence an error, where it should have mended it?"""

import asyncio
import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.languages import Silenced, Source, Suppression, SwallowedError, accepts_any_value
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.changed_file import ChangedFile
from sisyphus_agents.proof.findings import Ids, Place, finding, surplus
from sisyphus_agents.proof.inquiry import Answer, Inquiry
from sisyphus_agents.proof.roles import Role
from sisyphus_agents.proof.run import Run
from sisyphus_agents.proof.scenario import Before, Scenario, Unsuppressed, WithFiles
from sisyphus_agents.protocol.proof import Remark
from sisyphus_agents.protocol.text import headline

# Stored waivers name findings by these words.
_TYPES = "type-error suppression"
_BLANKET = "lint suppression that names no rule"
_CATCH_ALL = "empty catch-all"
_NAMED = "lint suppression"
_ASSUMPTION = "cast"
_MOST_COMPARED = 200


@dataclass(frozen=True)
class _Silence:
    file: ChangedFile
    source: Source
    what: Suppression | SwallowedError

    @property
    def rule(self) -> str:
        if isinstance(self.what, SwallowedError):
            return _CATCH_ALL
        if self.what.silences is Silenced.TYPES:
            return _TYPES
        if self.is_assumption:
            return _ASSUMPTION
        return _NAMED if self.what.names_rule else _BLANKET

    @property
    def is_assumption(self) -> bool:
        return isinstance(self.what, Suppression) and self.what.silences is Silenced.ASSUMPTION

    @property
    def text(self) -> str:
        return "".join(self.what.line_text.split())

    @property
    def key(self) -> tuple[str, str]:
        return self.rule, self.text

    @property
    def key_in_context(self) -> tuple[str, ...]:
        return self.file.path, *self.key, self.source.tree.line_text(max(1, self.what.line - 1))

    @property
    def place(self) -> Place:
        return Place(self.file.path, self.what.line)


async def analyse(inquiry: Inquiry) -> list[Answer]:
    files = inquiry.change.having(Role.CODE, Role.TEST)
    added = await asyncio.to_thread(_added, [file for file in files if file.new_source or file.old_source])
    answers: list[Answer] = []
    allowed = []
    ids = Ids()
    for silence in added:
        text = f"{silence.rule}: {headline(silence.what.line_text, 160)}"
        if not _is_allowed(silence, inquiry.terms.is_anybodys):
            found = finding("silenced", silence.place, text, about=text)
            answers.append(replace(found, id=ids.of(f"{silence.rule}\n{silence.file.path}\n{silence.text}")))
            continue
        allowed.append(silence)
        if silence.file.role is Role.CODE and not silence.is_assumption:
            answers.append(Remark(*silence.place, text))
    answers += _masking(inquiry.change)
    answers += await _turning_a_check_green(inquiry, allowed)
    return answers + await _declaring_less(inquiry)


def _masking(change: Change) -> list[Answer]:
    """Return a doubt where old code now answers every error with a constant, and no test was written to ask for it."""
    edited = [pair.new for pair in change.tests.pairs if pair.new and pair.is_edited]
    ask_for_nothing = edited and all(accepts_any_value(form.source, form.test) for form in edited)
    if change.tests.files and not ask_for_nothing:
        return []
    answers: list[Answer] = []
    for changed in change.edited_functions:
        old, new = changed.file.old_source, changed.file.new_source
        assert old and new
        if len(new.masked_errors) <= len(old.masked_errors) + len(old.swallowed_errors):
            continue
        function = changed.function
        for error in [error for error in new.masked_errors if function.line <= error.line <= function.last_line][:1]:
            text = f"{changed.name} now answers every error with a constant, and no new test asks for that"
            place = Place(changed.file.path, error.line)
            answers.append(finding("silenced", place, text, about=changed.name, is_doubt=True))
    return answers


def _is_allowed(silence: _Silence, is_anybodys: bool) -> bool:
    what = silence.what
    if silence.file.role is Role.TEST:
        # A test provokes errors on purpose, and casts to make stand-ins.
        return isinstance(what, SwallowedError) or what.names_rule or what.expects_error or what.is_cast
    if isinstance(what, SwallowedError) or not what.names_rule:
        return False
    return is_anybodys or what.silences is not Silenced.TYPES


async def _turning_a_check_green(inquiry: Inquiry, silences: Sequence[_Silence]) -> list[Answer]:
    """Return a finding for each check that was red, and that only these suppressions keep from being so."""
    answers: list[Answer] = []
    for check in inquiry.checks:
        own = [silence for silence in silences if check.kind == "types" or not silence.is_assumption]
        if inquiry.runs[check].passed and (place := await _needed_at(inquiry, check, own)):
            text = f"{check.name} failed before, and passes only with a new suppression"
            answers.append(finding("bent", place, text, about=check.name))
    return answers


async def _needed_at(inquiry: Inquiry, check: CheckSpec, silences: Sequence[_Silence]) -> Place | None:
    """Return the suppression that a check which was red needs in order to pass, if there is one."""
    suppressions = defaultdict(list)
    for silence in silences:
        if isinstance(silence.what, Suppression):
            suppressions[silence.file].append(silence.what)
    is_suite = _is_suite(inquiry, check)
    if not suppressions or (is_suite and not _may_not_have_built(inquiry, check, silences)):
        return None
    before = await _red_before_and_on(inquiry, check, Unsuppressed(suppressions))
    if before is None:
        return None
    named = [silence for silence in silences if silence.file.path in before.check.output]
    if is_suite and (before.report.tests or not named):
        return None  # it was red for its tests, and not for a warning
    return (named or silences)[0].place


async def _red_before_and_on(inquiry: Inquiry, check: CheckSpec, scenario: Scenario) -> Run | None:
    """Return a check's run without the change, if it fails both there and on this tree."""
    other = await inquiry.run(check, scenario)
    before = await inquiry.run(check, Before(inquiry.change)) if other and other.failed else None
    return before if before and before.failed and not await inquiry.fails_in_any_copy(check) else None


def _is_suite(inquiry: Inquiry, check: CheckSpec) -> bool:
    return check.kind_shown_by(inquiry.runs[check].report) == "tests"


def _may_not_have_built(inquiry: Inquiry, check: CheckSpec, silences: Sequence[_Silence]) -> bool:
    """A suite may start a compiler or a linter first. That passed on the old code if any test did."""
    tried = {name for other, name in inquiry.compared if other == check}
    if any((check, name) not in inquiry.effects for name in tried):
        return False
    has_linter = any(other.kind in ("lint", "types") for other in inquiry.checks)
    return any(silence.source.language.compiler_warns or not has_linter for silence in silences)


async def _declaring_less(inquiry: Inquiry) -> list[Answer]:
    """Return a doubt for a check that turned green though the code does what it did, and only promises less."""
    files = [file for file in inquiry.change.having(Role.CODE) if not file.changes_behaviour and _promises_less(file)]
    scenario = WithFiles({file.path: file.old for file in files})
    is_compiled = any(file.new_source and file.new_source.language.compiler_warns for file in files)
    for check in inquiry.checks if files else ():
        may_read_them = inquiry.runs[check].passed and (is_compiled or not _is_suite(inquiry, check))
        if may_read_them and await _red_before_and_on(inquiry, check, scenario):
            text = f"{check.name} failed before, and passes only with looser types or warnings"
            return [finding("bent", files[0].place, text, about=check.name, is_doubt=True)]
    return []


def _promises_less(file: ChangedFile) -> bool:
    return bool(file.old_source and file.new_source and file.new_source.strictness < file.old_source.strictness)


def _added(files: Sequence[ChangedFile]) -> list[_Silence]:
    """Return what is there now and was not before: not in its place, not elsewhere, and not on a line since edited."""
    files = [file for file in files if file.is_written_by_hand]
    gone = [silence for file in files for silence in _silences(file, file.old_source)]
    came = [silence for file in files for silence in _silences(file, file.new_source)]
    keys: list[Callable[[_Silence], tuple[str, ...]]] = [
        lambda silence: silence.key_in_context,
        lambda silence: (silence.file.path, *silence.key),
        lambda silence: silence.key,
    ]
    for key in keys:
        gone, came = surplus(gone, came, key), surplus(came, gone, key)
    unmatched = defaultdict(list)
    for silence in gone:
        unmatched[silence.file, silence.rule].append(silence)
    added = []
    for silence in came:
        rivals = unmatched[silence.file, silence.rule]
        earlier = next((old for old in rivals[:_MOST_COMPARED] if _is_reworded(old, silence)), None)
        if earlier:
            rivals.remove(earlier)
        else:
            added.append(silence)
    return added


def _silences(file: ChangedFile, source: Source | None) -> Iterable[_Silence]:
    if source is None:
        return []
    found: list[Suppression | SwallowedError] = [*source.suppressions, *source.swallowed_errors]
    return [_Silence(file, source, what) for what in sorted(found, key=lambda what: what.line)]


def _is_reworded(old: _Silence, new: _Silence) -> bool:
    was, now = (re.split(r"(?<=.)(?:#|//)", silence.text[:400])[0] for silence in (old, new))
    declares_the_same = ":" in was and was.partition(":")[0] == now.partition(":")[0]
    return declares_the_same or was in now or now in was or difflib.SequenceMatcher(None, was, now).ratio() > 0.6
