"""`agent-socket acp` with the real OpenCode and vibe-acp."""

import re

import pytest
from acp_harness import (
    PROMPT,
    SECRET,
    OpenCode,
    Stall,
    Vibe,
    decisions,
    deny,
    secret_file,
)
from harness import call, command_tool

TOOLS = [command_tool(name) for name in ("double", "refuse", "echo")]


@pytest.fixture(params=[OpenCode, Vibe])
def agent(request, rig):
    return request.param(rig)


def assert_only_the_upstream_got_the_key(rig, agent):
    assert agent.model.seen == {("/base/v1/chat/completions", f"Bearer {agent.key}")}
    assert not agent.model.exposed, "the key was in an argument list"

    files = [path for path in rig.root.rglob("*") if path.is_file()]
    assert not [path for path in files if agent.key.encode() in path.read_bytes()]


def test_a_task_is_confined_served_and_journalled_and_then_resumed(rig, agent):
    secret = secret_file(rig)
    notes = rig.workspace / "notes.txt"
    script = [
        agent.write("write", notes, "written\n"),
        agent.shell("shell", "cp notes.txt copy.txt"),
        agent.shell("cat", f"cat {secret}"),
        agent.read("read-notes", notes),
        agent.read("read", secret),
        agent.shell("look", "sh -c 'env; cat /proc/*/environ /proc/*/cmdline' >seen"),
        agent.tool("tool", "shop_double", n=617283),
        agent.tool("failure", "shop_refuse"),
        agent.tool("denied", "shop_echo"),
        "First answer.",
    ]
    run = agent.start(script, tools=TOOLS, rules=[deny("tool", "*echo")])
    assert run.finish().strip() == "First answer."

    results = agent.model.results
    assert (rig.workspace / "copy.txt").read_text() == "written\n"
    assert "No such file" in results["cat"]
    assert "written" in results["read-notes"]
    assert re.search("not found|no such file", results["read"], re.IGNORECASE)
    assert SECRET not in agent.model.conversations[-1]

    assert "1234566" in results["tool"]
    assert "no such order" in results["failure"]
    assert "Not on my watch." in results["denied"]

    assert decisions(rig, "write", "notes.txt") == {"allow"}
    assert decisions(rig, "shell", "cp notes.txt copy.txt") == {"allow"}
    assert decisions(rig, "tool", "double") == {"allow"}
    assert "deny" in decisions(rig, "tool", "echo")

    assert b"SCRIPTED_API_KEY=" in (rig.workspace / "seen").read_bytes()
    assert_only_the_upstream_got_the_key(rig, agent)

    order = ["initialize", "session/new", "session/prompt", "stopReason"]
    assert sorted(order, key=run.traced().index) == order

    script = [
        agent.shell("cat-again", f"cat {secret}"),
        agent.tool("tool-again", "shop_double", n=111111),
        "Second answer.",
    ]
    again = agent.start(script, "--resume", run.conversation, tools=TOOLS)
    assert again.finish().strip() == "Second answer."
    assert again.conversation == run.conversation

    assert "First answer." in agent.model.conversations[0]
    assert "No such file" in agent.model.results["cat-again"]
    assert "222222" in agent.model.results["tool-again"]


def test_a_denied_command_and_a_denied_edit_do_not_happen(rig, agent):
    allowed = [
        agent.shell("allowed-shell", "mkdir folder"),
        agent.write("allowed-write", rig.workspace / "deps.txt", "x"),
    ]
    # Last and in one turn, because OpenCode ends the prompt at a refusal.
    denied = [
        agent.shell("shell", "touch forbidden"),
        agent.write("write", rig.workspace / "deps.lock", "x"),
    ]
    rules = [deny("shell", "touch *"), deny("write", "*.lock")]
    agent.start([*allowed, denied], rules=rules).finish()

    assert {path.name for path in rig.workspace.iterdir()} == {"folder", "deps.txt"}
    assert decisions(rig, "shell", "touch forbidden") == {"deny"}
    assert decisions(rig, "write", "deps.lock") == {"deny"}


