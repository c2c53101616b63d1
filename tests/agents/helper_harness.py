"""Vibe's real helper command lines, and a server to send them to with no model."""

import contextlib
import json
import shlex
import subprocess

from harness import AGENTS, FIXTURES


@contextlib.contextmanager
def installed_vibe(version):
    """Gives a function that evaluates a function or a constant of that Vibe."""
    argv = [AGENTS / f"vibe-{version}/bin/python", "-I", FIXTURES / "vibe_commands.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, env={}, text=True, **pipes) as process:

        def evaluate(name, *arguments):
            print(json.dumps([name, arguments]), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield evaluate


class Helper:
    """A server, and the command lines that Vibe would send to it."""

    def __init__(self, rig, vibe, **config):
        self.vibe = vibe
        self.workspace = str(rig.workspace)
        # The variable tells this server's processes from any other's.
        self.server = rig.serve(env={"RIG": str(rig.root)}, **config)
        self.mark = f"RIG={rig.root}"
        self.python = self.server.handshake["python"]

    def install(self):
        installed = self.server.execute(self.vibe("materialize_command", self.python))
        assert installed["exitCode"] == 0, installed
        return self

    def line(self, operation, argument, option="--request-base64"):
        return self.vibe("helper_command", self.python, operation, option, argument)

    def command(self, operation, /, **request):
        return self.line(operation, self.vibe("encode_request", request))

    def bash_payload(self, command, **fields):
        request = {"command": command, "timeout_seconds": 300, "cwd": self.workspace}
        return self.vibe("encode_request", request | {"login_env": False} | fields)

    def bash(self, command, **fields):
        return self.line("bash", self.bash_payload(command, **fields))

    def file(self, tool, **arguments):
        policy = {"cwd": self.workspace, "roots": [], "roots_are_a_boundary": False}
        return self.command("file", tool=tool, arguments=arguments, policy=policy)

    def process(self, operation, **payload):
        ids = {"sessionId": "test", "owner": "0" * 32}
        return self.command("process", operation=operation, payload=payload, **ids)

    def upload(self, payload):
        """Sends `payload` in chunks, and returns the path of the request file."""

        def run(script, *words):
            argv = [self.python, "-I", "-c", self.vibe(script), *words]
            result = self.server.execute(shlex.join(argv))
            assert result["exitCode"] == 0, result
            return result["stdout"]

        size = self.vibe("REQUEST_CHUNK_BYTES")
        assert len(payload) > size
        path = run("_CREATE_REQUEST_FILE", payload[:size])
        for start in range(size, len(payload), size):
            run("_APPEND_REQUEST_CHUNK", path, payload[start : start + size])
        return path

    def result(self, command):
        answer = json.loads(self.server.execute(command)["stdout"])
        assert answer["ok"], answer
        return answer["result"]
