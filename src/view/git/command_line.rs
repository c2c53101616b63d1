//! Finds the files that a command line in a config runs, as far as its text shows them.
//!
//! This is no shell. It knows quotes, the marks between commands, and a few spellings of the home
//! and of the checkout's top.

use std::mem::take;

/// What follows these is the command.
const PREFIXES: [&[u8]; 8] = [
    b"{", b"do", b"else", b"env", b"exec", b"if", b"nice", b"then",
];
/// These run the file that their first argument names. A version may follow the name.
const INTERPRETERS: [&[u8]; 11] = [
    b"", b"bash", b"dash", b"node", b"perl", b"php", b"python", b"ruby", b"sh", b"source", b"zsh",
];
/// Git runs a command at the top of the checkout.
const KNOWN_FOLDERS: [(&[u8], u8); 5] = [
    (b"$(git rev-parse --show-toplevel)", b'.'),
    (b"$PWD", b'.'),
    (b"${PWD}", b'.'),
    (b"$HOME", b'~'),
    (b"${HOME}", b'~'),
];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Program {
    /// A path that is run.
    Certain(Vec<u8>),
    /// A text that is run if it happens to name a file.
    Possible(Vec<u8>),
}

pub(super) fn programs(line: &[u8]) -> Vec<Program> {
    // This marks an alias or a credential helper as one for the shell.
    let line = line.strip_prefix(b"!").unwrap_or(line);

    let mut found = Vec::new();
    // Some settings are run without a shell, so that a space is part of the path.
    if line.contains(&b'/') && line.contains(&b' ') {
        found.push(Program::Possible(line.into()));
    }
    for words in split_commands(&replace_known_folders(line)) {
        add_programs(&words, &mut found);
    }
    found
}

fn add_programs(words: &[Vec<u8>], found: &mut Vec<Program>) {
    let mut words = words.iter().skip_while(|word| precedes_the_command(word));
    let Some(program) = words.next() else {
        return;
    };
    if is_plain_path(program) {
        found.push(Program::Certain(program.clone()));
    }

    if is_interpreter(program)
        && let Some(script) = words.find(|word| !word.starts_with(b"-"))
    {
        if is_plain_path(script) {
            found.push(Program::Certain(script.clone()));
        } else {
            found.push(Program::Possible(script.clone()));
        }
    }
}

fn precedes_the_command(word: &[u8]) -> bool {
    let mut signs = word.iter().filter(|&&byte| byte == b'=' || byte == b'/');
    let is_assignment = signs.next() == Some(&b'=');
    is_assignment || PREFIXES.contains(&word)
}

/// A name without a slash is looked up on the path.
fn is_plain_path(word: &[u8]) -> bool {
    word.contains(&b'/') && !word.iter().any(|byte| b"$`*?".contains(byte))
}

fn is_interpreter(program: &[u8]) -> bool {
    let mut name = program.rsplit(|&byte| byte == b'/').next();
    // This leaves nothing of the shell's `.`, which is why the list has an empty name.
    while let Some([rest @ .., b'0'..=b'9' | b'.']) = name {
        name = Some(rest);
    }
    name.is_some_and(|name| INTERPRETERS.contains(&name))
}

fn replace_known_folders(mut line: &[u8]) -> Vec<u8> {
    let mut replaced = Vec::new();
    while let [first, rest @ ..] = line {
        if *first == b'$'
            && let Some((spelling, folder)) = known_folder_at(line)
        {
            replaced.push(folder);
            line = &line[spelling.len()..];
        } else {
            replaced.push(*first);
            line = rest;
        }
    }
    replaced
}

fn known_folder_at(text: &[u8]) -> Option<(&'static [u8], u8)> {
    let mut known = KNOWN_FOLDERS.into_iter();
    known.find(|(spelling, _)| text.starts_with(spelling))
}

/// The words of each command, without their quotes.
fn split_commands(line: &[u8]) -> Vec<Vec<Vec<u8>>> {
    let mut commands = Vec::new();
    let mut words = Vec::new();
    let mut word = Vec::new();
    let mut open_quote = None;

    let mut bytes = line.iter().copied().chain([b'\n']);
    while let Some(byte) = bytes.next() {
        match (open_quote, byte) {
            (Some(quote), _) if byte == quote => open_quote = None,
            (None | Some(b'"'), b'\\') => word.extend(bytes.next()),
            (None, b'"' | b'\'') => open_quote = Some(byte),
            (None, b' ' | b'\t' | b'\n' | b';' | b'|' | b'&' | b'(' | b')') => {
                if !word.is_empty() {
                    words.push(take(&mut word));
                }
                let ends_the_command = byte != b' ' && byte != b'\t';
                if ends_the_command && !words.is_empty() {
                    commands.push(take(&mut words));
                }
            }
            _ => word.push(byte),
        }
    }
    commands
}

#[cfg(test)]
mod tests {
    use super::*;

    fn certain(line: &str) -> Vec<String> {
        let mut paths = Vec::new();
        for program in programs(line.as_bytes()) {
            if let Program::Certain(path) = program {
                paths.push(String::from_utf8(path).unwrap());
            }
        }
        paths
    }

    #[test]
    fn each_commands_program_and_script_are_found_and_its_data_is_not() {
        for (line, expected) in [
            ("tools/a data/b", vec!["tools/a"]),
            ("!A=b/c exec './a b' | cat d/e; ./f", vec!["./a b", "./f"]),
            ("env/python3.12 -u a/b c/d", vec!["env/python3.12", "a/b"]),
            ("!f() { . ./a; }; f", vec!["./a"]),
            ("\"$(git rev-parse --show-toplevel)/a\"", vec!["./a"]),
            ("$HOME/a\\ b; $OTHER/c", vec!["~/a b"]),
            ("git add docs/a", vec![]),
        ] {
            assert_eq!(certain(line), expected, "{line}");
        }
    }

    #[test]
    fn a_bare_script_and_a_path_with_spaces_may_be_files() {
        assert_eq!(programs(b"sh a"), [Program::Possible(b"a".into())]);
        assert_eq!(programs(b"a b/c"), [Program::Possible(b"a b/c".into())]);
    }
}
