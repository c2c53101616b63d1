//! `log --verify`: checks a journal's hash chain, and prints its head.

use crate::cli::args::Args;
use crate::cli::exit::Exit;
use crate::cli::printing::output::{print, warn};
use crate::error::{Context, Result};
use crate::journal::{read_key, verify};
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

const READ_BUFFER_BYTES: usize = 64 << 10;

pub(super) fn main(args: &Args, path: &Path) -> Result<Exit> {
    for flag in ["--json", "--follow", "--after", "--report"] {
        if args.has(flag) {
            return Err(args.mistake(format!("--verify does not go with {flag}")));
        }
    }
    let key = args.path("--key").as_deref().map(read_key).transpose()?;
    let anchor = args.text("--anchor")?;

    let file =
        File::open(path).context(format_args!("cannot read the journal {}", path.display()))?;
    let journal = BufReader::with_capacity(READ_BUFFER_BYTES, file);
    let head = verify(journal, key.as_deref(), anchor.as_deref(), &mut warn)
        .context(format_args!("cannot verify the journal {}", path.display()))?;

    print(head)?;
    Ok(Exit::FINISHED)
}
