"""The real agents under `Host::run`, in a program that embeds the library."""

import json
import subprocess
import threading
import uuid
from pathlib import Path

import pytest
from acp_harness import BRIDGE_PORT, NPM_BIN, PROMPT, OpenCode, Upstream, secret_file
from harness import (
    AGENTS,
    BIN,
    LATEST,
    PATIENCE,
    EventHandler,
    Model,
    bash,
    command_tool,
    end,
    environment_of,
    processes,
    set_up_vibe,
    wait_for,
)
from test_codex import Codex

EXAMPLES = Path(BIN).parent / "examples"


class Embedder:
    """A running `examples/any_agent.rs`."""

    def __init__(self, rig, kind, prompts, argv, env, config):
        self.mark = f"RUN_MARK={uuid.uuid4().hex}"
        name, value = self.mark.split("=")
        defaults = {
            "workspace": str(rig.workspace),
            "journal": str(rig.journal_path),
            "isolation": "full",
        }
        inside = config.get("env", {}) | {name: value}
        path = rig.root / "config.json"
        path.write_text(json.dumps(defaults | config | {"env": inside}))

        self.process = subprocess.Popen(
            [EXAMPLES / "any_agent", path, kind, *prompts, "--", *argv],
            cwd=rig.folder("cwd"),
            env=rig.env | env | {name: value},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        rig.callback(end, self.process)

    def processes(self):
        """The embedder's, the agent's and the commands'."""
        everyone = processes(lambda _argv: True)
        return [pid for pid in everyone if self.mark in environment_of(pid)]

    def reports(self):
        """Expects a clean exit that leaves no process."""
        lines, _ = self.process.communicate(timeout=3 * PATIENCE)
        assert self.process.returncode == 0
        assert not self.processes()
        return [json.loads(line) for line in lines.splitlines()]


class Refusing(EventHandler):
    def do_POST(self):
        self.read_body()
        self.send_error(500)


def embed_vibe(rig, model, prompts=("Go.",), version=LATEST, flags=(), **config):
    env = set_up_vibe(rig.folder("vibe-home"), rig.enter_context(model))
    argv = [AGENTS / f"vibe-{version}/bin/vibe", "--auto-approve", *flags]
    return Embedder(rig, "vibe", prompts, argv, env, config)


def tokens(record):
    return record["usage"]["inputTokens"], record["usage"]["outputTokens"]


def silent_model(rig):
    """It never answers, so Vibe sends the host nothing and cannot learn of an abort."""
    released = threading.Event()
    model = Model([lambda: released.wait(3 * PATIENCE) and "late"])
    rig.callback(released.set)
    return model


@pytest.mark.parametrize("version", ["2.26.1", "3.0.1", LATEST])
def test_vibe_is_confined_reports_and_resumes(rig, version):
    secret = secret_file(rig)
    script = [bash("work", f"echo made >made; cat {secret}"), "First.", "Second."]
    model = Model(script)

    first, second = embed_vibe(rig, model, ["Go.", "- Go on."], version).reports()

    assert (rig.workspace / "made").read_text() == "made\n"
    assert "No such file" in model.results["work"]
    assert (first["outcome"], first["exitCode"]) == ("completed", 0)
    assert (first["answer"], second["answer"]) == ("First.", "Second.")
    assert "- Go on." in json.dumps(model.requests[-1])
    assert second["conversation"] == first["conversation"] is not None

    # The model counts 10 and 5 for each request.
    assert (tokens(first), tokens(second)) == ((20, 10), (10, 5))
    assert first["usage"]["cpuMs"] > 0
    [stop] = rig.journal("stop")
    assert (stop["outcome"], tokens(stop)) == ("completed", (30, 15))
    assert not list(rig.folder("tmp").rglob("export.json"))


def test_vibes_own_limit_is_a_failure_of_that_kind(rig):
    model = Model([bash("one", "true"), bash("two", "true"), bash("three", "true")])

    [report] = embed_vibe(rig, model, flags=["--max-turns", "1"]).reports()

    assert (report["outcome"], report["kind"]) == ("failed", "limit")
    assert report["exitCode"] == 3
    assert "turn_limit" in report["cause"]


def test_a_model_that_fails_is_a_failure_of_the_provider(rig):
    model = Model([])
    model.RequestHandlerClass = Refusing

    [report] = embed_vibe(rig, model).reports()

    assert (report["outcome"], report["kind"]) == ("failed", "provider")
    assert report["exitCode"] == 2


def test_an_embedded_vibe_that_waits_for_its_model_dies_at_the_budget(rig):
    run = embed_vibe(rig, silent_model(rig), budget={"seconds": 15})
    wait_for(lambda: len(run.processes()) > 1, "Vibe to start")

    [report] = run.reports()

    assert report["outcome"] == "cancelled"
    assert report["cause"] == "the budget of 15 seconds is spent"
    assert [stop["outcome"] for stop in rig.journal("stop")] == ["cancelled"]


def test_an_embedded_vibe_dies_with_its_commands_when_the_host_is_killed(rig):
    sleeper = rig.sleeper()
    model = silent_model(rig)
    model.script.insert(0, bash("daemon", f"setsid {sleeper} >/dev/null 2>&1 &"))
    run = embed_vibe(rig, model)
    wait_for(lambda: "daemon" in model.results, "Vibe to wait for its model")
    sleeper.wait_started()
    vibes = processes(lambda argv: "--agent-socket" in argv)
    assert set(vibes) & set(run.processes())

    run.process.kill()

    wait_for(lambda: not run.processes(), "every process to end")
    assert not sleeper.pids()


def test_codex_is_confined_served_and_counts_each_turns_own_tokens(rig):
    codex = Codex(rig, "plain")
    codex.model.script = [
        codex.shell("work", f"echo made >made; cat {codex.home}/auth.json"),
        codex.tool("tool", "double", n=617283),
        "First.",
        "Second.",
    ]
    argv = [NPM_BIN / "codex", "-c", 'model="scripted"']
    config = {"tools": [command_tool("double")]}

    run = Embedder(rig, "codex", ["Go.", "Go on."], argv, codex.env, config)
    first, second = run.reports()

    assert (rig.workspace / "made").read_text() == "made\n"
    assert "No such file" in codex.model.results["work"]
    assert "1234566" in codex.model.results["tool"]
    assert {request["model"] for request in codex.model.requests} == {"scripted"}
    assert (first["answer"], second["answer"]) == ("First.", "Second.")
    assert second["conversation"] == first["conversation"] is not None
    assert (tokens(first), tokens(second)) == ((30, 15), (10, 5))
    assert tokens(rig.journal("stop")[0]) == (40, 20)


def test_a_deadline_ends_only_its_own_turns_command_and_codex_goes_on(rig):
    codex = Codex(rig, "plain")
    earlier, own = rig.sleeper(), rig.sleeper()
    codex.model.script = [
        codex.shell("earlier", str(earlier), yield_time_ms=250),
        "First.",
        codex.shell("own", f"touch started; {own}", yield_time_ms=30000),
        lambda: f"{len(earlier.pids())} and {len(own.pids())}",
        500,
        "Last.",
    ]
    prompts = ["One.", "Two.", "Three.", "Four.", "Five."]
    argv = [NPM_BIN / "codex", "-c", 'model="scripted"']

    output = subprocess.check_output(
        [
            EXAMPLES / "conversation",
            rig.workspace,
            "codex",
            "20",
            *prompts,
            "--",
            *argv,
        ],
        env=rig.env | codex.env,
        timeout=3 * PATIENCE,
    )

    turns = [json.loads(line) for line in output.splitlines()]
    assert [turn["kind"] for turn in turns] == [
        None,
        "deadline",
        None,
        "provider",
        None,
    ]
    assert (rig.workspace / "started").exists()
    assert [turn["answer"] for turn in turns] == ["First.", "", "1 and 0", "", "Last."]
    assert (tokens(turns[0]), tokens(turns[4])) == ((20, 10), (10, 5))
    assert "First." in json.dumps(codex.model.requests[-1])
    assert not earlier.pids()


def test_opencode_reaches_its_model_and_our_tools_in_two_runs(rig):
    agent = OpenCode(rig)
    script = [
        agent.shell("work", "echo $SCRIPTED_API_KEY >seen"),
        agent.tool("tool", "shop_double", n=617283),
        "Done.",
    ]
    model = rig.enter_context(Upstream(script, agent.key, None))
    bridge = {"port": BRIDGE_PORT, "upstream": model.url, "keyEnv": "SCRIPTED_API_KEY"}
    config = {
        "modelBridge": bridge,
        "env": agent.env,
        "tools": [command_tool("double")],
    }
    env = {"SCRIPTED_API_KEY": agent.key}

    first, second = Embedder(
        rig, "acp", [PROMPT] * 2, agent.argv, env, config
    ).reports()

    assert (first["answer"], second["answer"]) == ("Done.", "Done.")
    assert second["conversation"] == first["conversation"] is not None
    assert "1234566" in model.results["tool"]
    assert model.seen == {("/v1/chat/completions", f"Bearer {agent.key}")}
    assert (rig.workspace / "seen").read_text().startswith("agent-socket-")
    # OpenCode reports its last request to the model, and not the sum.
    assert tokens(first) == (10, 5)
    assert tokens(rig.journal("stop")[0]) == (20, 10)


def test_the_audited_example_approves_and_verifies_a_run_of_the_real_vibe(rig):
    script = [bash("write", "echo 1 >result.txt"), bash("remove", "rm result.txt")]
    model = rig.enter_context(Model(script))
    env = rig.env | set_up_vibe(rig.folder("vibe-home"), model)
    env["PATH"] += f":{AGENTS}/vibe-{LATEST}/bin"

    argv = [EXAMPLES / "audited", "Go."]
    said = subprocess.check_output(argv, env=env, text=True, timeout=2 * PATIENCE)

    assert "Only the draft may be removed." in model.results["remove"]
    assert "Completed: done" in said
    assert "an edited copy is refused" in said
    assert said.splitlines()[-1].startswith("the journal is whole, up to ")
