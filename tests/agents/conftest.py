"""Keeps the agents off the network, and gives each test a scratch machine."""

import fcntl
import os
import socket
import struct
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "helper_harness", "place")

SIOCGIFFLAGS = 0x8913
IFF_UP = 1


def is_up(interface):
    with socket.socket() as probe:
        reply = fcntl.ioctl(probe, SIOCGIFFLAGS, struct.pack("40s", interface.encode()))
    return struct.unpack_from("H", reply, 16)[0] & IFF_UP


def pytest_configure():
    up = [name for _, name in socket.if_nameindex() if is_up(name)]
    if up != ["lo"]:
        raise pytest.UsageError(
            f"real agents call home, so only loopback may be up, not {up}: "
            "use tests/agents/run"
        )
    for name in ("AGENT_SOCKET_AGENTS", "AGENT_SOCKET_BIN"):
        if name not in os.environ:
            raise pytest.UsageError(f"{name} is not set: use tests/agents/run")


@pytest.fixture
def rig():
    from harness import Rig  # It reads the variables that are checked above.

    with Rig() as rig:
        yield rig


@pytest.fixture
def place():
    from place import Place

    with tempfile.TemporaryDirectory(dir="/tmp") as root:
        yield Place(Path(root))
