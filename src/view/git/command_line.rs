//! Finds the files that a command line in a config runs, as far as its text shows them.
//!
//! This is no shell. It knows quotes, the marks between commands, and a few spellings of the home
//! and of the checkout's top.

use std::iter::once;
use std::mem::take;

/// How often a shell's `-c` within another's is read.
const MAX_DEPTH: usize = 8;
/// What follows these is the command.
const KEYWORDS: [&[u8]; 9] = [
    b"!", b"{", b"do", b"elif", b"else", b"if", b"then", b"until", b"while",
];
/// These run a command that follows their own arguments.
const PREFIXES: [&[u8]; 12] = [
    b"command", b"env", b"exec", b"flock", b"ionice", b"nice", b"nohup", b"setsid", b"stdbuf",
    b"time", b"timeout", b"xargs",
];
const SHELLS: [&[u8]; 4] = [b"bash", b"dash", b"sh", b"zsh"];
/// Like the shells, these run a file that an argument names. A version may follow the name.
const INTERPRETERS: [&[u8]; 7] = [b"", b"node", b"perl", b"php", b"python", b"ruby", b"source"];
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
    add_line(&replace_known_folders(line), 0, &mut found);
    found
}

fn add_line(line: &[u8], depth: usize, found: &mut Vec<Program>) {
    if depth > MAX_DEPTH {
        return;
    }
    for words in split_commands(line) {
        add_command(&words, depth, found);
    }
}

fn add_command(words: &[Vec<u8>], depth: usize, found: &mut Vec<Program>) {
    let mut words = words.iter().skip_while(|word| precedes_the_command(word));
    let Some(mut program) = words.next() else {
        return;
    };
    add_if_path(program, found);
    if !is_prefix(program) && !is_interpreter(program) {
        return;
    }

    // We do not know which options take a value, so any word may be the one that is run.
    for word in words.clone().filter(|word| !is_option(word)) {
        found.push(Program::Possible(word.clone()));
    }

    while is_prefix(program) {
        let Some(next) = words.find(|word| !is_option(word) && !precedes_the_command(word)) else {
            return;
        };
        program = next;
        add_if_path(program, found);
    }

    // What was taken for the program may have been an option's value.
    let mut rest = once(program).chain(words);
    if let Some(interpreter) = rest.find(|word| is_interpreter(word)) {
        let arguments: Vec<&[u8]> = rest.map(Vec::as_slice).collect();
        add_script(interpreter, &arguments, depth, found);
    }
}

fn add_script(interpreter: &[u8], arguments: &[&[u8]], depth: usize, found: &mut Vec<Program>) {
    let is_shell = SHELLS.contains(&name_without_version(interpreter));
    let letters_for_code: &[u8] = if is_shell { b"c" } else { b"ceE" };
    let announces_code = |word: &[u8]| {
        let is_short_option = is_option(word) && !word.starts_with(b"--");
        is_short_option && word.iter().any(|letter| letters_for_code.contains(letter))
    };

    let mut before_code = arguments.iter().take_while(|word| !announces_code(word));
    if let Some(script) = before_code.find(|word| !is_option(word)) {
        add_if_path(script, found);
    }

    let mut from_code = arguments.iter().skip_while(|word| !announces_code(word));
    if is_shell && let Some(line) = from_code.find(|word| !is_option(word)) {
        add_line(line, depth + 1, found);
    }
}

fn add_if_path(word: &[u8], found: &mut Vec<Program>) {
    if is_plain_path(word) {
        found.push(Program::Certain(word.into()));
    }
}

fn precedes_the_command(word: &[u8]) -> bool {
    let mut signs = word.iter().filter(|&&byte| byte == b'=' || byte == b'/');
    let is_assignment = signs.next() == Some(&b'=');
    is_assignment || KEYWORDS.contains(&word)
}

fn is_option(word: &[u8]) -> bool {
    word.starts_with(b"-")
}

/// A name without a slash is looked up on the path.
fn is_plain_path(word: &[u8]) -> bool {
    word.contains(&b'/') && !word.iter().any(|byte| b"$`*?".contains(byte))
}

fn is_prefix(program: &[u8]) -> bool {
    PREFIXES.contains(&base_name(program))
}

fn is_interpreter(program: &[u8]) -> bool {
    let name = name_without_version(program);
    let is_number = name.is_empty() && program != b".";
    !is_number && (SHELLS.contains(&name) || INTERPRETERS.contains(&name))
}

fn base_name(program: &[u8]) -> &[u8] {
    let mut parts = program.rsplit(|&byte| byte == b'/');
    parts.next().unwrap_or_default()
}

/// This leaves nothing of the shell's `.`, which is why `INTERPRETERS` has an empty name.
fn name_without_version(program: &[u8]) -> &[u8] {
    let mut name = base_name(program);
    while let [rest @ .., b'0'..=b'9' | b'.'] = name {
        name = rest;
    }
    name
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
    // A comment is read like the rest, in case it is none. But its apostrophe opens no quote.
    let mut is_in_comment = false;

    let mut bytes = line.iter().copied().chain([b'\n']);
    while let Some(byte) = bytes.next() {
        let starts_a_comment = byte == b'#' && word.is_empty() && open_quote.is_none();
        is_in_comment = starts_a_comment || (is_in_comment && byte != b'\n');

        match (open_quote, byte) {
            (Some(quote), _) if byte == quote => open_quote = None,
            (None | Some(b'"'), b'\\') => word.extend(bytes.next()),
            (None, b'"' | b'\'') if !is_in_comment => open_quote = Some(byte),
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

    // An open quote or a last backslash has swallowed the line's end.
    if !words.is_empty() {
        commands.push(words);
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
            ("!sh -c \"./t/c --x\"", vec!["./t/c"]),
            ("nice -n 5 bash -ec 'sh -c \"t/a b\"'", vec!["t/a"]),
            ("perl -pe s/a/b/", vec![]),
        ] {
            assert_eq!(certain(line), expected, "{line}");
        }
    }

    #[test]
    fn a_quote_in_a_comment_or_a_last_backslash_hides_no_program() {
        for line in [
            "!./a # don't edit",
            "sh ./a # 3.5\" disks",
            "# it's\n./a",
            "./a \\",
        ] {
            assert_eq!(certain(line), ["./a"], "{line}");
        }
        assert!(certain("'./a").is_empty());
    }

    #[test]
    fn a_bare_script_and_a_path_with_spaces_may_be_files() {
        assert_eq!(programs(b"sh a"), [Program::Possible(b"a".into())]);
        assert_eq!(programs(b"a b/c"), [Program::Possible(b"a b/c".into())]);
    }
}
