"""A fork server: one interpreter that has loaded Vibe's helper, and forks for each call.

It runs in the sandbox, with a command's rights. `sandbox/fork_server.rs` is the host's
side, and lists the messages.

A fork does what `python -I -c SCRIPT ARGUMENTS` would do. It runs the call's own script,
which finds the helper and checks its digest as in a cold start. Only the script's
`compile` is ours, and it remembers. For a helper that we know, and whose file has not
changed, a fork skips straight to the script's last step.

Most of a call's time goes to forking, and to copying each page that the fork touches.
"""

# Running scripts is this file's job.
# ruff: noqa: S102

import ast
import atexit
import contextlib
import ctypes
import fcntl
import functools
import gc
import importlib
import linecache
import os
import select
import signal
import socket
import sys
import termios
import threading
from collections.abc import Mapping, Sequence
from types import CodeType, TracebackType
from typing import Any, NamedTuple, NoReturn

# With no call for this long, the server leaves.
QUIET_MILLISECONDS = 30_000
MAX_MESSAGE_BYTES = 65_536
# The first call of a batch waits for all its forks.
MAX_BATCH = 16

# The messages to the host, and the one from a fork to the server.
OFFER = b"o"
TAKEN = b"t"
CALLED = b"c"

PR_SET_DUMPABLE = 4
# As in `jail/proc_settings.rs`: a file, and what must precede its content when written.
PROC_SETTINGS = {"oom_score_adj": b"", "coredump_filter": b"0x"}
# The name that `python -c` gives its script.
SCRIPT_NAME = "<string>"
# Linux allows no less for a program's arguments and environment together.
SURE_TO_FIT_BYTES = 128 * 1024
# What a call would otherwise import as it runs.
LATE_IMPORTS = ("encodings.ascii", "encodings.idna")

LIBC = ctypes.PyDLL(None)

Namespace = dict[str, Any]


class Call(NamedTuple):
    script: str
    arguments: list[str]


class Loaded(BaseException):
    """Ends a script once it has loaded the helper, and before it calls it."""

    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace


class Program(NamedTuple):
    code: CodeType
    variables: Namespace


class Shortcut(NamedTuple):
    """The step of a script that calls the helper, which is loaded from this file."""

    last_step: Program
    path: str
    stamp: tuple[int, ...] | None


class Helper:
    """What the server keeps of the helper, for its forks to use."""

    def __init__(self, script: str, digest: str, *, is_known: bool) -> None:
        self.script = script
        self.digest = digest
        # Only of a known helper can we say that forks may share its loaded state.
        self.is_known = is_known
        self.is_loaded = False
        self.shortcut: Shortcut | None = None

    def try_to_load(self) -> None:
        """Does nothing if the helper is not installed yet."""
        sys.argv = ["-c", self.digest]
        variables = new_variables() | {"exec": exec_and_stop}
        try:
            exec(compile_once(self.script, SCRIPT_NAME, "exec"), variables)
        except SystemExit:
            return
        except Loaded as loaded:
            namespace = loaded.namespace

        if self.is_known:
            path = namespace["__file__"]
            last_step = Program(compile_last_step(self.script), variables)
            self.shortcut = Shortcut(last_step, path, stamp_of(path))
            fork_session_guards(namespace)
        prepare_for_forks()
        self.is_loaded = True

    def program_for(self, call: Call) -> Program:
        is_ours = call.script == self.script and call.arguments[:1] == [self.digest]
        shortcut = self.shortcut
        if is_ours and shortcut and stamp_of(shortcut.path) == shortcut.stamp:
            return shortcut.last_step

        # The folder that the server chose may be full or gone.
        if "tempfile" in sys.modules:
            vars(sys.modules["tempfile"])["tempdir"] = None
        return whole_script(call.script)


@functools.cache
def compile_once(source: str | bytes, path: str, mode: str) -> Any:
    return compile(source, path, mode)


def new_variables() -> Namespace:
    return {"__name__": "__main__", "compile": compile_once}


def whole_script(script: str) -> Program:
    return Program(compile_once(script, SCRIPT_NAME, "exec"), new_variables())


def exec_and_stop(code: str | CodeType, namespace: Namespace) -> None:
    exec(code, namespace)
    # What comes as text is not the helper, which the script compiles first.
    if isinstance(code, CodeType):
        raise Loaded(namespace)


def compile_last_step(script: str) -> CodeType:
    """The call of the helper keeps its line number, so a traceback is the same."""
    nodes = ast.walk(ast.parse(script))
    statements = [node for node in nodes if isinstance(node, ast.Expr)]
    [step] = [one for one in statements if ".main(" in ast.unparse(one)]
    return compile(ast.Module([step], type_ignores=[]), SCRIPT_NAME, "exec")


def stamp_of(path: str) -> tuple[int, ...] | None:
    """Changes when the file is written, replaced, hidden or removed."""
    try:
        facts = os.stat(path)
    except OSError:
        return None
    return facts.st_dev, facts.st_ino, facts.st_size, facts.st_ctime_ns


