"""Presses Tab in a real zsh and a real fish. The Rust suite does the same in bash."""

import subprocess

import pytest
from harness import BIN
from test_prompt_loop import TERMINAL, Terminal

FIXTURES = TERMINAL.parent
CTRL_B = "\x02"
CTRL_T = "\x14"

# In each, Ctrl-T shows the line and clears it.
ZSH = """
bindkey -e
# By default, Tab first expands the word that is being typed, for any command.
bindkey '^I' complete-word
show() { printf '\\n<<%s>>\\n' "$BUFFER"; BUFFER=; }
zle -N show
bindkey '^T' show
PS1='ready '
"""
FISH = """
function show
    printf '\\n<<%s>>\\n' (commandline)
    commandline ''
end
bind \\ct show
function fish_prompt; printf 'ready '; end
"""
COMPINIT = "autoload -U compinit; compinit -u\n"

# Each way to install that the manual gives, as a line that prepares it and a start-up file.
INSTALLS = {
    "zsh sourced": (":", COMPINIT + "source <(agent-socket completions zsh)"),
    "zsh saved": (
        "mkdir ~/f; agent-socket completions zsh >~/f/_agent-socket",
        "fpath=(~/f $fpath)\n" + COMPINIT,
    ),
    "fish sourced": (":", "agent-socket completions fish | source"),
    "fish saved": (
        "agent-socket completions fish >~/.config/fish/completions/agent-socket.fish",
        "",
    ),
}


def run(rig, line):
    subprocess.run(["sh", "-ec", line], cwd=rig.folder("cwd"), env=rig.env, check=True)


@pytest.fixture(params=INSTALLS)
def shell(request, rig):
    (rig.folder("bin") / "agent-socket").symlink_to(BIN)
    rig.env["PATH"] = f"{rig.folder('bin')}:{rig.env['PATH']}"
    run(rig, (FIXTURES / "completions.sh").read_text())

    home = rig.folder("home")
    (home / ".config/fish/completions").mkdir(parents=True)
    # Without this folder, fish starts to read every manual page in the background.
    (home / ".local/share/fish/generated_completions").mkdir(parents=True)

    name = request.param.split()[0]
    preparation, start_up = INSTALLS[request.param]
    run(rig, preparation)
    if name == "zsh":
        (home / ".zshrc").write_text(start_up + ZSH)
    else:
        (home / ".config/fish/config.fish").write_text(start_up + FISH)

    terminal = Terminal(rig, [name, "-i"], {"TERM": "xterm"})
    terminal.expect("ready")
    return terminal


def line_after(shell, keys):
    """What follows the command's name once these keys are pressed."""
    shell.press(f"agent-socket {keys}{CTRL_T}")
    shell.expect("<<agent-socket ")
    return shell.expect(">>").rstrip()


def test_each_kind_of_word_is_completed(shell):
    for case in (FIXTURES / "completions.txt").read_text().splitlines():
        if not case.startswith("#"):
            typed, added = case.split("|")
            assert line_after(shell, f"{typed}\t") == typed + added

    back = CTRL_B * len(" -- ls")
    line = line_after(shell, f"exec --isolation=la -- ls{back}\t")
    assert line.split() == ["exec", "--isolation=landlock", "--", "ls"]


def test_no_name_and_nothing_that_is_typed_is_evaluated(shell, rig):
    for typed in ["exec --read bai", "exec --workspace tra", "exec -- ./bai"]:
        assert r"\$\(touch\ ran\)" in line_after(shell, f"{typed}\t")
    line_after(shell, "log --run \t\t")
    line_after(shell, 'exec --read "$(touch ran)" --keep-h\t')
    for quote in ["", "'", '"']:
        line_after(shell, f"exec --workspace {quote}tra\t\t")
        line_after(shell, f"exec -- {quote}./tra\t\t")
    line_after(shell, 'exec --workspace "$(touch ran)"\t')
    line_after(shell, 'exec -- "$(touch ran)"\t')

    ran = rig.folder("cwd") / "ran"
    assert not ran.exists()

    # The control: such a name does make the file, if it is evaluated.
    run(rig, "eval echo trap*")
    assert ran.exists()
