//! The command is a client of the library: it parses, calls and prints.

use super::source::{Source, read};
use super::uses::uses_of;
use std::collections::BTreeSet;

/// The ways to admit a call or to start a process that an embedder does not have.
const INNER_NAMES: [&str; 7] = [
    "gate",
    "Gate",
    "Core",
    "Runner",
    "runner",
    "Job",
    "LocalHandle",
];

/// The files of the subcommands that run an agent.
const AGENT_SUBCOMMANDS: [&str; 4] = ["run", "codex", "acp", "converse"];

fn inner_names_in(source: &Source) -> Vec<&'static str> {
    let is_named = |name: &&str| source.count(name, |_| true) > 0;
    INNER_NAMES.into_iter().filter(is_named).collect()
}

/// The names that `lib.rs` exports.
fn public_names() -> BTreeSet<String> {
    let exports = uses_of(&Source::new("lib.rs", &read("src/lib.rs")));
    exports.into_iter().map(|export| export.name).collect()
}

/// What the file imports from the library by a way that is closed to an embedder.
fn private_imports(source: &Source) -> Vec<String> {
    let public = public_names();
    let mut private = Vec::new();

    for used in uses_of(source) {
        let path: Vec<_> = used.path.iter().map(String::as_str).collect();
        let is_open = match path[..] {
            // `Result` is only a short name for one that holds the public `Error`.
            ["cli", ..] | ["error", "Result" | "Error"] => true,
            [name, ..] => public.contains(name),
            [] => false,
        };
        if !is_open {
            private.push(path.join("::"));
        }
    }
    private
}

#[test]
fn the_command_touches_neither_the_gate_nor_a_runner() {
    let control = Source::new("cli/a.rs", "fn a() { host.gate().end(Runner::new()) }");
    assert_eq!(inner_names_in(&control), ["gate", "Runner"]);

    let mut files = Source::all();
    files.retain(|source| source.module.first().is_some_and(|folder| folder == "cli"));
    assert!(files.len() > AGENT_SUBCOMMANDS.len());

    for source in files {
        assert_eq!(inner_names_in(&source), [""; 0], "{:?}", source.module);
    }
}

#[test]
fn the_subcommands_that_run_an_agent_import_only_public_names() {
    let control = "use crate::{Agent, agents::Turn}; use super::args::Args; use std::fs;";
    let control = Source::new("cli/a.rs", control);
    assert_eq!(private_imports(&control), ["agents::Turn"]);

    for name in AGENT_SUBCOMMANDS {
        let path = format!("cli/{name}.rs");
        let source = Source::new(&path, &read(format!("src/{path}")));
        assert_eq!(private_imports(&source), [""; 0], "{path}");
    }
}
