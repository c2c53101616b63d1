"""The fork server with Vibe's real helpers: a served call does what a cold one does."""

import json
import re
import signal
from pathlib import Path

import pytest
from harness import LATEST, environment_of, noise, processes, wait_for
from helper_harness import Helper, installed_vibe

VERSIONS = ["2.26.1", "3.0.1", LATEST]
SERVERS_SCRIPT = "import os; exec(os.read(0, 65536))"
TERMINAL = "a" * 24
# Prints the pid of the helper, which is the parent of the shell's guard.
HELPERS_PID = "$(cut -d' ' -f4 /proc/$PPID/stat)"

SHELL_LINES = {
    "exit code": r"printf 'é\377\0'; echo oops >&2; exit 3",
    "killed shell": "kill -KILL $$",
    "terminated shell": "kill -TERM $$",
    "interrupted group": "kill -INT 0; sleep 9",
    "killed guard": "kill -KILL $PPID",
    "guard ignores SIGPIPE": "kill -PIPE $PPID; echo alive",
    "killed helper": f"kill -KILL {HELPERS_PID}; sleep 60",
    "terminated helper": f"kill -TERM {HELPERS_PID}; sleep 60",
    "stdin": "cat; stat -Lc %F /dev/stdin",
    "descriptors": "ls /proc/self/fd; true",
    "helper's stdin": f"readlink /proc/{HELPERS_PID}/fd/0",
    "environment": "pwd; umask; env",
    "signals": "grep -E '^(Sig(Blk|Ign)|NoNewPrivs|CapEff)' /proc/self/status",
    "limits": "grep -v locks /proc/self/limits; nice; cat /proc/self/oom_score_adj",
    "session": "set -- $(cat /proc/$$/stat); echo $(($5 == PPID)) $(($6 == PPID)) $7",
    "setsid waits": "setsid sh -c 'exit 4'",
    "large output": "seq 300000; seq 300000 >&2",
    "NUL": "echo \0",
    "too long": ": " + "a" * 140_000,
}


@pytest.fixture(scope="module")
def vibe(request):
    with installed_vibe(getattr(request, "param", LATEST)) as evaluate:
        yield evaluate


class Counted(Helper):
    """A server whose Python notes each start. A served call adds none."""

    def __init__(self, rig, vibe, **config):
        self.log = rig.workspace / "starts"
        self.log.write_text("")
        python = rig.workspace / "python"
        python.write_text(f'#!/bin/sh\necho >>{self.log}\nexec python3 "$@"\n')
        python.chmod(0o755)
        super().__init__(rig, vibe, python=str(python), **config)

    def starts(self):
        return len(self.log.read_text())

    def forks(self):
        """The fork server and all its forks, which show the same arguments."""
        found = processes(lambda argv: SERVERS_SCRIPT in argv)
        return [pid for pid in found if self.mark in environment_of(pid)]


