"""One round of the fault test: a busy turn, a strike at a seeded point, and a look at what is left."""

import contextlib
import itertools
import json
import multiprocessing
import os
import random
import resource
import signal
import sys
import time

import psutil

from support.harness import KEY, Harness, delegate, intent, wait_until, write
from support.model import Cut, Garbled, call

STRIKES = ("kill", "torn log", "full disk", "dropped stream", "garbled stream")
STEPS = {"message_delivered", "replied", "tool_started", "tool_finished", "lane_started"}
EVENTS, REQUESTS = 140, 16  # about how many the turn has
BODY = "".join(f"line {number}\n" for number in range(4000))
WHOLE = {
    "a.txt": {BODY, BODY.replace("line 7\n", "seven\n")},
    "b.txt": {BODY, BODY.replace("line 9\n", "nine\n")},
    "new.txt": {BODY},
}

# Each run is a fresh process, forked with the imports done.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["support.faults", "sisyphus_tui.headless.turn", "httpx2", "git"])


def _sisyphus(args, cwd, env, pipe, prepare):
    from sisyphus_tui.cli import main

    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    os.dup2(pipe.fileno(), 1)
    sys.stdout = os.fdopen(1, "w", closefd=False)  # the inherited object may take it for a file that can seek
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    if prepare:
        prepare()
    sys.exit(main(args))


def run(harness, args, prepare=None):
    """Starts a command, and gives its process and its output. `prepare` is called in that process."""
    env = {"PATH": os.environ["PATH"], "HOME": str(harness.root), "SISYPHUS_HOME": str(harness.home)}
    env |= {"TEST_MODEL_KEY": KEY, "FAULT_ROUND": str(harness.root), "TMPDIR": str(harness.root / "tmp")}
    ours, theirs = _processes.Pipe(duplex=False)
    child = _processes.Process(target=_sisyphus, args=(args, harness.repo.path, env, theirs, prepare))
    child.start()
    theirs.close()
    with ours:
        return child, os.fdopen(os.dup(ours.fileno()), "rb")


def _run(harness, args, on_event=lambda child, number: None):
    """Gives the exit code and the events that were shown."""
    child, lines = run(harness, ["exec", "--json", *args])
    shown = []
    with lines:
        for line in lines:
            if line.endswith(b"\n"):
                shown.append(json.loads(line))
                on_event(child, sum(bool(event.get("seq")) for event in shown))
    child.join()
    return child.exitcode, shown


def script_turn(harness, rng, spoil):
    requests, commands, spoilt = itertools.count(1), itertools.count(1), rng.randint(1, REQUESTS)

    def command(tail=""):
        return call("bash", command=f"echo {next(commands)} >> runs.log; sleep 0.05 {tail}")

    def play(name, *replies):
        """A spoilt reply is sent again, as a model would."""
        waiting = list(replies)

        def answer(request):
            reply = waiting[0](request) if waiting and callable(waiting[0]) else (waiting or ["Done."])[0]
            if spoil and next(requests) == spoilt:
                return spoil(reply)
            if reply != "Waiting.":
                del waiting[:1]
            return reply

        harness.script(name, then=answer)

    def once_both_ended(request):
        ended = "implementer-1 finished" in request.text and "general-1 finished" in request.text
        return [call("complete_step", id=id) for id in "12"] if ended else "Waiting."

    def change(name, old, new):
        return [call("read", path=name, limit=10), call("edit", path=name, old=old, new=new)]

    steps = [{"id": "1", "title": "A", "check": "grep -q seven a.txt"}, {"id": "2", "title": "B"}]
    lanes = [delegate("implementer", step="1"), delegate("general", step="2", isolated=rng.random() < 0.5)]
    opening = [intent(), delegate("explore"), call("start_plan", request="Change both.")]
    play("main", opening, call("submit_plan", title="T", steps=steps), [command(), *lanes], once_both_ended)
    play("explore", call("grep", pattern="line 7$"))
    play("metis")
    play("momus", call("submit_review", verdict="PASS"))
    play("implementer", change("a.txt", "line 7\n", "seven\n"), [command("; setsid sleep 600 &"), command()])
    play("general", change("b.txt", "line 9\n", "nine\n"), write("new.txt", BODY))
    (harness.root / "tmp").mkdir()
    harness.repo.commit({"a.txt": BODY, "b.txt": BODY})
    harness.config = '[checks]\ntests = "grep -q nine b.txt"'
    harness.options()


def survivors(harness):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("FAULT_ROUND") == str(harness.root):
                found.append(process)
    return found


def strike_once(root, seed):
    """Raises AssertionError where anything was lost. Gives the kind of strike, and whether it cut the turn short."""
    rng, strike = random.Random(seed), STRIKES[seed % len(STRIKES)]
    harness = Harness(root, root / "home")
    try:
        script_turn(harness, rng, {"dropped stream": Cut, "garbled stream": Garbled}.get(strike))
        moment, struck = rng.randint(5, EVENTS), []

        def on_event(child, number):
            if number >= moment and not struck and "stream" not in strike:
                struck.append(number)
                time.sleep(rng.uniform(0, 0.04))
                with contextlib.suppress(ProcessLookupError):
                    if strike == "full disk":  # every write past this size fails, in any file
                        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (rng.randrange(40_000),) * 2)
                    else:
                        os.kill(child.pid, signal.SIGKILL)

        mode = rng.choice(["workspace", "full"])
        code, shown = _run(harness, ["--approve-plan", "--permissions", mode, "THE-REQUEST"], on_event)
        wait_until(lambda: not survivors(harness))
        if "stream" in strike:
            assert shown[-1]["status"] == "verified", shown[-1]
        if strike == "full disk":
            assert shown[-1]["type"] == "result", shown[-1]
        check_what_is_left(harness, rng, strike, shown)
        return strike, code != 0
    finally:
        for process in survivors(harness):
            process.kill()
        harness.model.close()


def check_what_is_left(harness, rng, strike, shown):
    [log] = harness.home.glob("data/sessions/*/*.jsonl")
    if strike == "torn log":
        line = log.read_bytes().splitlines()[-1]
        log.write_bytes(log.read_bytes() + line[: rng.randrange(1, len(line))])
    runs = harness.repo.path / "runs.log"
    ran = runs.read_text().split() if runs.exists() else []

    for name in ("main", "implementer", "general"):
        harness.script(name, then="Back.")
    code, resumed = _run(harness, ["--continue", "Go on."])
    assert resumed[-1]["text"] == "Back." and "THE-REQUEST" in harness.asked()[-1].text, (code, resumed[-1])
    assert not harness.model.faults, harness.model.faults

    logged = [json.loads(line) for line in log.read_text().splitlines()]
    # While the disk is full, what is no step is still shown, so that the user learns why work has stopped.
    owed = [event for event in shown if event.get("seq") and (strike != "full disk" or event["type"] in STEPS)]
    assert not [event for event in owed if event not in logged]
    assert len(ran) == len(set(ran)) and ran == (runs.read_text().split() if runs.exists() else [])
    for path in harness.repo.path.iterdir():
        if path.name not in (".git", "README.md", "runs.log"):
            assert path.name in WHOLE and path.read_text() in WHOLE[path.name], path.name
    wait_until(lambda: not survivors(harness))
