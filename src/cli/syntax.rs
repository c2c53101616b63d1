//! What each subcommand takes. Both the parser and the help are made from these tables.

pub(super) struct Syntax {
    pub(super) name: &'static str,
    pub(super) summary: &'static str,
    /// What follows the name in the usage line.
    pub(super) synopsis: &'static str,
    pub(super) own_flags: &'static [Flag],
    /// [`CONFIG_FLAGS`], or none for a subcommand that starts no host.
    pub(super) config_flags: &'static [Flag],
    pub(super) operands: Operands,
    /// The paragraph of the help that follows its own flags.
    pub(super) notes: Option<&'static str>,
}

impl Syntax {
    pub(super) fn flags(&self) -> impl Iterator<Item = &'static Flag> {
        self.own_flags.iter().chain(self.config_flags)
    }

    pub(super) fn flag(&self, name: &str) -> Option<&'static Flag> {
        self.flags().find(|flag| flag.name == name)
    }

    pub(super) fn usage(&self) -> String {
        let line = format!("Usage: agent-socket {} {}", self.name, self.synopsis);
        line.trim_end().into()
    }
}

/// What a subcommand takes besides its flags.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operands {
    None,
    /// Words that may stand among the flags.
    Words,
    /// A program and its arguments. What follows a program's name is the program's.
    CommandLine,
}

pub(super) struct Flag {
    pub(super) name: &'static str,
    /// What the help calls its value, if it takes one.
    pub(super) value_name: Option<&'static str>,
    pub(super) help: &'static str,
    /// Whether every value counts, and not only the last.
    pub(super) repeats: bool,
    /// Whether its value is a path for which people may type a pattern, which a shell expands.
    pub(super) invites_patterns: bool,
}

const fn switch(name: &'static str, help: &'static str) -> Flag {
    Flag {
        name,
        value_name: None,
        help,
        repeats: false,
        invites_patterns: false,
    }
}

const fn option(name: &'static str, value_name: &'static str, help: &'static str) -> Flag {
    Flag {
        name,
        value_name: Some(value_name),
        help,
        repeats: false,
        invites_patterns: false,
    }
}

const fn repeatable(name: &'static str, value_name: &'static str, help: &'static str) -> Flag {
    Flag {
        repeats: true,
        ..option(name, value_name, help)
    }
}

const fn paths(name: &'static str, value_name: &'static str, help: &'static str) -> Flag {
    Flag {
        invites_patterns: true,
        ..repeatable(name, value_name, help)
    }
}

const CONFIG_FLAGS: &[Flag] = &[
    repeatable("--config", "FILE", "Read this file, not the default"),
    switch("--no-config", "Leave out the default file"),
    option(
        "--workspace",
        "DIR",
        "The folder that the agent works in [default: the current one]",
    ),
    option(
        "--isolation",
        "TIER",
        "auto, full, landlock or none [default: auto]",
    ),
    switch("--read-only", "Make the workspace read-only"),
    option(
        "--stage",
        "NAME",
        "Keep the changes to the workspace in this stage",
    ),
    paths("--read", "PATH", "Show this file or folder, read-only"),
    paths("--write", "PATH", "Show this file or folder, writable"),
    paths(
        "--hide",
        "PATTERN",
        "Hide this path, or what matches, such as '**/.env'",
    ),
    repeatable("--allow", "HOST:PORT", "Let commands reach this server"),
    option(
        "--upstream",
        "URL",
        "Reach allowed servers through this HTTP proxy",
    ),
    switch(
        "--ask-network",
        "Ask me about each server that is not allowed",
    ),
    repeatable(
        "--publish",
        "[HOSTPORT:]PORT",
        "Show a server inside on your 127.0.0.1",
    ),
    paths(
        "--mcp-config",
        "FILE",
        "Run the MCP servers of another client's file",
    ),
    switch(
        "--keep-home",
        "Keep commands' home for this workspace's next run",
    ),
    option(
        "--python",
        "PATH",
        "The Python 3.11+ for Vibe's helper [default: the first found]",
    ),
    option(
        "--journal",
        "FILE",
        "Append every call to this file; read it with `agent-socket log`",
    ),
    option(
        "--run-id",
        "ID",
        "Name the run in its records [default: a random id]",
    ),
    option("--control", "PATH", "Listen here for `agent-socket ctl`"),
    option(
        "--budget-calls",
        "NUMBER",
        "End the run after this many calls",
    ),
    option("--budget-seconds", "SECONDS", "End the run after this long"),
    switch("--verbose", "Show the last lines of each call's output"),
    switch("--quiet", "Show only warnings and errors"),
];

