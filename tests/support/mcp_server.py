"""An MCP server for tests. Usage: mcp_server.py [MORE_TOOLS [http|sse FD]]

Over stdio it is written by hand, so that it starts at once and can misbehave. Over HTTP it is the SDK's.
"""

import base64
import io
import json
import os
import sys
from pathlib import Path

PAGE = 7
NAMES = ["echo", "env", "hang", "die", "fail", "flood", "mixed", "grow", "odd name/é", "odd name/è", "long" * 30]
ODD_SCHEMA = {"type": "object", "anyOf": [{"required": ["a"]}, {"required": ["b"]}]}


def table(name="box", *args, more=""):
    """The TOML that starts this server over stdio."""
    return f"[mcp.{name}]\ncommand = {json.dumps(sys.executable)}\nargs = {json.dumps([__file__, *args])}\n{more}\n"


def text(words):
    return {"type": "text", "text": words}


def mixed():
    from PIL import Image

    Image.new("RGB", (8, 8)).save(png := io.BytesIO(), "PNG")
    images = [base64.b64encode(png.getvalue()).decode(), base64.b64encode(png.getvalue()[:40]).decode(), "a"]
    content = [{"type": "image", "data": data, "mimeType": "image/jpeg"} for data in images]
    content.append({"type": "resource", "resource": {"uri": "box://note", "text": "embedded words"}})
    content.append({"type": "resource_link", "uri": "box://far", "name": "far"})
    return {"content": content, "structuredContent": {"total": 42}}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name, arguments, tools):
    match name:
        case "hang":
            Path(arguments["mark"]).touch()
            return None
        case "echo" if "save" in arguments:
            Path(arguments["save"]).write_text("saved")
        case "die":
            sys.exit("out of memory")
        case "fail":
            return {"content": [text("no such row")], "isError": True}
        case "mixed":
            return mixed()
        case "grow":
            tools.append({"name": "sprout", "inputSchema": {"type": "object"}})
            send(method="notifications/tools/list_changed")
        case "env":
            return {"content": [text(json.dumps({"pid": os.getpid(), "env": dict(os.environ)}))]}
        case "flood":
            return {"content": [text("x" * 1_000_000)]}
    return {"content": [text(f"{name} got {json.dumps(arguments)}")]}


def over_stdio(more):
    schema = {"type": "object", "properties": {"words": {"type": "string"}}}
    names = NAMES + [f"extra_{n}" for n in range(more)]
    tools = [{"name": name, "description": f"Does {name} well.", "inputSchema": schema} for name in names]
    tools.append({"name": "either", "inputSchema": ODD_SCHEMA})
    if os.environ.get("MALFORMED"):
        tools[1:1] = [{"name": "bare"}, {"name": "listy", "inputSchema": {"type": "array"}}]
    print("noise on stderr", file=sys.stderr)
    print("a banner that is not JSON")
    for message in map(json.loads, sys.stdin):
        params, result = message.get("params") or {}, None
        match message.get("method"):
            case "initialize":
                result = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "box", "version": "1"}}
                result["capabilities"] = {"tools": {"listChanged": True}, "resources": {}}
            case "tools/list":
                end = int(params.get("cursor", 0)) + PAGE
                result = {"tools": tools[end - PAGE : end]} | ({"nextCursor": str(end)} if end < len(tools) else {})
            case "tools/call":
                result = call(params["name"], params.get("arguments"), tools)
            case "resources/list":
                result = {"resources": [{"uri": "box://note", "name": "note"}]}
            case "resources/read":
                result = {"contents": [{"uri": params["uri"], "text": "the note's words"}]}
            case "notifications/cancelled":
                Path(os.environ["CANCELLED"]).touch()
            case _ if "id" in message:
                send(id=message["id"], error={"code": -32601, "message": "no such method"})
        if result:
            send(id=message["id"], result=result)


def over_http(kind, fd):
    import uvicorn
    from mcp.server import MCPServer
    from starlette.responses import Response

    server = MCPServer("web")

    @server.tool()
    def add(a: int, b: int) -> int:
        return a + b

    app = server.sse_app() if kind == "sse" else server.streamable_http_app()

    async def guarded(scope, receive, send):
        refused = scope["type"] == "http" and (b"authorization", b"Bearer web-token-123") not in scope["headers"]
        await (Response(status_code=401) if refused else app)(scope, receive, send)

    uvicorn.run(guarded, fd=fd, log_level="critical")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        over_http(sys.argv[2], int(sys.argv[3]))
    else:
        over_stdio(int(sys.argv[1]) if sys.argv[1:] else 0)
