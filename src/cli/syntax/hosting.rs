//! The subcommands that start a host for Vibe, or for the owner.

use super::shared::{CONTINUE, FILES, LIVE_RUN, NETWORK, OVERSIGHT, RESULT, SET_UP};
use super::types::{Kind, Operands, Syntax, Topic, group, option, switch};

pub(crate) const RUN: Syntax = Syntax {
    name: "run",
    topic: Topic::Agents,
    summary: "Run Vibe, with its commands in the sandbox",
    synopsis: "[OPTIONS] -- vibe -p PROMPT [ARG...]",
    example: "--stage fix -- vibe -p \"Fix the tests.\" --auto-approve",
    notes: "Appends `--agent-socket PATH`, unless an argument holds {socket}, \
            which then becomes the path. Exits with Vibe's code.",
    operands: Operands::CommandLine,
    flag_groups: &[
        group("Options", &[CONTINUE, RESULT]),
        FILES,
        NETWORK,
        OVERSIGHT,
        SET_UP,
    ],
    ..Syntax::PLAIN
};

pub(crate) const SERVE: Syntax = Syntax {
    name: "serve",
    topic: Topic::Agents,
    summary: "Serve a Vibe that you start yourself",
    synopsis: "[OPTIONS]",
    example: "--socket /tmp/demo/socket",
    notes: "Serves until SIGINT or SIGTERM. Without --socket, it takes systemd's socket \
            or makes a private one.",
    flag_groups: &[
        group(
            "Options",
            &[
                option("--socket", "PATH", "Listen here").of(Kind::Path),
                RESULT,
            ],
        ),
        FILES,
        NETWORK,
        OVERSIGHT,
        SET_UP,
    ],
    ..Syntax::PLAIN
};

pub(crate) const EXEC: Syntax = Syntax {
    name: "exec",
    topic: Topic::ByHand,
    summary: "Run one command in the sandbox, to try a config",
    synopsis: "[OPTIONS] -- COMMAND [ARG...]",
    example: "--hide '**/.env' -- sh -c 'make && make test'",
    notes: "The command passes the rules, and gives its exit code.",
    operands: Operands::CommandLine,
    flag_groups: &[
        group(
            "Options",
            &[
                switch("--stdin", "Pass stdin on [default: the command's is empty]"),
                RESULT,
            ],
        ),
        FILES,
        NETWORK,
        OVERSIGHT,
        SET_UP,
    ],
    refused: &["--verbose"],
    unlisted: &["--budget-calls"],
};

pub(crate) const SHELL: Syntax = Syntax {
    name: "shell",
    topic: Topic::ByHand,
    summary: "Open your shell in the sandbox, to look around",
    synopsis: "[--run ID | OPTIONS]",
    example: "--read-only",
    notes: "Runs $SHELL on a new terminal, with no time limit, and gives its exit code. \
            It is one call: the rules judge its start, and not the lines that you type.",
    flag_groups: &[
        group("In a live run's sandbox, with no other option", &[LIVE_RUN]),
        FILES,
        NETWORK,
        OVERSIGHT,
        SET_UP,
    ],
    refused: &["--verbose"],
    unlisted: &["--budget-calls", "--mcp-config", "--python"],
    ..Syntax::PLAIN
};

pub(crate) const DOCTOR: Syntax = Syntax {
    name: "doctor",
    topic: Topic::SettingUp,
    summary: "Show what this machine and config can enforce",
    synopsis: "[OPTIONS]",
    example: "--isolation full",
    notes: "Builds the sandbox that a run with these options would have, and tries it. \
            Exits with 0 if Vibe can work in it.",
    flag_groups: &[
        group("Options", &[switch("--json", "Print the findings as JSON")]),
        FILES,
        NETWORK,
        OVERSIGHT,
        SET_UP,
    ],
    refused: &["--verbose", "--run-id"],
    unlisted: &["--quiet", "--budget-calls", "--budget-seconds"],
    ..Syntax::PLAIN
};
