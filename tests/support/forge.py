"""Stands in for `gh` and `glab`, under either name. It keeps its requests in a file beside itself."""

import json
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

program, (_, action, *words) = Path(sys.argv[0]), sys.argv[1:]
store = program.with_name("forge.json")
state = json.loads(store.read_text())
state["calls"].append([program.name, *sys.argv[1:]])
given = dict(pairwise(words))
body = sys.stdin.read() if given.get("--body-file") == "-" else given.get("--description")
branch = given.get("--head") or given.get("--source-branch")

if complaint := state["complaints"].get(action):
    sys.exit(complaint)
if action == "list":
    found = [request for request in state["requests"] if request["branch"] == branch]
    names = {"url": "web_url", "body": "description", "isDraft": "draft"} if program.name == "glab" else {}
    print(json.dumps([{names.get(key, key): value for key, value in request.items()} for request in found]))
elif action == "create":
    number = len(state["requests"]) + 1
    request = {
        "iid": number,
        "url": f"https://forge.example/pull/{number}",
        "branch": branch or subprocess.check_output(["git", "branch", "--show-current"], text=True).strip(),
        "target": given.get("--base") or given["--target-branch"],
        "title": given["--title"],
        "body": body,
        "isDraft": "--draft" in words,
    }
    state["requests"].append(request)
    print(request["url"])
else:
    [request] = [request for request in state["requests"] if words[0] in (request["url"], str(request["iid"]))]
    if body is None:
        request["isDraft"] = "--undo" in words or "--draft" in words
    else:
        request["body"] = body
store.write_text(json.dumps(state))
