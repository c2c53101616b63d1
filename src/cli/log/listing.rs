//! Prints a journal as a timeline, as a report, or as it is stored.

use super::journal_at_path::JournalAtPath;
use super::report::Report;
use super::report_json::JsonReport;
use super::run_records::RunRecords;
use crate::cli::args::Args;
use crate::cli::exit::Exit;
use crate::cli::printing::inert::inert_json;
use crate::cli::printing::output::warn;
use crate::cli::printing::stdout::to_stdout;
use crate::cli::records::timeline::Timeline;
use crate::error::Result;
use crate::journal::Record;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

pub(super) fn main(args: &Args, path: &Path, run: Option<RunRecords>) -> Result<Exit> {
    let mut listing = Listing::from_flags(args, run)?;
    let mut journal = JournalAtPath::open(path)?;

    to_stdout(|out| {
        loop {
            while let Some(record) = journal.next(listing.follows)? {
                write_lines(out, &listing.lines(&record))?;
            }
            write_lines(out, &listing.lines_at_end())?;

            if !listing.follows {
                return Ok(());
            }
            out.flush()?;
            std::thread::sleep(FOLLOW_INTERVAL);
        }
    })?;
    Ok(Exit::FINISHED)
}

fn write_lines(out: &mut dyn Write, lines: &[String]) -> io::Result<()> {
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

/// Turns a journal's records into the lines that the flags ask for, and warns of gaps.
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
        let form = if args.has("--report") && args.has("--json") {
            Form::JsonReport(JsonReport::default())
        } else if args.has("--json") {
            Form::Json
        } else if args.has("--report") {
            Form::Report(Report::default())
        } else {
            Form::Timeline(Timeline::for_stdout())
        };

        let after = match args.text("--after")? {
            Some(seq) => seq
                .parse()
                .map_err(|_| args.mistake("--after takes a record's number"))?,
            None => 0,
        };

        Ok(Self {
            form,
            follows: args.has("--follow"),
            after,
            run,
            last_seq: None,
        })
    }

    fn lines(&mut self, stored: &Record) -> Vec<String> {
        let record = stored.json();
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
            Form::Json => vec![inert_json(&String::from_utf8_lossy(stored.line()))],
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
