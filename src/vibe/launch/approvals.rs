//! Whether a command line has Vibe deny its own calls, as it does when it has nobody to ask.
//!
//! A false alarm is worse than none, so whatever may be the owner's choice counts as one.

use super::export_wish::PROMPT_OPTIONS;
use crate::sys::fd;
use std::env;
use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// These run the program that a later word names. To any other, `vibe` may be just a word.
const WRAPPERS: [&str; 9] = [
    "env", "nice", "nohup", "pipx", "stdbuf", "time", "timeout", "uv", "uvx",
];
/// Some releases take any unique start of an option. These begin those that settle approvals.
const OPTION_STARTS: [&str; 3] = ["--au", "--y", "--sm"];
/// Of Vibe's own agents, those that ask about commands.
const ASKING_AGENTS: [&str; 2] = ["ask", "accept-edits"];
/// Keys of Vibe's config, each with its variable.
const SETTINGS: [(&str, &str); 2] = [
    ("bypass_tool_permissions", "VIBE_BYPASS_TOOL_PERMISSIONS"),
    ("default_agent", "VIBE_DEFAULT_AGENT"),
];
const MAX_CONFIG_BYTES: u64 = 1 << 20;

pub(crate) fn denies_own_calls(argv: &[OsString]) -> bool {
    let words: Vec<_> = argv.iter().map(|word| word.to_string_lossy()).collect();
    let words: Vec<&str> = words.iter().map(|word| &**word).collect();

    leaves_approvals_open(&words)
        && !SETTINGS.iter().any(|(_, name)| env::var_os(name).is_some())
        && !config_files().iter().any(|file| settles_approvals(file))
}

/// Whether the line prompts Vibe, and says nothing of approvals.
fn leaves_approvals_open(words: &[&str]) -> bool {
    let is = |word: &str, program: &str| Path::new(word).ends_with(program);
    let Some(start) = words.iter().position(|word| is(word, "vibe")) else {
        return false;
    };
    let (wrapper, own) = words.split_at(start);

    let is_other_program = |first: &&str| !WRAPPERS.iter().any(|known| is(first, known));
    let sets_variable = wrapper.iter().any(|word| word.starts_with("VIBE_"));
    if wrapper.first().is_some_and(is_other_program) || sets_variable {
        return false;
    }

    let mut has_prompt = false;
    for (index, word) in own.iter().enumerate() {
        let next = own.get(index + 1).unwrap_or(&"");
        let (name, value) = word.split_once('=').unwrap_or((word, next));

        let chooses_agent = name == "--agent" && !ASKING_AGENTS.contains(&value);
        if chooses_agent || OPTION_STARTS.iter().any(|start| name.starts_with(start)) {
            return false;
        }
        has_prompt |= PROMPT_OPTIONS.contains(&name);
    }
    has_prompt
}

/// The owner's, and the project's.
fn config_files() -> [PathBuf; 2] {
    let usual_home = || env::home_dir().unwrap_or_default().join(".vibe");
    let home = env::var_os("VIBE_HOME").map_or_else(usual_home, PathBuf::from);
    [home.join("config.toml"), ".vibe/config.toml".into()]
}

fn settles_approvals(config: &Path) -> bool {
    // Commands may have made it a link to anything.
    if !config.is_file() {
        return false;
    }

    let file = fd::open_without_waiting(config);
    let text = file.and_then(|file| io::read_to_string(file.take(MAX_CONFIG_BYTES)));
    text.unwrap_or_default().lines().any(is_choice)
}

/// Vibe may write its defaults into the file, and those are no choice.
fn is_choice(line: &str) -> bool {
    let Some((key, value)) = line.split_once('=') else {
        return false;
    };
    let value = value.split('#').next().unwrap_or_default();
    let value = value.trim().trim_matches(['"', '\'']);

    let is_default = value == "false" || ASKING_AGENTS.contains(&value);
    SETTINGS.iter().any(|(known, _)| *known == key.trim()) && !is_default
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_that_prompts_vibe_and_settles_nothing_leaves_approvals_open() {
        for (line, is_open) in [
            ("/bin/vibe -p task", true),
            ("timeout 9 vibe --prompt-file=task", true),
            ("vibe -p task --agent accept-edits", true),
            ("vibe -p task --agent-socket {socket}", true),
            ("vibe -p task --auto-approve", false),
            ("vibe --yolo -p task", false),
            ("vibe -p task --smart-approve", false),
            ("vibe -p task --agent=mine", false),
            ("env VIBE_HOME=other vibe -p task", false),
            ("vibe", false),
            ("my-agent -p task", false),
            ("my-agent --in src/vibe -p task", false),
        ] {
            let words: Vec<_> = line.split(' ').collect();
            assert_eq!(leaves_approvals_open(&words), is_open, "{line}");
        }
    }

    #[test]
    fn a_default_in_the_config_is_no_choice() {
        assert!(is_choice("bypass_tool_permissions=true"));
        assert!(is_choice(r#"default_agent = "auto-approve""#));
        assert!(!is_choice("bypass_tool_permissions = false # Ask."));
        assert!(!is_choice(r#"default_agent = "accept-edits""#));
        assert!(!is_choice("# bypass_tool_permissions = true"));
    }
}
