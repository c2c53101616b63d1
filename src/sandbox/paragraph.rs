//! The paragraph that tells the model what kind of place it is in.

use super::place::{OwnFolder, Place};
use crate::view::{Isolation, Network, PublishedPort};
use std::path::PathBuf;

/// What does not fit into a list is only counted. There are five lists at most.
const MAX_LIST_BYTES: usize = 240;

const ELSEWHERE: &str = "Your commands run in an environment that the owner has set up, perhaps \
    on another machine. It decides what they can write, see and reach.";
const UNCONFINED: &str = "Your commands run without isolation: they can read and write whatever \
    the owner can, and have the machine's network. Keep your changes to the workspace.";
const ADVICE: &str = "If a limit is in your way, tell the owner what you need, and do not work \
    around it.";

/// `place` is `None` for a back end whose limits we do not know.
pub(crate) fn paragraph(place: Option<&Place>) -> String {
    let mut sentences = Vec::new();
    match place {
        None => sentences.push(ELSEWHERE.into()),
        Some(place) if place.isolation == Isolation::None => sentences.push(UNCONFINED.into()),
        Some(place) => {
            sentences.push("Your commands run in a sandbox.".into());
            tell_of_writing(place, &mut sentences);
            tell_of_reading(place, &mut sentences);
            tell_of_network(place, &mut sentences);
        }
    }

    sentences.push(ADVICE.into());
    sentences.join(" ")
}

fn tell_of_writing(place: &Place, sentences: &mut Vec<String>) {
    let workspace = if place.read_only {
        "The workspace is read-only."
    } else if place.stage.is_some() {
        "They can write the workspace, but its changes are staged until the owner applies them."
    } else {
        "They can write the workspace."
    };
    sentences.push(workspace.into());
    if place.git_folder.is_some() {
        // Its path is not the owner's wording.
        sentences.push("They can write the repository's git folder, outside the workspace.".into());
    }
    if !place.write.is_empty() {
        sentences.push(format!("Writable paths: {}.", paths(&place.write)));
    }

    if place.home == OwnFolder::Kept {
        sentences.push("$HOME is their own, and lasts from run to run.".into());
    }
    let lost = match (place.home, place.tmp) {
        (OwnFolder::ThrownAway, OwnFolder::ThrownAway) => "$HOME or $TMPDIR",
        (OwnFolder::ThrownAway, _) => "$HOME",
        (_, OwnFolder::ThrownAway) => "$TMPDIR",
        _ => return,
    };
    sentences.push(format!(
        "What else they write in {lost} is thrown away at the end."
    ));
}

fn tell_of_reading(place: &Place, sentences: &mut Vec<String>) {
    if !place.read.is_empty() {
        sentences.push(format!("Read-only paths: {}.", paths(&place.read)));
    }
    sentences.push("The rest of the machine is read-only or out of reach.".into());

    if !place.hide.is_empty() {
        sentences.push(format!("Hidden on purpose: {}.", paths(&place.hide)));
    }
}

fn tell_of_network(place: &Place, sentences: &mut Vec<String>) {
    sentences.push(match &place.network {
        Network::Host => "They have the machine's network.".into(),
        Network::Allow(entries) if !entries.is_empty() => {
            format!("The network allows only {}.", list(entries))
        }
        Network::Allow(_) if place.ask_network => "No host is allowed in advance.".into(),
        Network::Allow(_) | Network::Off => {
            "The network is off, except for the sandbox's own localhost.".into()
        }
    });

    if place.ask_network {
        let asking = "A request for an unlisted host through $HTTPS_PROXY waits for the owner's \
                      approval.";
        sentences.push(asking.into());
    }
    if !place.published.is_empty() {
        let to_words = |port: &PublishedPort| format!("{} (as {})", port.inside, port.on_host);
        let ports: Vec<_> = place.published.iter().map(to_words).collect();
        sentences.push(format!(
            "The owner can reach these ports of the sandbox's localhost: {}.",
            list(&ports)
        ));
    }
}

fn paths(paths: &[PathBuf]) -> String {
    let quote = |path: &PathBuf| format!("`{}`", plain(&path.to_string_lossy()));
    list(&Vec::from_iter(paths.iter().map(quote)))
}

/// Has `?` for each letter beyond printable ASCII. The config takes a missing name to mean one on
/// the disk that differs in just those letters, so a command could have chosen them.
fn plain(path: &str) -> String {
    let mut plain = String::new();
    for character in path.chars() {
        match character {
            ' '..='~' => plain.push(character),
            // An accent belongs to the letter before it.
            '\u{300}'..='\u{36F}' => {
                plain.pop();
                plain.push('?');
            }
            _ => plain.push('?'),
        }
    }
    plain
}

fn list(entries: &[String]) -> String {
    let mut text = String::new();
    let mut left_out = 0;
    for entry in entries {
        if text.len() + entry.len() > MAX_LIST_BYTES {
            left_out += 1;
            continue;
        }
        if !text.is_empty() {
            text.push_str(", ");
        }
        text.push_str(entry);
    }

    match left_out {
        0 => text,
        _ if text.is_empty() => format!("{left_out} too long to name"),
        _ => format!("{text} and {left_out} more"),
    }
}
