//! An agent that stays alive takes its turns in order, and each has exactly one outcome.

use super::talk::{Talk, acp, codex, mock};
use crate::common::{LONG, Place, assert_has, best_tier, machine_has, stdout, until, works};
use crate::library::copy::is_run_in_a_copy;
use agent_socket::{
    ActionKind, Agent, Conversation, Decision, Error, Host, Isolation, LocalSandbox, Outcome,
    Prompt, Report, Turn,
};
use serde_json::{Value, json};
use std::time::Duration;

const BOTH: [fn(&Place) -> Agent; 2] = [acp, codex];

#[track_caller]
fn ends_as(turn: &Turn, outcome: Outcome, kind: Option<&str>) -> Report {
    let report = turn.wait(LONG).unwrap();
    assert_eq!(
        (report.outcome(), report.kind()),
        (outcome, kind),
        "{report:?}"
    );
    report
}

#[track_caller]
fn answer(turn: &Turn) -> String {
    ends_as(turn, Outcome::Completed, None).answer().into()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, code: &str) {
    assert_eq!(result.unwrap_err().code(), Some(code));
}

#[test]
fn prompts_run_in_order_in_one_process_and_a_close_lets_them_finish() {
    for agent in BOTH {
        let talk = Talk::with(|place| agent(place).prompt("first"));
        let turns = [talk.say("fail"), talk.say("third")];

        assert_eq!(
            talk.conversation.close().unwrap().outcome(),
            Outcome::Completed
        );
        ends_as(&turns[0], Outcome::Failed, Some("provider"));
        assert_eq!(answer(&turns[1]), "third 3");
        assert_refused(talk.conversation.prompt(Prompt::new("late")), "closed");

        assert_eq!(talk.turns_of("done"), [1, 2, 3]);
        assert_eq!(talk.place.column("close", "by"), ["embedder"]);
        assert_eq!(
            talk.place.column("conversation", "conversation"),
            [talk.conversation.id().unwrap()]
        );
    }
}

#[test]
fn each_of_codexs_turns_has_its_own_tokens() {
    let talk = Talk::with(codex);
    for text in ["a", "b"] {
        let report = talk.say(text).wait(LONG).unwrap();
        assert_eq!(report.usage().input_tokens(), Some(10));
    }

    assert_eq!(
        talk.conversation.close().unwrap().usage().input_tokens(),
        Some(20)
    );
    assert_eq!(talk.host.status().usage().input_tokens(), Some(20));
}

#[test]
fn a_key_runs_its_prompt_once() {
    let talk = Talk::with(acp);
    let send = |text, key: &str| talk.conversation.prompt(Prompt::new(text).key(key));

    assert_eq!(answer(&send("a", "k").unwrap()), "a 1");
    assert_refused(send("b", "k"), "conflict");
    assert_refused(send("b", &"k".repeat(129)), "invalid");
    assert_eq!(answer(&send("b", &"k".repeat(128)).unwrap()), "b 2");

    talk.conversation.close().unwrap();
    assert_eq!(answer(&send("a", "k").unwrap()), "a 1");
    assert_eq!(talk.place.records("prompt").len(), 2);
}

#[test]
fn an_interrupt_stops_a_running_turn_and_withdraws_a_queued_one() {
    for agent in BOTH {
        let talk = Talk::with(agent);
        let running = talk.begin("wait");
        let queued: Vec<_> = (0..64).map(|_| talk.say("next")).collect();
        assert_refused(talk.conversation.prompt(Prompt::new("more")), "full");

        queued[0].interrupt().unwrap();
        ends_as(&queued[0], Outcome::Cancelled, None);
        assert!(running.wait(Duration::ZERO).is_none());
        let status = talk.status();
        assert_eq!(
            json!([status["state"], status["turn"], status["queue"][0]]),
            json!(["busy", 1, 3])
        );

        running.interrupt().unwrap();
        assert_eq!(
            ends_as(&running, Outcome::Interrupted, None).answer(),
            "waiting"
        );
        running.interrupt().unwrap();
        assert_eq!(answer(&queued[63]), "next 64");
        assert_eq!(talk.status()["state"], "idle");
        assert_eq!(talk.place.records("done").len(), 65);
    }
}

#[test]
fn a_deadline_fails_its_own_turn_alone() {
    for agent in BOTH {
        let talk = Talk::with(agent);
        let send = |time| talk.conversation.prompt(Prompt::new("wait").timeout(time));
        assert_refused(send(Duration::ZERO), "invalid");

        ends_as(
            &send(Duration::from_millis(1)).unwrap(),
            Outcome::Failed,
            Some("deadline"),
        );
        assert_eq!(answer(&talk.say("next")), "next 2");
    }
}

#[test]
fn only_a_running_turn_of_codexs_can_be_steered() {
    let talk = Talk::with(codex);
    let running = talk.begin("wait");
    assert_refused(talk.say("next").steer("this"), "conflict");

    running.steer("that").unwrap();
    assert_eq!(answer(&running), "waiting and that");
    assert_refused(running.steer("late"), "conflict");
    assert_eq!(talk.turns_of("steer"), [1]);

    assert_refused(Talk::with(acp).begin("wait").steer("that"), "unsupported");
}

