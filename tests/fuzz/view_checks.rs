//! What must hold for whatever a command leaves in the files that a start reads. The library
//! compiles this into `view/git/` when it is fuzzed.

use super::discovery::Discovery;
use super::meaning::named_by;
use super::private_home::quote;
use super::reader::{as_path, pointer_target};
use super::syntax::{Blanks, before_nul, parse};
use crate::plan::Mount;
use crate::view::interpreter::first_line_words;
use crate::view::toolchains::python::base_in_line;
use crate::view::{Isolation, Machine, MountTable};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

/// The parts of an input go to these, in order.
const FILES: [&str; 10] = [
    ".git/config",
    ".git/more",
    ".gitmodules",
    "a/.git",
    ".git/modules/a/config",
    ".git/worktrees/w/gitdir",
    ".git/worktrees/w/commondir",
    ".git/hooks/pre-commit",
    "link",
    ".git/commondir",
];
const BETWEEN_PARTS: u8 = b'^';
/// The workspace lies this deep in its temporary folder, so that no input leads out of that.
const MAX_STEPS_UP: usize = 16;

/// Any text parses, and stays one value when it is quoted for commands' config.
pub fn git_config(text: &[u8]) {
    for blanks in [Blanks::Kept, Blanks::MadeSpaces] {
        for setting in parse(text, blanks).settings {
            assert!(!setting.key.contains(&0));
            named_by(&setting);
        }
    }

    let parsed = parse(format!("a = {}", quote(text)).as_bytes(), Blanks::Kept);
    let expected = String::from_utf8_lossy(before_nul(text));
    assert_eq!(parsed.fault, None);
    assert_eq!(parsed.settings.len(), 1);
    assert_eq!(
        parsed.settings[0].value.as_deref(),
        Some(expected.as_bytes())
    );
}

/// A `.git` file, a `#!` line and a line of `pyvenv.cfg`.
pub fn pointers(text: &[u8]) {
    let target = pointer_target(text).as_os_str();
    assert!(!target.as_encoded_bytes().contains(&0));

    for word in first_line_words(text) {
        assert!(!word.is_empty() && !word.as_encoded_bytes().contains(&b'\n'));
    }
    assert!(base_in_line(text).is_none_or(Path::is_absolute));
}

/// The search ends, shows nothing more, and puts no control character on the terminal.
pub fn git_folder(input: &[u8]) {
    if !stays_in_its_folder(input) {
        return;
    }
    let root = std::env::temp_dir().join(format!("fuzz-git-{}", std::process::id()));
    let workspace = root.join(["d"; MAX_STEPS_UP].join("/"));
    write_parts(input, &workspace);

    let mut machine = Machine::current();
    machine.variables.clear();
    machine.home = workspace.join("home");
    machine.root = root.clone();
    let mut mounts = MountTable::new(Isolation::Full, workspace.clone());
    mounts.insert(workspace.clone(), Mount::Write);

    let discovery = Discovery::start(&workspace, &machine);
    assert_eq!(discovery.outside_folder(), None);
    match discovery.finish(&mounts) {
        Ok(found) => assert!(found.placeholders.len() >= 2, "the config and the hooks"),
        Err(error) => {
            let text = error.to_string().replacen("\nhelp: ", "", 1);
            assert!(!text.contains(char::is_control));
        }
    }
    fs::remove_dir_all(root).unwrap();
}

fn stays_in_its_folder(input: &[u8]) -> bool {
    let mut previous = b' ';
    let mut steps_up = 0;
    for &byte in input {
        if byte == b'/' && !previous.is_ascii_alphanumeric() && previous != b'.' {
            return false;
        }
        if byte == b'.' && previous == b'.' {
            steps_up += 1;
        }
        previous = byte;
    }
    steps_up <= MAX_STEPS_UP
}

fn write_parts(input: &[u8], workspace: &Path) {
    let parts = input.split(|&byte| byte == BETWEEN_PARTS);
    for (name, part) in FILES.into_iter().zip(parts) {
        let path = workspace.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if name == "link" {
            // Not every text can be a link's target.
            let _ = symlink(as_path(part), path);
        } else {
            fs::write(path, part).unwrap();
        }
    }
}
