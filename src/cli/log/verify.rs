//! `log --verify`: checks a journal's hash chain, and prints its head.

use super::journal_at_path::{READ_BUFFER_BYTES, cannot_read};
use crate::cli::args::Args;
use crate::cli::exit::Exit;
use crate::cli::printing::output::{print, warn};
use crate::error::{Context, Result};
use crate::journal::{read_key, verify};
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

pub(super) fn main(args: &Args, path: &Path) -> Result<Exit> {
    let key = args.path("--key").as_deref().map(read_key).transpose()?;
    let anchor = args.text("--anchor")?;

    let file = File::open(path).context(cannot_read(path))?;
    let journal = BufReader::with_capacity(READ_BUFFER_BYTES, file);
    let head = verify(journal, key.as_deref(), anchor.as_deref(), &mut warn)
        .context(format_args!("cannot verify the journal {}", path.display()))?;

    print(head)?;
    Ok(Exit::FINISHED)
}
