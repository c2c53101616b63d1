"""`--result` and the hints, with the real agents."""

import json
import subprocess

import pytest
from harness import AGENTS, BIN, LATEST, PATIENCE, Model, bash, set_up_vibe
from test_codex import Codex

WARNING = "without --auto-approve"


def agent_socket(rig, subcommand, *words, **env):
    return subprocess.run(
        [BIN, subcommand, "--workspace", rig.workspace, *words],
        cwd=rig.workspace,
        env=rig.env | env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE,
        check=False,
    )


@pytest.mark.parametrize("version", ["2.26.1", LATEST])
def test_the_result_has_vibes_answer(rig, version):
    model = rig.enter_context(Model([bash("a", "true"), "All\ndone."]))
    env = set_up_vibe(rig.folder("vibe-home"), model)
    vibe = [AGENTS / f"vibe-{version}/bin/vibe", "-p", "Go.", "--auto-approve"]

    ran = agent_socket(rig, "run", "--result", "result.json", "--", *vibe, **env)

    result = json.loads((rig.workspace / "result.json").read_text())
    assert ran.stdout == "All\ndone.\n"
    assert (result["answer"], result["calls"]) == ("All\ndone.", 1)
    assert result["usage"]["outputTokens"] == 10
    assert f"\nconversation: {result['conversation']}\n" in ran.stderr
    assert WARNING not in ran.stderr


@pytest.mark.parametrize(
    ("flags", "variables", "setting"),
    [
        ([], {}, ""),
        (["--agent", "accept-edits"], {}, ""),
        (["--yolo"], {}, ""),
        (["--agent", "auto-approve"], {}, ""),
        ([], {"VIBE_DEFAULT_AGENT": "auto-approve"}, ""),
        ([], {}, "bypass_tool_permissions = true"),
    ],
)
def test_the_warning_comes_just_when_vibe_denies(rig, flags, variables, setting):
    model = rig.enter_context(Model([bash("a", "touch made")]))
    home = rig.folder("vibe-home")
    env = set_up_vibe(home, model) | variables
    config = home / "config.toml"
    config.write_text(setting + config.read_text())

    vibe = [AGENTS / f"vibe-{LATEST}/bin/vibe", "-p", "Go.", *flags]
    ran = agent_socket(rig, "run", "--", *vibe, **env)

    assert ran.returncode == 0, ran.stderr
    assert (WARNING in ran.stderr) != (rig.workspace / "made").exists()


def test_vibe_acp_that_is_set_up_in_the_owners_home_gets_a_hint(rig):
    home = rig.folder("home/.vibe")
    set_up_vibe(home, rig.enter_context(Model([])))
    (home / ".env").write_text("SCRIPTED_API_KEY=dummy\n")

    vibe = AGENTS / f"vibe-{LATEST}/bin/vibe-acp"
    ran = agent_socket(rig, "acp", "-p", "Go.", "--", vibe)

    assert ran.returncode == 2
    for part in ["Missing API key", "a private home", '"Setting an agent up"']:
        assert part in ran.stderr


def test_the_result_has_codexs_answer(rig):
    path = rig.owner / "result.json"
    run = Codex(rig, "plain").start(["The answer."], "--result", path)
    run.finish()

    result = json.loads(path.read_text())
    assert result["answer"] == "The answer."
    assert result["conversation"] == run.conversation
