//! What calls and runs have used, as the journal, the status and the report say it.

use crate::common::*;
use agent_socket::{Host, Isolation, LocalSandbox, Program, Tool};
use serde_json::{Value, json};
use std::time::Duration;

const MIB: u64 = 1 << 20;

/// Uses 64 MiB and 200 ms of CPU time, makes the file `worked`, and sleeps for `argv[1]` seconds.
const WORK: &str = "
import sys, time
held = b'x' * (64 << 20)
while time.process_time() < 0.2: pass
open('worked', 'w').close()
time.sleep(float(sys.argv[1]))
";

fn place_with_work() -> Place {
    let place = Place::new();
    place.write("ws/work.py", WORK);
    place.script("ws/work", &format!("exec {} work.py \"$1\"", python()));
    place
}

fn embed_in(place: &Place, tier: Isolation) -> Embedded {
    let sandbox = LocalSandbox::builder(place.workspace()).isolation(tier);
    place.embed_only(Host::builder().sandbox(sandbox.python(python()).start().unwrap()))
}

fn wait_for_work(place: &Place) {
    until("the work is done", || place.path("ws/worked").exists());
}

/// The `usage` of the last record of this type.
#[track_caller]
fn last_usage(place: &Place, kind: &str) -> Value {
    place.records(kind).pop().unwrap()["usage"].clone()
}

#[track_caller]
fn assert_has_the_work(usage: &Value) {
    let cpu_ms = usage["cpuMs"].as_u64().unwrap();
    let peak_bytes = usage["peakBytes"].as_u64().unwrap();
    assert!((190..20_000).contains(&cpu_ms), "{usage}");
    assert!((64 * MIB..128 * MIB).contains(&peak_bytes), "{usage}");
}

#[track_caller]
fn assert_lacks_the_work(usage: &Value) {
    assert!(usage["peakBytes"].as_u64().unwrap() < 64 * MIB, "{usage}");
}

#[test]
fn a_call_has_its_own_usage_and_the_run_has_that_of_all() {
    let place = place_with_work();
    let server = place.embed(|host| host);

    server.sh("./work 0; ./work 0");
    let both = last_usage(&place, "end");
    assert_has_the_work(&both);
    assert!(both["cpuMs"].as_u64().unwrap() >= 390, "{both}");

    server.sh("true");
    assert_lacks_the_work(&last_usage(&place, "end"));
    assert_has_the_work(&json!(server.host.status().usage()));

    server.host.shutdown(Duration::ZERO).unwrap();
    assert_has_the_work(&last_usage(&place, "stop"));
    assert_eq!(
        json!(server.host.status().usage()),
        last_usage(&place, "stop")
    );
}

#[test]
fn a_call_that_is_killed_counts_its_orphans() {
    for tier in available(&EVERY_TIER) {
        let place = place_with_work();
        let server = embed_in(&place, tier);

        let call = server.start_command("(setsid ./work 600 &); sleep 600");
        wait_for_work(&place);
        server.host.abort("enough");
        reply(&call);

        assert_eq!(place.column("end", "outcome"), ["aborted"]);
        assert_has_the_work(&last_usage(&place, "end"));
    }
}

#[test]
fn a_call_that_times_out_has_its_usage() {
    let place = place_with_work();
    let server = place.embed(|host| host);

    // On a loaded machine the work may need longer.
    let mut seconds = 1;
    while !place.path("ws/worked").exists() {
        server.execute("./work 600", seconds).unwrap_err();
        seconds *= 2;
    }

    assert_eq!(place.column("end", "outcome").pop().unwrap(), "timeout");
    assert_has_the_work(&last_usage(&place, "end"));
}

#[test]
fn a_background_job_that_ends_counts_for_the_run_and_not_for_another_call() {
    let place = place_with_work();
    let server = place.embed(|host| host);
    server.sh("(until [ -e go ]; do sleep 0.01; done; exec ./work 0) &");

    let call = server.start_command("touch go; until [ -e stop ]; do sleep 0.01; done");
    until("the run has counted it", || {
        server.host.status().usage().peak_bytes() >= Some(64 * MIB)
    });
    place.write("ws/stop", "");
    reply(&call);

    assert_lacks_the_work(&last_usage(&place, "end"));
}

#[test]
fn the_run_counts_a_background_job_that_the_shutdown_kills() {
    for tier in available(&EVERY_TIER) {
        let place = place_with_work();
        let server = embed_in(&place, tier);
        server.sh("setsid ./work 600 &");
        wait_for_work(&place);
        assert_lacks_the_work(&json!(server.host.status().usage()));

        server.host.shutdown(Duration::ZERO).unwrap();
        assert_has_the_work(&last_usage(&place, "stop"));
    }
}

#[test]
fn bytes_are_those_of_storage() {
    let place = Place::new();
    let write = "dd if=/dev/zero of=file bs=1M count=4 oflag=direct";
    let file_system = place.outside("stat -f -c %T .");
    let is_a_disk = !["tmpfs\n", "zfs\n"].contains(&file_system.as_str());
    if !machine_has("a disk under /tmp", is_a_disk) {
        return;
    }
    let server = place.embed(|host| host);
    let mib_of = |key: &str| last_usage(&place, "end")[key].as_u64().unwrap() / MIB;

    server.sh(write);
    assert_eq!(mib_of("writtenBytes"), 4);

    server.sh("dd if=file bs=1M iflag=direct | cat >/dev/null");
    assert_eq!(mib_of("readBytes"), 4);
    assert_eq!(mib_of("writtenBytes"), 0);
}

#[test]
fn a_command_tool_has_its_usage_and_what_starts_no_process_has_none() {
    let place = place_with_work();
    let program = Program::new(place.path("ws/work")).args(["0"]);
    let tool = Tool::command("client", "work", program.current_dir(place.workspace()));
    let server = place.embed_only(Host::builder().tool(tool));

    server.tool("client.work", json!({})).unwrap();
    assert_has_the_work(&last_usage(&place, "end"));

    server.host.shutdown(Duration::ZERO).unwrap();
    assert_eq!(place.records("stop")[0].get("usage"), None);
}

#[test]
fn the_status_and_the_report_show_the_runs_usage() {
    let place = place_with_work();
    let mut server = place.serve(json!({"journal": "journal", "control": "control"}));
    server.sh("./work 0");

    let status =
        stdout_of(&mut place.command(&["ctl", "--json", "--control", "../control", "status"]));
    assert_has_the_work(&serde_json::from_str::<Value>(&status).unwrap()["usage"]);

    server.stop();
    let usage = last_usage(&place, "stop");
    let report = stdout_of(&mut place.command(&["log", "../journal", "--report"]));
    assert_has(&report, &format!("| CPU time, ms | {} |", usage["cpuMs"]));
    assert_has(
        &report,
        &format!("| peak memory, bytes | {} |", usage["peakBytes"]),
    );
    assert!(!report.contains("tokens"), "{report}");
}
