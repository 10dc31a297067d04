"""Small specs, and the scripted replies that go with them."""

import json

from support.model import call

TABLE = "| Boat | Berth |\n|---|---|\n| Petrel | 4 |\n"
HAS_TABLE = {"check": "contains-table", "description": "Lists the boats", "columns": ["boat", "berth"]}
CUSTOM = {"check": "custom", "description": "Names every harbour fee"}


def boulder(name="Fleet", *criteria, sources=(), **more):
    stack = [{"type": "analysis", "source": source, "instruction": "Take the boats."} for source in sources]
    criteria = list(criteria or [HAS_TABLE])
    return {"name": name, "description": f"Goal of {name}", "criteria": criteria, "stack": stack} | more


def spec(*boulders, **more):
    fields = {"title": "Harbour", "layer": "documentation", "output": "out/doc.md", "maxRetries": 1}
    return fields | {"boulders": list(boulders or [boulder()])} | more


def save(harness, *boulders, **more):
    harness.repo.write({"spec.json": json.dumps(spec(*boulders, **more))})


def report(harness):
    return json.loads(harness.repo.read("out/doc-report.json"))


def verdict(passed, reason="Fine."):
    return call("submit_verdicts", verdicts=[{"criterion": 1, "pass": passed, "reason": reason}])


def brief(request):
    return "\n".join(message["content"] for message in request.body["messages"])
