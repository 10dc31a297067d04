"""One round of the fault test for hosts: a busy detached turn, and a strike at its host, a viewer or a socket."""

import asyncio
import contextlib
import json
import random
import signal

import psutil

from sisyphus_agents.client.client import Client
from sisyphus_agents.config.options import Options
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import HostGone
from sisyphus_agents.store import log
from support.faults import EVENTS, check_what_is_left, run, script_turn, survivors
from support.harness import PATIENCE, Harness, wait_until

STRIKES = ("host killed", "host terminated", "viewer killed", "socket cut")


def _command(harness, *args):
    child, output = run(harness, args)
    with output:
        text = output.read().decode()
    child.join()
    return text


async def _watch(harness, id, moment, strike):
    """Gives the events that were shown. After a cut, it joins again where it was."""
    shown, options = [], Options(harness.repo.path, harness.home)
    async with asyncio.timeout(2 * PATIENCE):
        while viewer := await Client.attached(options, id):
            try:
                async for batch in viewer.events(len(shown)):
                    shown += [json.loads(log.encode(event)) for event in batch if event.seq]
                    if any(isinstance(event, ev.TurnEnded) for event in batch):
                        return shown
                    if strike and len(shown) >= moment:
                        strike, _ = None, strike(viewer)
            except HostGone:
                pass
            finally:
                await viewer.close(stop=False)
    return shown


def strike_once(root, seed):
    """Raises AssertionError where anything was lost. Gives the kind of strike, and whether it met a running turn."""
    rng, kind = random.Random(seed), STRIKES[seed % len(STRIKES)]
    harness, struck = Harness(root, root / "home"), []
    try:
        script_turn(harness, rng, None)
        mode = rng.choice(["workspace", "full"])
        id = _command(harness, "exec", "--detach", "--approve-plan", "--permissions", mode, "THE-REQUEST").strip()
        waiter, result = run(harness, ["wait", id, "--json"])

        def strike(viewer):
            struck.append(viewer.in_turn)
            if kind == "socket cut":
                viewer._link._writer.transport.abort()
            elif kind == "viewer killed":
                waiter.kill()
            else:
                for host in harness.hosts():
                    with contextlib.suppress(psutil.Error):
                        host.send_signal(signal.SIGKILL if kind == "host killed" else signal.SIGTERM)

        shown = asyncio.run(_watch(harness, id, rng.randint(5, EVENTS - 40), strike))
        assert [event["seq"] for event in shown] == list(range(1, len(shown) + 1))
        with result:
            waited = result.read()
        waiter.join()
        wait_until(lambda: not survivors(harness))
        outcome = json.loads(_command(harness, "wait", id, "--json"))
        assert outcome["status"] in ("verified", "interrupted" if "host" in kind else "verified"), outcome
        assert kind == "viewer killed" or json.loads(waited) == outcome, waited
        check_what_is_left(harness, rng, kind, shown)
        return kind, any(struck)
    finally:
        for process in survivors(harness):
            process.kill()
        harness.model.close()
