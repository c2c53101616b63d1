"""The commands of the README and the manual, as they are printed there.

Each `sh` block must succeed in a new project. A page's `console` blocks run in turn in
one project, and must print what the page shows. Vibe is real, and its model is scripted.
"""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import AGENTS, BIN, LATEST, PATIENCE, Model, bash, call, set_up_vibe

TOP = Path(__file__).resolve().parents[2]
PAGES = {
    path.name: path.read_text() for path in [TOP / "README.md", *TOP.glob("docs/*.md")]
}

PROJECT = {
    ".gitignore": ".env\n__pycache__\n",
    ".env": "KEY=secret\n",
    ".vscode/mcp.json": '{"servers": {}}',
    "Makefile": "dev:\n\ttrue\n",
    "api/README": "",
    "go.mod": "module example.org/shop\n",
    "shop.go": "package shop\n",
    "price.py": "def total(prices):\n    return max(prices)\n",
    "test_price.py": "import unittest\nfrom price import total\n\n"
    "class Total(unittest.TestCase):\n"
    "    def test_adds(self):\n"
    "        self.assertEqual(total([1, 2]), 3)\n",
}

FIX = [
    bash("before", "python3 -B -m unittest"),
    call("fix", "edit", file_path="price.py", old_string="max", new_string="sum"),
    bash("after", "python3 -B -m unittest"),
    "total() took the largest price, and now adds them up.",
]
OTHER_TASKS = {
    "Add the endpoint.": [bash("api", "echo endpoint >api/endpoint")],
    "Update the guide.": [bash("docs", "echo guide >guide.md")],
}

# A block with one of these texts is not run.
NOT_RUN = {
    "cargo ": "it builds this crate, as CI does",
    "npm install": "it downloads an agent",
    "uv tool install": "it downloads an agent",
    "agent-socket codex": "it needs Codex's model",
    "ctl lease": "it needs Codex's model",
    "agent-socket shell": "it needs a terminal",
}

# What a block with one of these texts takes for granted.
A_STAGED_COMMIT = (
    "agent-socket exec --stage fix -- sh -c 'echo >new; git add new; git commit -m New'"
)
BEFORE = {
    "stage fetch fix": A_STAGED_COMMIT,
    "--continue": "agent-socket run -- vibe -p 'Fix the tests.' --auto-approve",
    "FOLDER": "mkdir FOLDER",
}

# What differs from run to run.
CHANGING = {
    r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b": "UUID",
    r"\b[0-9a-f]{7,64}\b": "HEX",
    r"\d{4}-\d\d-\d\d": "DATE",
    r"\d\d:\d\d(:\d\d)?": "TIME",
    r" \([\d.]+ m?s\)": "",
    r"\b[\d.]+ m?s\b": "DURATION",
    r"#\d+": "#N",
    r" +": " ",
}


def blocks(page, language):
    pattern = rf"^```{language}\n(.*?)^```$"
    return re.findall(pattern, PAGES[page], re.DOTALL | re.MULTILINE)


SCRIPTS = [
    pytest.param(page, block, id=f"{page}-{number}")
    for page in sorted(PAGES)
    for number, block in enumerate(blocks(page, "sh"), 1)
    if not any(text in block for text in NOT_RUN)
]


class Project:
    """A repository at ~/src/shop with a failing test, and a shell in it."""

    def __init__(self, rig):
        self.rig = rig
        self.home = Path(rig.env["HOME"])
        self.folder = self.home / "src/shop"
        for name, text in PROJECT.items():
            self.write(name, text)

        programs = rig.folder("bin")
        (programs / "agent-socket").symlink_to(BIN)
        (programs / "vibe").symlink_to(AGENTS / f"vibe-{LATEST}/bin/vibe")
        model = rig.enter_context(Model(FIX, OTHER_TASKS))
        self.env = rig.env | set_up_vibe(rig.folder("vibe"), model)
        self.env["PATH"] = f"{programs}:{rig.env['PATH']}"

        self.run(
            """git config --global user.name Owner
            git config --global user.email owner@example.org
            git init; git add .; git commit -m Start"""
        )

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def run(self, script, *, check=True):
        """Returns what the script has printed on both streams. Its jobs end with it."""
        script = script.replace("/tmp/", f"{self.rig.folder('t')}/")
        log = self.rig.root / "printed"
        with log.open("w") as printed:
            shell = subprocess.Popen(
                ["bash", "-e", "-o", "pipefail", "-c", f"{script}\nwait"],
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=printed,
                start_new_session=True,
            )
        try:
            code = shell.wait(PATIENCE)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)

        text = log.read_text().replace(str(self.home), "~")
        assert code == 0 or not check, f"{script}\n{text}"
        return text


def save_the_tool(project):
    """Saves the two files that tools.md has the reader save."""
    project.write("find-order", blocks("tools.md", "python")[0]).chmod(0o755)
    project.write("tools.json", blocks("tools.md", "jsonc")[0])


def steady(text):
    for pattern, stand_in in CHANGING.items():
        text = re.sub(pattern, stand_in, text)
    return text


@pytest.mark.parametrize(("page", "block"), SCRIPTS)
def test_a_script_succeeds(rig, page, block):
    project = Project(rig)
    if page == "tools.md":
        save_the_tool(project)
    for text, script in BEFORE.items():
        if text in block:
            project.run(script)

    printed = project.run(block)

    # A job in the background can fail without failing the script.
    assert "error:" not in printed


@pytest.mark.parametrize(
    "page", [page for page in sorted(PAGES) if blocks(page, "console")]
)
def test_a_transcript_is_what_the_commands_print(rig, page):
    project = Project(rig)
    transcript = "".join(blocks(page, "console"))

    replayed = ""
    for command in re.findall(r"^\$ (.*)$", transcript, re.MULTILINE):
        replayed += f"$ {command}\n{project.run(command, check=False)}"

    print(replayed)
    assert steady(replayed) == steady(transcript)


def test_every_exception_is_still_needed():
    scripts = "".join(block for page in PAGES for block in blocks(page, "sh"))
    assert [text for text in NOT_RUN | BEFORE if text not in scripts] == []
