//! The flags of every subcommand that starts a host.

use super::types::{Flag, Group, Kind, file, group, option, paths, switch};

pub(crate) const TIERS: [&str; 4] = ["auto", "full", "landlock", "none"];

pub(super) const CONTINUE: Flag =
    switch("--continue", "Resume this workspace's latest conversation");
pub(super) const RESULT: Flag = file("--result", "Write the outcome here as JSON");
pub(super) const LIVE_RUN: Flag =
    option("--run", "ID", "The run, by any unique start of its id").of(Kind::LiveRun);

pub(super) const FILES: Group<Flag> = group(
    "Files",
    &[
        option(
            "--workspace",
            "DIR",
            "The folder to work in [default: the current one]",
        )
        .sets("workspace")
        .of(Kind::Folder),
        switch("--read-only", "Make the workspace read-only")
            .sets("readOnly")
            .restricting(),
        option(
            "--stage",
            "NAME",
            "Keep the workspace's changes in this stage",
        )
        .sets("stage")
        .restricting()
        .of(Kind::Stage),
        paths("--read", "PATH", "Show this path, read-only").sets("read"),
        paths("--write", "PATH", "Show this path, writable").sets("write"),
        paths("--hide", "PATTERN", "Hide what matches, such as '**/.env'")
            .sets("hide")
            .restricting(),
        switch(
            "--keep-home",
            "Keep commands' home for this workspace's next run",
        )
        .sets("keepHome"),
    ],
);

pub(super) const NETWORK: Group<Flag> = group(
    "Network",
    &[
        option("--allow", "HOST:PORT", "Let commands reach this server")
            .sets("network.allow")
            .repeatable(),
        switch(
            "--ask-network",
            "Ask me about each server that is not allowed",
        )
        .sets("network.ask"),
        option(
            "--upstream",
            "URL",
            "Reach allowed servers through this HTTP proxy",
        )
        .sets("network.upstream"),
        option(
            "--publish",
            "[HOSTPORT:]PORT",
            "Show a port inside on your 127.0.0.1",
        )
        .sets("network.publish")
        .repeatable(),
    ],
);

pub(super) const OVERSIGHT: Group<Flag> = group(
    "Watching and limits",
    &[
        switch("--verbose", "Show the last lines of each call's output"),
        switch("--quiet", "Show only warnings and errors"),
        file("--journal", "Append every call to this file, for `log`").sets("journal"),
        option("--control", "PATH", "Listen here for `ctl`")
            .sets("control")
            .of(Kind::Path),
        option("--run-id", "ID", "Name the run [default: a random id]"),
        option(
            "--budget-calls",
            "NUMBER",
            "End the run after this many calls",
        )
        .sets("budget.calls")
        .restricting(),
        option("--budget-seconds", "SECONDS", "End the run after this long")
            .sets("budget.seconds")
            .restricting(),
    ],
);

pub(super) const SET_UP: Group<Flag> = group(
    "Set-up (an option wins over the config file, or adds to its lists)",
    &[
        file("--config", "Read this file, not the default").repeatable(),
        switch("--no-config", "Leave out the default file"),
        option(
            "--isolation",
            "TIER",
            "auto, full, landlock or none [default: auto]",
        )
        .sets("isolation")
        .restricting()
        .of(Kind::Tier),
        paths("--mcp-config", "FILE", "Run the MCP servers in this file").sets("mcpConfig"),
        option("--python", "PATH", "The Python 3.11+ for Vibe's helper")
            .sets("python")
            .of(Kind::Path),
    ],
);
