//! Sinks and listeners.

use super::support::{KEY, tools_only};
use crate::common::{LONG, Place, assert_has, until};
use agent_socket::{Call, ErrorKind, Limits, Record, Records, Tool};
use serde_json::{Value, json};
use std::fs;
use std::io::{self, BufWriter, Write};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

/// A sink whose bytes the test can see.
#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Vec<u8>>>);

impl Shared {
    fn text(&self) -> String {
        String::from_utf8(self.0.lock().unwrap().clone()).unwrap()
    }
}

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A sink that does something else when it gets a record of one type.
struct Faulty<F> {
    at_type: &'static str,
    fault: F,
}

impl<F: FnMut() -> io::Error> Write for Faulty<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let record: Value = serde_json::from_slice(bytes).unwrap();
        if record["type"] == self.at_type {
            return Err((self.fault)());
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn failing_at(at_type: &'static str) -> impl Write + Send {
    let fault = || io::Error::other("the pipe is closed");
    Faulty { at_type, fault }
}

#[test]
fn a_sink_gets_the_files_bytes_flushed_before_the_effect() {
    let place = Place::new();
    let sink = Shared::default();
    let seen = sink.clone();
    let peek = Tool::new("t", "peek", move |_: Value, _: &Call| Ok(seen.text()));
    let buffered = BufWriter::new(sink.clone());
    let server = place.embed_only(tools_only().tool(peek).journal_sink(buffered));

    let result = server.tool("t.peek", json!({})).unwrap();
    assert_has(result["output"].as_str().unwrap(), r#""target":"t.peek""#);

    drop(server);
    assert_eq!(sink.text(), place.read("journal"));
}

#[test]
fn sinks_without_a_file_each_get_a_chain_that_verifies() {
    let sinks = [Shared::default(), Shared::default()];
    let builder = tools_only().journal_key(KEY.into());
    let builder = builder.journal_sink(sinks[0].clone());
    let host = builder.journal_sink(sinks[1].clone()).build().unwrap();
    host.shutdown(Duration::ZERO).unwrap();

    for sink in sinks {
        let head = Records::new(sink.text().as_bytes()).verify(Some(KEY), None);
        assert_eq!(Some(head.unwrap().as_str()), host.status().head());
    }
}

#[track_caller]
fn assert_aborts_before_the_effect(sink: impl Write + Send + 'static, wait: Duration, cause: &str) {
    let place = Place::new();
    let limits = Limits::default().transfer_time(wait);
    let server = place.embed(|host| host.journal_sink(sink).limits(limits));
    let host = &server.host;

    let error = host.execute("touch ran", LONG).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Aborted);
    assert_has(error, cause);
    assert!(host.inspect("touch ran").output().is_err());
    assert!(!place.path("ws/ran").exists());

    assert_has(host.shutdown(Duration::ZERO).unwrap_err(), cause);
    let types = ["start", "call", "abort", "end", "call", "end", "stop"];
    assert_eq!(place.column("", "type"), types);
    place.assert_verifies("journal", None);
}

#[test]
fn a_sink_that_fails_panics_or_hangs_aborts_the_run_before_the_effect() {
    let cause = "its sink has failed: the pipe is closed";
    assert_aborts_before_the_effect(failing_at("call"), LONG, cause);

    let panicking = Faulty {
        at_type: "call",
        fault: || panic!("on purpose"),
    };
    assert_aborts_before_the_effect(panicking, LONG, "its sink has panicked");

    let (_held, never) = mpsc::channel::<()>();
    let hanging = Faulty {
        at_type: "call",
        fault: move || io::Error::other(never.recv().unwrap_err()),
    };
    let cause = "its sink has not taken a record in 2 s";
    assert_aborts_before_the_effect(hanging, Duration::from_secs(2), cause);
}

#[test]
fn a_sink_that_fails_at_the_start_or_at_an_end_doubles_no_record() {
    let builder = tools_only().journal_sink(failing_at("start"));
    assert_has(builder.build().unwrap_err(), "the pipe is closed");

    let place = Place::new();
    let builder = tools_only().journal_contents(true);
    let server = place.embed_only(builder.journal_sink(failing_at("end")));
    let _ = server.tool("t.echo", json!({}));
    drop(server);

    let types = ["start", "call", "end", "abort", "stop"];
    assert_eq!(place.column("", "type"), types);
}

#[test]
fn several_listeners_each_hear_everything() {
    let place = Place::new();
    let (to_first, first) = mpsc::channel();
    let (to_second, second) = mpsc::channel();
    let (to_third, third) = mpsc::channel();
    let server = place.embed_only(
        tools_only()
            .on_record(move |record| to_first.send(record.clone()).unwrap())
            .on_record(move |record| to_second.send(record.clone()).unwrap())
            .on_event(move |record| to_third.send(record.line().to_vec()).unwrap()),
    );

    server.tool("t.echo", json!({})).unwrap();
    drop(server);

    assert_eq!(place.records("").len(), 4);
    assert_eq!(first.iter().collect::<Vec<_>>(), place.records(""));
    assert_eq!(second.iter().collect::<Vec<_>>(), place.records(""));
    let lines: Vec<u8> = third.iter().flatten().collect();
    assert_eq!(lines, fs::read(place.path("journal")).unwrap());
}

/// A listener that is held up by its first record, until the sender is dropped.
fn stuck_listener() -> (impl FnMut(&Record), mpsc::Sender<()>, mpsc::Receiver<u64>) {
    let (hold, held) = mpsc::channel();
    let (tell, heard) = mpsc::channel();
    let listener = move |record: &Record| {
        let _ = tell.send(record.seq());
        let _ = held.recv();
    };
    (listener, hold, heard)
}

#[test]
fn a_shutdown_fails_with_the_number_of_records_that_a_listener_has_missed() {
    let (listener, hold, heard) = stuck_listener();
    let host = tools_only().on_event(listener).build().unwrap();
    assert_eq!(heard.recv(), Ok(1));

    // The queue takes 256 of them.
    for _ in 0..300 {
        host.note("more").unwrap();
    }
    drop(hold);
    until("it has caught up", || heard.try_iter().last() == Some(257));

    let error = host.shutdown(Duration::ZERO).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io);
    assert_has(error, "a listener has missed 44 records\n");
}

#[test]
fn a_shutdown_fails_if_a_listener_has_not_heard_the_last_records() {
    let (listener, _hold, heard) = stuck_listener();
    let host = tools_only().on_event(listener).build().unwrap();
    assert_eq!(heard.recv(), Ok(1));
    host.note("unheard").unwrap();

    let error = host.shutdown(Duration::ZERO).unwrap_err();
    assert_has(error, "a listener has yet to hear 2 records");
}
