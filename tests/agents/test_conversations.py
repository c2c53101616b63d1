"""The real agents stay alive under `--keep`, and take their prompts from `ctl`."""

import base64
import json
import os
import signal
import socket
import subprocess
import threading

import pytest
from acp_harness import NPM_BIN, PROMPT, OpenCode, Stall, Vibe, decisions, deny
from harness import PATIENCE, command_tool, processes, wait_for
from test_codex import Codex

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
ENDLESS = 10**12


class Talk:
    """A kept agent, as its owner sees it."""

    def __init__(self, run):
        self.run = run
        self.rig = run.rig
        run.wait_until(self.rig.control.exists, "the control socket")

    def ask(self, command, **params):
        """For what `ctl` has no flag for."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(PATIENCE)
            connection.connect(str(self.rig.control))
            request = json.dumps({"command": command, **params})
            connection.sendall(f"{request}\n".encode())
            reply = json.loads(connection.makefile().readline())
        assert reply["ok"], reply
        return reply["result"]

    def say(self, text, *flags):
        return int(self.rig.ctl("prompt", *map(str, flags), text))

    def end_of(self, turn):
        """Returns the turn's outcome and kind."""
        done = wait_for(lambda: self.record_of("done", turn), f"turn {turn}")
        return done["outcome"], done.get("kind")

    def record_of(self, kind, turn):
        return next((r for r in self.rig.journal(kind) if r["turn"] == turn), None)

    def answer(self, text, *flags):
        return self.rig.ctl("prompt", "--wait", *map(str, flags), text).strip()

    def interrupt(self, turn):
        self.rig.ctl("interrupt")
        assert self.end_of(turn) == ("interrupted", None)

    def status(self):
        return self.ask("status")["conversation"]

    def history(self):
        pages = self.rig.ctl("--json", "history").splitlines()
        turns = [turn for page in pages for turn in json.loads(page)["turns"]]
        return [(turn["prompt"], turn["text"]) for turn in turns]

    def close(self):
        """Expects no process to be left, and returns the conversation's id."""
        assert len(self.run.running_processes()) > 1
        self.rig.ctl("close")
        self.run.finish()
        return self.run.conversation


@pytest.fixture
def codex(rig):
    return Codex(rig, "plain")


def keep(agent, *flags, **config):
    return Talk(agent.start([], "--keep", *flags, **config))


def held(step):
    """A step of a script, and the event that it waits for."""
    release = threading.Event()
    return lambda: release.wait(PATIENCE) and step, release


def as_daemon(sleeper):
    """A line that ends only once the daemon has left its process group."""
    mark = sleeper.argv[1]
    start = f"setsid sh -c 'touch {mark}; exec {sleeper}' >/dev/null 2>&1"
    return f"{start} & until [ -e {mark} ]; do sleep 0.01; done"


def latest_input(codex):
    return json.dumps(codex.model.requests[-1]["input"])


def test_codex_takes_its_queue_in_order_and_a_fork_has_the_history(rig, codex):
    tools = [command_tool("double")]
    talk = keep(codex, tools=tools)
    assert talk.history() == []

    first, release = held("One.")
    codex.model.script = [first, "Two.", "Three."]
    assert talk.say("Say one.", "--key", "a") == 1
    assert talk.say("Say two.") == 2
    assert talk.say("Say one.", "--key", "a") == 1
    assert talk.say("Say three.") == 3

    rig.ctl("close")
    release.set()
    talk.run.finish()
    original = talk.run.conversation
    assert [done["outcome"] for done in rig.journal("done")] == ["completed"] * 3
    assert len(codex.model.requests) == 3
    assert "Say one." in latest_input(codex)
    assert len(rig.journal("conversation")) == 1

    talk = keep(codex, "--fork", original, tools=tools)
    past = [("Say one.", "One."), ("Say two.", "Two."), ("Say three.", "Three.")]
    assert talk.history() == past
    assert rig.ctl("history").startswith("> Say one.\n  | One.\n> Say two.")
    page = talk.ask("history", limit=2)
    rest = talk.ask("history", cursor=page["cursor"])
    assert rest == {
        "turns": [{"prompt": "Say three.", "text": "Three."}],
        "cursor": None,
    }

    codex.model.script = [codex.tool("tool", "double", n=617283), "Four."]
    assert talk.answer("Say four.") == "Four."
    assert "Say one." in latest_input(codex)
    assert "1234566" in codex.model.results["tool"]
    assert talk.status()["usage"]["inputTokens"] == 20
    assert talk.close() != original
    assert rig.journal("conversation")[0]["from"] == original


