//! Works out which journal `log` is to read, and in which form it is to be shown.

use super::run_records::RunRecords;
use super::{listing, one_call, verify};
use crate::cli::args::Args;
use crate::cli::exit::Exit;
use crate::cli::which_run::latest_run;
use crate::error::{Error, Result};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

const LISTING_FLAGS: [&str; 4] = ["--json", "--follow", "--after", "--report"];
const VERIFYING_FLAGS: [&str; 3] = ["--verify", "--key", "--anchor"];

pub(in crate::cli) fn main(args: Args) -> Result<Exit> {
    let (path, run) = journal_and_run(&args)?;

    if let Some(call) = args.number("--call")? {
        refuse_beside(&args, "--call", &LISTING_FLAGS)?;
        refuse_beside(&args, "--call", &VERIFYING_FLAGS)?;
        return one_call::main(&args, &path, call, run);
    }
    if args.has("--verify") {
        refuse_beside(&args, "--verify", &LISTING_FLAGS)?;
        return verify::main(&args, &path);
    }

    if args.has("--key") || args.has("--anchor") {
        return Err(args.mistake("--key and --anchor need --verify"));
    }
    if args.has("--report") {
        refuse_beside(&args, "--report", &["--follow"])?;
    }
    listing::main(&args, &path, run)
}

fn refuse_beside(args: &Args, given: &str, others: &[&str]) -> Result<()> {
    match others.iter().find(|other| args.has(other)) {
        Some(other) => Err(args.mistake(format!("{given} does not go with {other}"))),
        None => Ok(()),
    }
}

/// A journal that its owner has named may hold other runs than the one that is meant.
fn journal_and_run(args: &Args) -> Result<(PathBuf, Option<RunRecords>)> {
    match args.rest.as_slice() {
        [] => {
            let run = latest_run(args)?;
            Ok((run.journal()?, Some(RunRecords::of(run.description))))
        }
        [_] if args.has("--run") && !args.has("--call") => {
            Err(args.mistake("--run excludes a journal file, unless --call is given"))
        }
        [word] if may_mean_a_call(args, word) => {
            let number = word.display();
            let cause = format!("there is no journal file {number}");
            Err(Error::invalid(cause).help(format!("for the call of that number: --call {number}")))
        }
        [path] => Ok((path.into(), None)),
        _ => Err(args.mistake("log takes one journal file")),
    }
}

fn may_mean_a_call(args: &Args, word: &OsStr) -> bool {
    let is_number = word.to_string_lossy().parse::<u64>().is_ok();
    let mut other_forms = LISTING_FLAGS.iter().chain(&VERIFYING_FLAGS);
    let has_form = args.has("--call") || other_forms.any(|flag| args.has(flag));

    is_number && !has_form && !Path::new(word).exists()
}