def in_turn(helper):
    """The command lines to compare, by name. Some rely on those before them."""
    lines = {name: helper.bash(line) for name, line in SHELL_LINES.items()}
    read = {"offset": 0, "limit": 10}
    start = {"command": "cat", "cwd": helper.workspace, "env": {}, "shell": None}
    session = {"session_id": "one"}
    edit = {"file_path": "note", "old_string": "é", "new_string": "e"}
    # Before 3.0.3 an edit has this name and shape.
    replace = {"file_path": "note", "content": [{"old_str": "✓", "new_str": "v"}]}
    scan = {
        "digests": [],
        "roots": [helper.workspace],
        "project_dirs": ["skills"],
        "markdown_limit": 1000,
        "metadata_limit": 1000,
        "sample": {"skipped_dirs": [], "walk_limit": 10, "count": 10},
    }
    # The helper kills a login shell whose output has ended, even one about to exit,
    # and then counts that as a failure. The sleep keeps the output open.
    profile = "export FROM_PROFILE=yes; sleep 3 &"
    partial = "echo out; echo err >&2; sleep 60"
    make_skill = "mkdir -p skills/one; echo text >skills/one/SKILL.md"
    return lines | {
        "timeout": helper.bash("sleep 60", timeout_seconds=1),
        "timeout with output": helper.bash(partial, timeout_seconds=3),
        "missing folder": helper.bash("true", cwd="/missing"),
        "missing shell": helper.bash("true", shell="/missing"),
        "login-env, no shell": helper.command("login-env", shell="/missing", **session),
        "profile": helper.bash(f"echo '{profile}' >~/.bash_profile"),
        "login-env": helper.command("login-env", shell="/bin/bash", **session),
        "saved login": helper.bash("env", login_env=True, shell="/bin/bash", **session),
        "new login": helper.bash("env", login_env=True, shell="/bin/bash"),
        "write": helper.file("write_file", path="note", content="é ✓\n"),
        "read": helper.file("read_file", path="note", **read),
        "edit": helper.file("edit", **edit),
        "edit, no match": helper.file("edit", **edit),
        "replace": helper.file("search_replace", **replace),
        "read missing": helper.file("read_file", path="missing", **read),
        "save": helper.command("save-tool-result", name="a", content="b", **session),
        "skills": helper.command("skills-install", skills={}),
        "make a skill": helper.bash(make_skill),
        "skills-scan": helper.command("skills-scan", **scan),
        "start": helper.process("start", terminalId=TERMINAL, **start),
        "shutdown": helper.process("shutdown"),
        "crash": helper.command("file", tool="read_file"),
        "no payload": helper.line("bash", "bm90IHpsaWI="),
        "no such operation": helper.command("other"),
    }


def replies_of(helper):
    """Every reply of a run, from the first call, which finds no helper."""
    replies = {"missing helper": helper.server.execute(helper.bash("true"))}
    helper.install()
    for name, line in in_turn(helper).items():
        replies[name] = helper.server.execute(line)

    upload = helper.upload(helper.bash_payload(f": {noise(100_000)}; echo long"))
    by_file = helper.line("bash", upload, "--request-file")
    replies["upload"] = helper.server.execute(by_file)

    # A temporary folder that is emptied takes the helper along.
    helper.server.execute("rm -r ${TMPDIR:-/tmp}/mistralai-vibe-sandbox-helper")
    replies["removed helper"] = helper.server.execute(helper.bash("true"))
    return replies


def without_race_to_reap(reply):
    """After a timeout, the helper's `terminate` and asyncio both wait for the shell.

    If asyncio loses, it complains and reports 255, whether the call is served or cold.
    """
    if not re.fullmatch(r".*will report returncode 255\n", reply["stderr"]):
        return reply

    assert json.loads(reply["stdout"])["result"]["timed_out"]
    stdout = reply["stdout"].replace('"returncode": 255', '"returncode": -9')
    return reply | {"stdout": stdout, "stderr": ""}


def comparable(reply):
    """Leaves out pids, and the random name of a Landlock sandbox's own folder."""
    reply = without_race_to_reap(reply)
    return re.sub(r'agent-socket-\w+|pid\\": \d+', "", json.dumps(reply))


@pytest.mark.parametrize(
    ("vibe", "isolation"),
    [*((version, "full") for version in VERSIONS), (LATEST, "landlock")],
    indirect=["vibe"],
)
def test_every_served_reply_is_the_cold_reply(rig, vibe, isolation, request):
    limits = {"fileMiB": 64, "memoryMiB": 2048}
    cold = Counted(rig, vibe, isolation=isolation, limits=limits, warmHelper=False)
    expected = replies_of(cold)
    assert cold.starts() > len(expected)
    assert cold.server.stop() == 0

    assert json.loads(expected["read"]["stdout"])["ok"]
    edits = ("edit", "replace")
    assert any(json.loads(expected[name]["stdout"])["ok"] for name in edits)
    assert json.loads(expected["skills-scan"]["stdout"])["result"]["project"]
    # Saved logins came with Vibe 3.
    if request.node.callspec.params["vibe"] != "2.26.1":
        assert json.loads(expected["login-env"]["stdout"])["result"]["captured"]
        assert "FROM_PROFILE=yes" in expected["saved login"]["stdout"]
    assert "Traceback" in expected["crash"]["stderr"]
    assert expected["killed helper"]["exitCode"] == 128 + signal.SIGKILL
    assert expected["removed helper"]["exitCode"] == 87

    (rig.workspace / "note").unlink()
    served = Counted(rig, vibe, isolation=isolation, limits=limits)
    for name, reply in replies_of(served).items():
        assert comparable(reply) == comparable(expected[name]), name
    assert served.starts() == 1


