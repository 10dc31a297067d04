"""Launch, idle and streaming figures of the real app: python bench/app.py"""

import json

from stage import App, report, stage

PART = """### Step {n}

The queue hands each **job** to one worker, which calls `claim()` and *then* works. A job that is claimed twice
is a bug, so the claim is a single conditional write.

1. Take the oldest job.
   - Skip those that are claimed.
2. Renew the claim while it runs.

```python
def claim_{n}(queue: Queue, worker: str) -> Job | None:
    for job in queue.oldest({n}):
        if queue.swap(job.id, owner=None, to=worker):
            return job
    return None
```

| Workers | Jobs | Retries |
|---|--:|--:|
| {n} | 40 | 1 |

"""
ESSAY = "".join(PART.format(n=number) for number in range(100))[:39_990].rpartition("\n\n###")[0] + "\n\nΩ\n"


def answer(request):
    said = json.dumps(request["messages"][1:])
    if request["model"] == "lane":
        return ESSAY.replace("Ω", "The end.")
    if "In lanes" not in said:
        return ESSAY if "An essay" in said else "Hello Δ\n"
    if "explore-1" not in said:
        return [("subagent", {"agent": "explore", "task": f"Area {n}", "expected_outcome": "x"}) for n in range(8)]
    return "Ω\n" if all(f"explore-{number} finished" in said for number in range(1, 9)) else "Waiting."


def streaming(app, model, prompt, label):
    before, _ = app.usage()
    app.type(f"{prompt}\r")
    p95, _ = app.echoes()
    lag = app.see("Ω") - model.last_chunk_due
    app.idle(0.5)
    cpu, memory = app.usage()
    figures = {"CPU, s": cpu - before, "last chunk to screen, ms": lag * 1000, "key echo p95, ms": p95}
    return {f"{label}: {name}": value for name, value in (figures | {"memory, MB": memory}).items()}


def measure():
    with stage() as scene, App(scene) as app:
        scene.model.answer = answer
        figures = {"launch to a key's echo, ms": app.first_echo() * 1000}
        app.type("Hello\r")
        app.see("Δ")
        arrived, size = scene.model.arrivals[0]
        figures |= {"launch to first request, ms": (arrived - app.launched) * 1000, "first request, bytes": size}
        app.idle(2)
        before, _ = app.usage()
        app.idle(5)
        figures["idle CPU, %"] = (app.usage()[0] - before) / 5 * 100
        figures |= streaming(app, scene.model, "An essay", "one 40 KB reply")
        return figures | streaming(app, scene.model, "In lanes", "eight lanes")


if __name__ == "__main__":
    report(measure)
