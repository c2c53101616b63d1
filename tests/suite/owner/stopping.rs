//! Budgets and drains, which end a run.

use crate::common::{Place, assert_has, reply, until};
use agent_socket::Limits;
use std::time::Duration;

#[test]
fn a_spent_call_budget_aborts_the_run_and_names_itself() {
    let limits = Limits::default().call_budget(2);
    let server = Place::new().embed(|host| host.limits(limits));

    // Vibe looks for this file on its own account, so the read is not counted.
    assert_eq!(server.read("AGENTS.md"), None);
    server.sh("true");
    server.sh("true");

    let error = server.execute("true", 60).unwrap_err();
    assert_eq!(error.code(), -32002);
    assert_eq!(error.message(), "the budget of 2 calls is spent");
}

#[test]
fn a_spent_time_budget_aborts_the_run_and_names_itself() {
    let limits = Limits::default().time_budget(Duration::from_millis(500));
    let server = Place::new().embed(|host| host.limits(limits));

    let error = server.execute("sleep 600", 80).unwrap_err();

    assert_eq!(error.code(), -32002);
    assert_eq!(error.message(), "the budget of 0.5 seconds is spent");
}

#[test]
fn a_drain_spares_the_running_call_and_then_ends_the_run() {
    let place = Place::new();
    let server = place.embed(|host| host);
    let running = server.start_command("until [ -e go ]; do sleep 0.02; done; echo done");
    until("it runs", || server.host.status().running() == 1);
    server.sh("true");

    server.host.drain();
    assert_has(server.fails("true"), "takes no new work");

    place.write("ws/go", "");
    assert_eq!(reply(&running)["result"]["stdout"], "done\n");

    let error = server.execute("true", 60).unwrap_err();
    assert_eq!(error.code(), -32002);
    assert_has(error.message(), "drain");
}