const CONTINUE: Flag = switch("--continue", "Resume this workspace's latest conversation");
const RESULT: Flag = option("--result", "FILE", "Write the outcome here as JSON");
const RUN_ID: Flag = option("--run", "ID", "The run, by any unique start of its id");

pub(super) const RUN: Syntax = Syntax {
    name: "run",
    summary: "Serve, launch Vibe, clean up, and pass on its exit code",
    synopsis: "[OPTIONS] -- vibe -p PROMPT [ARG...]",
    own_flags: &[CONTINUE, RESULT],
    config_flags: CONFIG_FLAGS,
    operands: Operands::CommandLine,
    notes: Some(
        "Appends `--agent-socket PATH`, unless an argument holds {socket}, \
         which then becomes the path.",
    ),
};

pub(super) const SERVE: Syntax = Syntax {
    name: "serve",
    summary: "Serve until SIGINT or SIGTERM",
    synopsis: "[OPTIONS] [--socket PATH]",
    own_flags: &[
        option(
            "--socket",
            "PATH",
            "Listen here [default: systemd's socket, or a private one]",
        ),
        RESULT,
    ],
    config_flags: CONFIG_FLAGS,
    operands: Operands::None,
    notes: None,
};

pub(super) const EXEC: Syntax = Syntax {
    name: "exec",
    summary: "Run one command in the sandbox, to try a config",
    synopsis: "[OPTIONS] [--stdin] -- COMMAND [ARG...]",
    own_flags: &[
        switch(
            "--stdin",
            "Pass stdin on to the command [default: its stdin is empty]",
        ),
        RESULT,
    ],
    config_flags: CONFIG_FLAGS,
    operands: Operands::CommandLine,
    notes: Some(
        "The command passes the rules, and gives its exit code. \
         For a shell line: sh -c 'LINE'",
    ),
};

pub(super) const SHELL: Syntax = Syntax {
    name: "shell",
    summary: "Open your shell in the sandbox, to look around",
    synopsis: "[--run ID | OPTIONS]",
    own_flags: &[RUN_ID],
    config_flags: CONFIG_FLAGS,
    operands: Operands::None,
    notes: Some(
        "Runs $SHELL on a new terminal, with no time limit, and gives its exit code.\n\
         It is one call: the rules judge its start, and not the lines that you type.",
    ),
};

pub(super) const CALL: Syntax = Syntax {
    name: "call",
    summary: "Send one request to a running server",
    synopsis: "--socket PATH METHOD [PARAMS_JSON]",
    own_flags: &[option("--socket", "PATH", "The server's socket")],
    config_flags: &[],
    operands: Operands::Words,
    notes: Some(
        "Example: agent-socket call --socket PATH sandbox/execute \
         '{\"command\": \"ls\", \"cwd\": \".\"}'",
    ),
};

pub(super) const DOCTOR: Syntax = Syntax {
    name: "doctor",
    summary: "Show what this machine and config can enforce",
    synopsis: "[OPTIONS]",
    own_flags: &[switch("--json", "Print the findings as JSON")],
    config_flags: CONFIG_FLAGS,
    operands: Operands::None,
    notes: Some("Builds the sandbox and tries it. Exits with 0 if Vibe can work in it."),
};

