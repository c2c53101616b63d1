"""A fork server: one interpreter that has loaded Vibe's helper, and forks for each call.

It runs in the sandbox, with a command's rights. `sandbox/fork_server.rs` is the host's
side, and lists the messages.

A fork does what `python -I -c SCRIPT ARGUMENTS` would do. It runs the call's own script,
which finds the helper and checks its digest as in a cold start. Only the script's
`compile` and `exec` are ours, and they skip what the server has done already.
"""

# Running scripts is this file's job.
# ruff: noqa: S102

import atexit
import builtins
import contextlib
import ctypes
import functools
import gc
import importlib
import linecache
import os
import select
import signal
import socket
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from types import CodeType, TracebackType
from typing import Any, NamedTuple, NoReturn

# With no call for this long, the server leaves.
QUIET_MILLISECONDS = 30_000
MAX_MESSAGE_BYTES = 65_536

# The messages to the host, and the one from a fork to the server.
OFFER = b"o"
TAKEN = b"t"
CALLED = b"c"

PR_SET_DUMPABLE = 4
# The name that `python -c` gives its script.
SCRIPT_NAME = "<string>"
# Linux allows no less for a program's arguments and environment together.
SURE_TO_FIT_BYTES = 128 * 1024
# What a call would otherwise import as it runs.
LATE_IMPORTS = ("encodings.ascii", "encodings.idna", "fcntl")

PRCTL = ctypes.CDLL(None).prctl

Namespace = dict[str, Any]


class Call(NamedTuple):
    script: str
    arguments: list[str]


class Loaded(BaseException):
    """Ends a script once it has loaded the helper, and before it calls it."""


class Helper:
    """What the server keeps of the helper, for its forks to use."""

    def __init__(self, loader: Call, *, is_known: bool) -> None:
        self.loader = loader
        # Only of a known helper can we say that a fork may share its loaded state.
        self.is_known = is_known
        self.compiled: dict[tuple[str | bytes, str], CodeType] = {}
        self.code: CodeType | None = None
        self.namespace: Namespace = {}

    def try_to_load(self) -> None:
        """Does nothing if the helper is not installed yet."""
        sys.argv = ["-c", *self.loader.arguments]
        script = self.compile(self.loader.script, SCRIPT_NAME, "exec")
        with contextlib.suppress(SystemExit, Loaded):
            builtins.exec(script, self.globals_for_script(self.exec_and_stop))

        # Each call chooses its own temporary folder, since that may have filled up.
        if "tempfile" in sys.modules:
            vars(sys.modules["tempfile"])["tempdir"] = None

        if self.code is not None:
            self.prepare_for_forks()

    def prepare_for_forks(self) -> None:
        for name in LATE_IMPORTS:
            importlib.import_module(name)
        if self.is_known:
            fork_session_guards(self)

        flush_output()
        # A collection in a fork would copy every page that holds an object.
        gc.freeze()

    def globals_for_script(self, run: Callable[[Any, Namespace], None]) -> Namespace:
        return {"__name__": "__main__", "compile": self.compile, "exec": run}

    def compile(self, source: str | bytes, path: str, mode: str) -> CodeType:
        key = (source, path)
        if key not in self.compiled:
            self.compiled[key] = builtins.compile(source, path, mode)
        return self.compiled[key]

    def exec_and_stop(self, code: str | CodeType, namespace: Namespace) -> None:
        builtins.exec(code, namespace)
        # What comes as text is not the helper, which the script compiles first.
        if isinstance(code, CodeType):
            self.code = code
            self.namespace = namespace
            raise Loaded

    def exec(self, code: str | CodeType, namespace: Namespace) -> None:
        if self.is_known and code is self.code:
            namespace.update(self.namespace)
        else:
            builtins.exec(code, namespace)


def main() -> NoReturn:
    # A command that could trace us could have us start processes without its tag.
    set_traceable(False)

    host = socket.socket(fileno=0)
    script, digest, standing = split_words(host.recv(MAX_MESSAGE_BYTES))
    helper = Helper(Call(script, [digest]), is_known=standing == "known")

    while True:
        if helper.code is None:
            # Vibe installs the helper after its first call, so we look before each.
            wait_for_request(host)
            helper.try_to_load()
        fork_for_next_call(host, helper)


def set_traceable(traceable: bool) -> None:
    """Also opens or closes this process's memory and descriptors to other processes."""
    if PRCTL(PR_SET_DUMPABLE, ctypes.c_ulong(traceable)) != 0:
        raise OSError("cannot set whether this process can be traced")


def split_words(message: bytes) -> list[str]:
    """Each word ends with a NUL, so the last piece is empty."""
    return [os.fsdecode(word) for word in message.split(b"\0")[:-1]]


def wait_for_request(host: socket.socket) -> None:
    """Ends this process after a quiet spell."""
    poller = select.poll()
    poller.register(host, select.POLLIN)
    if not poller.poll(QUIET_MILLISECONDS):
        os._exit(0)


