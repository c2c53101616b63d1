//! `init`: writes the default config file.

use super::args::Args;
use super::exit::Exit;
use super::printing::stdout::print_lines;
use crate::config::default_file_path;
use crate::error::{Context, Error, Result};
use crate::private_folder;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// The file may come to hold keys.
const OWNER_ONLY: u32 = 0o600;

/// It loads as it is, and with any of its settings switched on.
const TEMPLATE: &str = r#"// Every run of agent-socket reads this, unless it has --config or --no-config.
// To use a setting, take away its //. `agent-socket doctor` shows the result.
{
  // Keep each workspace's caches and downloads for its next run.
  // "keepHome": true,

  // Keep secrets from commands, in any folder of the workspace.
  // "hide": ["**/.env"],

  // The servers that commands may reach. Without this, they reach none.
  // "network": {"allow": ["packages.example.org:443"]},

  // More settings for a folder, and for every workspace in it.
  "projects": {
    // "~/src/shop": {"network": {"publish": [3000]}},
  },
}
"#;

pub(super) fn main(_: Args) -> Result<Exit> {
    let path = default_file_path();
    if let Some(folder) = path.parent() {
        private_folder::make(folder)?;
    }

    write_new(&path).context(format_args!("cannot write {}", path.display()))?;
    print_lines(&[path.display().to_string()])?;
    Ok(Exit::FINISHED)
}

/// It follows no link at the path, even one that leads nowhere.
fn write_new(path: &Path) -> Result<()> {
    let mut options = File::options();
    let mut file = match options
        .write(true)
        .create_new(true)
        .mode(OWNER_ONLY)
        .open(path)
    {
        Ok(file) => file,
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            return Err(Error::invalid("it exists already").help("edit it, or move it away first"));
        }
        Err(error) => return Err(error.into()),
    };

    // Half of it would stop every run, and the next `init` too.
    if let Err(error) = file.write_all(TEMPLATE.as_bytes()) {
        let _ = fs::remove_file(path);
        return Err(error.into());
    }
    Ok(())
}
