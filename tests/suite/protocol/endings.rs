//! What a hang-up, an abort and a shutdown do to a running call.

use super::support::{ABORTED, echo_tool, initialize, read_any_file};
use crate::common::{Embedded, LONG, Place, assert_has, mark, reply, sleeping, until};
use serde_json::json;
use std::net::Shutdown;
use std::thread;

const WAIT_FOR_GO: &str = "until [ -e go ]; do sleep 0.02; done; echo done";

#[test]
fn a_hang_up_cancels_the_call_and_kills_its_processes() {
    let place = Place::new();
    let server = place.embed(|host| host);
    let mark = mark();
    let call = server.start_command(&format!("setsid sleep {mark} & sleep {mark}"));
    until("both sleep", || sleeping(&mark) == 2);

    drop(call);

    until("the call ends", || !place.records("end").is_empty());
    assert_eq!(place.column("end", "outcome"), ["cancelled"]);
    assert_eq!(sleeping(&mark), 0);
}

#[test]
fn a_half_close_does_not_cancel_the_call() {
    let place = Place::new();
    let server = place.embed(|host| host);
    let call = server.start_command(WAIT_FOR_GO);

    call.shutdown(Shutdown::Write).unwrap();

    until("it runs", || server.host.status().running() == 1);
    place.write("ws/go", "");
    assert_eq!(reply(&call)["result"]["stdout"], "done\n");
}

#[test]
fn an_abort_answers_the_running_call_and_kills_background_jobs() {
    let server = Place::new().embed(|host| host);
    let mark = mark();
    server.sh(&format!("sleep {mark} &"));
    let running = server.start_command(&format!("sleep {mark}"));
    until("both sleep", || sleeping(&mark) == 2);

    server.host.abort("enough");

    let expected = json!({"code": ABORTED, "message": "enough"});
    assert_eq!(reply(&running)["error"], expected);
    until("the background job is gone too", || sleeping(&mark) == 0);
}

#[test]
fn the_first_abort_answers_every_later_request() {
    let server = Place::new().embed(|host| host.tool(echo_tool()));
    let call_each_method = || {
        [
            initialize(&server, 2),
            server.execute("true", 80),
            read_any_file(&server),
            server.tool("client.echo", json!({})),
        ]
    };
    for answer in call_each_method() {
        answer.unwrap();
    }

    server.host.abort("enough");
    server.host.abort("again");

    for answer in call_each_method() {
        let error = answer.unwrap_err();
        assert_eq!(error.code(), ABORTED);
        assert_eq!(error.message(), "enough");
    }
}

#[test]
fn shutdown_gives_running_calls_their_grace() {
    let place = Place::new();
    let Embedded {
        host,
        server,
        agent,
    } = place.embed(|host| host);
    let socket_folder = agent.socket.parent().unwrap();
    let running = agent.start_command(WAIT_FOR_GO);
    until("it runs", || host.status().running() == 1);

    let shutdown = thread::spawn(|| server.shutdown(LONG));
    until("new work is refused", || {
        agent.execute("true", 60).unwrap()["exitCode"] == 1
    });
    assert_has(agent.fails("true"), "takes no new work");
    assert!(socket_folder.exists());

    place.write("ws/go", "");
    assert_eq!(reply(&running)["result"]["stdout"], "done\n");
    assert_eq!(shutdown.join().unwrap(), Ok(()));
    assert!(!socket_folder.exists());
}
