//! The config file's keys, and the checks that are made while they are read.
//!
//! serde puts the names of these types into its messages, so a user sees them.

use super::env::texts_by_name;
use super::lenient::{Keyword, Lenient, lenient};
use super::mcp_entry::{McpServer, checked_servers};
use super::network::{NetworkKeys, keyword_or_object};
use super::project_keys::Each;
use crate::error::{Error, Result};
use crate::journal::read_key;
use crate::process::Program;
use crate::sandbox::Isolation;
use crate::shell::expand_home;
use crate::tools::ModelAccess;
use crate::tools::names::objection;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// About 30 years. A longer time could overflow a `Duration` or the clock.
const MAX_SECONDS: f64 = 1e9;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(crate) struct Keys {
    pub(crate) workspace: Workspace,
    pub(crate) python: Option<String>,
    pub(super) instructions: Option<String>,
    #[serde(deserialize_with = "lenient")]
    pub(crate) describe_sandbox: Option<bool>,
    #[serde(deserialize_with = "lenient")]
    pub(crate) isolation: Option<Isolation>,
    #[serde(deserialize_with = "lenient")]
    pub(crate) read_only: bool,
    #[serde(deserialize_with = "lenient")]
    pub(super) keep_home: bool,
    pub(crate) stage: Option<String>,
    pub(super) read: Vec<PathBuf>,
    pub(super) write: Vec<PathBuf>,
    pub(crate) hide: Vec<PathBuf>,
    #[serde(deserialize_with = "keyword_or_object")]
    pub(super) network: NetworkKeys,
    #[serde(deserialize_with = "texts_by_name")]
    pub(crate) env: BTreeMap<String, String>,
    pub(super) pass_env: Vec<String>,
    pub(super) via: Option<Command>,
    pub(super) limits: Limits,
    pub(super) cgroup: Option<PathBuf>,
    pub(super) tools: Vec<Tool>,
    #[serde(alias = "servers", deserialize_with = "checked_servers")]
    pub(super) mcp_servers: Vec<(String, McpServer)>,
    pub(super) mcp_config: Vec<PathBuf>,
    pub(crate) journal: Option<PathBuf>,
    pub(super) journal_key: Option<PathBuf>,
    #[serde(deserialize_with = "lenient")]
    pub(crate) journal_sync: bool,
    #[serde(deserialize_with = "lenient")]
    pub(super) journal_contents: bool,
    pub(crate) control: Option<PathBuf>,
    #[serde(deserialize_with = "lenient")]
    pub(crate) keep_runs: Option<usize>,
    pub(super) rules: Vec<Rule>,
    pub(super) budget: Budget,
    #[serde(deserialize_with = "lenient")]
    pub(super) warm_helper: Option<bool>,
    pub(crate) model_bridge: Option<ModelBridge>,
    /// Only to check them. Those that apply become layers.
    #[serde(rename = "projects")]
    _projects: Each<Keys>,
    /// The absolute paths of the regular files that this was read from.
    #[serde(skip)]
    pub(super) files: Vec<PathBuf>,
    /// The patterns of `hide` that are meant for every workspace, and so need not match in this.
    #[serde(skip)]
    pub(super) hide_if_present: Vec<PathBuf>,
    /// Each relative pattern of a project above the workspace, with that project's folder.
    #[serde(skip)]
    pub(super) hide_also_from: Vec<(PathBuf, PathBuf)>,
}

impl Keys {
    pub(crate) fn serves_tools_only(&self) -> bool {
        matches!(self.workspace, Workspace::ToolsOnly)
    }

    /// Whether there is a sandbox, and it is on this machine.
    pub(crate) fn is_local(&self) -> bool {
        self.via.is_none() && !self.serves_tools_only()
    }

    /// The folder that the agent works in.
    pub(crate) fn workspace(&self) -> PathBuf {
        match &self.workspace {
            Workspace::Folder(folder) => folder.clone(),
            Workspace::CurrentFolder | Workspace::ToolsOnly => PathBuf::from("."),
        }
    }

    pub(super) fn absolute_workspace(&self) -> PathBuf {
        let workspace = self.workspace();
        std::path::absolute(&workspace).unwrap_or(workspace)
    }

    /// Whether some calls or hosts are left for the owner to decide.
    #[cfg(feature = "cli")]
    pub(crate) fn asks_owner(&self) -> bool {
        self.network.ask || self.rules.iter().any(|rule| rule.then == Then::Ask)
    }

    /// Without that, there is no allow list, and so no refusal to tell of.
    #[cfg(feature = "cli")]
    pub(crate) fn sets_network(&self) -> bool {
        self.network.is_set()
    }

    /// What the file of `journalKey` holds.
    pub(crate) fn read_journal_key(&self) -> Result<Option<Vec<u8>>> {
        let Some(path) = &self.journal_key else {
            return Ok(None);
        };

        // Opening a FIFO could wait for ever.
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            let cause = format!("the key {} is not a regular file", path.display());
            return Err(Error::invalid(cause));
        }
        read_key(path).map(Some)
    }
}

#[derive(Default, Deserialize)]
#[serde(from = "Option<PathBuf>")]
pub(crate) enum Workspace {
    /// The key is left out.
    #[default]
    CurrentFolder,
    Folder(PathBuf),
    /// The key is `null`, and there is no sandbox.
    ToolsOnly,
}

