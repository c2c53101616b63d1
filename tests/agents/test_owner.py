"""The owner sees what the real Vibe does, and can stop it."""

import json
import subprocess
import threading

import pytest
from harness import LATEST, bash, call, command_tool, noise, program, wait_for

UNTIL_RELEASED = "touch began; until [ -e release ]; do sleep 0.05; done; touch ended"


def operations(rig):
    """What the model did, without what Vibe did for itself."""
    calls = [c for c in rig.calls() if c["op"] != "housekeeping"]
    return [c for c in calls if c.get("outcome") != "retry"]


def files(rig):
    return {path.name for path in rig.workspace.iterdir()}


@pytest.mark.parametrize("version", [LATEST, "3.0.1", "2.26.1"])
def test_the_journal_reads_like_the_models_script(rig, version):
    subprocess.run(["git", "init", "--quiet", rig.workspace], env=rig.env, check=True)
    upload = f"printf %s {noise(100_000)} >upload.txt"
    script = [
        call("write", "write_file", path="./notes.txt", content="first-secret\n"),
        call("edit", "edit", file_path="notes.txt", old_string="first", new_string="x"),
        call("read", "read_file", path=f"../{rig.workspace.name}/notes.txt"),
        bash("shell", "cat notes.txt; exit 7"),
        bash("upload", upload),
        program(
            "process",
            """const {processId} = await tools.process.start({command: "sh"});
            return tools.process.write({processId, text: "echo typed\\n"});""",
        ),
        call("tool", "echo"),
    ]
    tools = [command_tool("echo", modelAccess="direct")]
    results = rig.run(script, version=version, tools=tools).finish()

    notes = str(rig.workspace / "notes.txt")
    done = operations(rig)
    assert [(c["op"], c["via"], c["target"].rstrip("\n")) for c in done] == [
        ("write", "write_file", notes),
        ("write", "edit", notes),
        ("read", "read_file", notes),
        ("shell", "bash", "cat notes.txt; exit 7"),
        ("shell", "bash", upload),
        ("shell", "process start", "sh"),
        ("shell", "process write", "echo typed"),
        ("tool", "tools/call", "shop.echo"),
    ]
    assert [c["exitCode"] for c in done if c["via"] == "bash"] == [7, 0]
    assert {c["decision"] for c in done} == {"allow"}
    assert {c["outcome"] for c in done if c.get("exitCode") != 7} == {"ok"}
    for one in rig.calls():
        assert {"outcome", "queuedMs", "ranMs", "bytesIn", "bytesOut"} <= one.keys()

    records = rig.journal()
    first = records[0]["seq"]
    assert [r["seq"] for r in records] == list(range(first, first + len(records)))
    assert all(r["v"] == 1 and r["time"] for r in records)
    assert records[0]["type"] == "start"
    assert records[-1]["type"] == "stop"
    assert "policy" in records[0]
    assert rig.journal_path.stat().st_mode & 0o777 == 0o600

    assert "x-secret" in results["read"]
    assert "x-secret" in results["shell"]
    assert "-secret" not in rig.journal_path.read_text()


def test_five_denials_in_a_row_reach_the_model_and_the_run_finishes(rig):
    (rig.workspace / "a.lock").write_text("pinned")
    rules = [
        {"on": "shell", "match": "touch allowed", "then": "allow"},
        {"on": "shell", "match": "touch *", "then": "deny", "reason": "No touching."},
        {"on": "write", "match": "*.lock", "then": "deny", "reason": "Generated."},
        {"on": "read", "match": "*.lock", "then": "deny", "reason": "Too long."},
        {"on": "tool", "match": "shop.*", "then": "deny", "reason": "Stocktaking."},
    ]
    script = [
        bash("shell", "touch denied"),
        bash("upload", f"touch uploaded # {noise(100_000)}"),
        call("write", "write_file", path="b.lock", content="new"),
        call("edit", "edit", file_path="a.lock", old_string="pinned", new_string="x"),
        call("read", "read_file", path="a.lock"),
        call("tool", "echo"),
        program("start", 'return tools.process.start({command: "touch started"});'),
        program(
            "type",
            """const {processId} = await tools.process.start({command: "sh"});
            return tools.process.write({processId, text: "touch typed\\n"});""",
        ),
        bash("allowed", "touch allowed"),
    ]
    tools = [command_tool("echo", modelAccess="direct")]
    results = rig.run(script, rules=rules, tools=tools).finish()

    reasons = {
        "shell": "No touching.",
        "upload": "No touching.",
        "write": "Generated.",
        "edit": "Generated.",
        "read": "Too long.",
        "tool": "Stocktaking.",
    }
    for label, reason in reasons.items():
        assert reason in json.loads(results[label])["result"]["error"]["message"]
    assert "error" in results["start"].lower()
    assert "error" in results["type"].lower()

    assert files(rig) == {"a.lock", "allowed"}
    assert (rig.workspace / "a.lock").read_text() == "pinned"

    denied = [c for c in operations(rig) if c["decision"] == "deny"]
    assert [c["reason"] for c in denied] == [*reasons.values(), *["No touching."] * 2]
    assert {c["outcome"] for c in denied} == {"denied"}


