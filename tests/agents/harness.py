"""A scripted model, a scratch machine, and ways to start and watch agent-socket."""

import base64
import contextlib
import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

AGENTS = Path(os.environ["AGENT_SOCKET_AGENTS"])
BIN = os.environ["AGENT_SOCKET_BIN"]
FIXTURES = Path(__file__).resolve().parent / "fixtures"
LATEST = "3.0.3"
PATIENCE = 120  # Seconds until a wait counts as a hang. No passing test spends them.

VIBE_CONFIG = """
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


def wait_for(condition, what):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def processes(matches):
    """The ids of the processes whose argument list satisfies `matches`."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # It may have ended.
            # Each argument ends with a NUL, so the last piece is empty.
            argv = os.fsdecode((folder / "cmdline").read_bytes()).split("\0")[:-1]
            if matches(argv):
                found.append(int(folder.name))
    return found


def environment_of(pid):
    """The `NAME=value` entries of a process. One that has ended has none."""
    try:
        return os.fsdecode(Path(f"/proc/{pid}/environ").read_bytes()).split("\0")
    except OSError:
        return []


class Sleeper:
    """A `sleep` command that no other shares, to be found from outside the sandbox."""

    def __init__(self):
        self.argv = ["sleep", f"600.{random.getrandbits(60)}"]

    def __str__(self):
        return " ".join(self.argv)

    def pids(self):
        return processes(lambda argv: argv == self.argv)

    def wait_started(self, count=1):
        wait_for(lambda: len(self.pids()) >= count, f"{count} of `{self}` to start")

    def wait_gone(self):
        wait_for(lambda: not self.pids(), f"`{self}` to end")

    def end(self):
        for pid in self.pids():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def noise(length):
    """Text that hardly compresses, so that Vibe has to upload it in chunks."""
    return base64.b64encode(random.Random(0).randbytes(length)).decode()[:length]


def call(label, tool, /, **arguments):
    """A tool call by the model. Its result appears as `Model.results[label]`."""
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"id": label, "type": "function", "function": function}


def bash(label, command, **arguments):
    return call(label, "bash", command=str(command), **arguments)


def program(label, body):
    return call(label, "run_typescript", code=f"async function main() {{ {body} }}")


def text_of(message):
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content)


class Endpoint(ThreadingHTTPServer):
    """An HTTP server on loopback, which serves until its `with` block ends."""

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class EventHandler(BaseHTTPRequestHandler):
    """Replies with server-sent events, and logs nothing."""

    def read_body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def send_events(self, events):
        with contextlib.suppress(ConnectionError):  # Some tests stop the agent.
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in events:
                self.wfile.write(f"data: {event}\n\n".encode())

    def log_message(self, *_):
        pass


class Model(Endpoint):
    """A streaming chat-completions endpoint on loopback that follows a script.

    Each step answers one turn. It is a `call`, a list of parallel calls, a text, an HTTP
    status, or a function that returns one of those when the turn comes. After the last
    step, and to a request that offers no tools, the answer is "done". A conversation
    whose first user message contains a key of `subagents` follows that script instead.
    """

    def __init__(self, script, subagents=None):
        self.script = script
        self.subagents = subagents or {}
        self.requests = []
        self.results = {}
        super().__init__(ModelHandler)

    def answer(self, request):
        """Returns the reply's delta and its finish reason, or None and a status."""
        self.requests.append(request)
        for message in request["messages"]:
            if message["role"] == "tool":
                self.results.setdefault(message["tool_call_id"], text_of(message))

        step = self.step_for(request)
        if callable(step):
            step = step()
        if isinstance(step, str):
            return {"content": step}, "stop"
        if isinstance(step, int):
            return None, step

        calls = step if isinstance(step, list) else [step]
        indexed = [{"index": index, **one} for index, one in enumerate(calls)]
        return {"tool_calls": indexed}, "tool_calls"

    def step_for(self, request):
        messages = request["messages"]
        script = self.script_for(messages)
        turns_taken = sum(message["role"] == "assistant" for message in messages)
        if turns_taken < len(script) and request.get("tools"):
            return script[turns_taken]
        return "done"

    def script_for(self, messages):
        prompts = [text_of(one) for one in messages if one["role"] == "user"]
        for key, script in self.subagents.items():
            if prompts and key in prompts[0]:
                return script
        return self.script


