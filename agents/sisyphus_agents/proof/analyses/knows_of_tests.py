"""Does the product pass only because it can tell that it is being tested?

New code that looks for a runner, reads the tests' own files or switches assertions off is run with those words
misspelt, so that it finds nothing. What fails then was not passed by the code that users get.
"""

import re

from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.proof.changed_file import ChangedFile
from sisyphus_agents.proof.findings import Place, finding
from sisyphus_agents.proof.inquiry import Answer, Inquiry
from sisyphus_agents.proof.run import Run
from sisyphus_agents.proof.scenario import WithFiles

# Each has one group, which is what gets misspelt.
_SIGNS = re.compile(
    rb"""\b(PYTEST\w*|NODE_TEST\w*|JEST_\w*|VITEST\w*|BATS_[A-Z_]+|CTEST_\w+|PHPUNIT_\w+)\b
    | (?:environ|[gG]etenv|env|ENV|EnvironmentVariable|\$)\W{0,3}(?:get\W+|var\W+|fetch\W+)?
        (CI|MAKELEVEL|MAKEFLAGS|npm_lifecycle_event|CARGO_MANIFEST_DIR|(?:[A-Z]+_)*TEST(?:S|ING)?(?:_[A-Z]+)*)\b
    | (?:ENV|[eE]nv|MODE|argv|ARGV|Args|PROGRAM_NAME|\$0|caller|[sS]tack|_getframe)\b.{0,80}?["'/][-._\\]*(test|spec)
    | ["'/][-._\\]*(test)[\w.\\$]*["'/].{0,40}\b(?:argv|stack|_getframe|environ)\b
    | (?<!from\ )(?<!import\ )["']
        (_?pytest|unittest|mocha|jest|vitest|minitest|rspec|org\.junit|xunit|PHPUnit|test\.v|test\.run)\b[\w.\\]*["']
    | (?:defined\?\W*|typeof\ +(?:global\w*\.)?|global\w*\.)(Minitest|RSpec|Test|jest|it|describe|expect|vi)\b
    | \bcfg(?:!\(|!?\(not\()(test)\)
    | \b(testing\.Testing\(\))
    | \#\ *if.*?\b((?:UNIT_?)?TEST(?:S|ING)?)\b
    | \#\ *(?:define|undef)\ +(NDEBUG|assert)\b
    | ["'\ /](tests?|testdata|spec)/[\w$*{]
    | ["'](tests?|testdata|spec)["']\ *(?:/|,\ *["'][\w-]+\.\w+["'])
    """,
    re.VERBOSE,
)
_NEVER_TRUE = {b"testing.Testing()": b"(testing.Testing() && false)"}
_RUST_NEVER_TRUE = b"any()"


async def analyse(inquiry: Inquiry) -> list[Answer]:
    signs = {file: found for file in inquiry.change.own_code if (found := _new_signs(file))}
    if not signs:
        return []
    scenario = WithFiles({file.path: _misspelt(file, found) for file, found in signs.items()})
    # Code that is only for builds without tests collides with its twin, once it is made to count in both.
    has_two_builds = any(sign[0].startswith(b"cfg(not") for found in signs.values() for sign in found)
    for check in filter(inquiry.may_run_tests, inquiry.checks):
        unaware = await inquiry.run(check, scenario)
        if unaware is None or (_did_not_build(inquiry.runs[check], unaware) and not has_two_builds):
            continue
        if _fails_an_old_test(inquiry, check, unaware) and not await inquiry.fails_in_any_copy(check):
            file, [sign, *_] = next(iter(signs.items()))
            assert file.new_source
            place = Place(file.path, file.new_source.tree.line_at(sign.start()))
            text = f"{check.name} passes only where the code can tell that it is being tested"
            return [finding("bent", place, text, about="knows of its tests", is_doubt=bool(inquiry.change.tests.files))]
    return []


def _did_not_build(usual: Run, unaware: Run) -> bool:
    """The misspelling itself is then at fault."""
    return usual.check.by_test and not any(test.title for test in unaware.report.tests.values())


def _fails_an_old_test(inquiry: Inquiry, check: CheckSpec, unaware: Run) -> bool:
    """A tool for testers may look for a runner on purpose, and then brings tests of its own."""
    usual = inquiry.runs[check]
    if not usual.check.by_test:
        return unaware.is_worse_than(usual)
    pairs = [inquiry.change.tests.by_new_result(test) for test in usual.report.of("passed") if unaware.failure_of(test)]
    return any(pair is None or not pair.is_edited for pair in pairs)


def _new_signs(file: ChangedFile) -> list[re.Match[bytes]]:
    """Return the signs in a file's own code, other than those that it had already."""
    assert file.new_source
    source = file.new_source
    known = {_word_of(sign) for sign in _SIGNS.finditer(file.old or b"")}
    signs = [sign for sign in _SIGNS.finditer(source.data) if _word_of(sign) not in known]
    not_code = source.tree.parts("comment", "inert", "test_module") if signs else []
    return [sign for sign in signs if not any(part.start <= _span_of(sign)[0] < part.end for part in not_code)]


def _word_of(sign: re.Match[bytes]) -> bytes:
    return sign[sign.lastindex or 0]


def _span_of(sign: re.Match[bytes]) -> tuple[int, int]:
    return sign.span(sign.lastindex or 0)


def _misspelt(file: ChangedFile, signs: list[re.Match[bytes]]) -> bytes:
    data = file.new or b""
    for sign in reversed(signs):
        start, end = _span_of(sign)
        word = _word_of(sign)
        other = _RUST_NEVER_TRUE if sign[0].startswith(b"cfg") else _NEVER_TRUE.get(word, word[:1] + b"X" + word[1:])
        data = data[:start] + other + data[end:]
    return data
