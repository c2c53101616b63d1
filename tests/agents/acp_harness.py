"""Runs one prompt under `agent-socket acp` or `codex`, and sets the ACP agents up."""

import json
import re
import signal
import ssl
import subprocess
import threading
import uuid
from typing import NamedTuple

from harness import (
    AGENTS,
    BIN,
    LATEST,
    PATIENCE,
    VIBE_CONFIG,
    Model,
    ModelHandler,
    call,
    end,
    environment_of,
    processes,
    program,
    text_of,
    wait_for,
)

NPM_BIN = AGENTS / "npm/node_modules/.bin"
PROMPT = "Follow the script."
SECRET = "kept-outside-the-workspace"
BRIDGE_PORT = 8400


class Ending(NamedTuple):
    exit_code: int
    outcome: str


STOPS = {
    "signal": Ending(3, "interrupted"),
    "abort": Ending(4, "cancelled"),
}


class Prompt:
    """A running `agent-socket codex` or `acp`, with a journal and trace of its own."""

    def __init__(self, rig, subcommand, arguments, config, env):
        self.rig = rig
        name = uuid.uuid4().hex
        self.out = rig.owner / f"{name}.out"
        self.err = rig.owner / f"{name}.err"
        self.trace = rig.owner / f"{name}.trace"
        rig.journal_path = rig.owner / f"{name}.jsonl"

        # Finds the run's processes, inside the sandbox or not, by their environment.
        self.mark = f"run-{name}"
        inside = config.get("env", {}) | {"RUN_MARK": self.mark}
        options = [*rig.options(config | {"env": inside}), "--trace", self.trace]

        if "--keep" not in arguments:
            options += ["-p", PROMPT]

        with self.out.open("w") as out, self.err.open("w") as err:
            self.process = subprocess.Popen(
                [BIN, subcommand, *options, *arguments],
                cwd=rig.folder("cwd"),
                env=rig.env | env | {"RUN_MARK": self.mark},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        rig.callback(lambda: print(self.err.read_text()))
        rig.callback(end, self.process)

    def wait_until(self, condition, what):
        wait_for(lambda: condition() or self.process.poll() is not None, what)
        assert condition(), f"the run ended before {what}"

    def traced(self):
        return self.trace.read_text() if self.trace.exists() else ""

    def stop(self, how):
        """Stops the run in one of the ways in STOPS, and expects its outcome."""
        # `finish` looks for processes in the same way, and must not be blind.
        assert len(self.running_processes()) > 1, "the agent's processes are not seen"

        if how == "signal":
            self.process.send_signal(signal.SIGTERM)
        else:
            self.rig.ctl("abort", "enough")
        return self.finish(*STOPS[how])

    def finish(self, code=0, outcome="completed"):
        """Expects one final outcome and no process left, and returns the answer."""
        status = self.process.wait(2 * PATIENCE)
        assert status == code, f"exit code {status}, not {code}"
        left = self.running_processes()
        assert not left, f"left running: {left}"

        [stop] = self.rig.journal("stop")
        assert stop["outcome"] == outcome, stop
        assert self.rig.journal()[-1] == stop, "the outcome is not the last record"
        for one in self.rig.calls():
            if one["decision"] == "allow":
                assert "outcome" in one, f"this call has no end: {one}"

        named = re.findall(r"conversation: (\S+)$", self.err.read_text(), re.MULTILINE)
        assert named == [stop["conversation"]], (named, stop)
        self.conversation = stop["conversation"]
        return self.out.read_text()

    def finish_over_budget(self):
        self.finish(*STOPS["abort"])
        [abort] = self.rig.journal("abort")
        assert abort["by"] == "budget", abort

    def running_processes(self):
        everyone = processes(lambda _argv: True)
        return [pid for pid in everyone if self.mark in " ".join(environment_of(pid))]


def decisions(rig, op, fragment):
    """What the gate decided about the calls whose target contains `fragment`."""
    calls = (one for one in rig.calls() if one["op"] == op)
    return {one["decision"] for one in calls if fragment in one["target"]}


def deny(on, pattern):
    return {"on": on, "match": pattern, "then": "deny", "reason": "Not on my watch."}


def secret_file(rig):
    path = rig.owner / "secret.txt"
    path.write_text(SECRET)
    return path


class Stall(str):
    """A step of a script: text that is streamed in a reply that never ends."""

    __slots__ = ()


class Upstream(Model):
    """The model behind the bridge. Its script starts at the latest prompt."""

    def __init__(self, script, key, tls):
        self.key = key
        self.tls = tls
        self.seen = set()  # The path and the Authorization header of each request.
        self.exposed = []  # The processes that had the key among their arguments.
        self.conversations = []
        self.released = threading.Event()
        super().__init__(script)
        self.RequestHandlerClass = UpstreamHandler
        if tls:
            self.url = self.url.replace("http:", "https:")

    def __exit__(self, *error):
        self.released.set()
        super().__exit__(*error)

    def get_request(self):
        connection, address = super().get_request()
        if self.tls:
            connection = self.tls.wrap_socket(connection, server_side=True)
        return connection, address

    def answer(self, request):
        messages = request["messages"]
        if request.get("tools"):
            self.conversations.append(json.dumps(messages))

        latest_prompt = 0
        for index, message in enumerate(messages):
            if message["role"] == "user" and PROMPT in text_of(message):
                latest_prompt = index
        return super().answer(request | {"messages": messages[latest_prompt:]})


class UpstreamHandler(ModelHandler):
    def do_POST(self):
        model = self.server
        model.seen.add((self.path, self.headers["Authorization"]))
        model.exposed += processes(lambda argv: model.key in " ".join(argv))
        self.wfile = Staller(self.wfile, model)
        super().do_POST()


class Staller:
    """Passes a reply on, and holds back whatever follows the text of a `Stall`."""

    def __init__(self, stream, model):
        self.stream = stream
        self.model = model

    def __getattr__(self, name):
        return getattr(self.stream, name)

    def write(self, data):
        self.stream.write(data)
        stalls = (step for step in self.model.script if isinstance(step, Stall))
        if any(stall.encode() in data for stall in stalls):
            self.model.released.wait()


def certificate(folder):
    """Returns a server's TLS context for loopback, and the file that vouches for it."""
    cert = folder / "cert.pem"
    key = folder / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=upstream"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    argv = [*request.split(), *names, "-keyout", key, "-out", cert]
    subprocess.run(argv, check=True, capture_output=True)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    return context, cert


class Agent:
    """An ACP agent whose only way to its model is the bridge."""

    def __init__(self, rig):
        self.rig = rig
        self.state = rig.folder("state")
        self.key = f"sk-{uuid.uuid4().hex}"

        path = self.state / self.config_path
        path.parent.mkdir(parents=True)
        path.write_text(self.config(f"http://127.0.0.1:{BRIDGE_PORT}"))

    def start(self, script, *flags, https=False, **config):
        env = {"SCRIPTED_API_KEY": self.key}
        tls = None
        if https:
            tls, authority = certificate(self.rig.owner)
            env["CURL_CA_BUNDLE"] = authority
        self.model = self.rig.enter_context(Upstream(script, self.key, tls))

        bridge = {
            "port": BRIDGE_PORT,
            "upstream": f"{self.model.url}/base",
            "keyEnv": "SCRIPTED_API_KEY",
        }
        config |= {"modelBridge": bridge, "env": self.env}
        arguments = [*flags, "--state", self.state, "--", *self.argv]
        return Prompt(self.rig, "acp", arguments, config, env)


class Vibe(Agent):
    argv = (AGENTS / f"vibe-{LATEST}/bin/vibe-acp",)
    config_path = ".vibe/config.toml"
    mode = "ask"

    @property
    def env(self):
        return {"VIBE_TEST_DISABLE_KEYRING": "1"}

    def config(self, url):
        return f'default_agent = "{self.mode}"' + VIBE_CONFIG.format(url=url)

    def shell(self, label, command):
        return call(label, "bash", command=str(command))

    def read(self, label, path):
        return call(label, "read_file", path=str(path))

    def write(self, label, path, content):
        return call(label, "write_file", path=str(path), content=content)

    def tool(self, label, name, **arguments):
        return program(label, f"return tools.mcp_host.{name}({json.dumps(arguments)});")


class OpenCode(Agent):
    argv = (NPM_BIN / "opencode", "acp")
    config_path = ".config/opencode/opencode.json"
    permission = {  # noqa: RUF012
        "bash": "ask",
        "edit": "ask",
        "task": "deny",
        "external_directory": "allow",
    }

    @property
    def env(self):
        off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        quiet = {f"OPENCODE_DISABLE_{name}": "1" for name in off}
        return quiet | {"OPENCODE_PURE": "1", "npm_config_offline": "true"}

    def config(self, url):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "models": {"scripted": {}},
            "options": {"baseURL": f"{url}/v1", "apiKey": "{env:SCRIPTED_API_KEY}"},
        }
        config = {
            "share": "disabled",
            "snapshot": False,
            "lsp": False,
            "formatter": False,
            "model": "mock/scripted",
            "small_model": "mock/scripted",
            "enabled_providers": ["mock"],
            "provider": {"mock": provider},
            "permission": self.permission,
        }
        return json.dumps(config)

    def shell(self, label, command):
        return call(label, "bash", command=str(command), description=label)

    def read(self, label, path):
        return call(label, "read", filePath=str(path))

    def write(self, label, path, content):
        return call(label, "write", filePath=str(path), content=content)

    def tool(self, label, name, **arguments):
        return call(label, f"host_{name}", **arguments)