def test_codex_is_steered_interrupted_and_then_killed(rig, codex):
    earlier, daemon, running = rig.sleeper(), rig.sleeper(), rig.sleeper()
    talk = keep(codex)

    # A steer during a request to the model can make Codex drop that request's reply.
    line = f"{as_daemon(earlier)}; until [ -e go ]; do sleep 0.01; done"
    codex.model.script = [codex.shell("earlier", line, yield_time_ms=30000)]
    turn = talk.say("Start it.")
    earlier.wait_started()
    rig.ctl("steer", "And be brief.")
    wait_for(lambda: '"result":{"turnId"' in talk.run.traced(), "the steer's answer")
    (rig.workspace / "go").touch()
    assert talk.end_of(turn) == ("completed", None)
    assert "And be brief." in latest_input(codex)

    codex.model.script = [
        codex.shell("daemon", as_daemon(daemon)),
        codex.shell("running", str(running), yield_time_ms=30000),
    ]
    turn = talk.say("Start more.")
    for sleeper in (earlier, daemon, running):
        sleeper.wait_started()
    talk.interrupt(turn)
    assert (daemon.pids(), running.pids()) == ([], [])
    assert earlier.pids()

    codex.model.script = [codex.shell("last", str(running), yield_time_ms=30000)]
    turn, queued = talk.say("Wait."), talk.say("Never.")
    running.wait_started()
    servers = processes(lambda argv: "app-server" in argv)
    os.kill(max(set(servers) & set(talk.run.running_processes())), signal.SIGKILL)
    talk.run.finish(2, "failed")
    assert talk.end_of(turn) == ("failed", "transport")
    assert talk.end_of(queued) == ("cancelled", None)
    assert not earlier.pids()


def test_a_goal_is_one_turn_and_never_outlasts_it(rig, codex):
    talk = keep(codex)
    model = codex.model
    complete = codex.call("end", "update_goal", {"status": "complete"}, "goals")

    model.script = [codex.add_file("patch", "goal.txt"), "Begun.", complete, "Met."]
    assert talk.answer("Write a file.", "--goal-tokens", ENDLESS) == "Met."
    assert (rig.workspace / "goal.txt").exists()

    spent = talk.say("Go on.", "--goal-tokens", 40)
    assert talk.end_of(spent) == ("failed", "limit")

    model.script = [500]
    assert talk.end_of(talk.say("Fail.", "--goal-tokens", 40)) == ("failed", "provider")

    create = codex.call("own", "create_goal", {"objective": "Mine."}, "goals")
    model.script = [create, "Set.", complete | {"call_id": "again"}, "Mine is met."]
    assert talk.answer("Set a goal.") == "Mine is met."

    def begin_endless_goal(talk):
        enough = len(model.requests) + 3
        turn = talk.say("For ever.", "--goal-tokens", ENDLESS)
        wait_for(lambda: len(model.requests) >= enough, "the goal's turns")
        return turn

    def assert_no_goal(talk):
        assert talk.answer("Just answer.") == "done"
        assert talk.history()[-1] == ("Just answer.", "done")

    for _ in range(3):
        talk.interrupt(begin_endless_goal(talk))
    assert_no_goal(talk)

    # The host dies, so Codex's store still has the goal as active.
    begin_endless_goal(talk)
    conversation = talk.status()["id"]
    talk.run.process.kill()
    wait_for(lambda: not talk.run.running_processes(), "Codex to end")

    for opening in ("--fork", "--resume"):
        rig.control.unlink(missing_ok=True)
        talk = keep(codex, opening, conversation)
        assert talk.answer("Just answer.") == "done"
        assert talk.run.traced().count('"turn/started"') == 1
        talk.close()


@pytest.mark.parametrize("usual", [None, "medium"])
def test_an_effort_an_image_and_a_schema_are_for_one_turn(rig, codex, usual):
    flags = ["-c", f"model_reasoning_effort={usual}"] if usual else []
    talk = keep(codex, *flags)
    schema = {"type": "object", "properties": {}, "additionalProperties": False}
    (rig.workspace / "dot.png").write_bytes(base64.b64decode(PIXEL))

    def request_for(**params):
        talk.end_of(talk.ask("prompt", text="Look.", **params)["turn"])
        request = codex.model.requests[-1]
        sent_schema = request.get("text", {}).get("format", {}).get("schema")
        return request["reasoning"].get("effort"), sent_schema

    assert request_for(effort="high", outputSchema=schema) == ("high", schema)
    assert request_for() == (usual, None)
    assert request_for(effort="low", goalTokens=1) == ("low", None)
    assert request_for() == (usual, None)

    assert "data:image/png" not in latest_input(codex)
    talk.answer("See.", "--image", rig.workspace / "dot.png")
    assert "data:image/png" in latest_input(codex)
    assert decisions(rig, "read", "dot.png") == {"allow"}
    talk.close()