def completion_chunk(choice, **more):
    chunk = {
        "id": "1",
        "object": "chat.completion.chunk",
        "model": "scripted",
        "created": 0,
        "choices": [{"index": 0, **choice}],
    }
    return json.dumps(chunk | more)


class ModelHandler(EventHandler):
    def do_POST(self):
        body = self.read_body()
        if not self.path.endswith("/chat/completions"):
            self.send_error(404)
            return

        delta, reason = self.server.answer(json.loads(body))
        if delta is None:
            self.send_error(reason)
            return

        usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
        first = completion_chunk({"delta": {"role": "assistant", **delta}})
        last = completion_chunk({"delta": {}, "finish_reason": reason}, usage=usage)
        self.send_events([first, last, "[DONE]"])


class Pending:
    """A request that has been sent on a connection of its own."""

    def __init__(self, path, method, params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        self.connection = socket.socket(socket.AF_UNIX)
        self.connection.connect(str(path))
        self.connection.settimeout(PATIENCE)
        self.connection.sendall(json.dumps(request).encode() + b"\n")

    def reply(self):
        with self.connection, self.connection.makefile("rb") as lines:
            return json.loads(lines.readline())

    def result(self):
        reply = self.reply()
        assert "result" in reply, reply
        return reply["result"]

    def error(self):
        reply = self.reply()
        assert "error" in reply, reply
        return reply["error"]


class Server:
    """A running `agent-socket serve`, and a raw client of it."""

    def __init__(self, process, path):
        self.process = process
        self.path = path
        wait_for(lambda: path.exists() or process.poll() is not None, "the socket")
        assert process.poll() is None, "the server did not start"

        hello = {"protocolVersion": 2, "vibeVersion": LATEST}
        self.handshake = self.send("agent/initialize", **hello).result()

    def send(self, method, **params):
        return Pending(self.path, method, params)

    def start(self, command, cwd="/", timeout=PATIENCE):
        params = {"command": str(command), "cwd": str(cwd), "timeout": timeout}
        return self.send("sandbox/execute", **params)

    def execute(self, command, cwd="/"):
        return self.start(command, cwd).result()

    def start_tool(self, name, /, **arguments):
        ids = {"callbackId": "callback", "toolCallId": "call"}
        return self.send("tools/call", name=name, input=arguments, **ids)

    def tool(self, name, /, **arguments):
        return self.start_tool(name, **arguments).result()

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE)


class Run:
    """A running Vibe, with the model that it talks to."""

    def __init__(self, process, model, output):
        self.process = process
        self.model = model
        self.output = output

    def wait(self):
        return self.process.wait(2 * PATIENCE)

    def finish(self):
        """Expects a clean end, and returns what the model was told."""
        assert self.wait() == 0
        assert self.export()["exit_code"] == 0
        return self.model.results

    def aborted(self):
        """Expects an abort, and returns the message that Vibe exported."""
        assert self.wait() == 4
        assert self.export()["exit_code"] == 4
        return self.export()["error"]["message"]

    def export(self):
        return json.loads((self.output / "export.json").read_text())


def command_tool(name, **declaration):
    """Declares one of the tools in fixtures/shop_tool.py."""
    command = [sys.executable, "-I", str(FIXTURES / "shop_tool.py"), name]
    return {
        "namespace": "shop",
        "name": name,
        "description": f"The shop's {name}.",
        "inputSchema": {"type": "object"},
        "command": command,
        **declaration,
    }


