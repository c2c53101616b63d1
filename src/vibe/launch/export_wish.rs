//! Where Vibe's export is to be had, when the owner has written its whole command line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

const OUTPUT_DIR: &str = "--output-dir";
/// Vibe takes any unique start of an option, and `--output` is another one.
const SHORTEST_OUTPUT_DIR: &str = "--output-";
pub(super) const PROMPT_OPTIONS: [&str; 3] = ["-p", "--prompt", "--prompt-file"];

#[derive(Debug, PartialEq)]
pub(super) enum ExportPlace {
    /// The line may not be Vibe's, and another program would not know the option.
    Nowhere,
    /// Any folder that we add to the line.
    OurChoice,
    OwnersFolder(PathBuf),
}

/// `argv` begins with the program, which may be a wrapper such as `uvx` or `timeout`.
pub(super) fn export_place(argv: &[OsString]) -> ExportPlace {
    let is_before_vibe = |word: &&OsString| !Path::new(word).ends_with("vibe");
    let mut words = argv.iter().skip_while(is_before_vibe);

    let mut has_prompt = false;
    let mut owners_folder = None;
    while let Some(word) = words.next() {
        let word = word.to_string_lossy();
        let (name, attached) = match word.split_once('=') {
            Some((name, value)) => (name, Some(PathBuf::from(value))),
            None => (&*word, None),
        };

        if name == "--" {
            return ExportPlace::Nowhere;
        }
        if name.starts_with(SHORTEST_OUTPUT_DIR) && OUTPUT_DIR.starts_with(name) {
            let folder = attached.or_else(|| words.next().map(PathBuf::from));
            owners_folder = Some(folder.unwrap_or_default());
        }
        has_prompt |= PROMPT_OPTIONS.contains(&name);
    }

    match owners_folder {
        _ if !has_prompt => ExportPlace::Nowhere,
        Some(folder) => ExportPlace::OwnersFolder(folder),
        None => ExportPlace::OurChoice,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_that_prompts_vibe_has_an_export() {
        let owners = || ExportPlace::OwnersFolder("out".into());
        for (line, place) in [
            ("/bin/vibe -p task --output json", ExportPlace::OurChoice),
            ("timeout 9 vibe --prompt=task", ExportPlace::OurChoice),
            ("vibe --output-dir out -p task", owners()),
            ("vibe -p task --output-d=out", owners()),
            ("vibe --version", ExportPlace::Nowhere),
            ("vibe -p task -- more", ExportPlace::Nowhere),
            ("my-agent -p task", ExportPlace::Nowhere),
            ("my-agent -p vibe", ExportPlace::Nowhere),
        ] {
            let argv: Vec<_> = line.split(' ').map(OsString::from).collect();
            assert_eq!(export_place(&argv), place, "{line}");
        }
    }
}