def fork_for_next_call(host: socket.socket, helper: Helper) -> None:
    """Returns once the fork has a request. If it ends without one, so does the server."""
    to_fork, to_server = socket.socketpair()

    # The first fork leaves at once, so that the second falls to the supervisor.
    first = os.fork()
    if first == 0:
        try:
            if os.fork() == 0:
                to_fork.close()
                run_script(take_call(host, to_server), helper)
        finally:
            os._exit(0)

    to_server.close()
    os.waitpid(first, 0)
    with to_fork:
        # This tells the fork that it is the supervisor's child.
        to_fork.shutdown(socket.SHUT_WR)
        if to_fork.recv(1) != CALLED:
            os._exit(0)


def take_call(host: socket.socket, server: socket.socket) -> Call:
    """Makes this fork what a new job would be. Until the last step, nothing has run."""
    os.setsid()
    # The kernel tells the supervisor who made this pair.
    proof, proofs_peer = socket.socketpair()
    empty_input = os.open(os.devnull, os.O_RDWR)
    server.recv(1)

    wait_for_request(host)
    _, [callers_fd], _, _ = socket.recv_fds(host, 1, 1)
    server.send(CALLED)
    server.close()

    # Stdin was the channel on which other calls come.
    os.dup2(empty_input, host.detach())
    os.close(empty_input)

    with socket.socket(fileno=callers_fd) as caller, proof, proofs_peer:
        socket.send_fds(caller, [OFFER], [proof.fileno()])

        # This comes only once we have a tag of our own.
        _, [words_fd, stdout, stderr], _, _ = socket.recv_fds(caller, 1, 3)
        with open(words_fd, "rb") as words:
            script, *arguments = split_words(words.read())
        for fd, stream in [(stdout, sys.stdout), (stderr, sys.stderr)]:
            os.dup2(fd, stream.fileno())
            os.close(fd)
        caller.send(TAKEN)

    set_traceable(True)
    return Call(script, arguments)


def run_script(call: Call, helper: Helper) -> NoReturn:
    """Runs a script and ends as `python -c` does, without the slow freeing of memory."""
    sys.argv = ["-c", *call.arguments]

    status = 0
    try:
        code = helper.compile(call.script, SCRIPT_NAME, "exec")
        builtins.exec(code, helper.globals_for_script(helper.exec))
    except SystemExit as request:
        status = status_for(request)
    except BaseException as error:  # noqa: BLE001
        print_traceback(error, call.script)
        status = -signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1

    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join()
    atexit._run_exitfuncs()
    flush_output()

    if status < 0:
        signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)


def status_for(request: SystemExit) -> int:
    if request.code is None:
        return 0
    if isinstance(request.code, int):
        return request.code & 0xFF
    print(request.code, file=sys.stderr)
    return 1


def print_traceback(error: BaseException, script: str) -> None:
    """Leaves out this file's frames, which a cold start does not have."""
    entries = []
    entry = error.__traceback__
    while entry is not None:
        if entry.tb_frame.f_globals is not globals():
            entries.append(entry)
        entry = entry.tb_next

    shown = None
    for entry in reversed(entries):
        shown = TracebackType(shown, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)

    # From 3.13 on, Python quotes the script's lines.
    lines = script.splitlines(keepends=True)
    linecache.cache[SCRIPT_NAME] = (len(script), None, lines, SCRIPT_NAME)
    sys.excepthook(type(error), error.with_traceback(shown), shown)


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()


def fork_session_guards(helper: Helper) -> None:
    """Has the helper's session guard run in a fork, and not in a second interpreter.

    The guard is the shell's parent. It leads the shell's session, and kills the shell's
    group if the helper dies. It stays, with its own text, because commands can tell.
    """
    guard = helper.namespace["_SESSION_GUARD"]
    helper.compile(guard, SCRIPT_NAME, "exec")
    guards_words = (sys.executable, "-I", "-S", "-c", guard)

    asyncio = helper.namespace["asyncio"]
    start_process = asyncio.create_subprocess_exec

    def start_process_or_guard(*argv: str, **options: Any) -> Any:
        is_guard = argv[: len(guards_words)] == guards_words
        # What may be too long is left to `exec`, so that it fails in the same words.
        if is_guard and is_sure_to_fit(argv, options["env"]):
            call = Call(guard, list(argv[len(guards_words) :]))
            become = functools.partial(become_guard, call, options["env"], helper)
            options["preexec_fn"] = become
        return start_process(*argv, **options)

    asyncio.create_subprocess_exec = start_process_or_guard


def is_sure_to_fit(argv: Sequence[str], env: Mapping[str, str]) -> bool:
    words = [*argv, *env.keys(), *env.values()]
    pointers = len(words) * ctypes.sizeof(ctypes.c_void_p)
    return len(os.fsencode("\0".join(words))) + pointers < SURE_TO_FIT_BYTES


def become_guard(call: Call, env: Mapping[str, str], helper: Helper) -> NoReturn:
    """Does what `exec` and a new interpreter would, in the child that was to `exec`."""
    try:
        os.environ.clear()
        os.environ.update(env)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_IGN)
        atexit._clear()

        # One of these is the pipe by whose end the helper knows that we have started.
        open_fds = [int(name) for name in os.listdir("/proc/self/fd")]
        os.closerange(3, max(open_fds) + 1)
        run_script(call, helper)
    finally:
        os._exit(1)


if __name__ == "__main__":
    main()
