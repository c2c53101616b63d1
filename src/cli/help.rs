//! The help texts. A line that begins with two spaces and a dash also defines that option.

use super::Subcommand;

pub(super) fn overview(subcommands: &[Subcommand]) -> String {
    let line = |it: &Subcommand| {
        format!(
            "  {:8}{}\n",
            it.name,
            it.help.lines().next().unwrap_or_default()
        )
    };
    format!(
        "agent-socket gives a coding agent a sandbox and your tools, and gives you limits, a journal and a stop button.

Usage: agent-socket SUBCOMMAND [OPTIONS]     (--help after a subcommand explains it; --version)

{}
To begin:   agent-socket run -- vibe -p \"Fix the tests.\" --auto-approve
Exit codes: 0 finished, 1 usage or config, 2 infrastructure, 3 a limit, 4 aborted",
        subcommands.iter().map(line).collect::<String>()
    )
}

pub(super) fn full(subcommand: &Subcommand) -> String {
    format!(
        "{}{}",
        subcommand.help,
        if subcommand.help.contains("[OPTIONS]") {
            OPTIONS
        } else {
            ""
        }
    )
}

const OPTIONS: &str = "

Options, which win over the config file:
  --config FILE       Read this config file (JSON, with comments)
  --workspace DIR     The folder that the agent works in [default: the current one]
  --isolation TIER    auto, full, landlock or none [default: auto]
  --read-only         Make the workspace read-only
  --python PATH       The Python 3.11+ for Vibe's helper [default: the first found]
  --journal FILE      Append every call to this file; read it with `agent-socket log`
  --control PATH      Listen here for `agent-socket ctl`
  --quiet             Show only warnings and errors";

pub(super) const RUN: &str = "Serve, launch Vibe, clean up, and pass on its exit code

Usage: agent-socket run [OPTIONS] -- vibe -p PROMPT [ARG...]

Appends `--agent-socket PATH`, unless an argument holds {socket}, which then becomes the path.";

pub(super) const SERVE: &str = "Serve until SIGINT or SIGTERM

Usage: agent-socket serve [OPTIONS] [--socket PATH]

  --socket PATH       Listen here [default: systemd's socket, or a private one]";

pub(super) const EXEC: &str = "Run one command in the sandbox, to try a policy

Usage: agent-socket exec [OPTIONS] -- COMMAND [ARG...]

The command passes the rules, has empty stdin, and gives its exit code. For a shell line: sh -c 'LINE'";

pub(super) const CALL: &str = "Send one request to a running server

Usage: agent-socket call --socket PATH METHOD [PARAMS_JSON]

  --socket PATH       The server's socket

Example: agent-socket call --socket PATH sandbox/execute '{\"command\": \"ls\", \"cwd\": \".\"}'";

pub(super) const DOCTOR: &str = "Show what this machine and config can enforce

Usage: agent-socket doctor [OPTIONS]

Builds the sandbox and tries it. Exits with 0 if Vibe can work in it.";

pub(super) const CTL: &str = "Watch, answer or stop a running server

Usage: agent-socket ctl --control PATH [--json] ACTION

  --control PATH      The server's control socket
  --json              Print the result as JSON

Actions:
  status              Running and queued calls, lanes and totals
  pending             The calls that wait for approval
  approve ID          Let one run
  deny ID [REASON]    Refuse one
  drain               Let running calls finish, then end the run
  abort MESSAGE       Stop running calls and end the run now";

pub(super) const LOG: &str = "Read a journal

Usage: agent-socket log FILE [--json] [--follow] [--after SEQ] [--report]

  --json              Print every record as it is stored
  --follow            Keep printing as the journal grows
  --after SEQ         Skip the records up to this number
  --report            Print a Markdown summary of each run";

#[cfg(feature = "codex")]
pub(super) const CODEX: &str = "Run one prompt with Codex, its commands in the sandbox

Usage: agent-socket codex [OPTIONS] -p PROMPT [--resume ID]

  -p PROMPT           What to do
  --resume ID         Continue this conversation
  --model NAME        The model [default: that of your Codex config]
  -c KEY=VALUE        Override a Codex setting; may be repeated
  --codex PROGRAM     The Codex to run [default: codex]
  --stall SECONDS     Give up when the agent is silent this long [default: 900]
  --trace FILE        Keep every line on the wire, contents included";

#[cfg(feature = "acp")]
pub(super) const ACP: &str = "Run one prompt with an ACP agent, wholly in the sandbox

Usage: agent-socket acp [OPTIONS] -p PROMPT [--resume ID] -- AGENT [ARG...]

  -p PROMPT           What to do
  --resume ID         Continue this conversation
  --state DIR         The agent's home, kept between runs [default: one for each agent and workspace]
  --stall SECONDS     Give up when the agent is silent this long [default: 900]
  --trace FILE        Keep every line on the wire, contents included";
