//! A peer, with the test as its other side.

use super::{Message, Peer};
use crate::call::after;
use crossbeam_channel::Receiver;
use serde_json::{Value, json};
use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

/// Only a test that fails waits this long.
const TIMEOUT: Duration = Duration::from_secs(20);

struct Bench {
    peer: Peer,
    incoming: Receiver<Message>,
    other_side: BufReader<UnixStream>,
}

impl Bench {
    fn new() -> Self {
        let (ours, theirs) = UnixStream::pair().unwrap();
        theirs.set_read_timeout(Some(TIMEOUT)).unwrap();
        let (peer, incoming) = Peer::start(ours.try_clone().unwrap(), ours, None).unwrap();

        Self {
            peer,
            incoming,
            other_side: BufReader::new(theirs),
        }
    }

    fn send(&self, line: &str) {
        writeln!(self.other_side.get_ref(), "{line}").unwrap();
    }

    fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.other_side.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    fn next_method(&self) -> String {
        self.incoming.recv_timeout(TIMEOUT).unwrap().method
    }
}

fn reply(id: u64) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": null})
}

#[test]
fn a_batch_is_answered_in_one_array_and_a_lone_request_by_itself() {
    let mut bench = Bench::new();
    bench.send(r#"[{"id":1,"method":"a"},{"method":"b"},7,{"id":2,"method":"c"}]"#);
    bench.send(r#"{"id":3,"method":"d"}"#);
    for method in ["a", "b", "c", "d"] {
        assert_eq!(bench.next_method(), method);
    }

    for id in [2, 3, 1] {
        bench.peer.reply(json!(id), Ok(Value::Null));
    }

    assert_eq!(bench.receive(), reply(3));
    assert_eq!(bench.receive(), json!([reply(2), reply(1)]));
}

#[test]
fn a_batch_does_not_wait_for_a_request_that_was_cancelled() {
    let mut bench = Bench::new();
    bench.send(r#"[{"id":1,"method":"a"},{"id":2,"method":"b"}]"#);
    assert_eq!(bench.next_method(), "a");
    assert_eq!(bench.next_method(), "b");
    bench.peer.reply(json!(1), Ok(Value::Null));

    bench.send(r#"{"method":"notifications/cancelled","params":{"requestId":2}}"#);

    assert_eq!(bench.receive(), json!([reply(1)]));
}

#[test]
fn each_answer_in_a_batch_reaches_its_request_though_another_is_broken() {
    let bench = Bench::new();
    let first = bench.peer.request("a", json!({}), after(TIMEOUT));
    let second = bench.peer.request("b", json!({}), after(TIMEOUT));

    bench.send(r#"[{"result":{"id":1,"a":NaN},"id":2},{"id":1,"result":5}]"#);

    assert_eq!(first.answer.recv_timeout(TIMEOUT).unwrap(), Ok(json!(5)));
    let error = second.answer.recv_timeout(TIMEOUT).unwrap().unwrap_err();
    assert_eq!(error.message(), "its answer is not valid JSON");
}

#[test]
fn a_finish_behind_a_full_queue_still_closes_the_input() {
    let bench = Bench::new();
    let more_than_a_socket_holds = json!("a".repeat(1 << 20));
    let _first = bench
        .peer
        .request("a", more_than_a_socket_holds, after(TIMEOUT));

    // Once the writer is in the middle of that, nothing more leaves the queue.
    let mut other_side = bench.other_side;
    while let Err(error) = other_side.fill_buf() {
        assert_eq!(error.kind(), std::io::ErrorKind::Interrupted);
    }
    for _ in 0..20 {
        let _pending = bench.peer.request("b", json!({}), Instant::now());
    }

    bench.peer.finish();

    let all = io::read_to_string(other_side).unwrap();
    assert_eq!(all.lines().count(), 17);
}

#[test]
fn a_request_to_a_side_that_has_closed_its_input_is_not_left_waiting() {
    let bench = Bench::new();
    bench.other_side.get_ref().shutdown(Shutdown::Read).unwrap();

    let pending = bench.peer.request("a", json!({}), after(TIMEOUT));

    let waited = pending.answer.recv_timeout(TIMEOUT);
    assert!(waited.unwrap_err().is_disconnected());
    assert_eq!(bench.peer.ended().unwrap(), "it closed its input");
}
