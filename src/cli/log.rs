//! `log`.

use super::args::Args;
use super::report::Report;
use super::text::{inert_json, say};
use super::timeline::Timeline;
use crate::error::{Context, Result};
use crate::journal::{Entry, Reader};
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::time::Duration;

const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

pub(super) fn main(args: Args) -> Result<u8> {
    let [path] = &args.rest[..] else {
        return Err(args.mistake("log needs one journal file"));
    };
    let [json, follow, summary] = ["--json", "--follow", "--report"].map(|flag| args.has(flag));
    if summary && (json || follow) {
        return Err(args.mistake("--report goes with neither --json nor --follow"));
    }
    let after = args
        .text("--after")?
        .map_or(Ok(0), |seq| seq.parse::<u64>())
        .map_err(|_| args.mistake("--after takes a record's number"))?;
    let what = format!("cannot read the journal {}", path.display());
    let mut reader = Reader::new(BufReader::with_capacity(
        64 << 10,
        File::open(path).context(&what)?,
    ));
    let (mut timeline, mut report, mut last_seq) = (Timeline::default(), Report::default(), None);
    let mut out = BufWriter::new(io::stdout().lock());
    loop {
        let entry = reader.next(follow).context(&what)?;
        let lines = match &entry {
            Some(Entry::Damaged(number)) => {
                (
                    say(format_args!(
                        "warning: line {number} is not a whole record, and was skipped"
                    )),
                    Vec::new(),
                )
                    .1
            }
            Some(Entry::Record(record, line)) => {
                let seq = record["seq"].as_u64().unwrap_or_default();
                if let Some(last) = last_seq
                    .replace(seq)
                    .filter(|last: &u64| last.checked_add(1) != Some(seq))
                {
                    say(format_args!(
                        "warning: record {seq} follows record {last}, so the journal has been cut or altered"
                    ));
                }
                match seq {
                    _ if json => Vec::from_iter(
                        (seq > after).then(|| inert_json(&String::from_utf8_lossy(line))),
                    ),
                    // Earlier records still say what the later ones are about.
                    _ if seq <= after => (timeline.skip(record), Vec::new()).1,
                    _ if summary => report.lines(record),
                    _ => timeline.lines(record),
                }
            }
            None if json => Vec::new(),
            None if follow => timeline.flush(),
            None if summary => report.finish(),
            None => timeline.finish(),
        };
        let written = lines
            .iter()
            .try_for_each(|line| writeln!(out, "{line}"))
            .and_then(|()| if entry.is_none() { out.flush() } else { Ok(()) });
        match written {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error.into()),
            Ok(()) if entry.is_some() => {}
            Ok(()) if follow => std::thread::sleep(FOLLOW_INTERVAL),
            _ => return Ok(super::FINISHED),
        }
    }
}
