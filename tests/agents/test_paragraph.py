"""The paragraph about the sandbox reaches the model of each real agent."""

import json

import pytest
from acp_harness import OpenCode, Vibe
from harness import AGENTS, BIN, LATEST, PATIENCE, Model, set_up_vibe, text_of
from test_codex import Codex

HIDDEN = "Hidden on purpose: `**/.env`."
OFF = "The network is off"
ALLOWED = "The network allows only files.example.org:443."
ALLOW = ["--allow", "files.example.org:443"]


def test_vibe_has_it_in_its_system_prompt_also_on_a_resume(rig):
    model = rig.enter_context(Model([]))
    env = set_up_vibe(rig.folder("vibe"), model)

    def system_prompt(flags, vibes_flags):
        launcher = [BIN, "run", *rig.options({"hide": ["**/.env"]}), *flags, "--"]
        vibe = [AGENTS / f"vibe-{LATEST}/bin/vibe", "-p", "Go.", "--auto-approve"]
        assert rig.spawn(*launcher, *vibe, *vibes_flags, **env).wait(PATIENCE) == 0
        return text_of(model.requests[-1]["messages"][0])

    output = rig.folder("output")
    first = system_prompt([], ["--output-dir", output])
    assert first.count(HIDDEN) == first.count(OFF) == 1

    export = json.loads((output / "export.json").read_text())
    second = system_prompt(ALLOW, ["--resume", export["session_id"]])
    assert "done" in map(text_of, model.requests[-1]["messages"])
    assert ALLOWED in second
    assert OFF not in second


def test_codex_has_it_and_learns_of_a_change_on_a_resume(rig):
    codex = Codex(rig, "plain")
    run = codex.start([], hide=["**/.env"])
    run.finish()
    first = json.dumps(codex.model.requests[-1])
    assert first.count(HIDDEN) == first.count(OFF) == 1

    codex.start([], "--resume", run.conversation, *ALLOW).finish()
    second = json.dumps(codex.model.requests[-1])
    assert second.rindex(ALLOWED) > second.rfind(OFF)


@pytest.mark.parametrize("kind", [OpenCode, Vibe])
def test_an_acp_agent_has_it_and_learns_of_a_change_on_a_resume(rig, kind):
    agent = kind(rig)
    run = agent.start([], hide=["**/.env"])
    run.finish()
    first = agent.model.conversations[-1]
    assert first.count(HIDDEN) == first.count(OFF) == 1

    agent.start([], "--resume", run.conversation, *ALLOW).finish()
    second = agent.model.conversations[-1]
    assert second.rindex(ALLOWED) > second.rfind(OFF)