impl From<Option<PathBuf>> for Workspace {
    fn from(given: Option<PathBuf>) -> Self {
        match given {
            Some(folder) => Self::Folder(folder),
            None => Self::ToolsOnly,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(super) struct Limits {
    #[serde(deserialize_with = "lenient")]
    pub(super) preset: Option<Preset>,
    #[serde(deserialize_with = "lenient")]
    pub(super) command_seconds: Option<Seconds>,
    #[serde(deserialize_with = "lenient")]
    pub(super) tool_seconds: Option<Seconds>,
    #[serde(deserialize_with = "lenient")]
    pub(super) approval_seconds: Option<Seconds>,
    #[serde(deserialize_with = "lenient")]
    pub(super) transfer_seconds: Option<Seconds>,
    #[serde(deserialize_with = "lenient")]
    pub(super) long_workers: Option<usize>,
    #[serde(deserialize_with = "lenient")]
    pub(super) short_workers: Option<usize>,
    #[serde(deserialize_with = "lenient")]
    pub(super) tool_workers: Option<usize>,
    #[serde(deserialize_with = "lenient")]
    pub(super) connections: Option<usize>,
    #[serde(rename = "memoryMiB", deserialize_with = "lenient")]
    pub(super) memory_mib: Option<u64>,
    #[serde(deserialize_with = "lenient")]
    pub(super) processes: Option<u64>,
    #[serde(rename = "fileMiB", deserialize_with = "lenient")]
    pub(super) file_mib: Option<u64>,
    #[serde(rename = "tmpMiB", deserialize_with = "lenient")]
    pub(super) tmp_mib: Option<u64>,
    #[serde(rename = "totalMemoryMiB", deserialize_with = "lenient")]
    pub(super) total_memory_mib: Option<u64>,
    #[serde(deserialize_with = "lenient")]
    pub(super) cpu_percent: Option<u64>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Preset {
    Appliance,
}

impl Keyword for Preset {}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Budget {
    #[serde(deserialize_with = "lenient")]
    pub(super) calls: Option<u64>,
    #[serde(deserialize_with = "lenient")]
    pub(super) seconds: Option<Seconds>,
}

#[derive(Clone, Copy)]
pub(super) struct Seconds(pub(super) Duration);

impl Lenient for Seconds {
    const EXPECTED: &'static str = "a number of seconds";

    fn from_typed(typed: &Value) -> Result<Self, String> {
        let seconds = f64::from_typed(typed)?;
        if seconds > 0.0 {
            Ok(Self(Duration::from_secs_f64(seconds.min(MAX_SECONDS))))
        } else {
            Err("a number of seconds must be above zero".into())
        }
    }
}

/// A list of words in the file.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Command {
    pub(super) program: String,
    pub(super) args: Vec<String>,
    /// Where it runs, which is the folder of the file that names it.
    pub(super) folder: PathBuf,
}

impl Command {
    pub(super) fn to_program(&self) -> Program {
        Program::new(expand_home(Path::new(&self.program)))
            .args(&self.args)
            .current_dir(&self.folder)
    }
}

impl TryFrom<Value> for Command {
    type Error = &'static str;

    fn try_from(given: Value) -> Result<Self, Self::Error> {
        const WRONG_SHAPE: &str =
            r#"a command is a list of words, such as ["program", "argument"]; no shell reads it"#;

        let words: Vec<String> = serde_json::from_value(given).map_err(|_| WRONG_SHAPE)?;
        let (program, args) = words.split_first().ok_or(WRONG_SHAPE)?;
        Ok(Self {
            program: program.clone(),
            args: args.to_vec(),
            folder: PathBuf::new(),
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Tool {
    #[serde(default, deserialize_with = "checked_name")]
    pub(super) namespace: String,
    #[serde(deserialize_with = "checked_name")]
    pub(super) name: String,
    pub(super) command: Command,
    pub(super) description: Option<String>,
    #[serde(default, deserialize_with = "lenient")]
    pub(super) model_access: Option<ModelAccess>,
    pub(super) input_schema: Option<Value>,
    pub(super) output_schema: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    #[serde(deserialize_with = "lenient")]
    pub(super) on: On,
    #[serde(rename = "match")]
    pub(super) pattern: Option<String>,
    #[serde(deserialize_with = "lenient")]
    pub(super) then: Then,
    pub(super) reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum On {
    Shell,
    Read,
    Write,
    Tool,
}

impl Keyword for On {}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Then {
    Allow,
    Deny,
    Ask,
}

impl Keyword for Then {}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[cfg_attr(not(feature = "agents"), expect(dead_code))]
pub(crate) struct ModelBridge {
    #[serde(deserialize_with = "lenient")]
    pub(crate) port: NonZeroU16,
    pub(crate) upstream: String,
    pub(crate) key_env: String,
}

/// Checks a tool's name or namespace where it stands, so that a fault has that line.
fn checked_name<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let name = String::deserialize(from)?;
    if name.is_empty() {
        return Ok(name);
    }

    // The other half of the full name is not known here, so a legal one stands in for it.
    match objection("client", &name, false) {
        Some(fault) => Err(D::Error::custom(fault)),
        None => Ok(name),
    }
}
