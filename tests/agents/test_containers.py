"""Real containers under Podman: `via` leads into one, and the host runs inside one."""

import base64
import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BIN, PATIENCE, bash, call

IMAGE = "localhost/box"
RUN = [
    "run",
    "--cgroups=disabled",
    "--network=none",
    "--volume=/sys/fs/cgroup:/sys/fs/cgroup:ro",
    # Podman's defaults may be above this machine's hard limits.
    "--ulimit=nofile=1024:1024",
    "--ulimit=nproc=4096:4096",
]


@pytest.fixture(scope="module")
def podman():
    """The words that start a Podman with a store of its own, which holds the image."""
    if os.getuid() != 0:
        assert os.environ.get("CI") != "true", "these tests need root"
        pytest.skip("these tests need root")

    # Podman gets a mount namespace of its own. So its mounts end with the tests, and
    # this machine's cgroups are out of its sight.
    setup = "mount -t tmpfs -o ro none /sys/fs/cgroup && echo ready && exec cat"
    with (
        tempfile.TemporaryDirectory(prefix="podman-", dir="/tmp") as store,
        subprocess.Popen(
            ["unshare", "--mount", "sh", "-c", setup],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as holder,
    ):
        assert holder.stdout.readline() == b"ready\n"
        words = ["nsenter", f"--target={holder.pid}", "--mount", "podman"]
        words += [f"--{part}={store}/{part}" for part in ("root", "runroot", "tmpdir")]
        words += ["--cgroup-manager=cgroupfs", "--events-backend=none"]
        words += ["--storage-driver=vfs"]

        files = subprocess.check_output(Path(__file__).with_name("image"))
        subprocess.run([*words, "import", "-", IMAGE], input=files, check=True)
        yield words


class Box:
    """A running container, and the config that reaches it."""

    def __init__(self, rig, podman):
        self.podman = podman
        start = [*podman, *RUN, "--detach", "--env=SIDE=far", IMAGE, "sleep", "600"]
        self.id = subprocess.check_output(start, text=True).strip()
        rig.callback(self.remove)
        self.config = {"via": [*podman, "exec", "-i", self.id], "workspace": "/tmp"}

    def remove(self):
        remove = [*self.podman, "rm", "--force", "--ignore", "--time=0", self.id]
        subprocess.run(remove, check=True)


@pytest.fixture
def box(rig, podman):
    return Box(rig, podman)


def test_vibe_works_in_a_container(rig, box):
    script = [
        bash("shell", f'echo "$SIDE $PWD"; test -e {rig.root}'),
        call("write", "write_file", path="notes.txt", content="one\n"),
        call("edit", "edit", file_path="notes.txt", old_string="one", new_string="two"),
        call("read", "read_file", path="notes.txt"),
    ]
    results = rig.run(script, **box.config).finish()

    shell = json.loads(results["shell"])
    assert (shell["stdout"], shell["returncode"]) == ("far /tmp\n", 1)
    assert json.loads(results["read"])["content"] == "two\n"


def test_bytes_and_exit_codes_arrive_until_the_container_is_gone(rig, box):
    server = rig.serve(**box.config)

    # 125 is also what Podman exits with when it fails itself.
    result = server.execute("echo out; echo err >&2; exit 125")
    assert result == {"exitCode": 125, "stdout": "out\n", "stderr": "err\n"}

    write = "open('/tmp/all', 'wb').write(bytes(range(256)) * 4096)"
    assert server.execute(f"python3 -c {shlex.quote(write)}")["exitCode"] == 0
    reply = server.send("sandbox/readFile", path="/tmp/all", maxBytes=1 << 24).result()
    assert base64.b64decode(reply["contentBase64"]) == bytes(range(256)) * 4096

    box.remove()
    error = server.start("true").error()
    assert error["code"] == -32603
    assert "no such container" in error["message"]


def test_a_timeout_kills_the_whole_tree_in_the_container(rig, box):
    server = rig.serve(**box.config)
    tree = rig.sleeper()

    pending = server.start(f"echo partial; setsid {tree} & {tree}", timeout=6)
    tree.wait_started(2)
    error = pending.error()
    assert (error["code"], error["data"]["stdout"]) == (-32001, "partial\n")
    assert not tree.pids()


@pytest.mark.parametrize(
    "ending", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"]
)
def test_a_job_in_the_container_outlives_its_call_but_not_the_server(rig, box, ending):
    server = rig.serve(**box.config)
    job = rig.sleeper()
    assert server.execute(f"setsid {job} >/dev/null 2>&1 &")["exitCode"] == 0
    job.wait_started()
    assert server.execute("echo later")["stdout"] == "later\n"
    assert job.pids()

    server.process.send_signal(ending)
    job.wait_gone()


def inside(podman, flags, *words):
    """Runs agent-socket in a new container, and returns all that it printed."""
    argv = [*podman, *RUN, "--rm", f"--volume={BIN}:/usr/bin/agent-socket:ro", *flags]
    argv += ["--env=HOME=/home/ann", "--workdir=/var/tmp", IMAGE, "agent-socket"]
    done = subprocess.run(
        [*argv, *words], capture_output=True, text=True, timeout=PATIENCE, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("user", ["--user=0", "--user=1000"])
def test_the_flags_that_doctor_prints_give_full_isolation_inside(podman, user):
    advice = inside(podman, [user], "doctor")
    assert re.search(r"^isolation +landlock$", advice, re.MULTILINE)
    assert "cannot mount /proc" in advice

    for engine in ("Podman", "Docker"):
        flags = shlex.split(re.search(rf"^  {engine}: (.*)$", advice, re.MULTILINE)[1])
        line = "echo kept >file && cat file; touch /etc/file; true"
        words = ["exec", "--isolation=full", "--", "sh", "-c", line]
        printed = inside(podman, [user, *flags], *words)
        assert printed.startswith("kept\n")
        assert "Read-only file system" in printed
