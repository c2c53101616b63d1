//! Names the files that were read, and what is behind each setting. A value may be a key, so none
//! is shown.

use super::findings::{Findings, State};
use super::lines::item;
use crate::cli::args::Args;
use crate::config::{Config, Source};
use crate::error::Result;
use serde_json::json;
use std::path::PathBuf;

/// The options that replace a setting, and those that add to one.
const REPLACING: [(&str, &str); 12] = [
    ("--workspace", "workspace"),
    ("--isolation", "isolation"),
    ("--read-only", "readOnly"),
    ("--stage", "stage"),
    ("--keep-home", "keepHome"),
    ("--python", "python"),
    ("--journal", "journal"),
    ("--control", "control"),
    ("--upstream", "network.upstream"),
    ("--ask-network", "network.ask"),
    ("--budget-calls", "budget.calls"),
    ("--budget-seconds", "budget.seconds"),
];
const ADDING: [(&str, &str); 6] = [
    ("--read", "read"),
    ("--write", "write"),
    ("--hide", "hide"),
    ("--mcp-config", "mcpConfig"),
    ("--allow", "network.allow"),
    ("--publish", "network.publish"),
];

pub(super) fn add_settings(findings: &mut Findings, args: &Args, config: &Config) -> Result<()> {
    let files: Vec<PathBuf> = config.files().cloned().collect();
    findings.add_paths("config", &files)?;

    for (key, source) in config.settings() {
        let replaces_it = |(flag, its_key): &(&str, &str)| *its_key == key && args.has(flag);
        if !REPLACING.iter().any(replaces_it) {
            add_from_file(findings, &key, source)?;
        }
    }

    for (flag, key) in REPLACING.iter().chain(&ADDING) {
        if args.has(flag) {
            let details = json!({"key": key, "option": flag});
            findings.add_with(
                "setting",
                State::Info,
                &format!("{key} from {flag}"),
                details,
            )?;
        }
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
