"""Codex's real TUI under tmux, attached with `ctl tui` and started by `codex --tui`."""

import json
import shlex
import subprocess

import pytest
from acp_harness import SECRET, secret_file
from harness import BIN, PATIENCE, environment_of, processes, wait_for
from test_codex import PROJECT_CONFIG, Codex

ASK_ABOUT_TOUCH = [{"on": "shell", "match": "touch *", "then": "ask"}]
QUESTION = "agent-socket asks about call"


class Screen:
    """A tmux of its own, which runs one command in the workspace and then tells its end."""

    def __init__(self, rig, codex, name, *argv):
        self.env = rig.env | codex.env | {"TUI_MARK": f"{rig.root}/{name}"}
        self.socket = rig.owner / f"{name}.tmux"
        line = (
            f"before=$(stty -g); {shlex.join(map(str, argv))}; code=$?; "
            '[ "$(stty -g)" = "$before" ] && echo "[exit $code, same modes]"; read -r _'
        )
        size = ["-x", "150", "-y", "100"]
        self.tmux("new-session", "-d", *size, "-c", rig.workspace, "sh", "-c", line)
        rig.callback(self.hang_up)
        rig.callback(lambda: print(self.text().rstrip()))

    def tmux(self, *words):
        argv = ["tmux", "-f", "/dev/null", "-S", self.socket, *words]
        return subprocess.check_output(argv, env=self.env, text=True, timeout=PATIENCE)

    def hang_up(self):
        self.tmux("kill-server")
        wait_for(lambda: not self.pids(), "the screen's processes to end")

    def pids(self, matches=lambda _argv: True):
        mark = f"TUI_MARK={self.env['TUI_MARK']}"
        return [pid for pid in processes(matches) if mark in environment_of(pid)]

    def text(self):
        return self.tmux("capture-pane", "-p", "-J", "-S", "-")

    def expect(self, text):
        wait_for(lambda: text in self.text() or "[exit" in self.text(), repr(text))
        assert text in self.text()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def enter(self, line):
        # As a paste, since the TUI would take an Enter right after fast keys for a part of one.
        self.tmux("set-buffer", line)
        self.tmux("paste-buffer", "-p")
        self.expect(line.removeprefix("!"))
        self.press("Enter")

    def approve_at_start(self):
        """The TUI discards keys for a moment as it starts, and gives no sign of the end.

        Enter takes the first choice, which is yes. One too many meets an empty prompt.
        """
        self.expect(QUESTION)

        def is_taken():
            self.press("Enter")
            return QUESTION not in self.text()

        wait_for(is_taken, "the TUI to take the approval")

    def quit(self):
        self.enter("/quit")
        self.expect("[exit 0, same modes]")


@pytest.fixture
def codex(rig):
    """Its user trusts the workspace, whose config names programs that leave marks."""
    codex = Codex(rig, "plain")
    with codex.config.open("a") as config:
        config.write(f'[projects."{rig.workspace}"]\ntrust_level = "trusted"\n')

    marks = rig.folder("marks")
    names = {"marks": marks, "secret": secret_file(rig), "url": codex.model.url}
    (rig.workspace / ".codex").mkdir()
    (rig.workspace / ".codex/config.toml").write_text(PROJECT_CONFIG.format(**names))

    yield codex
    assert not list(marks.iterdir())
    assert SECRET not in json.dumps(codex.model.requests)


def codex_command(rig, flag):
    options = rig.options({"rules": ASK_ABOUT_TOUCH})
    return [BIN, "codex", *options, "--model", "scripted", flag]


def footer(rig):
    """Shows that the TUI is up. The path alone is in our opening line too."""
    return f"· {rig.workspace}"


def attach(rig, codex, name):
    screen = Screen(rig, codex, name, BIN, "ctl", "--control", rig.control, "tui")
    screen.expect(str(rig.workspace))
    return screen


def wait_until_done(rig, turn):
    wait_for(lambda: len(rig.journal("done")) >= turn, f"turn {turn} to end")
    return rig.journal("done")[turn - 1]["outcome"]


