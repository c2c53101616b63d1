//! Gathers the MCP servers of the config, and of the other clients' files that `mcpConfig` lists.

use super::keys::Keys;
use super::mcp_entry::{McpServer, unchecked_servers};
use super::{file, jsonc};
use crate::error::{Error, Result};
use serde::Deserialize;
use std::path::{self, Path, PathBuf};

/// The folders in which editors keep a project's `mcp.json`.
const EDITORS_FOLDERS: [&str; 2] = [".cursor", ".vscode"];

/// All that is read of another client's file.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct OtherClients {
    #[serde(deserialize_with = "unchecked_servers")]
    mcp_servers: Vec<(String, McpServer)>,
    #[serde(deserialize_with = "unchecked_servers")]
    servers: Vec<(String, McpServer)>,
}

/// A server that is to run.
pub(super) struct Listed {
    pub(super) name: String,
    pub(super) entry: McpServer,
    pub(super) origin: Origin,
}

/// What follows from the file that an entry is in.
#[derive(Clone)]
pub(super) struct Origin {
    /// `None` for our own config.
    file: Option<PathBuf>,
    /// Where the server starts.
    pub(super) folder: PathBuf,
    /// What `${workspaceFolder}` stands for.
    pub(super) workspace: PathBuf,
}

#[derive(Default)]
pub(super) struct Gathered {
    pub(super) servers: Vec<Listed>,
    pub(super) warnings: Vec<String>,
    /// Those of the files so far, whether their servers run or not.
    names: Vec<String>,
}

impl Gathered {
    pub(super) fn of(config: &Keys) -> Result<Self> {
        let mut gathered = Self::default();
        for file in &config.files {
            gathered.warn_of_an_editors_file(file);
        }

        let own = Origin::of_config(config);
        gathered.add(config.mcp_servers.clone(), &own)?;

        for path in &config.mcp_config {
            let entries = read_entries(path)?;
            if entries.is_empty() {
                let path = path.display();
                let warning = format!("{path} has nothing under \"mcpServers\" or \"servers\"");
                gathered.warnings.push(warning);
            }
            gathered.add(entries, &Origin::of_file(path, &own)?)?;
        }

        if gathered.servers.is_empty() {
            refuse_unsupported(&config.mcp_servers, &own)?;
        }
        Ok(gathered)
    }

    /// The first file that has a name decides, so that our config can replace or disable an entry
    /// of a file that is shared.
    fn add(&mut self, entries: Vec<(String, McpServer)>, origin: &Origin) -> Result<()> {
        let earlier_names = self.names.clone();

        for (name, entry) in entries {
            self.names.push(name.clone());
            if entry.is_switched_off() {
                continue;
            }

            let title = origin.title_of(&name);
            let is_repeated = earlier_names.contains(&name);
            let repetition = is_repeated.then(|| "an earlier file has that name".to_owned());
            if let Some(reason) = repetition.or(entry.unsupported()) {
                self.warnings.push(format!("{title} is left out: {reason}"));
                continue;
            }

            if let Err(fault) = entry.check() {
                return Err(Error::invalid(format!("{title}: {fault}")));
            }

            // Our own config's entries may come from several files.
            let mut origin = origin.clone();
            if origin.file.is_none() {
                origin.folder.clone_from(&entry.folder);
            }
            self.servers.push(Listed {
                name,
                entry,
                origin,
            });
        }
        Ok(())
    }

    /// As our config it is valid, but its paths are meant to start elsewhere.
    fn warn_of_an_editors_file(&mut self, file: &Path) {
        let is_editors = |folder: &&str| file.ends_with(Path::new(folder).join("mcp.json"));
        if let Some(folder) = EDITORS_FOLDERS.into_iter().find(is_editors) {
            self.warnings.push(format!(
                "the servers of {} start in {folder}; name it with --mcp-config, not --config, \
                 to start them in the folder above, as the editor does",
                file.display()
            ));
        }
    }
}

fn read_entries(path: &Path) -> Result<Vec<(String, McpServer)>> {
    let parsed = jsonc::parse::<OtherClients>(&file::read(path)?);
    let read = parsed.map_err(|mistake| file::blame(path, &mistake))?;
    Ok([read.mcp_servers, read.servers].concat())
}

/// If the config asks for servers and none can run, a warning would be too little.
fn refuse_unsupported(entries: &[(String, McpServer)], origin: &Origin) -> Result<()> {
    for (name, entry) in entries {
        if !entry.is_switched_off()
            && let Some(reason) = entry.unsupported()
        {
            return Err(Error::invalid(format!(
                "{}: {reason}",
                origin.title_of(name)
            )));
        }
    }
    Ok(())
}

impl Origin {
    fn of_config(config: &Keys) -> Self {
        Self {
            file: None,
            folder: ".".into(),
            workspace: config.absolute_workspace(),
        }
    }

    fn of_file(file: &Path, own: &Self) -> Result<Self> {
        let mut origin = Self {
            file: Some(file.into()),
            folder: ".".into(),
            workspace: own.workspace.clone(),
        };
        // One that comes through a pipe has no folder.
        if !file.is_file() {
            return Ok(origin);
        }

        origin.folder = path::absolute(file)?;
        origin.folder.pop();
        if is_dot_folder(&origin.folder) {
            origin.folder.pop();

            // `~/.cursor/mcp.json` is for every project, and any other for the one that it is in.
            if !is_home(&origin.folder) {
                origin.workspace = origin.folder.clone();
            }
        }
        Ok(origin)
    }

    /// How messages name a server.
    pub(super) fn title_of(&self, name: &str) -> String {
        match &self.file {
            Some(file) => format!("MCP server {name:?} of {}", file.display()),
            None => format!("MCP server {name:?}"),
        }
    }
}

fn is_dot_folder(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".")
}

fn is_home(folder: &Path) -> bool {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    home.is_some() && folder.canonicalize().ok() == home
}
