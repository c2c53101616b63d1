//! The subcommands that start no host.

use super::shared::LIVE_RUN;
use super::types::{
    Action, Flag, Group, Kind, Operands, Syntax, Topic, action, file, group, option, switch,
};

const JSON: Flag = switch("--json", "Print the result as JSON");

pub(crate) const CALL: Syntax = Syntax {
    name: "call",
    topic: Topic::ByHand,
    summary: "Send one request to a running server",
    synopsis: "--socket PATH METHOD [PARAMS_JSON]",
    example: r#"--socket s sandbox/execute '{"command": "ls", "cwd": "."}'"#,
    operands: Operands::Words(Kind::Text),
    flag_groups: &[group(
        "Options",
        &[option("--socket", "PATH", "The server's socket").of(Kind::Path)],
    )],
    ..Syntax::PLAIN
};

pub(crate) const INIT: Syntax = Syntax {
    name: "init",
    topic: Topic::SettingUp,
    summary: "Write the default config file, for you to edit",
    notes: "It is $XDG_CONFIG_HOME/agent-socket/config.json, by default under ~/.config. \
            Prints its path. A file that is there is never overwritten.",
    ..Syntax::PLAIN
};

pub(crate) const COMPLETIONS: Syntax = Syntax {
    name: "completions",
    topic: Topic::SettingUp,
    summary: "Print the script with which your shell completes this command",
    synopsis: "SHELL",
    example: "bash",
    notes: "To load it, add its line to the file that your shell reads at its start.",
    operands: Operands::Action(&[group(
        "Shells",
        &[
            action("bash", "", "source <(agent-socket completions bash)"),
            action(
                "zsh",
                "",
                "source <(agent-socket completions zsh), after compinit",
            ),
            action("fish", "", "agent-socket completions fish | source"),
        ],
    )]),
    flag_groups: &[group(
        "For those scripts",
        &[switch(
            "--offer",
            "Print the offers for the last of the words after --",
        )],
    )],
    ..Syntax::PLAIN
};

pub(crate) const PS: Syntax = Syntax {
    name: "ps",
    topic: Topic::Runs,
    summary: "List the runs that are live",
    synopsis: "[--all] [--json]",
    example: "--all",
    notes: "ctl, log and shell take any unique start of an id as --run.",
    flag_groups: &[group(
        "Options",
        &[switch("--all", "List those that have ended too"), JSON],
    )],
    ..Syntax::PLAIN
};

const RUN_ACTIONS: Group<Action> = group(
    "Actions",
    &[
        action("status", "", "Running and queued calls, lanes and totals"),
        action("pending", "", "The calls that wait for approval"),
        action("approve", "ID", "Let a waiting call run").with(&["--as"]),
        action("deny", "ID [REASON]", "Refuse a waiting call").with(&["--as"]),
        action("note", "TEXT", "Add your words to the journal").with(&["--as"]),
        action("drain", "", "Let running calls finish, then end the run"),
        action(
            "abort",
            "[MESSAGE]",
            "Stop running calls and end the run now",
        ),
    ],
);

const CONVERSATION_ACTIONS: Group<Action> = group(
    "Actions for a conversation",
    &[
        action("prompt", "TEXT", "Queue a turn, and print its number").with(&[
            "--key",
            "--seconds",
            "--goal-tokens",
            "--image",
            "--wait",
        ]),
        action("steer", "TEXT", "Add to Codex's running turn").with(&["--key"]),
        action(
            "interrupt",
            "[TURN]",
            "Stop the running turn, or withdraw a queued one",
        )
        .with(&["--key"]),
        action(
            "wait",
            "TURN",
            "Print a turn's answer, and exit as -p would",
        )
        .with(&["--seconds"]),
        action("follow", "", "Print the events until the host ends")
            .with(&["--seconds", "--after"]),
        action("history", "", "Print the turns that Codex has stored"),
        action(
            "lease",
            "",
            "Take, renew or release the sole right to prompt",
        )
        .with(&["--seconds", "--force"]),
        action("tui", "", "Attach Codex's own TUI to the conversation"),
        action("close", "", "Finish the accepted turns, then end the run"),
    ],
);

