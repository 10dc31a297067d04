"""What is made of a guest's raw output and of its running totals."""

import json
import random

from acp.schema import UsageUpdate

from sisyphus_agents.guests.meter import Meter
from sisyphus_agents.guests.pipes import Pipes

NOISE = [
    b"",
    b"Loading...",
    b"[1, 2]",
    b"null",
    b'{"level": "info"}',
    b'{"id": 1, "error": "no"}',
    b"\xff\xfe{",
    b"[" * 5000,
]


async def test_every_message_is_found_among_any_noise():
    chance = random.Random(7)
    messages = [{"id": number, "result": {"text": "é" * number}} for number in range(40)]
    pipes, their_input, their_output = await Pipes.open()
    with their_input:
        for message in messages:
            noise = chance.choices(NOISE, k=chance.randrange(4))
            line = chance.choice([b"", b"\xef\xbb\xbf"]) + json.dumps(message).encode()
            their_output.write(b"".join(text + chance.choice([b"\n", b"\r\n"]) for text in (*noise, line)))
            assert await pipes.receive() == message
        their_output.close()
        assert await pipes.receive() is None and not pipes.is_garbled
    await pipes.close()


def test_each_part_of_the_cost_is_handed_out_once_even_if_the_total_restarts():
    meter = Meter()
    taken = []
    for amount, currency in [(1, "USD"), (1, "USD"), (3, "usd"), (90, "JPY"), (float("inf"), "USD"), (0.5, "USD")]:
        cost = {"amount": amount, "currency": currency}
        meter.note(UsageUpdate.model_validate({"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": cost}))
        taken.append(meter.take_cost())
    assert taken == [1, 0, 2, 0, 0, 0.5]
