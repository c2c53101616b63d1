"""A scratch home and workspace, in which lines run outside and inside a sandbox."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BIN, PATIENCE

TIERS = ["full", "landlock"]
UID = 54321

needs_root = pytest.mark.skipif(
    os.getuid() != 0 and os.environ.get("CI") != "true",
    reason="it needs root, to mount and to become another user",
)


class Place:
    """A scratch home and workspace, with a copy of the command that any user can run."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(root / "home")}
        self.wrapper: list[str] = []
        root.chmod(0o755)
        (root / "home").mkdir()
        (root / "ws").mkdir()
        shutil.copy(BIN, root / "agent-socket")

    def write(self, name: str, text: str) -> Path:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def outside(self, line: str, *before: str) -> str:
        done = subprocess.run(
            [*self.wrapper, *before, "sh", "-ec", line],
            cwd=self.root / "ws",
            env=self.env,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def inside(self, line: str, tier: str, *flags: str) -> str:
        command = [str(self.root / "agent-socket"), "exec", "--isolation", tier]
        return self.outside(line, *command, *flags, "--")

    def become_user(self, mounts: dict[str, Path]) -> None:
        """Runs all that follows as an ordinary user, with these over the system's files."""
        for name in ("home", "ws"):
            os.chown(self.root / name, UID, UID)
        binds = [f"mount --bind {ours} {theirs}" for theirs, ours in mounts.items()]
        user = f'exec setpriv --reuid={UID} --regid={UID} --clear-groups "$@"'
        script = "\n".join([*binds, user])
        self.wrapper = ["unshare", "--mount", "sh", "-ec", script, "sh"]