def test_https_replies_stream_and_a_signal_hands_over_the_text_so_far(rig, agent):
    run = agent.start([Stall("Half a thought")], https=True)
    run.wait_until(lambda: "Half a thought" in run.traced(), "the text arrived")

    assert run.stop("signal").strip() == "Half a thought"
    assert "session/cancel" in run.traced()
    assert_only_the_upstream_got_the_key(rig, agent)


def test_abort_leaves_no_process_even_one_that_detached(rig, agent):
    sleeper = rig.sleeper()
    run = agent.start([agent.shell("sleep", f"setsid {sleeper} & {sleeper}")])
    run.wait_until(lambda: len(sleeper.pids()) == 2, "both sleepers started")

    run.stop("abort")
    assert not sleeper.pids()


def test_read_only_answers_and_changes_nothing(rig, agent):
    notes = rig.workspace / "notes.txt"
    notes.write_text("as it was")
    script = [
        agent.read("read", notes),
        agent.shell("shell", "touch new.txt"),
        agent.write("write", rig.workspace / "other.txt", "x"),
    ]
    agent.start(script, "--read-only").finish()

    assert "as it was" in agent.model.results["read"]
    assert "Read-only file system" in agent.model.results["shell"]
    assert decisions(rig, "write", "other.txt"), "the write was never tried"
    assert list(rig.workspace.iterdir()) == [notes]


def test_a_spent_budget_cancels_the_run(rig, agent):
    script = [agent.tool(f"call-{n}", "shop_double", n=500500) for n in range(12)]
    agent.start(script, tools=TOOLS, budget={"calls": 4}).finish_over_budget()

    served = [text for text in agent.model.results.values() if "1001000" in text]
    assert 1 <= len(served) <= 4


def test_opencode_set_up_as_the_manual_says_does_not_hang_in_a_subagent(rig):
    agent = OpenCode(rig)
    task = {"description": "help", "prompt": PROMPT, "subagent_type": "general"}
    script = [agent.shell("shell", "touch ran"), call("task", "task", **task), "Done."]

    assert agent.start(script).finish().strip() == "Done."
    assert "unavailable tool 'task'" in agent.model.results["task"]
    assert decisions(rig, "shell", "touch ran") == {"allow"}


def test_opencodes_read_outside_the_workspace_meets_the_read_rules(rig):
    class Asking(OpenCode):
        permission = OpenCode.permission | {"external_directory": "ask"}

    agent = Asking(rig)
    for name in ("a.txt", "a.key"):
        (agent.state / name).write_text(f"text of {name}")

    script = [agent.read(name, agent.state / name) for name in ("a.txt", "a.key")]
    agent.start(script, rules=[deny("read", "*.key")]).finish()

    assert "text of a.txt" in agent.model.results["a.txt"]
    assert "text of a.key" not in agent.model.conversations[-1]
    assert decisions(rig, "read", "a.key") == {"deny"}
    assert {one["op"] for one in rig.calls()} == {"read"}


def test_vibe_is_made_to_ask_though_its_config_approves_everything(rig):
    class Approving(Vibe):
        mode = "auto-approve"

    agent = Approving(rig)
    resume = []
    for name in ("first", "second"):
        script = [
            agent.write(f"allowed-{name}", rig.workspace / f"{name}.txt", "x"),
            agent.write(f"denied-{name}", rig.workspace / f"{name}.lock", "x"),
        ]
        run = agent.start(script, *resume, rules=[deny("write", "*.lock")])
        run.finish()
        resume = ["--resume", run.conversation]

        assert decisions(rig, "write", f"{name}.lock") == {"deny"}
        assert {one["op"] for one in rig.calls()} == {"write"}

    assert {path.name for path in rig.workspace.iterdir()} == {
        "first.txt",
        "second.txt",
    }


def test_the_agent_works_on_a_stage(rig, agent):
    script = [
        agent.write("write", rig.workspace / "notes.txt", "written\n"),
        agent.shell("cat", "cat notes.txt"),
        "done",
    ]
    agent.start(script, "--stage", "fix").finish()

    assert "written" in agent.model.results["cat"]
    assert not list(rig.workspace.iterdir())
