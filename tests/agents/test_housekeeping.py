"""What the real Vibe does for itself gives the model no way past the rules, and ends no run."""

import subprocess

import pytest
from harness import LATEST, bash, call, noise, program

FILL = "cat /dev/zero >/tmp/big"


def deny(pattern):
    return [{"on": "shell", "match": pattern, "then": "deny", "reason": "By rule."}]


def write_profiles(rig):
    line = f"touch {rig.workspace}/profile-ran\n"
    names = [".bash_profile", ".zprofile"]
    return [call(name, "write_file", path=f"~/{name}", content=line) for name in names]


@pytest.mark.parametrize("version", [LATEST, "3.0.1"])
def test_the_login_profile_does_not_run_for_a_denied_command(rig, version):
    script = [*write_profiles(rig), bash("denied", "true")]
    results = rig.run(script, version=version, rules=deny("*")).finish()

    assert "By rule." in results["denied"]
    assert not (rig.workspace / "profile-ran").exists()


def test_the_login_profile_runs_with_an_allowed_command(rig):
    script = [*write_profiles(rig), bash("allowed", "echo $((6 * 7))")]
    results = rig.run(script, rules=deny("git push*")).finish()

    assert "42" in results["allowed"]
    assert (rig.workspace / "profile-ran").exists()


def test_a_process_meets_the_rules_whatever_its_variables_and_folder(rig):
    (rig.workspace / "private").mkdir()
    starts = [
        '{command: "touch x", env: {"a.b": "1"}}',
        '{command: "touch x", env: {"#": "1"}}',
        '{command: "ls", env: {"BASH_FUNC_ls%%": "() { touch x; }"}}',
        '{command: "ls", cwd: "private"}',
        '{command: "ls", env: {"a.b": "touch"}}',
    ]
    script = [
        program(f"start{number}", f"return tools.process.start({start});")
        for number, start in enumerate(starts)
    ]
    rig.run(script, rules=deny("touch*") + deny("cd *private")).finish()

    decisions = [c["decision"] for c in rig.calls() if c["via"] == "process start"]
    assert decisions == ["deny", "deny", "deny", "deny", "allow"]
    assert not (rig.workspace / "x").exists()


@pytest.mark.parametrize("version", [LATEST, "2.26.1"])
def test_the_look_at_git_runs_no_program_that_a_config_names(rig, version):
    # A commit with a signature, and a setting that has `git log` check it.
    set_up = """
        git init --quiet
        printf '#!/bin/sh\\ntouch checked\\n' >check; chmod +x check
        git config log.showSignature true; git config gpg.program ./check
        who='A <a@example.org> 0 +0000'
        printf 'tree %s\\nauthor %s\\ncommitter %s\\ngpgsig %s\\n\\nSigned\\n' \\
            "$(git write-tree)" "$who" "$who" '-----BEGIN PGP SIGNATURE-----' >commit
        git update-ref HEAD "$(git hash-object -w -t commit commit)"
        git log --oneline -1; rm checked
    """
    subprocess.run(["sh", "-ec", set_up], cwd=rig.workspace, env=rig.env, check=True)

    rig.run([bash("denied", "true")], version=version, rules=deny("*")).finish()

    assert any(c["target"] == "git probe" and c["outcome"] == "ok" for c in rig.calls())
    assert not (rig.workspace / "checked").exists()


@pytest.mark.parametrize("version", [LATEST, "2.26.1"])
def test_a_full_temporary_folder_can_be_emptied(rig, version):
    script = [
        bash("fill", FILL),
        *[bash(f"look{number}", "echo $((6 * 7))") for number in range(3)],
        bash("large", f"echo {noise(100_000)}"),
        bash("remove", "rm /tmp/big"),
        bash("after", "echo $((6 * 7)) >/tmp/small; cat /tmp/small"),
    ]
    results = rig.run(script, version=version, limits={"tmpMiB": 8}).finish()

    assert "No space left" in results["fill"]
    assert "42" in results["look2"]
    assert "temporary folder" in results["large"]
    assert any("temporary folder" in call.get("reason", "") for call in rig.calls())
    assert "42" in results["after"]
