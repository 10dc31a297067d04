"""The project's checks, for `sisyphus doctor`."""

import asyncio
from collections.abc import AsyncIterator

from msgspec.structs import replace

from sisyphus_agents.checks.spec import known_checks
from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.engine.check import check
from sisyphus_agents.engine.doctor import Diagnosis
from sisyphus_agents.protocol.errors import UsageError


async def examine_checks(options: Options, run: bool) -> AsyncIterator[Diagnosis]:
    """Yield a line for each of the project's checks, and with `run` also how each one fares."""
    try:
        config = load(options)
    except UsageError:  # which the other findings name
        return
    try:
        known = await asyncio.to_thread(known_checks, config, config.places.root)
        for found in known:
            place = "" if found.folder == "." else f", in {found.folder}"
            yield Diagnosis("ok", "checks", f"{found.name}: {found.command or 'none'} ({found.reason}{place})")
        if not any(found.command for found in known):
            yield Diagnosis(
                "note", "checks", "None was found, so no change can be verified. Add one with /check COMMAND."
            )
        elif run:
            report = await check(replace(options, unattended=True), None, False, lambda event: None, only_run=True)
            for ran in report.evidence.checks:
                passed = ran.state == "passed"
                end = [] if passed else ran.output.strip().splitlines()[-8:]
                words = f"{ran.name} {ran.state.replace('-', ' ')} in {ran.seconds:.1f} s. {ran.summary}".strip()
                yield Diagnosis("ok" if passed else "fault", "checks", "\n".join([words, *end]))
    except (UsageError, OSError) as error:
        yield Diagnosis("fault", "checks", str(error))
