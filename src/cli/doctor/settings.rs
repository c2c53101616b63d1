//! Names the files that were read, and what is behind each setting. A value may be a key, so none
//! is shown.

use super::findings::{Findings, State};
use super::lines::item;
use crate::cli::args::Args;
use crate::config::{Config, Source};
use crate::error::Result;
use serde_json::json;
use std::path::PathBuf;

pub(super) fn add_settings(findings: &mut Findings, args: &Args, config: &Config) -> Result<()> {
    let files: Vec<PathBuf> = config.files().cloned().collect();
    findings.add_paths("config", &files)?;

    let from_flags = args.settings();
    for (key, source) in config.settings() {
        let is_replaced = from_flags
            .iter()
            .any(|(flag, its_key)| *its_key == key && !flag.repeats);
        if !is_replaced {
            add_from_file(findings, &key, source)?;
        }
    }

    for (flag, key) in from_flags {
        let text = format!("{key} from {}", flag.name);
        let details = json!({"key": key, "option": flag.name});
        findings.add_with("setting", State::Info, &text, details)?;
    }

    // A project that is mistyped never applies, and would go unnoticed.
    let missing = config.project_folders().filter(|folder| !folder.is_dir());
    let missing: Vec<PathBuf> = missing.cloned().collect();
    if !missing.is_empty() {
        findings.add_paths("no such project", &missing)?;
    }
    Ok(())
}

fn add_from_file(findings: &mut Findings, key: &str, source: &Source) -> Result<()> {
    let Some(file) = &source.file else {
        return Ok(());
    };
    let file = file.to_string_lossy();

    let mut text = format!("{} from {}", item(key), item(&file));
    if let Some(project) = &source.project {
        text += &format!(", project {}", item(project));
    }
    let details = json!({"key": key, "file": file, "project": source.project});
    findings.add_with("setting", State::Info, &text, details)
}
