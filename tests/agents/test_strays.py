"""What the real agents keep in /tmp for themselves is not taken for lost work."""

import re
import tempfile
from pathlib import Path

import pytest
from acp_harness import OpenCode, Vibe
from harness import bash
from test_codex import Codex

LINE = "echo work >../notes.md"


@pytest.fixture(autouse=True)
def workspace_directly_in_tmp(rig):
    rig.workspace = Path(rig.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))


def named_in(stderr):
    _, warning = stderr.split("so it is thrown away:")
    return re.findall(r"^  (/tmp/.*)$", warning, re.MULTILINE)


def test_only_the_work_is_named_after_vibe(rig, capfd):
    rig.run([bash("notes", LINE)]).finish()
    assert named_in(capfd.readouterr().err) == ["/tmp/notes.md"]


@pytest.mark.parametrize("kind", [Codex, OpenCode, Vibe])
def test_only_the_work_is_named_after_another_agent(rig, kind):
    agent = Codex(rig, "plain") if kind is Codex else kind(rig)
    run = agent.start([agent.shell("notes", LINE)])
    run.finish()
    assert named_in(run.err.read_text()) == ["/tmp/notes.md"]