def set_up_vibe(home, model):
    """Writes a config that points Vibe at `model`, and returns Vibe's variables."""
    (home / "config.toml").write_text(VIBE_CONFIG.format(url=model.url))
    return {
        "VIBE_HOME": str(home),
        "SCRIPTED_API_KEY": "dummy",
        "VIBE_TEST_DISABLE_KEYRING": "1",
    }


class Rig(contextlib.ExitStack):
    """A scratch home and workspace. What is started through it ends with it."""

    def __init__(self):
        super().__init__()
        # Not pytest's tmp_path, which can be too long for a socket.
        scratch = tempfile.TemporaryDirectory(prefix="rig-", dir="/tmp")
        self.root = Path(self.enter_context(scratch)).resolve()
        self.workspace = self.folder("workspace")
        self.owner = self.folder("owner")
        self.journal_path = self.owner / "journal.jsonl"
        self.control = self.owner / "control.sock"
        self.env = {
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "HOME": str(self.folder("home")),
            "TMPDIR": str(self.folder("tmp")),
        }

    def folder(self, name):
        path = self.root / name
        path.mkdir(mode=0o700, exist_ok=True)
        return path

    def sleeper(self):
        sleeper = Sleeper()
        self.callback(sleeper.end)
        return sleeper

    def spawn(self, *argv, **env):
        """Starts a program. pytest shows what it printed if the test fails."""
        process = subprocess.Popen(
            argv,
            cwd=self.folder("cwd"),
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.callback(end, process)
        return process

    def options(self, config):
        """Writes the config file, and returns the flags that go with it."""
        defaults = {"workspace": str(self.workspace), "journal": str(self.journal_path)}
        is_tools_only = "workspace" in config and config["workspace"] is None
        is_remote = "via" in config
        if not is_tools_only and not is_remote:
            defaults["isolation"] = "full"

        path = self.owner / "config.json"
        path.write_text(json.dumps(defaults | config))
        return ["--config", path, "--control", self.control]

    def serve(self, **config):
        path = self.owner / "agent.sock"
        process = self.spawn(BIN, "serve", *self.options(config), "--socket", path)
        return Server(process, path)

    def run(self, script, *, version=LATEST, subagents=None, flags=(), **config):
        """Starts Vibe under `agent-socket run`."""
        launcher = [BIN, "run", *self.options(config), *flags, "--"]
        return self.start_vibe(Model(script, subagents), version, launcher=launcher)

    def connect(self, server, script):
        """Starts Vibe on its own, against a server that is already running."""
        flags = ["--agent-socket", server.path]
        return self.start_vibe(Model(script), LATEST, flags=flags)

    def start_vibe(self, model, version, *, launcher=(), flags=()):
        self.enter_context(model)
        home = Path(tempfile.mkdtemp(prefix="vibe-", dir=self.root))
        output = home / "output"

        vibe = AGENTS / f"vibe-{version}/bin/vibe"
        argv = [vibe, "-p", "Go.", "--auto-approve", "--output-dir", output, *flags]
        process = self.spawn(*launcher, *argv, **set_up_vibe(home, model))
        return Run(process, model, output)

    def ctl(self, *words):
        argv = [BIN, "ctl", "--control", self.control, *words]
        return subprocess.check_output(argv, env=self.env, text=True, timeout=PATIENCE)

    def journal(self, kind=None):
        """The records that are complete so far. A missing journal is an error."""
        *whole_lines, _unfinished = self.journal_path.read_text().split("\n")
        records = [json.loads(line) for line in whole_lines]
        if kind is None:
            return records
        return [record for record in records if record["type"] == kind]

    def calls(self):
        """Each `call` record, merged with its `end` once it has one."""
        ends = {record["call"]: record for record in self.journal("end")}
        return [ends.get(one["call"], {}) | one for one in self.journal("call")]


def end(process):
    """Stops a process that a test started. One that has to be killed fails the test."""
    process.terminate()
    try:
        process.wait(20)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        raise
