"""Vibe's real helper command lines, sent with no model: decoding, lanes and spares."""

import base64
import contextlib
import json
import os
import shlex
import signal
import subprocess
import zlib
from pathlib import Path

import pytest
from harness import AGENTS, FIXTURES, LATEST, environment_of, noise, processes, wait_for

NO_SHELL = {"on": "shell", "match": "*", "then": "deny", "reason": "No shell today."}
NOT_ZLIB = "bm90IHpsaWI="
LONG_WORKERS = 32


@pytest.fixture(scope="module")
def vibe():
    """Evaluates a function or a constant of the installed Vibe."""
    argv = [AGENTS / f"vibe-{LATEST}/bin/python", "-I", FIXTURES / "vibe_commands.py"]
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
        # The variable tells this server's spares from any other's.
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

    def bash_payload(self, command):
        request = {"command": command, "timeout_seconds": 300, "cwd": self.workspace}
        return self.vibe("encode_request", request | {"login_env": False})

    def bash(self, command):
        return self.line("bash", self.bash_payload(command))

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

    def spares(self):
        """This server's spares, and whether each is ready."""
        found = {}
        for pid in processes(is_spare):
            if self.mark in environment_of(pid):
                with contextlib.suppress(OSError):  # It may have ended.
                    found[pid] = is_asleep(pid)
        return found

    def ready_spares(self):
        """Waits until there are spares and all are ready, and returns their ids."""

        def ids_if_ready():
            spares = self.spares()
            return set(spares) if all(spares.values()) else None

        return wait_for(ids_if_ready, "a spare to be ready")

    def execute_warm(self, command):
        ready = self.ready_spares()
        result = self.server.execute(command)
        assert ready - set(self.spares()), "no spare was used"
        return result


def is_spare(argv):
    return argv[1:3] == ["-I", "-c"] and "agent-socket-spare" in " ".join(argv)


