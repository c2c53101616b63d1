"""The real Vibe, Codex and OpenCode work on stages of one repository."""

import json
import subprocess
import threading

import pytest
from acp_harness import OpenCode
from harness import BIN, PATIENCE, Rig, bash, call
from test_codex import Codex

CONFLICT = 5


class Owner:
    """The owner of a repository with one commit."""

    def __init__(self, rig):
        self.rig = rig
        self.shell(
            """git config --global user.name Ada
               git config --global user.email ada@example.org
               git init -q -b main; mkdir src; echo old >src/shared.txt
               echo build >.gitignore; git add -A; git commit -qm First"""
        )

    def run(self, *argv, code=0):
        done = subprocess.run(
            argv,
            cwd=self.rig.workspace,
            env=self.rig.env,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )
        assert done.returncode == code, done
        return done.stdout

    def shell(self, line):
        return self.run("sh", "-ec", line)

    def stage(self, *words, code=0):
        return self.run(BIN, "stage", *words, code=code)

    def files(self):
        """Every file's bytes, those of .git included."""
        paths = self.rig.workspace.rglob("*")
        return {path: path.is_file() and path.read_bytes() for path in paths}


@pytest.fixture
def owner(rig):
    return Owner(rig)


def test_vibe_edits_and_commits_and_the_owner_applies_adopts_and_undoes(rig, owner):
    before = owner.files()
    script = [
        call("write", "write_file", path="notes.txt", content="new\n"),
        call(
            "edit",
            "edit",
            file_path="src/shared.txt",
            old_string="old",
            new_string="edited",
        ),
        call("read", "read_file", path="src/shared.txt"),
        bash("build", "mkdir build && touch build/out && git config own.key set"),
        bash("commit", "git add -A && git commit -qm Second && git log --format=%s"),
    ]
    results = rig.run(script, flags=["--stage", "fix"]).finish()
    assert "edited" in results["read"]
    assert "Second" in results["commit"]
    assert owner.files() == before

    listing = json.loads(owner.stage("changes", "fix", "--json"))
    paths = [change["path"] for change in listing["changes"]]
    assert (paths, listing["ignored"]) == (["notes.txt", "src/shared.txt"], 2)
    assert "-old\n+edited\n" in owner.stage("changes", "fix", "--patch")

    owner.stage("apply", "fix")
    owner.stage("undo", "fix")
    assert owner.files() == before

    owner.stage("apply", "fix")
    owner.stage("fetch", "fix")
    owner.shell("git reset -q refs/stages/fix")
    assert owner.shell("git status --short --ignored; git log --format=%s") == (
        "Second\nFirst\n"
    )
    assert "own" not in (rig.workspace / ".git/config").read_text()


def test_codex_and_opencode_work_at_once_and_see_nothing_of_each_other(rig, owner):
    before = owner.files()

    # A rig has one journal and one control socket.
    second_rig = rig.enter_context(Rig())
    second_rig.workspace = rig.workspace
    second_rig.env["HOME"] = rig.env["HOME"]
    codex = Codex(rig, "plain")
    opencode = OpenCode(second_rig)

    # Neither goes on until both have committed.
    both_have_committed = threading.Barrier(2, timeout=2 * PATIENCE)

    def commit(agent, name):
        line = f"echo {name} >src/shared.txt; git add -A; git commit -qm by-{name}"
        return agent.shell("commit", line)

    def look(agent):
        both_have_committed.wait()
        return agent.shell("look", "ls; cat src/shared.txt; git log --all --format=%s")

    codex_script = [
        codex.add_file("add", "codex.txt"),
        commit(codex, "codex"),
        lambda: look(codex),
    ]
    opencode_script = [
        opencode.write("add", rig.workspace / "opencode.txt", "written\n"),
        commit(opencode, "opencode"),
        lambda: look(opencode),
    ]
    runs = [
        codex.start(codex_script, "--stage", "one"),
        opencode.start(opencode_script, "--stage", "two"),
    ]
    for run in runs:
        run.finish()
    assert owner.files() == before

    for agent, own, other in [
        (codex, "codex", "opencode"),
        (opencode, "opencode", "codex"),
    ]:
        seen = agent.model.results["look"]
        assert f"{own}.txt" in seen
        assert f"by-{own}" in seen
        assert other not in seen

    assert owner.stage("apply", "one") == "A codex.txt\nM src/shared.txt\n"
    refused = owner.stage("apply", "two", code=CONFLICT)
    assert refused == "M src/shared.txt (conflict)\n"
    assert owner.stage("apply", "two", "opencode.txt") == "A opencode.txt\n"

    for name in ("one", "two"):
        owner.stage("fetch", name)
    subjects = "git show -s --format=%s main stages/one stages/two"
    assert owner.shell(subjects).split() == ["First", "by-codex", "by-opencode"]
