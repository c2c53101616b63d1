//! A whole run of the real Vibe against a scripted model, with each server and with none.

use crate::client::Client;
use crate::race::{Entrant, Race, Samples, print_medians};
use crate::servers::{Kind, Server, socket_kinds};
use crate::setup::{Bench, Vibe, json_from, source_file};
use serde::Deserialize;
use std::cell::RefCell;
use std::fs;
use std::process::Command;
use std::time::Duration;

const ROUNDS: usize = 3;
const WITH_LOOPBACK_UP: &str = r#"PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@""#;
const METHOD: &str = "\
A real Vibe run: one write, then ten times `ls`, four reads at once and an edit.
Time in tools is from each reply of the scripted model to its next request, summed over the 31
steps, so it includes Vibe's own work on a step. The whole run is from Vibe's start to its exit.
With no socket, Vibe does the work in its own Python, so the servers run the helper with that:";

/// What `scripted_run.py` prints.
#[derive(Deserialize)]
struct Times {
    tools_millis: f64,
    whole_millis: f64,
}

pub fn whole_run(bench: &Bench) {
    let Some(vibe) = &Vibe::find() else {
        return;
    };
    println!("\n{METHOD}\n{}", vibe.bare_python().display());

    let mut kinds: Vec<Option<Kind>> = socket_kinds(bench).into_iter().map(Some).collect();
    kinds.push(None);

    let whole_runs = RefCell::new(Vec::new());
    let mut entrants = Vec::new();
    for (index, kind) in kinds.into_iter().enumerate() {
        let name = kind.map_or("Vibe with no socket", Kind::name);
        let whole_runs = &whole_runs;
        whole_runs.borrow_mut().push(Samples::new(name));

        let sample = move || {
            let times = run_once(bench, vibe, kind);
            whole_runs.borrow_mut()[index].push(times.whole_millis);
            times.tools_millis
        };
        entrants.push(Entrant::self_timed(name, sample));
    }

    let race = Race {
        title: "Time in tools",
        rounds: ROUNDS,
        rest: Duration::from_millis(100),
    };
    race.run(entrants);
    print_medians("The whole run", &whole_runs.borrow());
}

/// Each run has a new server, home and workspace, so none finds what another has cached.
fn run_once(bench: &Bench, vibe: &Vibe, kind: Option<Kind>) -> Times {
    let mut fresh = bench.with_new_scratch();
    fresh.python = vibe.bare_python();
    let elsewhere = fresh.scratch().join("elsewhere");
    fs::create_dir(&elsewhere).unwrap();

    let mut command = command_with_only_loopback(&fresh);
    command.current_dir(elsewhere);
    command.arg(&fresh.python).arg("-I");
    command.arg(source_file("scripted_run.py"));
    command.arg("--vibe").arg(&vibe.program);
    command.arg("--workspace").arg(fresh.workspace());

    let server = kind.map(|kind| Server::start(&fresh, kind));
    if let Some(server) = &server
        && let Client::Socket(path) = &server.client
    {
        command.arg("--socket").arg(path);
    }
    json_from(command)
}

/// The arguments that are added to it run in a new network namespace.
fn command_with_only_loopback(bench: &Bench) -> Command {
    let mut command = bench.command("unshare");
    command.arg("--net");
    if bench.is_root() {
        command.args(["sh", "-c", WITH_LOOPBACK_UP, "sh"]);
        return command;
    }

    // An ordinary user keeps the uid, and holds capabilities only to bring loopback up.
    command.args(["--user", "--map-current-user", "--keep-caps"]);
    command.args(["sh", "-c", WITH_LOOPBACK_UP, "sh"]);
    command.args(["setpriv", "--inh-caps=-all", "--ambient-caps=-all"]);
    command
}