pub(super) const INIT: Syntax = Syntax {
    name: "init",
    summary: "Write the default config file, for you to edit",
    synopsis: "",
    own_flags: &[],
    config_flags: &[],
    operands: Operands::None,
    notes: Some(
        "It is $XDG_CONFIG_HOME/agent-socket/config.json, by default under ~/.config.\n\
         Prints its path. A file that is there is never overwritten.",
    ),
};

pub(super) const PS: Syntax = Syntax {
    name: "ps",
    summary: "List the runs that are live",
    synopsis: "[--all] [--json]",
    own_flags: &[
        switch("--all", "List those that have ended too"),
        switch("--json", "Print the list as JSON"),
    ],
    config_flags: &[],
    operands: Operands::None,
    notes: Some("ctl, log and shell take any unique start of an id as --run."),
};

pub(super) const CTL: Syntax = Syntax {
    name: "ctl",
    summary: "Watch, answer or stop a running server",
    synopsis: "[--run ID | --control PATH] [OPTIONS] ACTION",
    own_flags: &[
        RUN_ID,
        option("--control", "PATH", "The server's control socket"),
        switch("--json", "Print the result as JSON"),
        option(
            "--as",
            "NAME",
            "Who approves, denies or notes, for the journal",
        ),
        option(
            "--key",
            "KEY",
            "Make a prompt, steer or interrupt safe to send again",
        ),
        option("--lease", "NUMBER", "The lease that you hold"),
        option(
            "--seconds",
            "SECONDS",
            "The most that a turn runs, or that a wait, follow or lease lasts",
        ),
        option(
            "--goal-tokens",
            "NUMBER",
            "Make the prompt a goal of Codex's, with this budget",
        ),
        repeatable("--image", "FILE", "Send this image with the prompt"),
        switch("--wait", "Wait for the prompt's answer, and print it"),
        option("--after", "SEQ", "Follow from the record after this one"),
        switch("--force", "Take the lease from its holder"),
    ],
    config_flags: &[],
    operands: Operands::Words,
    notes: Some(
        "Actions:
  status              Running and queued calls, lanes and totals
  pending             The calls that wait for approval
  approve ID          Let one run
  deny ID [REASON]    Refuse one
  note TEXT           Add your words to the journal
  drain               Let running calls finish, then end the run
  abort [MESSAGE]     Stop running calls and end the run now

Actions for a conversation:
  prompt TEXT         Queue a turn, and print its number
  steer TEXT          Add to Codex's running turn
  interrupt [TURN]    Stop the running turn, or withdraw a queued one
  wait TURN           Print its answer, and exit as -p would
  follow              Print the events until the host ends
  history             Print the turns that Codex has stored
  lease               Take, renew or release the sole right to prompt
  tui                 Attach Codex's own TUI to the conversation
  close               Finish the accepted turns, then end the run",
    ),
};

pub(super) const LOG: Syntax = Syntax {
    name: "log",
    summary: "Read a journal",
    synopsis: "[--run ID | FILE] [--json] [--follow] [--after SEQ] [--report] [--call NUMBER] \
               [--verify [--key FILE] [--anchor HEAD]]",
    own_flags: &[
        RUN_ID,
        option("--call", "NUMBER", "Show this call whole"),
        switch("--json", "Print every record as it is stored"),
        switch("--follow", "Keep printing as the journal grows"),
        option("--after", "SEQ", "Skip the records up to this number"),
        switch(
            "--report",
            "Print a summary of each run, as Markdown or with --json",
        ),
        switch(
            "--verify",
            "Check the hash chain, and print its head; exit with 2 if it is broken",
        ),
        option("--key", "FILE", "The key that the journal was written with"),
        option(
            "--anchor",
            "HEAD",
            "A head that you have kept, which must be in the chain",
        ),
    ],
    config_flags: &[],
    operands: Operands::Words,
    notes: None,
};