def prepare_for_forks() -> None:
    for name in LATE_IMPORTS:
        importlib.import_module(name)
    flush_output()

    # A collection in a fork would copy every page that holds an object.
    gc.freeze()
    # Compiling has left much memory free, and each page of it slows a fork.
    if hasattr(LIBC, "malloc_trim"):
        LIBC.malloc_trim(0)


def main() -> NoReturn:
    # A command that could trace us could have us start processes without its tag.
    set_traceable(False)
    # Compiling makes many objects and no cycles, so collecting would only take time.
    gc.disable()

    host = socket.socket(fileno=0)
    script, digest, standing = split_words(host.recv(MAX_MESSAGE_BYTES))
    helper = Helper(script, digest, is_known=standing == "known")

    while True:
        if not helper.is_loaded:
            # Vibe installs the helper after its first call, so we look before each.
            wait_for_request(host)
            helper.try_to_load()
        fork_batch(host, helper)


def set_traceable(traceable: bool) -> None:
    """Also opens or closes this process's memory and descriptors to other processes."""
    if LIBC.prctl(PR_SET_DUMPABLE, ctypes.c_ulong(traceable)) != 0:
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


def count_requests(host: socket.socket) -> int:
    """Each has one byte."""
    unread_bytes = fcntl.ioctl(host, termios.FIONREAD, bytes(4))
    return int.from_bytes(unread_bytes, sys.byteorder)


def fork_batch(host: socket.socket, helper: Helper) -> None:
    """Makes a fork for each request that waits, or else one for the next.

    Returns once each has its request. If one ends without, so does the server.
    """
    count = min(max(count_requests(host), 1), MAX_BATCH)
    to_forks, to_server = socket.socketpair()

    # Their parent leaves at once, so that they fall to the supervisor. It has no need of
    # the repairs that make `os.fork` slow, since we have one thread.
    parent = LIBC.fork()
    if parent < 0:
        os._exit(1)
    if parent == 0:
        try:
            to_forks.close()
            for _ in range(count):
                if os.fork() == 0:
                    call = take_call(host, to_server)
                    run(call, helper.program_for(call))
        finally:
            os._exit(0)

    to_server.close()
    os.waitpid(parent, 0)
    with to_forks:
        # This tells the forks that they are the supervisor's children.
        to_forks.shutdown(socket.SHUT_WR)
        if to_forks.recv(count, socket.MSG_WAITALL) != CALLED * count:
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

        set_traceable(True)
        restore_proc_settings()
        caller.send(TAKEN)

    gc.enable()
    return Call(script, arguments)


def restore_proc_settings() -> None:
    """Takes the supervisor's values, since commands can write a starting server's.

    An ordinary user can open these files only while this process is traceable.
    """
    for name, prefix in PROC_SETTINGS.items():
        supervisors_path = f"/proc/{os.getppid()}/{name}"
        # Then commands could write that too, and the supervisor has put ours back.
        if os.access(supervisors_path, os.W_OK):
            continue

        try:
            own_fd = os.open(f"/proc/self/{name}", os.O_WRONLY)
        except OSError:
            # Nor can a command have written the server's.
            continue
        with open(own_fd, "wb", 0) as own, open(supervisors_path, "rb", 0) as source:
            own.write(prefix + source.read())


def run(call: Call, program: Program) -> NoReturn:
    """Runs a script and ends as `python -c` does, without the slow freeing of memory."""
    sys.argv = ["-c", *call.arguments]

    status = 0
    try:
        exec(program.code, program.variables)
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


def fork_session_guards(helper: Namespace) -> None:
    """Has the helper's session guard run in a fork, and not in a second interpreter.

    The guard is the shell's parent. It leads the shell's session, and kills the shell's
    group if the helper dies. It stays, with its own text, because commands can tell.
    """
    guard = helper["_SESSION_GUARD"]
    program = whole_script(guard)
    guards_words = (sys.executable, "-I", "-S", "-c", guard)

    asyncio = helper["asyncio"]
    start_process = asyncio.create_subprocess_exec

    def start_process_or_guard(*argv: str, **options: Any) -> Any:
        is_guard = argv[: len(guards_words)] == guards_words
        # What may be too long is left to `exec`, so that it fails in the same words.
        if is_guard and is_sure_to_fit(argv, options["env"]):
            call = Call(guard, list(argv[len(guards_words) :]))
            become = functools.partial(become_guard, call, program, options["env"])
            options["preexec_fn"] = become
        return start_process(*argv, **options)

    asyncio.create_subprocess_exec = start_process_or_guard
    # The first event loop sets up what all later ones use.
    asyncio.run(asyncio.sleep(0))


def is_sure_to_fit(argv: Sequence[str], env: Mapping[str, str]) -> bool:
    words = [*argv, *env.keys(), *env.values()]
    pointers = len(words) * ctypes.sizeof(ctypes.c_void_p)
    return len(os.fsencode("\0".join(words))) + pointers < SURE_TO_FIT_BYTES


def become_guard(call: Call, program: Program, env: Mapping[str, str]) -> NoReturn:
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
        run(call, program)
    finally:
        os._exit(1)


if __name__ == "__main__":
    main()
