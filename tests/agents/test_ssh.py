"""`via` puts the sandbox behind a real OpenSSH server, started here on loopback."""

import base64
import json
import os
import shlex
import signal
import socket
import subprocess

import pytest
from harness import bash, call, noise, program, wait_for

SSHD = "/usr/sbin/sshd"


class Far:
    """An sshd with scratch keys, and the config that reaches it."""

    def __init__(self, rig):
        keys = rig.folder("ssh")
        for name in ("host", "user"):
            keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / name]
            subprocess.run(keygen, env=rig.env, check=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]

        home = rig.folder("far-home")
        tmp = rig.folder("far-tmp")
        (keys / "known").write_text(f"far {(keys / 'host.pub').read_text()}")

        # MaxStartups keeps its default, since the servers that people have do too.
        (keys / "sshd_config").write_text(f"""
            ListenAddress 127.0.0.1:{port}
            HostKey {keys}/host
            AuthorizedKeysFile {keys}/user.pub
            PidFile {keys}/pid
            AuthenticationMethods publickey
            StrictModes no
            PermitUserRC no
            LogLevel ERROR
            SetEnv HOME={home} TMPDIR={tmp} SIDE=far
        """)
        (keys / "ssh_config").write_text(f"""
            HostName 127.0.0.1
            Port {port}
            HostKeyAlias far
            UserKnownHostsFile {keys}/known
            IdentityFile {keys}/user
            IdentitiesOnly yes
            BatchMode yes
            KexAlgorithms curve25519-sha256
        """)

        argv = [SSHD, "-D", "-e", "-f", keys / "sshd_config"]
        if os.getuid() == 0:
            # As root, sshd insists on /run/sshd. It gets one that nobody else sees.
            setup = (
                'mount -t tmpfs -o mode=755 run /run && mkdir /run/sshd && exec "$@"'
            )
            argv = ["unshare", "--mount", "sh", "-c", setup, "sh", *argv]
        self.sshd = rig.spawn(*argv)
        pid_file = keys / "pid"
        wait_for(lambda: pid_file.exists() or self.sshd.poll() is not None, "sshd")
        assert self.sshd.poll() is None, "sshd did not start"

        self.workspace = rig.folder("far 'é' $work")
        via = ["ssh", "-F", str(keys / "ssh_config"), "far"]
        self.config = {"via": via, "workspace": str(self.workspace)}

    def kill(self):
        """Ends the listener and the connections that it has accepted."""
        listing = subprocess.check_output(["ps", "-eo", "pid=,ppid=,comm="], text=True)
        rows = [line.split(maxsplit=2) for line in listing.splitlines()]

        # The list grows while it is walked, and so takes in every generation.
        family = [self.sshd.pid]
        for member in family:
            for pid, parent, name in rows:
                if int(parent) == member and name.startswith("sshd"):
                    family.append(int(pid))

        subprocess.run(["kill", "-KILL", *map(str, family)], check=False)
        self.sshd.wait()


@pytest.fixture
def far(rig):
    return Far(rig)


def test_vibe_works_on_the_far_side(rig, far):
    (far.workspace / "AGENTS.md").write_text("Name every variable after a bird.")
    upload = noise(100_000)
    job = rig.sleeper()

    def call_again_once_the_job_runs():
        job.wait_started()
        return bash("after", "true")

    script = [
        bash("shell", 'echo "$SIDE $PWD"; exit 7'),
        call("write", "write_file", path="notes.txt", content="one\n"),
        call("edit", "edit", file_path="notes.txt", old_string="one", new_string="two"),
        call("read", "read_file", path="notes.txt"),
        bash("upload", f"printf %s {upload} >upload.txt"),
        program("start", f'return tools.process.start({{command: "{job}"}});'),
        call_again_once_the_job_runs,
        lambda: bash("count", f"echo {len(job.pids())} running"),
    ]
    run = rig.run(script, **far.config)
    results = run.finish()

    assert "after a bird" in json.dumps(run.model.requests[0]["messages"])
    shell = json.loads(results["shell"])
    assert shell["returncode"] == 7
    assert shell["stdout"] == f"far {far.workspace}\n"
    assert json.loads(results["read"])["content"] == "two\n"
    assert (far.workspace / "upload.txt").read_text() == upload
    assert json.loads(results["count"])["stdout"] == "1 running\n"
    job.wait_gone()


