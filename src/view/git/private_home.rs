//! Words git's files for commands' home, from the user's own.

use super::owner;
use super::reader::Reader;
use crate::view::disk;
use crate::view::machine::Machine;
use crate::view::options::Options;
use std::path::{Path, PathBuf};

/// A value from the user's configs, and the file that gave it.
struct UserValue {
    value: Vec<u8>,
    config: PathBuf,
}

/// A config with the user's name and address, and none of their credentials.
pub(in crate::view) fn config_for_commands(machine: &Machine, ignore_file: &str) -> String {
    let mut config = format!("[core]\n\texcludesFile = ~/{ignore_file}\n");
    // A new branch tracks nothing, since that would be written to the repository's frozen config.
    config += "[branch]\n\tautoSetupMerge = false\n";

    config += "[user]\n";
    let mut reader = Reader::new();
    for key in ["name", "email"] {
        if let Some(found) = user_value(&mut reader, machine, &format!("user.{key}")) {
            config += &format!("\t{key} = {}\n", quote(&found.value));
        }
    }
    config
}

pub(super) fn quote(value: &[u8]) -> String {
    let escaped = String::from_utf8_lossy(value)
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\n");
    format!("\"{escaped}\"")
}

/// The patterns that the user ignores in every repository.
pub(in crate::view) fn ignores_for_commands(asked: &Options, machine: &Machine) -> String {
    let Some(file) = ignore_file(asked, machine) else {
        return String::new();
    };

    let mut patterns = String::new();
    for line in disk::first_lines(&file) {
        patterns += &String::from_utf8_lossy(&line);
        patterns += "\n";
    }
    patterns
}

/// Commands get to read this file, so they must have had no say in which file it is.
fn ignore_file(asked: &Options, machine: &Machine) -> Option<PathBuf> {
    let mut file = owner::user_folder(machine).join("ignore");
    let mut reader = Reader::new();
    if let Some(named) = user_value(&mut reader, machine, "core.excludesfile") {
        let config = disk::resolve(&named.config).ok()?;
        let mut way = config.steps.iter().chain([&config.end]);
        if way.any(|step| commands_can_replace(step, asked)) {
            return None;
        }
        let expanded = owner::expand(&named.value, machine, &mut reader).ok()?;
        file = machine.home.join(expanded);
    }

    let file = disk::resolve(&file).ok()?;
    let mut links = file.links.iter();
    if links.any(|link| commands_can_replace(&link.path, asked)) {
        return None;
    }
    Some(file.end)
}

fn commands_can_replace(path: &Path, asked: &Options) -> bool {
    let writable = asked.write.iter().chain(&asked.home);
    for folder in writable.chain([&asked.workspace]) {
        if let Ok(folder) = folder.canonicalize()
            && path.starts_with(&folder)
            && (path != folder || path.is_file())
        {
            return true;
        }
    }
    false
}

/// The value that counts, which is the last. A config that cannot be read gives none.
fn user_value(reader: &mut Reader, machine: &Machine, key: &str) -> Option<UserValue> {
    for path in owner::user_configs(machine).into_iter().rev() {
        if let Ok(config) = reader.config(&path)
            && let Some(value) = config.value(key)
        {
            return Some(UserValue {
                value: value.into(),
                config: path,
            });
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::sample::Sample;

    fn ignores(sample: &Sample) -> String {
        ignores_for_commands(&sample.asked, &sample.machine)
    }

    #[test]
    fn the_config_has_the_users_last_name_and_address_and_nothing_else_of_theirs() {
        let sample = Sample::new();
        let fixed = "[core]\n\texcludesFile = ~/i\n[branch]\n\tautoSetupMerge = false\n[user]\n";
        assert_eq!(config_for_commands(&sample.machine, "i"), fixed);

        let first = "[user]\nname = Old\nemail = ada@example.org\nsigningKey = secret";
        sample.file("home/.config/git/config", first);
        let second = "[user]\nname = Ada \\\"L\\\"\\n[a]\n[credential]\nhelper = store";
        sample.file("home/.gitconfig", second);
        assert_eq!(
            config_for_commands(&sample.machine, "i"),
            format!("{fixed}\tname = \"Ada \\\"L\\\"\\n[a]\"\n\temail = \"ada@example.org\"\n")
        );
    }

    #[test]
    fn the_users_ignores_come_from_the_named_file_or_else_the_usual_one() {
        let mut sample = Sample::new();
        assert_eq!(ignores(&sample), "");

        sample.file("home/.config/git/ignore", "a\nb");
        assert_eq!(ignores(&sample), "a\nb\n");

        sample.file("xdg/git/ignore", "x");
        sample.set_variable("XDG_CONFIG_HOME", sample.path("xdg"));
        assert_eq!(ignores(&sample), "x\n");

        sample.file("home/named", "c\n");
        sample.file("home/.gitconfig", "[core]\nexcludesFile = ~/named");
        assert_eq!(ignores(&sample), "c\n");
    }

    #[test]
    fn no_file_that_a_command_could_have_chosen_is_copied_as_ignores() {
        let sample = Sample::new();
        let secret = sample.file("home/secret", "key");
        sample.link("home/.config/git/ignore", sample.file("ws/ignore", "a"));
        assert_eq!(ignores(&sample), "a\n");

        std::fs::remove_file(sample.path("ws/ignore")).unwrap();
        sample.link("ws/ignore", secret);
        assert_eq!(ignores(&sample), "");

        let config = sample.file("ws/config", "[core]\nexcludesFile = ~/secret");
        sample.link("home/.gitconfig", config);
        assert_eq!(ignores(&sample), "");
    }
}