def test_one_approval_is_granted_and_another_refused(rig):
    script = [bash("granted", "touch granted"), bash("refused", "touch refused")]
    run = rig.run(script, rules=[{"on": "shell", "match": "touch *", "then": "ask"}])
    wait_for(rig.control.exists, "the control socket")

    for name, answer in [("granted", "approve"), ("refused", "deny")]:
        [asked] = wait_for(
            lambda: json.loads(rig.ctl("--json", "pending")), "a question"
        )
        assert (asked["op"], asked["target"]) == ("shell", f"touch {name}")
        assert name not in files(rig)
        rig.ctl(answer, str(asked["id"]))
    results = run.finish()

    assert files(rig) == {"granted"}
    assert json.loads(results["granted"])["returncode"] == 0
    assert json.loads(results["refused"])["result"]["type"] == "error"

    granted, refused = operations(rig)
    assert (granted["decision"], granted["outcome"]) == ("ask", "ok")
    assert (refused["decision"], refused["outcome"]) == ("ask", "denied")
    approvals = [(r["call"], r["decision"]) for r in rig.journal("approval")]
    assert approvals == [(granted["call"], "allow"), (refused["call"], "deny")]


def test_a_budget_counts_only_the_models_calls_and_aborts_when_spent(rig):
    script = [bash(name, f"touch {name}") for name in ("one", "two", "three")]
    message = rig.run(script, budget={"calls": 2}).aborted()

    assert "the budget of 2 calls is spent" in message
    assert files(rig) == {"one", "two"}
    [abort] = rig.journal("abort")
    assert abort["message"] in message


def test_a_budget_of_seconds_stops_the_running_command(rig):
    command = rig.sleeper()
    pending = rig.serve(budget={"seconds": 3}).start(command)
    command.wait_started()
    error = pending.error()

    assert error["code"] == -32002
    assert error["message"] == "the budget of 3 seconds is spent"
    command.wait_gone()


def test_ctl_abort_stops_the_command_and_its_message_reaches_the_export(rig):
    command = rig.sleeper()
    run = rig.run([bash("command", f"setsid {command} & {command}")])
    command.wait_started(2)
    rig.ctl("abort", "wrong branch")

    assert "wrong branch" in run.aborted()
    assert [c["outcome"] for c in operations(rig)] == ["aborted"]
    assert [r["message"] for r in rig.journal("abort")] == ["wrong branch"]
    assert not command.pids()


def test_ctl_abort_ends_an_agent_that_is_waiting_for_its_model(rig):
    test_over = threading.Event()

    def think_until_the_test_is_over():
        test_over.wait()
        return "done"

    run = rig.run([think_until_the_test_is_over])
    rig.callback(test_over.set)
    wait_for(lambda: run.model.requests, "Vibe to ask the model")
    rig.ctl("abort", "wrong branch")

    assert run.wait() == 4


def test_a_drain_spares_the_running_command_while_polls_go_on(rig):
    script = [
        program("start", 'return tools.process.start({command: "cat"});'),
        bash("running", UNTIL_RELEASED),
        bash("late", "touch late"),
    ]
    run = rig.run(script)
    wait_for(lambda: "began" in files(rig), "the command")
    rig.ctl("drain")
    [drain] = wait_for(lambda: rig.journal("drain"), "the drain's record")

    def a_later_call_was_answered():
        later = [c for c in rig.calls() if c["seq"] > drain["seq"]]
        return any(c.get("outcome") == "ok" for c in later)

    wait_for(a_later_call_was_answered, "a poll to be answered during the drain")
    (rig.workspace / "release").touch()

    assert "drained the run" in run.aborted()
    assert files(rig) == {"began", "release", "ended"}
    [running] = [c for c in operations(rig) if c["target"] == UNTIL_RELEASED]
    assert running["outcome"] == "ok"
    assert running["exitCode"] == 0


def test_a_drain_denies_new_work_and_then_ends_the_run(rig):
    server = rig.serve()
    running = server.start(UNTIL_RELEASED, rig.workspace)
    wait_for(lambda: "began" in files(rig), "the command")
    rig.ctl("drain")

    late = server.execute("touch late", rig.workspace)
    assert late["exitCode"] == 1
    assert "takes no new work" in late["stderr"]

    (rig.workspace / "release").touch()
    assert running.result()["exitCode"] == 0
    assert server.start("true").error()["code"] == -32002
    assert files(rig) == {"began", "release", "ended"}