#[test]
fn an_interrupt_withdraws_its_turns_question() {
    let talk = Talk::on_host(acp, |host| {
        host.rule(ActionKind::Shell, "*", Decision::ask())
    });
    let _approver = talk.host.approver();
    let turn = talk.say("ask");
    until("it asks", || talk.host.status().pending() == 1);

    turn.interrupt().unwrap();

    assert_eq!(
        ends_as(&turn, Outcome::Interrupted, None).answer(),
        "cancelled"
    );
    assert_eq!(talk.host.status().pending(), 0);
    assert_eq!(talk.turns_of("call"), [1]);
    assert_eq!(talk.place.column("end", "outcome"), ["cancelled"]);
}

#[test]
fn a_stopped_turn_is_not_allowed_again_what_it_was_allowed_before() {
    let talk = Talk::with(acp);
    let turn = talk.begin("insist");

    turn.interrupt().unwrap();

    assert_eq!(
        ends_as(&turn, Outcome::Interrupted, None).answer(),
        "selected, then cancelled"
    );
}

#[test]
fn a_conversations_id_must_be_short_enough_for_the_last_records() {
    for (bytes, kind) in [(256, None), (257, Some("protocol"))] {
        let program = mock().env("SESSION", "s".repeat(bytes));
        let talk = Talk::with(|place| Agent::acp(program).state(place.path("state")));

        let report = talk.conversation.close().unwrap();
        assert_eq!(report.kind(), kind);
        assert_eq!(talk.conversation.id().is_some(), kind.is_none());
        assert_eq!(
            talk.place.read("journal").contains("of 257 bytes"),
            kind.is_some()
        );
    }
}

#[test]
fn a_text_that_codex_replaces_is_not_taken_up_inside_a_secret() {
    let secret = "sk-of-this-test";
    let talk = Talk::with(|place| {
        let program = mock().env("CODEX_HOME", place.path("codex"));
        Agent::codex(program.env("API_KEY", secret)).state(place.path("ours"))
    });
    let turn = talk.begin(&format!("revise {secret}"));
    talk.place.write("ws/go", "");
    answer(&turn);

    let last = talk.event(|record| record["type"] == "text" && record["output"] != "it was ");
    assert_eq!(last["output"], "[secret].");
}

#[test]
fn text_that_codex_takes_back_counts_towards_a_flood() {
    let talk = Talk::with(codex);
    let turn = talk.say("waver");

    ends_as(&turn, Outcome::Failed, Some("protocol"));
    assert_has(talk.place.read("journal"), "floods us");
}

#[test]
fn a_prompt_or_a_steer_may_have_4_mib() {
    let talk = Talk::with(codex);
    let most = "x".repeat(4 << 20);
    let running = talk.begin("wait");

    let prompt = talk.conversation.prompt(Prompt::new(format!("{most}x")));
    let steer = running.steer(format!("{most}x"));
    for error in [prompt.unwrap_err(), steer.unwrap_err()] {
        assert_eq!(error.code(), Some("invalid"));
        assert_has(error.to_string(), "may have 4 MiB");
    }

    talk.say(&most).interrupt().unwrap();
    running.steer(&most).unwrap();
    answer(&running);
}

#[test]
fn a_stopped_turn_is_not_offered_again_to_an_overloaded_codex() {
    let talk = Talk::with(codex);
    let turn = talk.begin("overload");
    turn.interrupt().unwrap();
    talk.place.write("ws/go", "");

    ends_as(&turn, Outcome::Interrupted, None);
    assert_eq!(answer(&talk.say("next")), "next 2");

    // One that is not stopped is offered five times.
    ends_as(&talk.say("overload"), Outcome::Failed, Some("protocol"));
    assert_eq!(answer(&talk.say("next")), "next 8");
}

#[test]
fn a_busy_client_does_not_hide_a_stall() {
    let talk = Talk::with(|place| acp(place).stall(Duration::from_secs(3)));
    let [done, silent] = [talk.say("a"), talk.say("deaf")];
    answer(&done);

    until("the stall is noticed", || {
        done.interrupt().unwrap();
        silent.wait(Duration::ZERO).is_some()
    });
    ends_as(&silent, Outcome::Failed, Some("stall"));
}

#[test]
fn an_agent_that_dies_or_ignores_a_stop_fails_its_turn_and_the_queue_is_cancelled() {
    for (prompt, kind) in [("die", "transport"), ("deaf", "stall")] {
        let talk = Talk::with(acp);
        let [running, queued] = [talk.say(prompt), talk.say("next")];
        talk.event(|record| record["type"] == "begin");

        talk.place.write("ws/go", "");
        running.interrupt().unwrap();

        ends_as(&running, Outcome::Failed, Some(kind));
        assert_refused(talk.conversation.prompt(Prompt::new("late")), "closed");
        ends_as(&queued, Outcome::Cancelled, None);
        assert_eq!(talk.conversation.wait(LONG).unwrap().kind(), Some(kind));
        assert_eq!(talk.turns_of("done"), [1, 2]);
    }
}

