//! The subcommands that hold a conversation with their agent.

use super::shared::{CONTINUE, FILES, NETWORK, OVERSIGHT, RESULT, SET_UP};
use super::types::{Flag, Group, Kind, Operands, Syntax, Topic, file, group, option, switch};

const CONVERSATION: Group<Flag> = group(
    "Conversation",
    &[
        option("-p", "PROMPT", "What to do; - reads it from stdin"),
        CONTINUE,
        option("--resume", "ID", "Continue this conversation"),
        option("--fork", "ID", "Begin with a copy of this conversation"),
        switch("--keep", "Stay, and take prompts from `ctl`"),
        option("--idle", "SECONDS", "Close after this long without a turn"),
        RESULT,
    ],
);

const PIN: Flag = file("--pin", "Start only if it matches this sha256sum listing");
const STALL: Flag = option(
    "--stall",
    "SECONDS",
    "Give up when it is silent this long [default: 900]",
);
const TRACE: Flag = file("--trace", "Keep every line on the wire, contents included");

#[cfg(feature = "codex")]
pub(crate) const CODEX: Syntax = Syntax {
    name: "codex",
    topic: Topic::Agents,
    summary: "Give prompts to Codex, with its commands in the sandbox",
    synopsis: "[OPTIONS] (-p PROMPT | --keep | --tui)",
    example: "--stage fix -p \"Fix the tests.\"",
    operands: Operands::None,
    flag_groups: &[
        CONVERSATION,
        group(
            "Agent",
            &[
                switch("--tui", "Talk to Codex in its own TUI"),
                option(
                    "--model",
                    "NAME",
                    "The model [default: that of your Codex config]",
                ),
                option("-c", "KEY=VALUE", "Override a Codex setting").repeatable(),
                option("--codex", "PROGRAM", "The Codex to run [default: codex]").of(Kind::Program),
                PIN,
                STALL,
                TRACE,
            ],
        ),
        FILES,
        NETWORK,
        OVERSIGHT,
        SET_UP,
    ],
    unlisted: &["--python"],
    ..Syntax::PLAIN
};

#[cfg(feature = "acp")]
pub(crate) const ACP: Syntax = Syntax {
    name: "acp",
    topic: Topic::Agents,
    summary: "Give prompts to an ACP agent, wholly in the sandbox",
    synopsis: "[OPTIONS] [-p PROMPT] -- AGENT [ARG...]",
    example: "--config vibe.json -p \"Fix the tests.\" -- vibe-acp",
    notes: "Without -p, --keep or --editor, it takes prompts from your terminal. \
            The agent has a private home, by default one for each agent and workspace.",
    operands: Operands::CommandLine,
    flag_groups: &[
        CONVERSATION,
        group(
            "Agent",
            &[
                switch("--editor", "Take prompts from an editor, as ACP on stdio"),
                option("--state", "DIR", "The agent's home, kept between runs").of(Kind::Folder),
                PIN,
                STALL,
                TRACE,
            ],
        ),
        FILES,
        NETWORK,
        OVERSIGHT,
        SET_UP,
    ],
    unlisted: &["--python"],
    ..Syntax::PLAIN
};
