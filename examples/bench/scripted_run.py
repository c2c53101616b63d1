"""Runs the real Vibe once against a scripted model, and prints its times as JSON.

Vibe calls home by default, so this refuses to run where there is any network but
loopback. `vibe_run.rs` starts it in such a place, with a scratch home.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

REPEATS = 10
READS_AT_ONCE = 4
NOTES = "notes.txt"
PATIENCE_SECONDS = 600

CONFIG = """
active_model = "scripted"
enable_telemetry = false
enable_otel = false
enable_update_checks = false
enable_auto_update = false
enable_notifications = false
enable_connectors = false
api_retry_max_elapsed_time = 1
vibe_base_url = "{url}"
console_base_url = "{url}"
vibe_code_sessions_base_url = "{url}"
[experiments]
enable = false
api_host = "{url}"
[session_logging]
generate_titles = false
[[providers]]
name = "scripted"
api_base = "{url}/v1"
api_key_env_var = "SCRIPTED_API_KEY"
[[models]]
name = "scripted"
provider = "scripted"
alias = "scripted"
max_context_length = 1000000
"""


@dataclass
class Call:
    """A tool call by the model. Only a right result holds `expected`."""

    id: str
    tool: str
    arguments: Json
    expected: str


def mark(version: int) -> str:
    return f"version-{version:02}"


def notes(version: int) -> str:
    return f"{mark(version)}\n" + "a line\n" * 99


def script() -> list[list[Call]]:
    """The calls of each of the model's turns."""
    content = {"path": NOTES, "content": notes(0)}
    steps = [[Call("write", "write_file", content, "bytes_written")]]

    for version in range(REPEATS):
        steps.append([Call(f"ls-{version}", "bash", {"command": "ls"}, NOTES)])

        reads = []
        for number in range(READS_AT_ONCE):
            label = f"read-{version}-{number}"
            reads.append(Call(label, "read_file", {"path": NOTES}, mark(version)))
        steps.append(reads)

        change = {
            "file_path": NOTES,
            "old_string": mark(version),
            "new_string": mark(version + 1),
        }
        steps.append([Call(f"edit-{version}", "edit", change, "lines_changed")])
    return steps


def chunk(delta: Json, finish_reason: str | None) -> str:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    head = {"id": "1", "object": "chat.completion.chunk", "model": "scripted"}
    return json.dumps(head | {"created": 0, "choices": [choice], "usage": usage})


def reply_with(calls: list[Call]) -> bytes:
    """The server-sent events of one turn. A turn without calls ends the run."""
    tool_calls = []
    for index, call in enumerate(calls):
        function = {"name": call.tool, "arguments": json.dumps(call.arguments)}
        head = {"index": index, "id": call.id, "type": "function"}
        tool_calls.append(head | {"function": function})

    if calls:
        first = chunk({"role": "assistant", "tool_calls": tool_calls}, None)
        last = chunk({}, "tool_calls")
    else:
        first = chunk({"role": "assistant", "content": "done"}, None)
        last = chunk({}, "stop")
    return f"data: {first}\n\ndata: {last}\n\ndata: [DONE]\n\n".encode()


class Model(HTTPServer):
    """Answers each request with the script's next step, and notes the times."""

    def __init__(self, steps: list[list[Call]]) -> None:
        super().__init__(("127.0.0.1", 0), ModelHandler)
        self.replies = [reply_with(calls) for calls in [*steps, []]]
        self.asked_at: list[float] = []
        self.replied_at: list[float] = []
        self.last_request = b""

    def seconds_in_tools(self) -> float:
        waits = zip(self.replied_at[:-1], self.asked_at[1:], strict=True)
        return sum(asked - replied for replied, asked in waits)


class ModelHandler(BaseHTTPRequestHandler):
    server: Model
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        arrival = time.monotonic()
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.path.endswith("/chat/completions"):
            self.send_error(404)
            return

        model = self.server
        reply = model.replies[len(model.asked_at)]
        model.asked_at.append(arrival)
        model.last_request = body

        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        model.replied_at.append(time.monotonic())
        self.wfile.write(reply)

    def log_message(self, format: str, *args: object) -> None:
        pass


def check(model: Model, steps: list[list[Call]], workspace: Path) -> None:
    """Exits unless every call has done its work."""
    if len(model.asked_at) != len(model.replies):
        sys.exit(f"Vibe took {len(model.asked_at)} of {len(model.replies)} turns")

    # The last request holds the whole conversation.
    results = {}
    for message in json.loads(model.last_request)["messages"]:
        if message["role"] == "tool":
            results[message["tool_call_id"]] = str(message["content"])

    for calls in steps:
        for call in calls:
            result = results.get(call.id, "nothing")
            if call.expected not in result:
                sys.exit(f"{call.id} lacks {call.expected!r}: it gave {result}")

    if (workspace / NOTES).read_text() != notes(REPEATS):
        sys.exit(f"{NOTES} lacks its edits")


def run_vibe(vibe: str, flags: list[str], cwd: Path, model: Model) -> float:
    """Returns the seconds from Vibe's start to its exit."""
    home = Path.home() / "vibe"
    home.mkdir()
    url = f"http://127.0.0.1:{model.server_port}"
    (home / "config.toml").write_text(CONFIG.format(url=url))
    variables = {
        "VIBE_HOME": str(home),
        "SCRIPTED_API_KEY": "dummy",
        "VIBE_TEST_DISABLE_KEYRING": "1",
    }

    start = time.monotonic()
    subprocess.run(
        [vibe, "-p", "Go.", "--auto-approve", *flags],
        cwd=cwd,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        timeout=PATIENCE_SECONDS,
        check=True,
    )
    return time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vibe", required=True, metavar="PATH")
    parser.add_argument("--workspace", required=True, metavar="DIR", type=Path)
    parser.add_argument("--socket", metavar="PATH")
    args = parser.parse_args()

    interfaces = [name for _index, name in socket.if_nameindex()]
    if interfaces != ["lo"]:
        sys.exit(f"Vibe must have no network but loopback, and here are {interfaces}")

    steps = script()
    model = Model(steps)
    threading.Thread(target=model.serve_forever, daemon=True).start()

    if args.socket:
        # Away from the workspace, so that only the server can do the work.
        flags = ["--agent-socket", args.socket]
        whole = run_vibe(args.vibe, flags, Path.cwd(), model)
    else:
        whole = run_vibe(args.vibe, [], args.workspace, model)

    check(model, steps, args.workspace)
    in_tools = model.seconds_in_tools()
    print(json.dumps({"tools_millis": 1000 * in_tools, "whole_millis": 1000 * whole}))


if __name__ == "__main__":
    main()
