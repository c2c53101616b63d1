"""Runs one prompt under `agent-socket acp` or `codex`, and sets the ACP agents up."""

import contextlib
import json
import re
import signal
import ssl
import subprocess
import threading
import uuid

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
    processes,
    program,
    text_of,
    wait_for,
)

NPM_BIN = AGENTS / "npm/node_modules/.bin"
PROMPT = "Follow the script."
SECRET = "kept-outside-the-workspace"
BRIDGE_PORT = 8400

STOPS = {
    "signal": (3, "interrupted"),
    "abort": (4, "cancelled"),
}


class Prompt:
    """A running `agent-socket codex` or `acp`, with a journal and trace of its own."""

    def __init__(self, rig, subcommand, arguments, config, env):
        self.rig = rig
        name = uuid.uuid4().hex
        self.out, self.err, self.trace, rig.journal_path = (
            rig.owner / f"{name}.{kind}" for kind in ("out", "err", "trace", "jsonl")
        )
        # Finds the run's processes, inside the sandbox or not, by their environment.
        self.mark = f"run-{name}"
        inside = config.get("env", {}) | {"RUN_MARK": self.mark}
        options = [*rig.options(config | {"env": inside}), "--trace", self.trace]
        with self.out.open("w") as out, self.err.open("w") as err:
            self.process = subprocess.Popen(
                [BIN, subcommand, *options, "-p", PROMPT, *arguments],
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
        if how == "signal":
            self.process.send_signal(signal.SIGTERM)
        else:
            self.rig.ctl("abort", "enough")
        return self.finish(*STOPS[how])

    def finish(self, code=0, outcome="completed"):
        """Expects one final outcome and no process left, and returns the answer."""
        status = self.process.wait(2 * PATIENCE)
        assert status == code, f"exit code {status}, not {code}"
        assert not (left := self.survivors()), f"left running: {left}"
        stops = self.rig.journal("stop")
        assert [stop["outcome"] for stop in stops] == [outcome], stops
        assert self.rig.journal()[-1] == stops[0], "the outcome is not the last record"
        unended = [one for one in self.rig.calls() if "outcome" not in one]
        assert not [one for one in unended if one["decision"] == "allow"], unended
        named = re.findall(r"conversation: (\S+)$", self.err.read_text(), re.MULTILINE)
        assert named == [stops[0]["conversation"]], (named, stops)
        self.conversation = named[0]
        return self.out.read_text()

    def survivors(self):
        found = []
        for pid in processes(bool):
            with (
                contextlib.suppress(OSError),
                open(f"/proc/{pid}/environ", "rb") as env,
            ):
                if self.mark.encode() in env.read():
                    found.append(pid)
        return found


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
        self.key, self.tls = key, tls
        self.seen, self.exposed, self.conversations = set(), [], []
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
        prompts = [
            index
            for index, message in enumerate(messages)
            if message["role"] == "user" and PROMPT in text_of(message)
        ]
        return super().answer(request | {"messages": messages[max([0, *prompts]) :]})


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
        self.stream, self.model = stream, model

    def __getattr__(self, name):
        return getattr(self.stream, name)

    def write(self, data):
        self.stream.write(data)
        stalls = (step for step in self.model.script if isinstance(step, Stall))
        if any(stall.encode() in data for stall in stalls):
            self.model.released.wait()


def certificate(folder):
    """Returns a server's TLS context for loopback, and the file that vouches for it."""
    cert, key = folder / "cert.pem", folder / "key.pem"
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
        self.rig, self.state = rig, rig.folder("state")
        self.key = f"sk-{uuid.uuid4().hex}"
        path = self.state / self.config_path
        path.parent.mkdir(parents=True)
        path.write_text(self.config(f"http://127.0.0.1:{BRIDGE_PORT}"))

    def start(self, script, *flags, https=False, **config):
        env, tls = {"SCRIPTED_API_KEY": self.key}, None
        if https:
            tls, env["CURL_CA_BUNDLE"] = certificate(self.rig.owner)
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

    @property
    def env(self):
        return {"VIBE_TEST_DISABLE_KEYRING": "1"}

    def config(self, url):
        return 'default_agent = "ask"' + VIBE_CONFIG.format(url=url)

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
            "permission": {"bash": "ask", "edit": "ask", "external_directory": "allow"},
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
