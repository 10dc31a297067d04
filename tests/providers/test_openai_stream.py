"""The private method of OpenAI's stream that we override is still the one that it reads events from."""

import httpx2
import openai

from sisyphus_agents.providers.openai_stream import PatientStream


async def test_empty_events_are_passed_over():
    body = b'data: \n\ndata: {"n": 1}\n\ndata:\n\ndata: [DONE]\n\n'
    response = httpx2.Response(200, content=body, request=httpx2.Request("POST", "http://127.0.0.1/"))
    async with openai.AsyncOpenAI(api_key="dummy") as client:
        stream = PatientStream(cast_to=object, response=response, client=client)
        assert [event async for event in stream] == [{"n": 1}]