def stat(pid):
    """The fields of /proc/PID/stat after the name, which may itself hold a bracket."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def is_asleep(pid):
    state, *_ = stat(pid)
    return state == "S"


def parent_of(pid):
    _state, parent, *_ = stat(pid)
    return int(parent)


def ancestors(pid):
    while pid := parent_of(pid):
        yield pid


def assert_soft_refusal(result, reason):
    answer = json.loads(result["stdout"])
    assert result["exitCode"] == 0
    assert answer["ok"] is False
    assert reason in answer["error"]


def test_only_a_real_helper_call_is_refused_softly(rig, vibe):
    exception = {"on": "shell", "match": "echo allowed", "then": "allow"}
    helper = Helper(rig, vibe, rules=[exception, NO_SHELL]).install()
    assert helper.result(helper.bash("echo allowed"))["stdout"] == "allowed\n"

    real = helper.bash("touch made")
    assert_soft_refusal(helper.server.execute(real), "No shell today.")

    for plain in [
        "touch made",
        real.replace("import ", "import  ", 1),
        f"{real}; true",
    ]:
        result = helper.server.execute(plain, rig.workspace)
        assert result["exitCode"] == 1
        assert result["stdout"] == ""
        assert "No shell today." in result["stderr"]
    assert not (rig.workspace / "made").exists()


def test_a_look_alike_runs_and_is_journalled_as_the_plain_command_it_is(rig, vibe):
    helper = Helper(rig, vibe).install()
    real = helper.bash("echo inner")
    changed = real.replace("import ", "print(6 * 7); import ", 1)
    appended = f"{real}; echo outer"

    assert helper.result(real)["stdout"] == "inner\n"
    assert helper.server.execute(changed)["stdout"].startswith("42\n")
    assert helper.server.execute(appended)["stdout"].endswith("}outer\n")
    assert [(c["via"], c["target"]) for c in rig.calls() if c["op"] == "shell"] == [
        ("bash", "echo inner"),
        ("execute", changed),
        ("execute", appended),
    ]


def test_a_call_repeated_after_the_install_is_counted_once(rig, vibe):
    helper = Helper(rig, vibe, budget={"calls": 1})
    command = helper.bash("echo once")

    assert helper.server.execute(command)["exitCode"] == 87
    assert helper.install().result(command)["stdout"] == "once\n"
    assert [c["outcome"] for c in rig.calls() if c["op"] == "shell"] == ["retry", "ok"]
    assert helper.server.start(command).error()["code"] == -32002


def test_an_undecodable_payload_is_journalled_as_unknown(rig, vibe):
    helper = Helper(rig, vibe).install()
    result = helper.server.execute(helper.line("bash", NOT_ZLIB))

    assert "zlib.error" in result["stderr"]
    last = rig.calls()[-1]
    assert last["op"] == "unknown"
    assert last["decision"] == "allow"


def test_what_cannot_be_decoded_does_not_get_past_any_deny_rule(rig, vibe):
    rules = [{"on": "write", "match": "*.lock", "then": "deny"}]
    helper = Helper(rig, vibe, rules=rules).install()
    assert helper.result(helper.bash("echo decoded"))["stdout"] == "decoded\n"

    # The host has not seen this file being uploaded.
    unseen = rig.workspace / "request"
    unseen.write_text(helper.bash_payload("touch made"))

    for line in [("bash", NOT_ZLIB), ("bash", str(unseen), "--request-file")]:
        assert "Traceback" not in helper.server.execute(helper.line(*line))["stderr"]
        last = rig.calls()[-1]
        assert last["op"] == "unknown"
        assert last["outcome"] == "denied"
    assert list(rig.workspace.iterdir()) == [unseen]


def test_rules_see_through_a_chunked_upload(rig, vibe):
    rule = {
        "on": "shell",
        "match": "*; touch denied",
        "then": "deny",
        "reason": "Seen.",
    }
    helper = Helper(rig, vibe, rules=[rule]).install()

    def upload_touch(name):
        """Returns the command line that runs what was uploaded."""
        path = helper.upload(helper.bash_payload(f": {noise(100_000)}; touch {name}"))
        return helper.line("bash", path, "--request-file")

    denied = upload_touch("denied")
    allowed = upload_touch("allowed")

    assert_soft_refusal(helper.server.execute(denied), "Seen.")
    assert helper.result(allowed)["returncode"] == 0
    assert [path.name for path in rig.workspace.iterdir()] == ["allowed"]


def test_a_poll_and_a_read_are_answered_while_every_long_worker_is_busy(rig, vibe):
    (rig.workspace / "note").write_text("here\n")
    helper = Helper(rig, vibe).install()
    terminal = "a" * 24
    start = {"command": "cat", "cwd": helper.workspace, "env": {}, "shell": None}
    helper.result(helper.process("start", terminalId=terminal, **start))

    busy = rig.sleeper()
    for _ in range(LONG_WORKERS + 1):
        rig.enter_context(helper.server.start(busy, timeout=600).connection)
    busy.wait_started(LONG_WORKERS)

    cursors = {terminal: {"cursor": 0, "version": 0}}
    poll = helper.process("poll", processes=cursors, waitMs=1, maxBytes=1024)
    assert terminal in json.dumps(helper.result(poll))
    read = helper.file("read_file", path="note", offset=0, limit=10)
    assert helper.result(read)["result"]["content"] == "here\n"
    assert len(busy.pids()) == LONG_WORKERS


def test_warm_output_is_byte_for_byte_the_cold_output(rig, vibe):
    (rig.workspace / "note").write_text("é ✓\n")
    cold = Helper(rig, vibe, warmHelper=False).install()
    commands = [
        cold.bash(r"printf 'é\377\0'; echo oops >&2; exit 3"),
        cold.bash("pwd; umask; cat; env | sort; ls /proc/self/fd"),
        cold.bash("grep -E '^(Sig(Blk|Ign)|NoNewPrivs|CapEff)' /proc/self/status"),
        cold.bash("seq 200000"),
        cold.file("read_file", path="note", offset=0, limit=10),
        cold.file("read_file", path="missing", offset=0, limit=10),
        cold.command(
            "file", tool="read_file", arguments={"path": "note"}, policy={"cwd": "/"}
        ),
    ]
    expected = [cold.server.execute(command) for command in commands]
    assert [result["exitCode"] for result in expected] == [0] * 6 + [1]
    assert "Traceback" in expected[-1]["stderr"]
    assert not cold.spares()
    assert cold.server.stop() == 0

    warm = Helper(rig, vibe).install()
    warm.result(warm.bash("true"))
    assert [warm.execute_warm(command) for command in commands] == expected


def test_a_spare_exists_only_between_the_first_helper_call_and_shutdown(rig, vibe):
    helper = Helper(rig, vibe)
    assert helper.server.execute("true")["exitCode"] == 0
    assert not helper.spares()

    helper.install().result(helper.bash("true"))
    assert helper.ready_spares()
    assert helper.server.stop() == 0
    assert not helper.spares()


def test_a_warm_call_that_times_out_leaves_no_process(rig, vibe):
    helper = Helper(rig, vibe).install()
    sleeper = rig.sleeper()
    helper.result(helper.bash("true"))
    ready = helper.ready_spares()
    pending = helper.server.start(
        helper.bash(f"setsid {sleeper} & {sleeper}"), timeout=4
    )
    sleeper.wait_started(2)
    [used] = ready & set(ancestors(sleeper.pids()[0]))

    assert pending.error()["code"] == -32001
    assert not sleeper.pids()
    assert used not in helper.spares()


def test_a_call_whose_spare_was_killed_runs_cold_and_runs_once(rig, vibe):
    helper = Helper(rig, vibe).install()
    helper.result(helper.bash("true"))
    killed = helper.ready_spares()
    for pid in killed:
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not killed & set(helper.spares()), "the spare to die")

    assert helper.result(helper.bash("echo ran >>log; cat log"))["stdout"] == "ran\n"
    assert helper.execute_warm(helper.bash("true"))["exitCode"] == 0


def test_rules_see_the_path_behind_a_tilde(rig, vibe):
    rules = [{"on": "read", "match": "secret/*", "then": "deny", "reason": "Seen."}]
    helper = Helper(rig, vibe, rules=rules).install()

    def read(path):
        arguments = {"path": path, "offset": 0, "limit": None}
        policy = {"cwd": "/", "roots": [], "roots_are_a_boundary": False}
        request = {"tool": "read_file", "arguments": arguments, "policy": policy}
        payload = base64.urlsafe_b64encode(zlib.compress(json.dumps(request).encode()))
        return helper.server.execute(helper.line("file", payload.decode()))

    assert_soft_refusal(read("~/../workspace/secret/key"), "Seen.")

    read("~/../workspace/public/key")
    decisions = [one["decision"] for one in rig.calls() if one["op"] == "read"]
    assert decisions == ["deny", "allow"]


def test_a_spare_leaves_after_a_quiet_spell_and_the_next_call_runs_cold(rig, vibe):
    helper = Helper(rig, vibe).install()
    helper.result(helper.bash("true"))
    assert helper.ready_spares()
    wait_for(lambda: not helper.spares(), "the spare to leave")

    assert helper.result(helper.bash("echo cold"))["stdout"] == "cold\n"
    assert helper.ready_spares()