pub(crate) const CTL: Syntax = Syntax {
    name: "ctl",
    topic: Topic::Runs,
    summary: "Watch, answer, prompt or stop a live run",
    synopsis: "[--run ID | --control PATH] [OPTIONS] ACTION",
    example: "deny 7 \"Use the test database.\"",
    notes: "Without --run or --control, it takes the live run of the current folder.",
    operands: Operands::Action(&[RUN_ACTIONS, CONVERSATION_ACTIONS]),
    flag_groups: &[
        group(
            "Options",
            &[
                LIVE_RUN,
                option("--control", "PATH", "The server's control socket").of(Kind::Path),
                JSON,
                option("--as", "NAME", "Who you are, for the journal"),
            ],
        ),
        group(
            "Options for a conversation",
            &[
                switch("--wait", "Wait for the answer, and print it"),
                file("--image", "Send this image too").repeatable(),
                option(
                    "--goal-tokens",
                    "NUMBER",
                    "Make it a goal of Codex's, with this budget",
                ),
                option("--key", "KEY", "Make it safe to resend"),
                option("--seconds", "SECONDS", "The most it lasts"),
                option("--after", "SEQ", "Begin after this record"),
                option("--lease", "NUMBER", "The lease that you hold"),
                switch("--force", "Take the lease from its holder"),
            ],
        ),
    ],
    ..Syntax::PLAIN
};

pub(crate) const LOG: Syntax = Syntax {
    name: "log",
    topic: Topic::Runs,
    summary: "Show what a run has done",
    synopsis: "[--run ID | FILE] [OPTIONS]",
    example: "--call 7",
    notes: "Without --run or FILE, it takes the latest run of the current folder.",
    operands: Operands::Words(Kind::Path),
    flag_groups: &[
        group(
            "Options",
            &[
                LIVE_RUN.of(Kind::Run),
                option("--call", "NUMBER", "Show this call whole"),
                switch("--follow", "Keep printing as the journal grows"),
                option("--after", "SEQ", "Skip the records up to this number"),
                switch("--report", "Print a summary of each run, as Markdown"),
                switch(
                    "--json",
                    "Print every record as it is stored, or the summary as JSON",
                ),
            ],
        ),
        group(
            "Verifying",
            &[
                switch(
                    "--verify",
                    "Check the hash chain and print its head, or exit with 2",
                ),
                file("--key", "The key that the journal was written with"),
                option(
                    "--anchor",
                    "HEAD",
                    "A head that you have kept, which must be in the chain",
                ),
            ],
        ),
    ],
    ..Syntax::PLAIN
};

const STAGE_ACTIONS: Group<Action> = group(
    "Actions",
    &[
        action("list", "", "Every stage, with its state and its workspace").with(&["--json"]),
        action(
            "changes",
            "NAME [PATH...]",
            "Where the stage differs from the workspace",
        )
        .on_stage()
        .and_paths()
        .with(&["--ignored", "--json", "--patch"]),
        action(
            "apply",
            "NAME [PATH...]",
            "Copy the changes into the workspace, all or none",
        )
        .on_stage()
        .and_paths()
        .with(&["--ignored", "--force", "--json"]),
        action("undo", "NAME", "Take back the latest apply")
            .on_stage()
            .with(&["--force", "--json"]),
        action(
            "fetch",
            "NAME",
            "Bring the stage's commits to refs/stages/NAME",
        )
        .on_stage(),
        action("discard", "NAME", "Delete the stage, with its undo records").on_stage(),
    ],
);

pub(crate) const STAGE: Syntax = Syntax {
    name: "stage",
    topic: Topic::Runs,
    summary: "Review, apply or discard what a run with --stage has changed",
    synopsis: "ACTION [NAME] [PATH...] [OPTIONS]",
    example: "changes fix --patch",
    notes: "A PATH starts at the workspace's top. A conflict writes nothing, and the exit code is then 5.",
    operands: Operands::Action(&[STAGE_ACTIONS]),
    flag_groups: &[group(
        "Options",
        &[
            switch("--patch", "Print a diff that `git apply` takes"),
            switch("--json", "Print JSON"),
            switch("--ignored", "Take in what git ignores"),
            switch("--force", "Overwrite what is in conflict"),
        ],
    )],
    ..Syntax::PLAIN
};
