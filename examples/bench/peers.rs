//! The basic costs, beside the peers': a command, large replies, the start and idling.

use crate::client::Client;
use crate::race::{Entrant, Race, median_millis};
use crate::sandbox_runtime::SandboxRuntime;
use crate::servers::{Kind, NOBODY, Server, entrants, start_all, usual_kinds};
use crate::setup::{Bench, installed};
use crate::{memory, probe};
use serde_json::json;
use std::cell::RefCell;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

const MIB: usize = 1 << 20;

/// A sandbox much like ours, but for the workspace.
const BUBBLEWRAP_OPTIONS: &str = "--unshare-all --die-with-parent --new-session \
    --ro-bind /usr /usr --ro-bind /etc /etc \
    --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 \
    --proc /proc --dev /dev --tmpfs /tmp";

pub fn calls(bench: &Bench) {
    let mut kinds = usual_kinds(bench);
    kinds.extend([Kind::Embedded, Kind::EmbeddedInLargeProcess]);
    let servers = start_all(bench, &kinds);
    let execute_true = |client: &Client| {
        client.execute("true");
    };
    let mut entrants = entrants(&servers, &execute_true);

    // These two have no server. They start afresh for each command.
    let bare = || run_true(bench.command("/bin/sh"));
    entrants.push(Entrant::new("posix_spawn (the floor)", bare));
    if let Some(bwrap) = installed("bwrap") {
        let wrapped = move || run_true(shell_in_bubblewrap(bench, &bwrap));
        entrants.push(Entrant::new("bubblewrap", wrapped));
    }

    let race = Race {
        title: "`true`",
        rounds: 1001,
        rest: Duration::from_millis(2),
    };
    race.run(entrants);
}

/// It has a race of its own, because it is too slow for a thousand rounds.
pub fn sandbox_runtime(bench: &Bench) {
    // It searches the workspace for each command, so other sections' files must not be there.
    let bench = &bench.with_new_scratch();
    let Some(peer) = SandboxRuntime::find(bench) else {
        return;
    };

    let servers = start_all(bench, &[Kind::Ours, Kind::SandboxRuntime(&peer)]);
    let execute_true = |client: &Client| {
        client.execute("true");
    };
    let mut entrants = entrants(&servers, &execute_true);
    let with_cli = || run_true(peer.cli_command(bench));
    entrants.push(Entrant::new("sandbox-runtime CLI", with_cli));

    let race = Race {
        title: "`true`, beside sandbox-runtime",
        rounds: 15,
        rest: Duration::from_millis(20),
    };
    race.run(entrants);
}

fn run_true(mut shell: Command) {
    let status = shell.args(["-c", "true"]).status().unwrap();
    assert!(status.success());
}

fn shell_in_bubblewrap(bench: &Bench, bwrap: &Path) -> Command {
    let workspace = bench.workspace();
    let mut command = bench.command(bwrap);
    command.args(BUBBLEWRAP_OPTIONS.split(' '));
    command.arg("--bind").arg(&workspace).arg(&workspace);
    command.arg("/bin/sh");
    command
}

pub fn files(bench: &Bench) {
    const LINE: &str = "0123456789abcde\n";
    let file = bench.workspace().join("large");
    fs::write(&file, LINE.repeat(32 * MIB / LINE.len())).unwrap();

    large_read(bench, &file);
    large_stdout(bench, &file);
}

fn large_read(bench: &Bench, file: &Path) {
    let servers = start_all(bench, &usual_kinds(bench));
    let read = |client: &Client| assert!(client.read(file) > 32 * MIB);

    let race = Race {
        title: "Reading 32 MiB",
        rounds: 15,
        rest: Duration::from_millis(50),
    };
    race.run(entrants(&servers, &read));

    for server in &servers {
        let peak = memory::peak_mib(server.pid());
        println!("  {:24}{peak:9.1} MiB at the peak", server.name);
    }
}

fn large_stdout(bench: &Bench, file: &Path) {
    let servers = start_all(bench, &usual_kinds(bench));
    let command = format!("head -c {} {}", 8 * MIB, file.display());
    let print = |client: &Client| assert!(client.execute(&command) > 8 * MIB);
    let memory_before: Vec<f64> = servers.iter().map(resident_mib).collect();

    let race = Race {
        title: "8 MiB of stdout",
        rounds: 31,
        rest: Duration::from_millis(20),
    };
    race.run(entrants(&servers, &print));

    for (server, before) in servers.iter().zip(memory_before) {
        let name = server.name;
        let after = resident_mib(server);
        println!("  {name:24}{before:9.1} MiB before, {after:.1} MiB after");
    }
}

