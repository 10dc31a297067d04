"""`sisyphus serve`, driven over HTTP."""

import asyncio
import contextlib
import functools
import gc
import http.client
import json
import re
import signal
import socket
import threading

import pytest
from anyio.from_thread import start_blocking_portal

from sisyphus_tui.cli.servers import options_in
from sisyphus_tui.http.methods import METHODS
from sisyphus_tui.http.routes import BODY_BYTES
from sisyphus_tui.http.server import run
from support.harness import PATIENCE, delegate, intent, wait_until, write
from support.model import Cut, call
from support.providers import PNG

PLAN = call("submit_plan", title="Values", steps=[{"id": "1", "title": "Write the value"}])


class Client:
    def __init__(self, announcement):
        line = re.fullmatch(r"http://127\.0\.0\.1:(\d+) (Bearer \w+)\n", announcement)
        self.port, self.authorization = int(line[1]), line[2]

    def send(self, verb, path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        headers = {"Authorization": self.authorization} | headers
        connection.request(verb, path, body, {name.replace("_", "-"): one for name, one in headers.items() if one})
        return connection.getresponse()

    def result(self, method, **payload):
        body = json.dumps({"type": "client-request", "rpcId": "r1", "method": method, "payload": payload})
        answer = json.load(self.send("POST", f"/api/{method}", body))
        assert (answer["type"], answer["rpcId"]) == ("server-response", "r1")
        return answer["result"]

    def call(self, method, **payload):
        result = self.result(method, **payload)
        assert result["ok"], result
        return result["value"]

    def create(self, **payload):
        return self.call("session.create", **payload)["sessionId"]

    def events(self, id, query="", **headers):
        response = self.send("GET", f"/api/events?sessionId={id}{query}", **headers)
        assert response.headers["content-type"].startswith("text/event-stream")
        return frames(response)


@pytest.fixture
def serve(harness, capsys):
    """In a thread, as a process of its own would spend most of a test on its imports."""
    with contextlib.ExitStack() as stack:

        def serve(**options):
            portal, stop = stack.enter_context(start_blocking_portal()), asyncio.Event()
            serving = portal.start_task_soon(run, 0, functools.partial(options_in, harness.options(**options)), stop)
            stack.callback(serving.result, PATIENCE)
            stack.callback(portal.call, stop.set)
            printed = []
            wait_until(lambda: printed.append(capsys.readouterr().out) or printed[-1].endswith("\n"))
            return Client("".join(printed))

        yield serve


def stop(process, number=signal.SIGTERM):
    process.send_signal(number)
    assert process.communicate(timeout=PATIENCE) == ("", "") and process.returncode == 0


def frames(response):
    id = 0
    for line in response:
        if line.startswith(b"id: "):
            id = int(line[4:])
        elif line.startswith(b"data: "):
            event = json.loads(line[6:])
            assert event.get("seq", 0) == id
            yield event
            id = 0


def until(events, kind, /, **fields):
    return next(one for one in events if one["type"] == kind and fields.items() <= one.items())


def fault(response):
    result = json.load(response)["result"]
    assert not result["ok"] and result["error"]["message"]
    return response.status, result["error"]["code"]


def test_a_turn_with_a_lane_a_question_a_plan_and_a_permission(harness, serve):
    harness.config = '[checks]\ntests = "grep -qx good value.txt"'
    harness.script("explore", "FOUND", "AGAIN")
    harness.script("metis", then="No risk.")
    harness.script("momus", then=call("submit_review", verdict="PASS", findings=[]))
    harness.script(
        "main",
        [intent(), delegate("explore", background=False)],
        call("ask_user_question", question="Which value?"),
        call("start_plan", request="Set it."),
        PLAN,
        write("value.txt", "good\n"),
        call("complete_step", id="1"),
    )
    client = serve(allow=("grep",))
    id = client.create(cwd=str(harness.repo.path), permissions="ask")
    events = client.events(id)
    client.call("session.prompt", sessionId=id, content=[{"type": "text", "text": "Set it."}])

    question = until(events, "asked", kind="question")
    assert client.call("session.open", sessionId=id)["waiting"] == [question]
    client.call("question.answer", sessionId=id, id=question["id"], text="GOOD ONE")
    plan = next(one["plan"] for one in events if one.get("plan", {}).get("stage") == "awaiting")
    assert not client.result("plan.decide", sessionId=id, revision=plan["revision"] + 1, decision="approve")["ok"]
    client.call("plan.decide", sessionId=id, revision=plan["revision"], decision="approve")
    asked = until(events, "asked", kind="permission")
    assert not client.result("question.answer", sessionId=id, id=asked["id"], text="No!")["ok"]
    assert not harness.repo.has("value.txt")
    client.call("permission.answer", sessionId=id, id=asked["id"], choice="once")
    assert until(events, "turn_ended")["status"] == "verified"
    assert "GOOD ONE" in harness.asked()[2].news

    lane = client.call("subagent.list", sessionId=id)["items"][0]
    assert (lane["id"], lane["state"], lane["report"]) == ("explore-1", "finished", "FOUND")
    client.call("subagent.prompt", sessionId=id, id="explore-1", text="Once more.")
    assert until(events, "lane_changed", state="finished")["report"] == "AGAIN"


def test_strangers_and_bad_requests_are_refused(harness, serve):
    client = serve()

    def post(body="{}", method="session.list", **headers):
        return client.send("POST", f"/api/{method}", body, **headers)

    for authorization in (None, "Bearer wrong", "Bearer é", client.authorization[:-1], client.authorization[7:]):
        assert fault(post(Authorization=authorization)) == (401, "unauthorized")
    assert fault(client.send("GET", "/api/events?sessionId=x", Authorization=None)) == (401, "unauthorized")
    for origin in ("https://example.com", "null", f"http://127.0.0.1:{client.port + 1}"):
        assert fault(post(Origin=origin)) == (403, "forbidden")
    for host in (f"example.com:{client.port}", "localhost.example.com"):
        assert fault(post(Host=host, Origin=f"http://{host}")) == (403, "forbidden")
    assert post(Origin=f"http://127.0.0.1:{client.port}").status == 200
    assert post("\ufeff{}".encode()).status == 200

    deep = '{"payload":' + "[" * 100_000
    for body in ("", "{", "[]", b"\xff", deep, '{"type": "other"}', '{"rpcId": []}', '{"method": "session.create"}'):
        assert fault(post(body)) == (400, "bad-request")
    assert fault(post(b" " * (BODY_BYTES + 1))) == (413, "too-large")
    assert fault(post(method="session.nothing")) == fault(client.send("GET", "/")) == (404, "not-found")
    assert fault(client.send("GET", "/api/session.list")) == (405, "wrong-verb")
    assert fault(client.send("GET", "/api/events?sessionId=nothing")) == (404, "session-not-found")

    id = client.create()
    for after in ("x", "-1", "99999"):
        assert fault(client.send("GET", f"/api/events?sessionId={id}&after={after}")) == (400, "bad-request")
    for method, payload, code, words in [
        ("session.prompt", {"text": "x"}, "bad-payload", "sessionId"),
        ("session.prompt", {"sessionId": id, "text": 3}, "bad-payload", "text"),
        ("session.prompt", {"sessionId": id, "content": [{"type": "audio"}]}, "bad-payload", "image"),
        ("session.prompt", {"sessionId": id, "content": [{"type": "image", "data": "AAAA"}]}, "refused", "image"),
        ("session.prompt", {"sessionId": id, "text": " "}, "refused", "empty"),
        ("session.prompt", {"sessionId": "../x", "text": "x"}, "session-not-found", "../x"),
        ("session.create", {"cwd": "no\0where"}, "refused", "not a folder"),
        ("session.create", {"agentPreset": "nobody"}, "refused", "nobody"),
        ("session.selectModel", {"sessionId": id, "model": "x"}, "refused", "PROVIDER/MODEL"),
        ("subagent.interrupt", {"sessionId": id, "id": "explore-9"}, "refused", "explore-9"),
        ("permission.answer", {"sessionId": id, "id": 7, "choice": "once"}, "refused", "waiting"),
    ]:
        error = client.result(method, **payload)["error"]
        assert error["code"] == code and words in error["message"], error
    for method in METHODS:
        assert not client.result(method, sessionId=[], cwd=1)["ok"]
    assert not harness.asked()


def test_streams_resume_and_a_stored_session_goes_on(harness, serve):
    harness.script("model-other", "First\u2028line.", "Second.")
    client = serve()
    id = client.create()
    assert {"id", "description", "isDefault"} == set(client.call("agentPreset.list")["presets"][0])
    client.call("agentPreset.select", sessionId=id, agentPreset="standard")
    client.call("session.selectModel", sessionId=id, provider="local", model="model-other")
    client.call("session.selectPermissions", sessionId=id, permissions="read-only")
    assert [one["sessionId"] for one in client.call("session.list")["items"]] == [id]
    events = client.events(id)
    client.call("session.prompt", sessionId=id, prompt="REMEMBER")
    assert "seq" not in until(events, "delta")
    assert until(events, "turn_ended")["text"] == "First\u2028line."

    history = client.call("session.history", sessionId=id)["events"]
    assert [one["seq"] for one in history] == list(range(1, len(history) + 1))
    assert client.call("session.history", sessionId=id, after=2, limit=3) == {"events": history[2:5], "hasMore": True}
    assert next(client.events(id, "&after=3")) == history[3]
    assert next(client.events(id, "&after=3", Last_Event_ID="5")) == history[5]
    client.call("session.close", sessionId=id)
    assert all(one["type"] != "turn_started" for one in events)  # and the stream ends

    (listed,) = client.call("session.list")["items"]
    assert (listed["title"], listed["open"]) == ("REMEMBER", False)
    opened = client.call("session.open", sessionId=id)
    assert (opened["agentPreset"], opened["permissions"], opened["status"]) == ("standard", "read-only", "answered")
    after = client.call("session.prompt", sessionId=id, text="Go on.")["after"]
    assert until(client.events(id, f"&after={after}"), "turn_ended")["text"] == "Second."
    assert "REMEMBER" in harness.asked("model-other")[1].text


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_work_is_stopped_by_a_client_and_by_a_signal(harness, number):
    harness.script("explore", then=Cut("Looking", silent=True))
    harness.script("main", delegate("explore"), then=Cut("Thinking", silent=True))
    client = Client((process := harness.start("serve")).stdout.readline())
    id = client.create()
    events = client.events(id)
    client.call("session.prompt", sessionId=id, text="Look.")
    until(events, "delta", agent="explore-1")
    client.call("subagent.interrupt", sessionId=id, id="explore-1")
    until(events, "lane_changed", state="cancelled")
    client.call("session.cancel", sessionId=id)
    assert until(events, "turn_ended")["status"] == "interrupted"

    client.call("session.prompt", sessionId=id, text="Again.")
    until(events, "delta")
    stop(process, number)
    assert until(events, "turn_ended")["status"] == "interrupted"


def test_clients_that_stall_or_vanish_hold_nothing_up(harness):
    harness.script("main", then="Done.")
    client = Client((process := harness.start("serve")).stdout.readline())
    id = client.create()
    request = (
        f"GET /api/events?sessionId={id} HTTP/1.1\r\nHost: localhost\r\nAuthorization: {client.authorization}\r\n\r\n"
    )
    with socket.socket() as stalled, socket.create_connection(("127.0.0.1", client.port)) as gone:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect(("127.0.0.1", client.port))
        for one in (stalled, gone):
            one.sendall(request.encode())
            assert one.recv(12) == b"HTTP/1.1 200"
        gone.close()
        for _ in range(4):  # far more than the buffers on the way hold
            client.call("session.prompt", sessionId=id, text="é" * 400_000)
            wait_until(lambda: not client.call("session.open", sessionId=id)["running"])
        stop(process)


def test_trust_covers_only_the_folder_where_it_was_given(harness, serve):
    other = harness.root / "other"
    for folder in (harness.repo.path, other):
        (folder / ".sisyphus").mkdir(parents=True)
        (folder / ".sisyphus/config.toml").write_text('model = "local/model-own"\n')
    client = serve(trust=True)
    assert client.call("session.create")["model"] == "local/model-own"
    assert client.call("session.create", cwd=str(other))["model"] == "local/main"
    assert len(client.call("session.list")["items"]) == 2
    assert len(client.call("session.list", cwd=str(other))["items"]) == 1


def test_a_prompt_may_be_an_image_alone(harness, serve):
    harness.script("main")
    client = serve()
    events = client.events(id := client.create())
    client.call("session.prompt", sessionId=id, content=[{"type": "image", "data": PNG.data, "mimeType": "image/png"}])
    assert until(events, "turn_ended")["status"] == "answered" and PNG.data in harness.asked()[0].text


def test_a_port_that_cannot_be_used_is_explained(harness):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = harness.sisyphus("serve", "--port", str(taken.getsockname()[1]))
    assert (ran.code, ran.stdout) == (2, "") and "already in use" in ran.stderr
    assert "not a port" in harness.sisyphus("serve", "--port", "70000").stderr


def test_closed_sessions_leave_no_thread(harness, serve):
    def ours():
        return {one for one in threading.enumerate() if one.name.startswith(("ledger", "watch"))}

    before, client = ours(), serve(preset="standard")
    harness.script("main", write("a.txt"))
    gc.disable()  # else a thread may end only because its owner was collected
    try:
        for _ in range(2):
            id = client.create()
            client.call("session.prompt", sessionId=id, text="Go.")
            wait_until(lambda: harness.repo.has("a.txt"))
            client.call("session.close", sessionId=id)
        wait_until(lambda: ours() <= before)
    finally:
        gc.enable()
