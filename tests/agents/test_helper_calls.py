"""Vibe's real helper command lines, sent with no model: decoding and lanes."""

import base64
import json
import zlib

import pytest
from harness import LATEST, noise
from helper_harness import Helper, installed_vibe

NO_SHELL = {"on": "shell", "match": "*", "then": "deny", "reason": "No shell today."}
NOT_ZLIB = "bm90IHpsaWI="
LONG_WORKERS = 32


@pytest.fixture(scope="module")
def vibe():
    with installed_vibe(LATEST) as evaluate:
        yield evaluate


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