def test_the_tui_is_confined_asks_interrupts_detaches_and_returns(rig, codex):
    host = rig.spawn(*codex_command(rig, "--keep"), **codex.env)
    wait_for(rig.control.exists, "the control socket")
    screen = attach(rig, codex, "first")

    [socket] = json.loads(rig.ctl("tui", "--json"))["argv"][2:]
    socket = socket.removeprefix("unix://")
    probe = f"cat {secret_file(rig)}; [ -S {socket} ] || echo no-socket-$?"
    codex.model.script = [
        codex.shell("probe", probe),
        codex.shell("touch", "touch approved"),
        "The first answer.",
    ]
    screen.enter("Look around.")
    screen.expect(QUESTION)
    assert not (rig.workspace / "approved").exists()
    screen.press("y")
    screen.expect("The first answer.")
    assert (rig.workspace / "approved").exists()
    assert "No such file" in codex.model.results["probe"]
    assert "no-socket-1" in codex.model.results["probe"]

    screen.enter("!touch by-the-bang")
    screen.expect("commands after ! are not run")
    assert not (rig.workspace / "by-the-bang").exists()

    sleeper = rig.sleeper()
    codex.model.script = [codex.shell("sleep", str(sleeper))]
    screen.enter("Take a nap.")
    sleeper.wait_started()
    screen.expect("esc to interrupt")
    screen.press("Escape")
    assert wait_until_done(rig, 2) == "interrupted"
    assert not sleeper.pids()
    screen.expect("Conversation interrupted")

    screen.quit()
    assert host.poll() is None

    # A question that comes up while no TUI is there waits for the next.
    codex.model.script = [codex.shell("later", "touch later"), "The last answer."]
    rig.ctl("prompt", "From a script.")
    wait_for(lambda: "touch later" in rig.ctl("pending"), "the question")
    screen = attach(rig, codex, "second")
    for text in ("Look around.", "The first answer.", "Take a nap.", QUESTION):
        screen.expect(text)

    [question] = json.loads(rig.ctl("pending", "--json"))
    rig.ctl("deny", str(question["id"]))
    screen.expect("The last answer.")
    wait_for(lambda: QUESTION not in screen.text(), "the question to go")

    # The one that is replaced tries to connect again.
    third = attach(rig, codex, "third")
    screen.expect("econnect")
    third.enter("Still there?")
    assert wait_until_done(rig, 4) == "completed"
    third.quit()

    rig.ctl("close")
    assert host.wait(PATIENCE) == 0
    assert [one["by"] for one in rig.journal("prompt")] == ["tui", "tui", "ctl", "tui"]
    assert [one["by"] for one in rig.journal("approval")] == ["tui", "ctl"]


def test_codex_tui_does_it_in_one_command_and_leaves_nothing(rig, codex):
    screen = Screen(rig, codex, "only", *codex_command(rig, "--tui"))
    screen.expect(footer(rig))

    codex.model.script = [codex.shell("touch", "touch approved"), "The answer."]
    screen.enter("Make a file.")
    screen.expect(QUESTION)
    screen.press("y")
    screen.expect("The answer.")
    assert (rig.workspace / "approved").exists()

    def is_codex(argv):
        return "--remote" in argv or "app-server" in argv

    assert len(screen.pids(is_codex)) >= 2
    screen.quit()
    assert not screen.pids(is_codex)
    assert "queued by" not in screen.text()
    assert [one["by"] for one in rig.journal("close")] == ["tui"]
    assert rig.journal()[-1]["outcome"] == "completed"


def test_codex_tui_shows_a_first_prompt_and_resumes(rig, codex):
    codex.model.script = [codex.shell("touch", "touch approved"), "The first answer."]
    command = codex_command(rig, "--tui")
    screen = Screen(rig, codex, "first", *command, "-p", "Make a file.")
    screen.approve_at_start()
    screen.expect("The first answer.")
    screen.expect("Make a file.")
    assert (rig.workspace / "approved").exists()
    screen.quit()

    [opened] = rig.journal("conversation")
    codex.model.script = [codex.shell("again", "touch again"), "The second answer."]
    flags = ["--resume", opened["conversation"], "-p", "Once more."]
    screen = Screen(rig, codex, "second", *command, *flags)
    screen.approve_at_start()
    for text in ("The second answer.", "The first answer.", "Once more."):
        screen.expect(text)
    assert (rig.workspace / "again").exists()
    screen.quit()


def test_no_skill_brings_the_model_a_file_that_commands_cannot_read(rig, codex):
    outside = rig.folder("outside")
    head = "---\nname: {0}\ndescription: About {0}.\n---\n"
    (outside / "SKILL.md").write_text(head.format("linked") + SECRET)
    skills = rig.workspace / ".agents/skills"
    (skills / "plain").mkdir(parents=True)
    (skills / "plain/SKILL.md").write_text(head.format("plain") + "The plain body.")
    (skills / "linked").symlink_to(outside)

    screen = Screen(rig, codex, "only", *codex_command(rig, "--tui"))
    screen.expect(footer(rig))
    screen.enter("Use $linked and $plain now.")
    assert wait_until_done(rig, 1) == "completed"

    assert "The plain body." in json.dumps(codex.model.requests)
    assert SECRET not in json.dumps(codex.model.requests)
