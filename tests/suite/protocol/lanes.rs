//! Long commands fill their own lane, and leave the short calls' lane free.

use super::support::TIMED_OUT;
use crate::common::{Embedded, Place, assert_has, reply, until};
use agent_socket::Limits;
use std::fs::File;
use std::io::Write;
use std::os::unix::net::UnixStream;

/// A command that waits for a byte from the `Turnstile`.
const WAIT_AT_TURNSTILE: &str = "head -c 1 turnstile >/dev/null";

/// A FIFO in the workspace, at which commands wait until the test lets them go.
struct Turnstile(File);

impl Turnstile {
    fn new(place: &Place) -> Self {
        place.outside("mkfifo turnstile");
        // Opened at both ends, so that the opening does not wait for a command.
        let mut options = File::options();
        options.read(true).write(true);
        Self(options.open(place.path("ws/turnstile")).unwrap())
    }

    fn let_through(&mut self, commands: usize) {
        self.0.write_all(&vec![0; commands]).unwrap();
    }
}

struct Load {
    running: usize,
    queued: usize,
}

/// Starts commands that wait at the turnstile until there is this load. Each prints its index.
fn fill_the_lane(server: &Embedded, load: Load) -> Vec<UnixStream> {
    let mut calls = Vec::new();
    for index in 0..load.running + load.queued {
        calls.push(server.start_command(&format!("{WAIT_AT_TURNSTILE}; echo {index}")));
    }

    until("the lane is full", || {
        let status = server.host.status();
        status.running() == load.running && status.queued() == load.queued
    });
    calls
}

#[test]
fn calls_past_a_full_lane_wait_while_a_file_is_read_at_once() {
    let place = Place::new();
    let server = place.embed(|host| host);
    let mut turnstile = Turnstile::new(&place);
    let load = Load {
        running: 32,
        queued: 96,
    };
    let calls = fill_the_lane(&server, load);

    assert_eq!(server.read(place.write("ws/file", "hi")).unwrap(), b"hi");

    turnstile.let_through(calls.len());
    for (index, call) in calls.iter().enumerate() {
        assert_eq!(reply(call)["result"]["stdout"], format!("{index}\n"));
    }
}

#[test]
fn a_call_that_times_out_in_the_queue_never_starts() {
    let place = Place::new();
    let server = place.embed(|host| host.limits(Limits::default().long_workers(1)));
    let mut turnstile = Turnstile::new(&place);
    let load = Load {
        running: 1,
        queued: 0,
    };
    let _call = fill_the_lane(&server, load);

    let error = server.execute("touch late", 0.05).unwrap_err();
    assert_eq!(error.code(), TIMED_OUT);

    // The one worker would come to the late call before this one.
    turnstile.let_through(1);
    server.sh("touch in-time");
    assert!(place.path("ws/in-time").exists());
    assert!(!place.path("ws/late").exists());
}

#[test]
fn with_no_room_to_wait_a_call_is_refused_and_short_calls_go_on() {
    let place = Place::new();
    let limits = Limits::default().long_workers(1).connections(8);
    let server = place.embed(|host| host.limits(limits));
    let _turnstile = Turnstile::new(&place);
    server.sh("true");
    let load = Load {
        running: 1,
        queued: 6,
    };
    let _calls = fill_the_lane(&server, load);

    assert_has(server.fails("true"), "no room to wait");

    assert_eq!(server.read(place.write("ws/file", "hi")).unwrap(), b"hi");
}