#[test]
fn whatever_ends_the_host_ends_every_turn_before_the_last_record() {
    let stops: [(fn(&Host), _); 3] = [
        (|host| host.abort("enough"), Outcome::Cancelled),
        (|host| host.interrupt(2), Outcome::Interrupted),
        (
            |host| host.shutdown(Duration::ZERO).unwrap(),
            Outcome::Cancelled,
        ),
    ];
    for (stop, outcome) in stops {
        let talk = Talk::with(acp);
        let [running, queued] = [talk.begin("wait"), talk.say("next")];

        stop(&talk.host);

        ends_as(&running, outcome, None);
        ends_as(&queued, Outcome::Cancelled, None);
        assert_eq!(talk.conversation.wait(LONG).unwrap().outcome(), outcome);
        assert_eq!(talk.turns_of("done"), [1, 2]);
    }
}

#[test]
fn a_conversation_without_turns_closes_after_its_idle_time() {
    let talk = Talk::with(|place| acp(place).prompt("wait").idle(Duration::from_millis(1)));
    talk.event(|record| record["type"] == "text");
    assert_eq!(talk.status()["closing"], false);

    talk.host.interrupt(2);
    talk.conversation.wait(LONG).unwrap();
    assert!(talk.place.records("close").is_empty());

    let talk = Talk::with(|place| acp(place).prompt("a").idle(Duration::from_millis(1)));
    assert_eq!(
        talk.conversation.wait(LONG).unwrap().outcome(),
        Outcome::Completed
    );
    assert_eq!(talk.place.column("close", "by"), ["idle"]);
}

#[test]
fn the_bound_on_an_answer_is_each_turns_own_and_the_ring_tells_what_it_has_lost() {
    let talk = Talk::with(acp);
    let turns = ["much"; 3].map(|text| talk.say(text));
    answer(&talk.say("last"));

    assert_eq!(turns.map(|turn| answer(&turn).len()), [6 << 20; 3]);
    assert!(talk.conversation.events(0, LONG).unwrap().missed());
}

#[test]
fn events_have_the_texts_that_the_file_has_only_on_request_and_never_a_secret() {
    let secret = "sk-of-this-test";
    for contents in [false, true] {
        let agent =
            |place: &Place| Agent::acp(mock().env("API_KEY", secret)).state(place.path("state"));
        let talk = Talk::on_host(agent, |host| host.journal_contents(contents));
        let turn = talk.begin(&format!("split {secret}"));
        talk.place.write("ws/go", "");
        answer(&turn);

        let events = talk.conversation.events(0, LONG).unwrap();
        let spoken = |record: &Value| {
            record["input"]
                .as_str()
                .or(record["output"].as_str())
                .map(str::to_owned)
        };
        let texts: Vec<_> = events
            .records()
            .iter()
            .filter_map(|record| spoken(record.json()))
            .collect();
        assert_eq!(
            texts,
            ["split [secret]", "it is ", "[secret].", "it is [secret]."]
        );
        assert_eq!(talk.status()["cursor"], events.cursor());
        assert!(!events.missed());

        assert_eq!(talk.place.read("journal").contains("[secret]"), contents);
    }
}

#[test]
fn log_shows_turns_and_verifies_them() {
    let talk = Talk::with(acp);
    answer(&talk.say("a"));
    talk.begin("wait");
    let log = |flags: &[&str]| {
        let mut command = talk.place.command(&["log"]);
        let output = command
            .arg(talk.place.path("journal"))
            .args(flags)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        stdout(&output)
    };

    assert_has(log(&[]), "turn 1 ended as completed");
    assert_has(log(&[]), "turn 2: outcome unknown");
    assert_has(log(&["--report"]), "- turn 1 queued by `embedder`");
    assert_has(log(&["--report"]), "- turn 2: outcome unknown");
    assert_has(log(&["--verify"]), talk.host.status().head().unwrap());
}

#[test]
fn the_model_bridge_refuses_between_turns() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let mut place = Place::new();
    place.env = vec![("MODEL_KEY", "sk-of-this-test".into())];
    if is_run_in_a_copy(&place) {
        return;
    }

    // It hangs up on whoever comes, which the bridge reports as 502.
    let upstream = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", upstream.local_addr().unwrap());
    std::thread::spawn(move || upstream.incoming().for_each(drop));

    let agent = acp(&place);
    let sandbox = LocalSandbox::builder(place.workspace()).isolation(best_tier());
    let sandbox = sandbox
        .model_bridge(8400, address, "MODEL_KEY")
        .agent(&agent);
    let host = Host::builder()
        .sandbox(sandbox.start().unwrap())
        .build()
        .unwrap();
    let talk = Conversation::start(&host, agent).unwrap();

    assert_eq!(answer(&talk.prompt(Prompt::new("bridge")).unwrap()), "502");
    place.write("ws/go", "");
    let later = || std::fs::read_to_string(place.path("ws/later")).unwrap_or_default();
    until("it has asked again", || !later().is_empty());
    assert_eq!(later(), "503");

    // This host has no journal file.
    assert!(talk.events(0, LONG).unwrap().cursor() > 0);
}