def test_commands_paths_and_binary_files_arrive_exactly(rig, far):
    server = rig.serve(**far.config)
    assert server.handshake["workspace"] == str(far.workspace)

    text = "a  b 'c' \"d\" $HOME `id` \\n \\ * ! é ✓\t\r\nEOF\n\n"
    quoted = shlex.quote(text)
    result = server.execute(f"cat; printf %s {quoted}; printf %s {quoted} >&2")
    assert result == {"exitCode": 0, "stdout": text, "stderr": text}

    assert server.execute("pwd", far.workspace)["stdout"] == f"{far.workspace}\n"
    missing = server.execute("echo ran", far.workspace / "missing")
    assert missing["exitCode"] == 1
    assert missing["stdout"] == ""
    assert "missing" in missing["stderr"]

    def read(path, limit=1 << 24):
        reply = server.send("sandbox/readFile", path=str(path), maxBytes=limit).result()
        if reply["contentBase64"] is None:
            return None
        return base64.b64decode(reply["contentBase64"])

    binary = far.workspace / "-a 'b'\n$c*"
    content = bytes(range(256)) * 4096
    binary.write_bytes(content)
    assert read(binary) == content
    assert read(binary, 1000) == content[:1000]
    assert read(far.workspace / "missing") is None
    assert read(far.workspace) is None


@pytest.mark.parametrize(
    "ending", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"]
)
def test_a_background_job_outlives_its_call_but_not_the_server(rig, far, ending):
    server = rig.serve(**far.config)
    job = rig.sleeper()
    quiet = f"{job} >/dev/null 2>&1"
    assert server.execute(f"{quiet} & setsid {quiet} &")["exitCode"] == 0
    job.wait_started(2)
    assert server.execute("echo later")["stdout"] == "later\n"
    assert len(job.pids()) == 2

    server.process.send_signal(ending)
    job.wait_gone()


def test_a_timeout_or_a_hang_up_kills_the_whole_far_tree(rig, far):
    server = rig.serve(**far.config)
    tree = rig.sleeper()
    command = f"echo partial; setsid {tree} & {tree}"

    pending = server.start(command, timeout=4)
    tree.wait_started(2)
    error = pending.error()
    assert error["code"] == -32001
    assert not tree.pids()
    assert error["data"]["stdout"] == "partial\n"

    pending = server.start(command, timeout=600)
    tree.wait_started(2)
    pending.connection.close()
    tree.wait_gone()


def test_exit_255_is_a_result_and_a_dead_transport_is_not(rig, far):
    server = rig.serve(**far.config)
    result = server.execute("echo mine >&2; exit 255")
    assert result == {"exitCode": 255, "stdout": "", "stderr": "mine\n"}

    def read():
        return server.send("sandbox/readFile", path=str(note), maxBytes=1)

    note = far.workspace / "note"
    note.write_text("here")
    assert read().result()["contentBase64"]

    far.kill()
    for error in (server.start("true").error(), read().error()):
        assert error["code"] == -32603
        assert "exited with 255" in error["message"]


def test_32_calls_run_at_once(rig, far):
    server = rig.serve(**far.config)
    # The loop also ends once the scratch folder is gone, so a failure leaves nothing.
    meet = """until set -- at*; [ $# = 32 ] || [ ! -e "$1" ]; do sleep 0.2; done"""
    calls = [
        server.start(f"touch at{n}; {meet}; echo {n}", far.workspace, timeout=60)
        for n in range(32)
    ]
    assert [one.result()["stdout"] for one in calls] == [f"{n}\n" for n in range(32)]
