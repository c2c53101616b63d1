"""The limits on totals, in a real cgroup. `run` starts this in its guest, once for each user."""

import json
import os
import signal
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

ALL_CGROUPS = Path("/sys/fs/cgroup")
KILLED = 128 + signal.SIGKILL

# Starts this many processes of 40 MiB, one by one, and prints how many of them are left.
HOLD_MEMORY = """
import os, signal, sys
for _ in range(int(sys.argv[1])):
    filled, tell = os.pipe()
    if os.fork() == 0:
        held = b"x" * (40 << 20)
        os.close(tell)
        signal.pause()
    os.close(tell)
    os.read(filled, 1)
left = int(sys.argv[1])
while left and os.waitpid(-1, os.WNOHANG)[0]:
    left -= 1
print(left)
"""

# Spins in three processes for 3 s, and prints the percentage of a CPU that they got.
SPIN = """
import os, time
start = time.monotonic()
for _ in range(3):
    if os.fork() == 0:
        while time.monotonic() < start + 3:
            pass
        os._exit(0)
used = sum(sum(os.wait3(0)[2][:2]) for _ in range(3))
print(round(100 * used / (time.monotonic() - start)))
"""


def cgroup_of(pid: int) -> Path:
    line = Path(f"/proc/{pid}/cgroup").read_text()
    return ALL_CGROUPS / line.strip().removeprefix("0::/")


def child_of(pid: int) -> int:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    [child] = " ".join(path.read_text() for path in lists).split()
    return int(child)


def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


OURS = cgroup_of(os.getpid())
DELEGATED = OURS.parent


def sandboxes() -> list[Path]:
    return list(DELEGATED.glob("**/agent-socket-*"))


