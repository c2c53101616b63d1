//! Turns a command that comes as a list of words into what the shell rules are written for: lines.

use crate::action::{Action, ActionKind, Via};
use crate::shell::quote;
use std::path::Path;

const SHELLS: [&str; 6] = ["sh", "bash", "zsh", "dash", "ash", "ksh"];
/// Not all of `/usr`, since a workspace may lie in `/usr/src`.
#[cfg(feature = "agents")]
const SYSTEM_FOLDERS: [&str; 6] = [
    "/bin",
    "/sbin",
    "/usr/bin",
    "/usr/sbin",
    "/usr/local/bin",
    "/run/current-system/sw/bin",
];
/// Each package has a folder of its own below these.
#[cfg(feature = "agents")]
const PACKAGE_STORES: [&str; 2] = ["/nix/store", "/gnu/store"];

/// `None` unless this is a list of strings, since a word that is left out might be the one that a
/// rule is about.
#[cfg(feature = "agents")]
pub(crate) fn words_of(list: &serde_json::Value) -> Option<Vec<&str>> {
    list.as_array()?.iter().map(|word| word.as_str()).collect()
}

/// For the words that an agent sends.
#[cfg(feature = "agents")]
pub(crate) fn shell_action(via: Via, words: &[&str]) -> Action {
    // Rules are written for the model's line, and not for the shell that an agent wraps it in.
    if let [program, "-c" | "-lc", line] = words
        && is_systems_shell(program)
    {
        return Action::by_route(ActionKind::Shell, via, *line);
    }
    as_given(via, words)
}

/// The words as one line. Whatever they hand to a shell must pass the rules too.
pub(crate) fn as_given(via: Via, words: &[&str]) -> Action {
    let mut action = Action::by_route(ActionKind::Shell, via, quoted(words));
    action.inner_lines.extend(first_word_as_line(words));
    action.inner_lines.extend(lines_given_to_a_shell(words));
    action
}

fn quoted(words: &[&str]) -> String {
    let quoted: Vec<_> = words.iter().copied().map(quote).collect();
    quoted.join(" ")
}

/// Some agents put a whole line where the program's name belongs.
fn first_word_as_line(words: &[&str]) -> Option<String> {
    let (first, rest) = words.split_first()?;
    if quote(first) == *first {
        return None;
    }

    let line = format!("{first} {}", quoted(rest));
    Some(line.trim_end().to_owned())
}

/// Which word after `-c` is the line depends on the shell's other options, so each counts as one.
fn lines_given_to_a_shell(words: &[&str]) -> Vec<String> {
    let from_shell = words.iter().skip_while(|word| !is_shell(word));
    let after_option = from_shell.skip_while(|word| !has_option_c(word)).skip(1);

    after_option.map(|word| (*word).to_owned()).collect()
}

fn is_shell(program: &str) -> bool {
    let program = Path::new(program);
    SHELLS.iter().any(|shell| program.ends_with(shell))
}

/// Any other program with a shell's name may be the agent's own, and do anything with the line.
#[cfg(feature = "agents")]
fn is_systems_shell(program: &str) -> bool {
    let Some((folder, name)) = program.rsplit_once('/') else {
        return SHELLS.contains(&program);
    };

    let is_in_store = PACKAGE_STORES
        .iter()
        .any(|store| Path::new(folder).starts_with(store));
    let climbs_out = folder.contains("..");
    SHELLS.contains(&name) && (SYSTEM_FOLDERS.contains(&folder) || (is_in_store && !climbs_out))
}

/// As `-c` and `-euc` have, and `--norc` has not.
fn has_option_c(word: &str) -> bool {
    word.starts_with('-') && !word.starts_with("--") && word.contains('c')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inner_lines(words: &[&str]) -> Vec<String> {
        shell_action(Via::Exec, words).inner_lines
    }

    #[test]
    fn a_line_is_found_behind_any_options_and_wrappers() {
        assert_eq!(inner_lines(&["bash", "--norc", "-euc", "a b"]), ["a b"]);
        assert_eq!(inner_lines(&["env", "A=1", "sh", "-c", "a b"]), ["a b"]);
        assert_eq!(inner_lines(&["sh", "-c", "a b", "c"]), ["a b", "c"]);
    }

    #[test]
    fn only_a_shell_of_the_system_is_left_out_of_the_target() {
        let action = |shell| shell_action(Via::Exec, &[shell, "-c", "ls"]);

        for shell in [
            "sh",
            "/bin/sh",
            "/usr/bin/zsh",
            "/nix/store/a-bash/bin/bash",
        ] {
            assert_eq!(action(shell).target, "ls");
        }
        for shell in [
            "./mine/sh",
            "bin/sh",
            "/tmp/sh",
            "/usr/src/app/sh",
            "/bin/../tmp/sh",
            "/nix/store/../../tmp/sh",
        ] {
            assert_eq!(action(shell).target, format!("{shell} -c ls"));
            assert_eq!(action(shell).inner_lines, ["ls"]);
        }
    }

    #[test]
    fn a_line_is_found_in_place_of_the_program() {
        assert_eq!(inner_lines(&["git push"]), ["git push"]);
        assert_eq!(inner_lines(&["git push", "a b"]), ["git push 'a b'"]);
    }

    #[test]
    fn the_arguments_of_another_program_are_no_lines() {
        assert!(inner_lines(&["grep", "-c", "git push"]).is_empty());
        assert!(inner_lines(&["sh", "script", "git push"]).is_empty());
        assert!(inner_lines(&[]).is_empty());
    }
}