pub(super) const STAGE: Syntax = Syntax {
    name: "stage",
    summary: "Review, apply or discard what a run with --stage has changed",
    synopsis: "ACTION [NAME] [PATH...] [OPTIONS]",
    own_flags: &[
        switch("--ignored", "Take in what the workspace's git ignores"),
        switch("--force", "Overwrite what is in conflict"),
        switch("--json", "Print the result as JSON"),
        switch("--patch", "Print a diff that `git apply` takes"),
    ],
    config_flags: &[],
    operands: Operands::Words,
    notes: Some(
        "Actions:
  list [--json]
      Every stage, with its state and its workspace
  changes NAME [PATH...] [--ignored] [--json | --patch]
      Where the stage differs from the workspace
  apply NAME [PATH...] [--ignored] [--force] [--json]
      Copy those changes into the workspace, all or none
  undo NAME [--force] [--json]
      Take back the latest apply
  fetch NAME
      Bring the stage's commits to refs/stages/NAME
  discard NAME
      Delete the stage, with its undo records

A PATH starts at the workspace's top. A conflict writes nothing, and exits with 5.",
    ),
};

#[cfg(any(feature = "codex", feature = "acp"))]
const PROMPT: Flag = option("-p", "PROMPT", "What to do");
#[cfg(any(feature = "codex", feature = "acp"))]
const RESUME: Flag = option("--resume", "ID", "Continue this conversation");
#[cfg(any(feature = "codex", feature = "acp"))]
const FORK: Flag = option("--fork", "ID", "Begin with a copy of this conversation");
#[cfg(any(feature = "codex", feature = "acp"))]
const PIN: Flag = option(
    "--pin",
    "FILE",
    "Start the agent only if it matches this sha256sum listing",
);
#[cfg(any(feature = "codex", feature = "acp"))]
const KEEP: Flag = switch("--keep", "Stay, and take prompts on the control socket");
#[cfg(any(feature = "codex", feature = "acp"))]
const IDLE: Flag = option("--idle", "SECONDS", "Close after this long without a turn");
#[cfg(any(feature = "codex", feature = "acp"))]
const STALL: Flag = option(
    "--stall",
    "SECONDS",
    "Give up when the agent is silent this long [default: 900]",
);
#[cfg(any(feature = "codex", feature = "acp"))]
const TRACE: Flag = option(
    "--trace",
    "FILE",
    "Keep every line on the wire, contents included",
);

#[cfg(feature = "codex")]
pub(super) const CODEX: Syntax = Syntax {
    name: "codex",
    summary: "Give prompts to Codex, its commands in the sandbox",
    synopsis: "[OPTIONS] [-p PROMPT] [--keep] [--resume ID]",
    own_flags: &[
        PROMPT,
        switch("--tui", "Talk to Codex in its own TUI"),
        KEEP,
        IDLE,
        CONTINUE,
        RESUME,
        FORK,
        PIN,
        option(
            "--model",
            "NAME",
            "The model [default: that of your Codex config]",
        ),
        repeatable("-c", "KEY=VALUE", "Override a Codex setting"),
        option("--codex", "PROGRAM", "The Codex to run [default: codex]"),
        STALL,
        TRACE,
        RESULT,
    ],
    config_flags: CONFIG_FLAGS,
    operands: Operands::None,
    notes: None,
};

#[cfg(feature = "acp")]
pub(super) const ACP: Syntax = Syntax {
    name: "acp",
    summary: "Give prompts to an ACP agent, wholly in the sandbox",
    synopsis: "[OPTIONS] [-p PROMPT] [--keep] [--resume ID] -- AGENT [ARG...]",
    own_flags: &[
        PROMPT,
        KEEP,
        IDLE,
        CONTINUE,
        RESUME,
        FORK,
        PIN,
        switch(
            "--editor",
            "Speak ACP on stdio, and take prompts from an editor",
        ),
        option(
            "--state",
            "DIR",
            "The agent's home, kept between runs [default: one for each agent and workspace]",
        ),
        STALL,
        TRACE,
        RESULT,
    ],
    config_flags: CONFIG_FLAGS,
    operands: Operands::CommandLine,
    notes: None,
};