fn resident_mib(server: &Server) -> f64 {
    probe::resident_mib(server.pid())
}

pub fn start(bench: &Bench) {
    // Root's start also looks for secrets to hide, so an ordinary user's is measured beside it.
    let nobodys_copy = install_for_nobody(bench);
    let mut kinds = usual_kinds(bench);
    if let Some(binary) = &nobodys_copy {
        kinds.insert(1, Kind::Unprivileged(binary));
    }

    let sandbox_runtime = SandboxRuntime::find(bench);
    if let Some(peer) = &sandbox_runtime {
        kinds.push(Kind::SandboxRuntime(peer));
    }

    // They are kept until the race is over, so that stopping them is not timed.
    let started = RefCell::new(Vec::new());
    let mut entrants = Vec::new();
    for kind in kinds {
        let started = &started;
        let start = move || started.borrow_mut().push(Server::start(bench, kind));
        entrants.push(Entrant::new(kind.name(), start));
    }

    let race = Race {
        title: "Start to first reply",
        rounds: 11,
        rest: Duration::from_millis(100),
    };
    race.run(entrants);
}

/// Copies our binary to a folder of `NOBODY`'s, if we are root.
fn install_for_nobody(bench: &Bench) -> Option<PathBuf> {
    if !bench.is_root() {
        return None;
    }

    let folder = bench.scratch().join("nobody");
    fs::create_dir(&folder).unwrap();
    chown(&folder, Some(NOBODY), None).unwrap();
    for on_its_way in [bench.scratch(), &bench.workspace(), &folder] {
        fs::set_permissions(on_its_way, Permissions::from_mode(0o755)).unwrap();
    }

    let copy = folder.join("agent-socket");
    fs::copy(&bench.binary, &copy).unwrap();
    Some(copy)
}

pub fn idle(bench: &Bench) {
    println!("\nIdle for 5 s, after one call, all processes together");
    let servers = start_all(bench, &usual_kinds(bench));
    for server in &servers {
        server.client.execute("true");
    }
    // The call's worker leaves in this time.
    sleep(Duration::from_secs(2));

    let wake_ups_before: Vec<f64> = servers.iter().map(wake_ups_so_far).collect();
    sleep(Duration::from_secs(5));
    for (server, before) in servers.iter().zip(wake_ups_before) {
        let name = server.name;
        let resident = resident_mib(server);
        let wake_ups = wake_ups_so_far(server) - before;
        println!("  {name:24}{resident:9.1} MiB resident, {wake_ups} wake-ups");
    }

    println!("\nStripped binary: {} KiB", size_kib(&bench.binary));
    if let Some(baseline) = &bench.baseline {
        println!("Baseline binary: {} KiB", size_kib(baseline));
    }
}

/// A thread that wakes goes back to sleep, and that is what the kernel counts.
fn wake_ups_so_far(server: &Server) -> f64 {
    let mut total = 0.0;
    for process in probe::family(server.pid()) {
        for thread in probe::threads(process) {
            total += probe::figure(thread, "status", "voluntary_ctxt_switches");
        }
    }
    total
}

fn size_kib(file: &Path) -> u64 {
    file.metadata().unwrap().len() / 1024
}

pub fn deadline(bench: &Bench) {
    const ROUNDS: usize = 51;
    const TIMEOUT_MILLIS: f64 = 50.0;
    const TIMED_OUT: &str = "-32001";
    let server = Server::start(bench, Kind::Ours);
    let params = json!({
        "command": "setsid sleep 60 & (sleep 60 &); sleep 60",
        "cwd": "/",
        "timeout": TIMEOUT_MILLIS / 1000.0,
    });

    let client = &server.client;
    let time = median_millis(ROUNDS, || {
        client.ask("sandbox/execute", params.clone(), TIMED_OUT);
    });

    let late = time - TIMEOUT_MILLIS;
    println!("\nDeadline to reply, with the tree dead (median of {ROUNDS}): {late:.2} ms");
}