class Totals(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.workspace = self.folder / "ws"
        self.workspace.mkdir()
        own_folders = {
            "XDG_CONFIG_HOME": str(self.folder / "config"),
            "XDG_STATE_HOME": str(self.folder / "state"),
        }
        self.enterContext(mock.patch.dict(os.environ, own_folders))

    def tearDown(self) -> None:
        self.assertEqual(sandboxes(), [])

    def argv(self, subcommand: str, **keys: Any) -> list[str]:
        config = self.folder / "config.json"
        usual = {"workspace": "ws", "isolation": "full", "cgroup": str(DELEGATED)}
        config.write_text(json.dumps(usual | keys))
        return ["agent-socket", subcommand, "--quiet", "--config", str(config)]

    def execute(self, *words: str, **keys: Any) -> subprocess.CompletedProcess[str]:
        argv = [*self.argv("exec", **keys), "--", *words]
        return subprocess.run(argv, capture_output=True, text=True, check=False)

    def printed(self, *words: str, **keys: Any) -> str:
        done = self.execute(*words, **keys)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def assert_fails(self, line: str, cause: str, **keys: Any) -> None:
        done = self.execute("sh", "-c", line, **keys)
        self.assertNotEqual(done.returncode, 0, line)
        self.assertIn(cause, done.stderr)

    def assert_refused(self, cause: str, **keys: Any) -> None:
        done = self.execute("touch", "ran", limits={"cpuPercent": 90}, **keys)
        self.assertFalse((self.workspace / "ran").exists())
        for words in ("limits.cpuPercent", "cgroup v2", cause):
            self.assertIn(words, done.stderr)

    def start_with_daemon(self) -> subprocess.Popen[bytes]:
        line = "setsid sleep 600 & touch started; sleep 600"
        argv = self.argv("exec", limits={"totalMemoryMiB": 64})
        host = self.enterContext(subprocess.Popen([*argv, "--", "sh", "-c", line]))
        self.addCleanup(host.kill)
        until((self.workspace / "started").exists)
        return host

    def test_memory_is_bounded_for_all_processes_together(self) -> None:
        def left_of(count: int, mib: int) -> int:
            words = ["python3", "-c", HOLD_MEMORY, str(count)]
            return int(self.printed(*words, limits={"totalMemoryMiB": mib}))

        self.assertEqual(left_of(2, mib=110), 2)
        self.assertLessEqual(left_of(4, mib=110), 2)
        self.assertEqual(left_of(4, mib=300), 4)

    def test_temporary_files_count_and_by_default_cannot_take_it_all(self) -> None:
        fill = "head -c 80M /dev/zero >/tmp/file"
        self.assert_fails(fill, "No space left", limits={"totalMemoryMiB": 64})

        too_small = {"totalMemoryMiB": 64, "tmpMiB": 100}
        done = self.execute("sh", "-c", fill, limits=too_small)
        self.assertEqual(done.returncode, KILLED)
        self.printed("sh", "-c", fill, limits={"totalMemoryMiB": 200})

    def test_cpu_time_is_bounded_for_all_processes_together(self) -> None:
        bounded = int(self.printed("python3", "-c", SPIN, limits={"cpuPercent": 25}))
        free = int(self.printed("python3", "-c", SPIN))

        print(f"{bounded}% under a limit of 25%, {free}% without", end=" ", flush=True)
        self.assertLessEqual(bounded, 30)
        self.assertGreater(free, 50)

    def test_a_timeout_kills_commands_that_wait_for_cpu_time(self) -> None:
        line = "for n in 1 2 3 4 5 6 7 8; do while :; do :; done & done; wait"
        limits = {"cpuPercent": 10, "commandSeconds": 3}
        self.assertEqual(self.execute("sh", "-c", line, limits=limits).returncode, 3)

    def test_a_command_cannot_run_in_real_time_past_the_limit_on_cpu(self) -> None:
        line = "chrt --fifo 1 true"
        self.assert_fails(line, "Operation not permitted", limits={"cpuPercent": 90})
        self.printed("sh", "-c", line)

    def test_a_command_can_neither_leave_nor_raise_its_limits(self) -> None:
        own = f"{ALL_CGROUPS}$(cut -d: -f3 /proc/self/cgroup)"
        keys: dict[str, Any] = {"limits": {"totalMemoryMiB": 64, "cpuPercent": 90}}
        shown = keys | {"read": [str(ALL_CGROUPS)]}
        leave = f"echo 0 >{OURS}/cgroup.procs"

        self.assert_fails(leave, "Directory nonexistent", **keys)
        for line in (leave, f"echo max >{own}/memory.max", f"echo max >{own}/cpu.max"):
            self.assert_fails(line, "Read-only file system", **shown)
        self.assertNotIn("cgroup", self.printed("ls", "-l", "/proc/self/fd/", **keys))

        # The controls: the paths are right, and outside this user may move processes.
        limit = self.printed("sh", "-c", f"cat {own}/memory.max", **shown)
        self.assertEqual(int(limit), 64 << 20)
        subprocess.run(["sh", "-c", leave], check=True)

    def test_a_sandbox_from_which_commands_could_leave_is_refused(self) -> None:
        for path in ("/sys", ALL_CGROUPS, DELEGATED, OURS / "cgroup.procs"):
            self.assert_refused("lift their limits", write=[str(path)])
        for tier in ("landlock", "none"):
            self.assert_refused("commands could leave it", isolation=tier)

    def test_a_cgroup_that_cannot_work_is_refused(self) -> None:
        self.assert_refused("processes of its own", cgroup=str(OURS))

        bare = DELEGATED / "outer/bare"
        bare.mkdir(parents=True)
        self.addCleanup(bare.parent.rmdir)
        self.addCleanup(bare.rmdir)
        self.assert_refused("cpu controller is not delegated", cgroup=str(bare))

    @unittest.skipIf(os.getuid() == 0, "root may use every cgroup")
    def test_a_cgroup_of_another_user_or_delegation_is_refused(self) -> None:
        self.assert_refused("Permission denied", cgroup=str(DELEGATED.parent))
        self.assert_refused("cannot move a process", cgroup=str(ALL_CGROUPS / "apart"))
        self.assertEqual(list(ALL_CGROUPS.glob("apart/agent-socket-*")), [])

    def test_only_jobs_are_inside_and_sigkill_of_the_host_removes_it(self) -> None:
        host = self.start_with_daemon()
        warden = child_of(host.pid)
        for outsider in (host.pid, warden, child_of(warden)):
            self.assertEqual(cgroup_of(outsider), OURS)

        [sandbox] = sandboxes()
        self.assertGreaterEqual(len((sandbox / "cgroup.procs").read_text().split()), 2)
        host.kill()
        until(lambda: not sandbox.exists())

    def test_the_host_removes_it_if_the_warden_is_killed(self) -> None:
        host = self.start_with_daemon()
        self.assertEqual(len(sandboxes()), 1)

        os.kill(child_of(host.pid), signal.SIGKILL)
        host.wait()
        self.assertEqual(sandboxes(), [])

    def test_an_acp_agent_is_inside(self) -> None:
        script = {"steps": [["show_file", "/proc/self/cgroup"]]}
        (self.workspace / "script.json").write_text(json.dumps(script))
        agent = ["python3", str(Path("scripted_agent.py").absolute())]

        argv = [*self.argv("acp"), "-p", "go", "--", *agent]
        answer = subprocess.check_output(argv, text=True)
        self.assertIn(f"/{DELEGATED.name}/agent-socket-", answer)

    def test_a_call_that_the_fork_server_serves_is_inside(self) -> None:
        argv = ["unit-tests", "--ignored", "a_fork_is_in_the_sandboxs_cgroup"]
        env = os.environ | {"CI": "true", "DELEGATED_CGROUP": str(DELEGATED)}
        done = subprocess.run(
            argv, env=env, capture_output=True, text=True, check=False
        )
        self.assertIn("ok. 1 passed", done.stdout)

    def test_the_doctor_and_the_journal_name_the_limits(self) -> None:
        limits = {"totalMemoryMiB": 128, "cpuPercent": 90}
        report = subprocess.check_output(self.argv("doctor", limits=limits), text=True)
        self.assertIn("128 MiB of memory and 90% of one CPU", report)

        java = self.printed("printenv", "JAVA_TOOL_OPTIONS", limits=limits, journal="j")
        self.assertEqual(java, "-XX:MaxRAM=128m\n")
        start = json.loads((self.folder / "j").read_text().splitlines()[0])
        expected = limits | {"cgroup": str(DELEGATED)}
        self.assertLessEqual(expected.items(), start["policy"]["sandbox"].items())
