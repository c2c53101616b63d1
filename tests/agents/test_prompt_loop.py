"""A real ACP agent takes its prompts from a terminal."""

import json
import os
import select
import subprocess
from pathlib import Path

from acp_harness import BRIDGE_PORT, Upstream, Vibe
from harness import BIN, PATIENCE, end

TERMINAL = Path(__file__).parent.parent / "suite/fixtures/terminal.py"
CTRL_C = "\x03"
CTRL_D = "\x04"


class Terminal:
    def __init__(self, rig, argv, env):
        # The Python that runs these tests may be built without `pidfd_open`.
        self.process = subprocess.Popen(
            ["/usr/bin/python3", TERMINAL, *argv],
            cwd=rig.folder("cwd"),
            env=rig.env | env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        rig.callback(end, self.process)
        self.unread = b""
        self.press("\r")

    def press(self, keys):
        self.process.stdin.write(keys.encode())

    def expect(self, text):
        screen = self.process.stdout
        while text.encode() not in self.unread:
            assert select.select([screen], [], [], PATIENCE)[0], self.unread
            shown = os.read(screen.fileno(), 65536)
            assert shown, self.unread
            print(shown.decode(errors="replace"), end="")
            self.unread += shown
        before, self.unread = self.unread.split(text.encode(), 1)
        return before.decode(errors="replace")


def test_vibe_is_prompted_approved_interrupted_and_closed_at_a_terminal(rig):
    vibe = Vibe(rig)
    sleeper = rig.sleeper()
    model = rig.enter_context(Upstream(["Hello there."], vibe.key, None))
    config = {
        "modelBridge": {
            "port": BRIDGE_PORT,
            "upstream": f"{model.url}/base",
            "keyEnv": "SCRIPTED_API_KEY",
        },
        "env": vibe.env,
        "rules": [{"on": "shell", "then": "ask"}],
    }
    argv = [BIN, "acp", *rig.options(config), "--state", vibe.state, "--", *vibe.argv]
    terminal = Terminal(rig, argv, {"SCRIPTED_API_KEY": vibe.key})

    terminal.expect("> ")
    terminal.press("Say hello.\r")
    terminal.expect("Hello there.\r\n> ")

    model.script.append(vibe.shell("long", sleeper))
    terminal.press("Sleep.\r")
    terminal.expect("Allow it? [y/N] ")
    terminal.press("y\r")
    sleeper.wait_started()
    terminal.press(CTRL_C)
    terminal.expect("interrupted\r\n")
    sleeper.wait_gone()

    # Whatever Vibe has kept of the interrupted turn, this is the next step.
    model.script = ["Still here."] * 4
    terminal.press(f"Are you there?\r{CTRL_D}")
    terminal.expect("Still here.")
    terminal.expect("[exit 0]")

    assert "Say hello." in json.dumps(model.requests[-1])
    outcomes = [done["outcome"] for done in rig.journal("done")]
    assert outcomes == ["completed", "interrupted", "completed"]