@pytest.mark.parametrize("vibe", VERSIONS, indirect=True)
@pytest.mark.parametrize("warm", [True, False], ids=["served", "cold"])
def test_background_jobs_live_and_die_as_after_a_cold_start(rig, vibe, warm):
    helper = Counted(rig, vibe, warmHelper=warm).install()
    kept, in_group, detached, timed_out = (rig.sleeper() for _ in range(4))
    helper.result(helper.bash(f"{kept} >/dev/null 2>&1 &"))
    kept.wait_started()
    starts = helper.starts()

    # A helper that dies takes its shell's group along, and nothing else.
    wait = "until [ -e go ]; do sleep 0.02; done"
    line = f"{in_group} & setsid {detached} & {wait}; kill -KILL {HELPERS_PID}; wait"
    pending = helper.server.start(helper.bash(line))
    in_group.wait_started()
    detached.wait_started()
    (rig.workspace / "go").touch()
    assert pending.result()["exitCode"] == 128 + signal.SIGKILL
    in_group.wait_gone()

    line = f"setsid {timed_out} & {timed_out}"
    pending = helper.server.start(helper.bash(line), timeout=5)
    timed_out.wait_started(2)
    assert pending.error()["code"] == -32001
    assert not timed_out.pids()

    assert kept.pids()
    assert detached.pids()
    assert helper.starts() - starts == (0 if warm else 2)


@pytest.mark.parametrize("vibe", ["2.26.1", LATEST], indirect=True)
@pytest.mark.parametrize("warm", [True, False], ids=["served", "cold"])
def test_the_models_own_timeout_kills_what_the_helper_misses(rig, vibe, warm):
    helper = Counted(rig, vibe, warmHelper=warm).install()
    kept, detached = rig.sleeper(), rig.sleeper()
    helper.result(helper.bash(f"setsid {kept} >/dev/null 2>&1 &"))
    kept.wait_started()

    # The helper kills only the shell's group.
    line = f"setsid {detached} >/dev/null 2>&1 & sleep 60"
    pending = helper.server.start(helper.bash(line, timeout_seconds=3))
    detached.wait_started()
    assert "timed out after 3s" in pending.result()["stdout"]

    assert not detached.pids()
    assert kept.pids()


def test_128_calls_at_once_share_one_start_and_each_gets_its_own_reply(rig, vibe):
    helper = Counted(rig, vibe).install()
    lines = [helper.bash(f"echo {number}") for number in range(128)]
    pending = [helper.server.start(line) for line in lines]

    answers = [json.loads(one.result()["stdout"]) for one in pending]
    printed = [answer["result"]["stdout"] for answer in answers]
    assert printed == [f"{number}\n" for number in range(128)]
    assert helper.starts() == 2  # The install came before any helper call.


def test_a_known_helpers_guard_is_a_fork_and_no_second_interpreter(rig, vibe):
    helper = Counted(rig, vibe).install()
    guards_words = helper.result(helper.bash("cat /proc/$PPID/cmdline"))["stdout"]
    assert SERVERS_SCRIPT in guards_words


def test_a_server_exists_only_from_a_helper_call_to_a_quiet_spell_or_the_end(rig, vibe):
    helper = Counted(rig, vibe).install()
    assert helper.server.execute("true")["exitCode"] == 0
    assert not helper.forks()

    helper.result(helper.bash("true"))
    folders = [Path(f"/proc/{pid}") for pid in helper.forks()]
    assert folders
    # A process loses its arguments some time before the host hears of its end.
    wait_for(lambda: not any(map(Path.exists, folders)), "the server to be reaped")
    assert not helper.forks()

    assert helper.result(helper.bash("echo again"))["stdout"] == "again\n"
    assert helper.forks()
    assert helper.server.stop() == 0
    assert not helper.forks()
