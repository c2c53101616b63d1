//! `log`: prints a journal as a timeline, as a report, or as it is stored.

use super::follow::JournalAtPath;
use super::one_call;
use super::report::Report;
use super::report_json::JsonReport;
use super::run_records::RunRecords;
use super::verify;
use crate::cli::args::Args;
use crate::cli::exit::Exit;
use crate::cli::printing::inert::inert_json;
use crate::cli::printing::output::warn;
use crate::cli::records::timeline::Timeline;
use crate::cli::which_run::latest_run;
use crate::error::{Context, Error, Result};
use crate::journal::Entry;
use serde_json::Value;
use std::ffi::OsStr;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

pub(in crate::cli) fn main(args: Args) -> Result<Exit> {
    let (path, run) = journal_and_run(&args)?;
    if let Some(call) = args.number("--call")? {
        return one_call::main(&args, &path, call, run);
    }
    if args.has("--verify") {
        return verify::main(&args, path.as_ref());
    }
    if args.has("--key") || args.has("--anchor") {
        return Err(args.mistake("--key and --anchor need --verify"));
    }
    let mut listing = Listing::from_flags(&args, run)?;

    let cannot_read = format!("cannot read the journal {}", path.display());
    let mut journal = JournalAtPath::open(path.as_ref()).context(&cannot_read)?;
    let mut out = BufWriter::new(io::stdout().lock());

    loop {
        let entry = journal.next(listing.follows).context(&cannot_read)?;
        let written = match &entry {
            Some(entry) => write_lines(&mut out, &listing.lines(entry)),
            None => write_lines(&mut out, &listing.lines_at_end()).and_then(|()| out.flush()),
        };

        match written {
            // A reader such as `head` has seen all that it wants.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(Exit::FINISHED),
            Err(error) => return Err(error.into()),
            Ok(()) => {}
        }

        if entry.is_none() {
            if !listing.follows {
                return Ok(Exit::FINISHED);
            }
            std::thread::sleep(FOLLOW_INTERVAL);
        }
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
        [word] if is_only_a_number(word) && !args.has("--call") => {
            let number = word.display();
            let cause = format!("there is no journal file {number}");
            Err(Error::invalid(cause).help(format!("for the call of that number: --call {number}")))
        }
        [path] => Ok((path.into(), None)),
        _ => Err(args.mistake("log takes one journal file")),
    }
}

fn is_only_a_number(word: &OsStr) -> bool {
    word.to_string_lossy().parse::<u64>().is_ok() && !Path::new(word).exists()
}

fn write_lines(out: &mut impl Write, lines: &[String]) -> io::Result<()> {
    for line in lines {
        writeln!(out, "{line}")?;
    }
    Ok(())
}

enum Form {
    Json,
    Timeline(Timeline),
    Report(Report),
    JsonReport(JsonReport),
}

/// Turns a journal's entries into the lines that the flags ask for, and warns of damage.
struct Listing {
    form: Form,
    follows: bool,
    /// The records up to this number are not shown.
    after: u64,
    /// Only the records of this run are shown.
    run: Option<RunRecords>,
    last_seq: Option<u64>,
}

impl Listing {
    fn from_flags(args: &Args, run: Option<RunRecords>) -> Result<Self> {
        let follows = args.has("--follow");
        if args.has("--report") && follows {
            return Err(args.mistake("--report does not go with --follow"));
        }

        let form = if args.has("--report") && args.has("--json") {
            Form::JsonReport(JsonReport::default())
        } else if args.has("--json") {
            Form::Json
        } else if args.has("--report") {
            Form::Report(Report::default())
        } else {
            Form::Timeline(Timeline::default())
        };

        let after = match args.text("--after")? {
            Some(seq) => seq
                .parse()
                .map_err(|_| args.mistake("--after takes a record's number"))?,
            None => 0,
        };

        Ok(Self {
            form,
            follows,
            after,
            run,
            last_seq: None,
        })
    }

    fn lines(&mut self, entry: &Entry) -> Vec<String> {
        match entry {
            Entry::Record(record) => self.record_lines(record.json(), record.line()),
            Entry::Damaged(number) => {
                warn(format_args!(
                    "line {number} is not a whole record, and was skipped"
                ));
                Vec::new()
            }
        }
    }

    fn record_lines(&mut self, record: &Value, stored: &[u8]) -> Vec<String> {
        let seq = record["seq"].as_u64().unwrap_or_default();
        self.warn_of_gap(seq);

        if self.run.as_mut().is_some_and(|run| !run.has(record)) {
            return Vec::new();
        }
        if seq <= self.after {
            // Earlier records still say what the later ones are about.
            match &mut self.form {
                Form::Json => {}
                Form::Timeline(timeline) => timeline.skip(record),
                Form::Report(report) => report.skip(record),
                Form::JsonReport(report) => report.skip(record),
            }
            return Vec::new();
        }

        match &mut self.form {
            Form::Json => vec![inert_json(&String::from_utf8_lossy(stored))],
            Form::Timeline(timeline) => timeline.lines(record),
            Form::Report(report) => report.lines(record),
            Form::JsonReport(report) => report.lines(record),
        }
    }

    fn warn_of_gap(&mut self, seq: u64) {
        if let Some(last) = self.last_seq
            && last.checked_add(1) != Some(seq)
        {
            warn(format_args!(
                "record {seq} follows record {last}, so the journal has been cut or altered"
            ));
        }
        self.last_seq = Some(seq);
    }

    /// What is left to show when all that the file holds has been read.
    fn lines_at_end(&mut self) -> Vec<String> {
        match &mut self.form {
            Form::Json => Vec::new(),
            // The calls that are open may yet end.
            Form::Timeline(timeline) if self.follows => timeline.flush(),
            Form::Timeline(timeline) => timeline.finish(),
            Form::Report(report) => report.finish(),
            Form::JsonReport(report) => report.finish(),
        }
    }
}
