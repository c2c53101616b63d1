//! The line with which a run starts.
//!
//! ```text
//! run 3f9c2a7b: writes ~/src/shop (new stage fix); network off (--allow opens it)
//! ```

use crate::cli::printing::brief::{short_id, with_tilde};
use crate::cli::printing::inert::shortened;
use crate::cli::printing::wrap::{columns_of, wrap};
use crate::sandbox::Place;
use crate::{Host, Isolation, Network};
use std::io::stderr;
use std::path::Path;

/// The rest of a list is only counted.
const MAX_NAMED: usize = 2;
const MAX_NAME_CHARS: usize = 200;

/// `stage` is its name, and whether it is new.
pub(in crate::cli) fn opening(host: &Host, stage: Option<(&str, bool)>) -> String {
    let start = format!("run {}:", short_id(host.status().run_id()));

    let clauses = match (host.place(), host.setup().sandbox) {
        (Some(place), _) => [format!("{};", writable(place, stage)), network(place)],
        (None, Some(far)) => [
            format!("works in {};", name(&far.workspace.to_string_lossy())),
            "files and network are as the far side has them".into(),
        ],
        (None, None) => [
            "serves only tools;".into(),
            "the agent's commands have no sandbox".into(),
        ],
    };

    let [files, network] = &clauses;
    wrap(
        &[&format!("{start} {files}"), network],
        2,
        columns_of(&stderr()),
    )
}

fn writable(place: &Place, stage: Option<(&str, bool)>) -> String {
    if place.isolation == Isolation::None {
        return "writes anywhere (isolation none)".into();
    }

    let mut workspace = folder(&place.workspace);
    if let Some((name, is_new)) = stage {
        // Otherwise a mistyped name would pass for the stage that was meant.
        let how = if is_new { "new" } else { "resumed" };
        workspace.push_str(&format!(" ({how} stage {name})"));
    }

    let mut folders = Vec::new();
    for path in place.git_folder.iter().chain(&place.write) {
        folders.push(folder(path));
    }
    if !place.read_only {
        folders.insert(0, workspace);
        return format!("writes {}", list(&folders));
    }

    if folders.is_empty() {
        format!("only reads {workspace}")
    } else {
        format!("reads {workspace}, writes {}", list(&folders))
    }
}

fn network(place: &Place) -> String {
    let mut allowed = Vec::new();
    match &place.network {
        Network::Host => return "network open".into(),
        Network::Allow(entries) => allowed.extend(entries.iter().map(|entry| name(entry))),
        Network::Off => {}
    }

    match (allowed.is_empty(), place.ask_network) {
        // No refusal will name the option, since no connection gets as far as us.
        (true, false) => "network off (--allow opens it)".into(),
        (true, true) => "network only if you approve".into(),
        (false, false) => format!("network to {}", list(&allowed)),
        (false, true) => format!("network to {}, or if you approve", list(&allowed)),
    }
}

fn list(names: &[String]) -> String {
    match names.split_at_checked(MAX_NAMED) {
        Some((named, rest @ [_, ..])) => format!("{} and {} more", named.join(", "), rest.len()),
        _ => names.join(" and "),
    }
}

fn folder(path: &Path) -> String {
    name(&with_tilde(&path.to_string_lossy()))
}

fn name(text: &str) -> String {
    shortened(text, MAX_NAME_CHARS)
}
