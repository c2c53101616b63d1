"""`--continue` with the real Vibe, Codex and ACP agents."""

import json
import subprocess

import pytest
from acp_harness import OpenCode, Vibe
from harness import AGENTS, BIN, LATEST, PATIENCE, Model, set_up_vibe
from test_codex import Codex


def conversations(rig):
    """That of each run, newest first."""
    argv = [BIN, "ps", "--all", "--json"]
    listed = subprocess.check_output(argv, env=rig.env, timeout=PATIENCE)
    return [run["conversation"] for run in json.loads(listed)]


def assert_only_the_later_conversation_went_on(rig, request):
    continued, later, earlier = conversations(rig)
    assert continued == later != earlier
    assert "Later answer." in request
    assert "Earlier answer." not in request


@pytest.mark.parametrize("version", ["2.26.1", LATEST])
@pytest.mark.parametrize("names_output", [False, True])
def test_vibe_continues_its_latest_conversation(rig, version, names_output):
    model = rig.enter_context(Model([]))
    env = set_up_vibe(rig.folder("vibe-home"), model)
    vibe = [AGENTS / f"vibe-{version}/bin/vibe", "-p", "Go.", "--auto-approve"]
    if names_output:
        vibe += ["--output-dir", rig.owner / "output"]

    def run(answer, *flags):
        model.script = [answer]
        argv = [BIN, "run", "--workspace", rig.workspace, *flags, "--", *vibe]
        assert rig.spawn(*argv, **env).wait(2 * PATIENCE) == 0

    run("Earlier answer.")
    run("Later answer.")
    run("", "--continue")

    assert_only_the_later_conversation_went_on(rig, json.dumps(model.requests[-1]))


def test_codex_continues_its_latest_conversation(rig):
    codex = Codex(rig, "plain")

    codex.start(["Earlier answer."]).finish()
    codex.start(["Later answer."]).finish()
    codex.start([], "--continue").finish()

    request = json.dumps(codex.model.requests[-1])
    assert_only_the_later_conversation_went_on(rig, request)


@pytest.mark.parametrize("kind", [OpenCode, Vibe])
def test_an_acp_agent_continues_its_latest_conversation(rig, kind):
    agent = kind(rig)

    agent.start(["Earlier answer."]).finish()
    agent.start(["Later answer."]).finish()
    agent.start([], "--continue").finish()

    assert_only_the_later_conversation_went_on(rig, agent.model.conversations[0])
