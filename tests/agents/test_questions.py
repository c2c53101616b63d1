"""What the owner is shown of real agents' edits and commands, on a terminal."""

import subprocess

import pytest
from acp_harness import BRIDGE_PORT, OpenCode, Upstream, Vibe
from harness import AGENTS, BIN, LATEST, Model, bash, call, set_up_vibe
from test_codex import Codex
from test_prompt_loop import Terminal

PROMPT = "Allow it? [y/N] "
RULES = [
    {"on": "write", "match": "*.txt", "then": "ask"},
    {"on": "shell", "match": "echo *", "then": "ask"},
]
PLAIN = {"NO_COLOR": "1"}
COMMAND = "echo $((6 * 7))"


def answer(terminal, rows, keys):
    for row in rows:
        terminal.expect(f"{row}\r\n")
    terminal.expect(PROMPT)
    terminal.press(f"{keys}\r")


def answered_by(rig):
    return [one["by"] for one in rig.journal("approval")]


@pytest.mark.parametrize("version", ["3.0.1", LATEST])
def test_vibes_edits_are_diffs_and_its_output_is_unwrapped(rig, version):
    script = [
        call("write", "write_file", path="a.txt", content="one\ntwo\n"),
        call("edit", "edit", file_path="a.txt", old_string="two", new_string="2"),
        bash("first", COMMAND),
        bash("again", COMMAND),
    ]
    model = rig.enter_context(Model(script))
    options = rig.options({"rules": RULES, "journalContents": True})
    vibe = [AGENTS / f"vibe-{version}/bin/vibe", "-p", "Go.", "--auto-approve"]
    env = set_up_vibe(rig.folder("vibe"), model) | PLAIN
    terminal = Terminal(rig, [BIN, "run", *options, "--verbose", "--", *vibe], env)

    answer(terminal, ["+ | one", "+ | two"], "y")
    answer(terminal, ["- | two", "+ | 2"], "n Spell it out.")
    answer(terminal, [f"folder | {rig.workspace}", f"command | {COMMAND}"], "a")
    terminal.expect("stdout | 42\r\n")
    terminal.expect("[exit 0]")

    assert "Spell it out." in model.results["edit"]
    assert "42" in model.results["again"]
    assert answered_by(rig) == ["terminal"] * 3 + ["earlier"]

    last = str(rig.journal("approval")[-1]["call"])
    argv = [BIN, "log", rig.journal_path, "--call", last]
    assert subprocess.check_output(argv, env=rig.env).endswith(b"stdout | 42\n")


def test_codexs_writes_folders_and_output_are_shown(rig):
    codex = Codex(rig, "plain")
    (rig.workspace / "sub").mkdir()
    codex.model.script = [
        codex.add_file("patch", "a.txt"),
        codex.shell("first", COMMAND),
        codex.shell("again", COMMAND),
        codex.shell("elsewhere", COMMAND, workdir="sub"),
    ]
    options = [*rig.options({"rules": RULES}), "--model", "scripted", "--verbose"]
    terminal = Terminal(rig, [BIN, "codex", *options, "-p", "Go."], codex.env | PLAIN)

    answer(terminal, ["+ | patched"], "y")
    answer(terminal, [f"command | {COMMAND}"], "a")
    for _ in ("first", "again"):
        terminal.expect("stdout | 42\r\n")
    answer(terminal, [f"folder | {rig.workspace}/sub"], "n Not there.")
    terminal.expect("[exit 0]")

    assert "Not there." in codex.model.results["elsewhere"]
    assert answered_by(rig) == ["terminal", "terminal", "earlier", "terminal"]


@pytest.mark.parametrize("kind", [Vibe, OpenCode])
def test_an_acp_agents_write_and_output_are_shown(rig, kind):
    agent = kind(rig)
    script = [
        agent.write("write", rig.workspace / "a.txt", "one\n"),
        agent.shell("first", f"{COMMAND} | tee out"),
    ]
    model = rig.enter_context(Upstream(script, agent.key, None))
    bridge = {
        "port": BRIDGE_PORT,
        "upstream": f"{model.url}/base",
        "keyEnv": "SCRIPTED_API_KEY",
    }
    options = rig.options({"modelBridge": bridge, "env": agent.env, "rules": RULES})
    flags = ["--state", agent.state, "--verbose", "-p", "Go."]
    argv = [BIN, "acp", *options, *flags, "--", *agent.argv]
    terminal = Terminal(rig, argv, {"SCRIPTED_API_KEY": agent.key} | PLAIN)

    answer(terminal, ["+ | one"], "y")
    answer(terminal, [f"command | {COMMAND} | tee out"], "y")
    terminal.expect("stdout | 42\r\n")
    terminal.expect("[exit 0]")
