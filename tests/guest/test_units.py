"""The systemd units and the configs that docs/deploy.md prints, under a running systemd."""

import json
import re
import subprocess
import unittest
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup/system.slice/agent-socket.service")
AS_AGENT = {"user": "agent", "group": "agent"}


def install_files_of(heading: str) -> None:
    """A block of code in that section is a file if its first line is a comment with a path."""
    page = Path("deploy.md").read_text()
    section = page.split(f"# {heading}\n")[1].split("\n##")[0]

    files = re.findall(r"```\w+\n(?:#|//) (/etc/\S+)\n(.*?)```", section, re.DOTALL)
    for path, text in files:
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_text(text)
    systemctl("daemon-reload")


def systemctl(*words: str) -> None:
    subprocess.run(["systemctl", *words], check=True)


def execute(line: str) -> tuple[int, str]:
    """Returns the exit code and the stdout."""
    params = json.dumps({"command": line, "cwd": "."})
    call = ["agent-socket", "call", "--socket", "/run/agent-socket/socket"]
    reply = subprocess.check_output([*call, "sandbox/execute", params], **AS_AGENT)

    result = json.loads(reply)
    return result["exitCode"], result["stdout"]


class Units(unittest.TestCase):
    def test_the_appliance_serves_and_with_delegation_bounds_its_commands(self) -> None:
        hold_600_mib = "python3 -c 'b\"x\" * (600 << 20)'"
        install_files_of("systemd")
        systemctl("start", "agent-socket.socket")
        self.assertEqual(execute(hold_600_mib), (0, ""))

        install_files_of("Limits on the whole sandbox")
        systemctl("stop", "agent-socket.service")
        self.assertEqual(execute(hold_600_mib), (137, ""))

        # The server has outlived that, and a restart finds the folder fit for use.
        for _ in range(2):
            [child] = CGROUP.glob("agent-socket-*")
            self.assertIn(child.name, execute("cat /proc/self/cgroup")[1])
            self.assertEqual((child / "cpu.max").read_text(), "150000 100000\n")
            systemctl("restart", "agent-socket.service")

        systemctl("stop", "agent-socket.socket", "agent-socket.service")
        self.assertFalse(CGROUP.exists())
