//! Git's config files: reads values from them, and words the one for commands' home.

use super::disk;
use super::machine::Machine;
use std::path::{Path, PathBuf};

/// The values of `section.key` in one file, in order, without following includes.
///
/// `section` is in lower case, and matches every header that begins with it. So `include` also
/// finds what `includeIf` names, whatever its condition.
pub(super) fn values(config: &Path, section: &str, key: &str) -> Vec<String> {
    let mut values = Vec::new();
    let mut is_in_section = false;

    for line in disk::first_lines(config) {
        // A setting may follow a header on the same line.
        let mut setting = line.as_str();
        if let Some((header, rest)) = split_header(&line) {
            is_in_section = header.to_lowercase().starts_with(section);
            setting = rest;
        }

        if is_in_section
            && let Some((name, value)) = setting.split_once('=')
            && name.trim().eq_ignore_ascii_case(key)
        {
            values.push(bare_value(value).to_owned());
        }
    }
    values
}

/// What stands between a line's brackets, and what follows them.
fn split_header(line: &str) -> Option<(&str, &str)> {
    line.strip_prefix('[')?.split_once(']')
}

/// A value without its quotes, or without the comment that follows it.
fn bare_value(text: &str) -> &str {
    let value = match text.trim().strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => text.split(['#', ';']).next(),
    };
    value.unwrap_or_default().trim()
}

/// The user's own config files, in the order in which git reads them.
pub(super) fn user_configs(machine: &Machine) -> [PathBuf; 2] {
    [
        user_folder(machine).join("config"),
        machine.home.join(".gitconfig"),
    ]
}

fn user_folder(machine: &Machine) -> PathBuf {
    let configs = machine.folder_named_by("XDG_CONFIG_HOME", ".config");
    configs.join("git")
}

/// The value that counts, which is the last.
fn user_value(machine: &Machine, section: &str, key: &str) -> Option<String> {
    let mut found = Vec::new();
    for config in user_configs(machine) {
        found.extend(values(&config, section, key));
    }
    found.pop()
}

/// A config with the user's name and address, and none of their credentials.
pub(super) fn for_private_home(machine: &Machine, ignore_file: &str) -> String {
    let mut config = format!("[core]\n\texcludesFile = ~/{ignore_file}\n");
    // A new branch tracks nothing, since that would be written to the repository's frozen config.
    config += "[branch]\n\tautoSetupMerge = false\n";

    config += "[user]\n";
    for key in ["name", "email"] {
        if let Some(value) = user_value(machine, "user", key) {
            let quotable = value.replace(['\\', '"'], "");
            config += &format!("\t{key} = \"{quotable}\"\n");
        }
    }
    config
}

/// The patterns that the user ignores in every repository.
pub(super) fn user_ignores(machine: &Machine) -> String {
    let file = match user_value(machine, "core", "excludesFile") {
        Some(path) => machine.home.join(path.trim_start_matches("~/")),
        None => user_folder(machine).join("ignore"),
    };

    let lines = disk::first_lines(&file).into_iter();
    lines.map(|line| line + "\n").collect()
}

#[cfg(test)]
mod tests;