def test_a_wrong_pin_starts_nothing(rig, codex):
    program = (NPM_BIN / "codex").resolve()
    listing = rig.owner / "pin"
    listing.write_text(f"{'0' * 64}  {program}\n")

    run = codex.start([], "--pin", listing)
    assert run.process.wait(PATIENCE) == 1
    assert f"{program}: its SHA-256" in run.err.read_text()
    assert not run.traced()

    listing.write_bytes(subprocess.check_output(["sha256sum", program]))
    assert codex.start([], "--pin", listing).finish().strip() == "done"


def test_codex_is_refused_if_it_ignores_the_distrust(rig, codex):
    with codex.config.open("a") as config:
        config.write(f'[projects."{rig.workspace}"]\ntrust_level = "trusted"\n')
    without_options = rig.owner / "codex"
    without_options.write_text(f'#!/bin/sh\nexec {NPM_BIN}/codex "$1"\n')
    without_options.chmod(0o755)

    run = codex.start([], "--codex", without_options)
    assert run.process.wait(PATIENCE) == 2
    assert 'its trust level is "trusted"' in run.err.read_text()
    assert "thread/start" not in run.traced()

    codex.start([]).finish()


def store_as_approving(vibe, session):
    """Leaves the session in `auto-approve`, as a client other than the host could."""
    mode = {"sessionId": session, "modeId": "auto-approve"}
    switch = {"jsonrpc": "2.0", "id": "x", "method": "session/set_mode", "params": mode}
    script = f"/session.prompt/i {json.dumps(switch)}"

    vibe.argv = ("/bin/sh", "-c", 'sed -u "$1" | "$0"', *Vibe.argv, script)
    vibe.start([], "--resume", session).finish()
    vibe.argv = Vibe.argv


@pytest.mark.parametrize("kind", [OpenCode, Vibe])
def test_an_acp_agent_survives_its_turns_and_still_asks_in_a_fork(rig, kind):
    agent = kind(rig)
    rules = [deny("write", "*.lock")]
    talk = keep(agent, rules=rules)

    def say(script, *flags):
        agent.model.script = script
        return talk.say(PROMPT, *flags)

    def assert_remembers_and_asks(name):
        turn = say([agent.write(name, rig.workspace / f"{name}.lock", "x")])
        talk.end_of(turn)
        assert decisions(rig, "write", f"{name}.lock") == {"deny"}
        assert not (rig.workspace / f"{name}.lock").exists()
        assert "First answer." in agent.model.conversations[-1]

    assert talk.end_of(say(["First answer."])) == ("completed", None)

    sleeper = rig.sleeper()
    turn = say([agent.shell("sleep", sleeper)])
    sleeper.wait_started()
    talk.interrupt(turn)
    sleeper.wait_gone()

    turn = say([Stall("Thinking")], "--seconds", 1)
    assert talk.end_of(turn) == ("failed", "deadline")
    assert talk.end_of(say([400])) == ("failed", "provider")

    assert_remembers_and_asks("kept")
    original = talk.close()
    if kind is Vibe:
        store_as_approving(agent, original)

    talk = keep(agent, "--fork", original, rules=rules)
    assert_remembers_and_asks("forked")
    assert talk.close() != original
    assert rig.journal("conversation")[0]["from"] == original

    if kind is Vibe:
        talk = keep(agent, "--resume", original, rules=rules)
        assert_remembers_and_asks("loaded")
        assert '"currentModeId":"auto-approve"' in talk.run.traced()
        assert "forked.lock" not in agent.model.conversations[-1]
        talk.close()


def test_a_steer_is_unread_just_when_the_model_never_gets_it(rig, codex):
    talk = keep(codex)

    def steer_during_request(text):
        step, release = held("First.")
        codex.model.script = [step, "Second."]
        before = len(codex.model.requests)
        turn = talk.say("Go on.")
        wait_for(lambda: len(codex.model.requests) > before, "the model's request")
        rig.ctl("steer", text)
        wait_for(lambda: text in talk.run.traced(), "the steer")
        return turn, release

    turn, release = steer_during_request("This one is read.")
    release.set()
    assert talk.end_of(turn) == ("completed", None)
    assert "This one is read." in latest_input(codex)
    assert "unreadSteers" not in talk.record_of("done", turn)

    turn, release = steer_during_request("This one is lost.")
    talk.interrupt(turn)
    release.set()
    assert talk.record_of("done", turn)["unreadSteers"] == 1

    codex.model.script = ["Third."]
    assert talk.answer("And now?") == "Third."
    assert "This one is lost." not in latest_input(codex)
    talk.close()
