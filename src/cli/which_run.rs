//! Finds the run that `--run` names, or else the one that the current folder stands for.

use super::args::Args;
use super::printing::brief::short_id;
use super::printing::output::warn;
use super::ps;
use crate::call::after;
use crate::error::{Context, Error, Result};
use crate::runs::{KeptRun, Listing, RunStore};
use crate::shell::quote;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, thread};

/// How long a run that is still starting gets to make its socket.
const WAIT_FOR_SOCKET: Duration = Duration::from_secs(5);
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(20);
const SEE_ALL: &str = "`agent-socket ps --all` lists the runs that are kept";

/// The latest of the runs that are meant, live or not.
pub(super) fn latest_run(args: &Args) -> Result<KeptRun> {
    let runs = match args.text("--run")? {
        Some(start) => preferring_here(named(&start)?),
        None => here(RunStore::of_user().all()?)?,
    };

    runs.into_iter().next().ok_or_else(|| {
        Error::invalid("no run that is kept has worked in this folder")
            .help(format!("name a journal's file, or --run ID; {SEE_ALL}"))
    })
}

/// The control socket of the one live run that is meant.
pub(super) fn live_socket(args: &Args) -> Result<PathBuf> {
    let Some(start) = args.text("--run")? else {
        let runs = here(RunStore::of_user().live()?)?;
        return socket_of_only(&runs, "choose one with --run ID");
    };

    let (live, ended): (Vec<_>, Vec<_>) = named(&start)?.into_iter().partition(|run| run.is_live);
    if let ([], [run, ..]) = (&live[..], &ended[..]) {
        let id = short_id(&run.description.id);
        let cause = format!("the run {id} is over: its state is {}", run.state());
        let help = format!("`agent-socket log --run {}` shows what it did", quote(id));
        return Err(Error::sandbox(cause).help(help));
    }

    let help = "they share an id; go to the workspace of the one that you mean";
    socket_of_only(&preferring_here(live), help)
}

fn socket_of_only(runs: &[KeptRun], help_if_several: &str) -> Result<PathBuf> {
    match runs {
        [] => Err(Error::invalid("no run is live in this folder")
            .help("name one with --run ID or --control PATH; `agent-socket ps` lists them")),
        [run] => wait_for_socket(run),
        several => {
            let cause = format!("{} runs are live:\n{}", several.len(), ps::table(several));
            Err(Error::invalid(cause).help(help_if_several))
        }
    }
}

fn wait_for_socket(run: &KeptRun) -> Result<PathBuf> {
    let socket = run.control_socket();
    let deadline = after(WAIT_FOR_SOCKET);

    while !socket.exists() {
        if Instant::now() >= deadline {
            let id = short_id(&run.description.id);
            return Err(
                Error::sandbox(format!("the run {id} has no control socket"))
                    .help("it is starting or ending, or has warned that it could make none"),
            );
        }
        thread::sleep(LOOK_AGAIN_AFTER);
    }
    Ok(socket)
}

/// The runs with the one id that begins so, newest first. There is at least one.
fn named(start: &str) -> Result<Vec<KeptRun>> {
    let Listing { mut runs, faults } = RunStore::of_user().all()?;
    let mut search = IdSearch::new(start);
    runs.retain(|run| search.offer(&run.description.id));

    match search.meant {
        Meant::One(id) => {
            runs.retain(|run| run.description.id == id);
            Ok(runs)
        }
        Meant::None => {
            // The run that is meant may be among these.
            faults.iter().for_each(warn);
            Err(Error::invalid(format!("no run's id begins with {start:?}")).help(SEE_ALL))
        }
        Meant::Several => {
            let cause = format!("several ids begin with {start:?}:\n{}", ps::table(&runs));
            Err(Error::invalid(cause).help("give more of the id"))
        }
    }
}

/// Works out which id a start of one stands for, from ids that come one at a time and may repeat.
pub(super) struct IdSearch<'a> {
    pub(super) start: &'a str,
    pub(super) meant: Meant,
}

pub(super) enum Meant {
    None,
    One(String),
    Several,
}

impl<'a> IdSearch<'a> {
    pub(super) fn new(start: &'a str) -> Self {
        Self {
            start,
            meant: Meant::None,
        }
    }

    /// Returns whether this id may be the one, going by those so far.
    pub(super) fn offer(&mut self, id: &str) -> bool {
        if !id.starts_with(self.start) {
            return false;
        }

        // A whole id wins over those that it begins, or `job-1` could not be named beside `job-10`.
        self.meant = match &self.meant {
            Meant::One(earlier) if earlier == id => return true,
            Meant::One(earlier) if earlier == self.start => return false,
            Meant::None => Meant::One(id.into()),
            _ if id == self.start => Meant::One(id.into()),
            _ => Meant::Several,
        };
        true
    }
}

fn here(listing: Listing) -> Result<Vec<KeptRun>> {
    let Listing { mut runs, faults } = listing;
    faults.iter().for_each(warn);

    let folder = env::current_dir().context("cannot find the current folder")?;
    runs.retain(|run| run.description.holds(&folder));
    Ok(runs)
}

/// Of runs that share an id, those of the current folder, if it has any.
fn preferring_here(mut runs: Vec<KeptRun>) -> Vec<KeptRun> {
    let folder = env::current_dir().unwrap_or_default();
    if runs.iter().any(|run| run.description.holds(&folder)) {
        runs.retain(|run| run.description.holds(&folder));
    }
    runs
}
