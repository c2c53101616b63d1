//! What only Codex can be asked for is checked, and refused for other agents.

use super::talk::{Talk, acp, codex};
use crate::common::{LONG, assert_has, until};
use agent_socket::{ActionKind, Decision, Outcome, Prompt};
use serde_json::json;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

#[track_caller]
fn assert_refused(talk: &Talk, prompt: Prompt, code: &str, reason: &str) {
    let error = talk.conversation.prompt(prompt).unwrap_err();
    assert_eq!(error.code(), Some(code));
    assert_has(error, reason);
}

#[track_caller]
fn assert_answers(talk: &Talk, prompt: Prompt, answer: &str) {
    let turn = talk.conversation.prompt(prompt).unwrap();
    assert_eq!(turn.wait(LONG).unwrap().answer(), answer);
}

fn go() -> Prompt {
    Prompt::new("go")
}

#[test]
fn with_an_acp_agent_codexs_features_are_unsupported() {
    let talk = Talk::with(acp);

    for (prompt, name) in [
        (go().goal_tokens(1), "goalTokens"),
        (go().effort("low"), "effort"),
        (go().image("a.png"), "images"),
        (go().output_schema(json!({})), "outputSchema"),
    ] {
        assert_refused(&talk, prompt, "unsupported", name);
    }
    let refusal = talk.conversation.history(None, 1).unwrap_err();
    assert_eq!(refusal.code(), Some("unsupported"));

    assert_answers(&talk, go(), "go 1");
}

#[test]
fn a_prompt_that_codex_could_not_follow_is_not_queued() {
    let talk = Talk::with(codex);

    for (prompt, reason) in [
        (go().goal_tokens(0), "tokens must be 1 to"),
        (go().goal_tokens(u64::MAX), "tokens must be 1 to"),
        (
            Prompt::new("é".repeat(4001)).goal_tokens(1),
            "4000 characters",
        ),
        (Prompt::new(" ").goal_tokens(1), "4000 characters"),
        (go().goal_tokens(1).image("a.png"), "neither images"),
        (go().effort(""), "must be a word"),
        (go().output_schema(json!(7)), "must be an object"),
        (
            (0..17).fold(go(), |prompt, _| prompt.image("a.png")),
            "16 images",
        ),
    ] {
        assert_refused(&talk, prompt, "invalid", reason);
    }
    for limit in [0, 101] {
        assert_has(
            talk.conversation.history(None, limit).unwrap_err(),
            "1 to 100",
        );
    }

    assert_answers(&talk, go().output_schema(json!({})), "go 1");
}

#[test]
fn an_image_that_may_not_be_read_fails_its_turn_before_codex_hears_of_it() {
    let talk = Talk::on_host(codex, |host| {
        host.rule(
            ActionKind::Read,
            "*private.png",
            Decision::deny("not that one"),
        )
    });
    talk.place.write("ws/private.png", PNG);
    talk.place.write("ws/good.png", PNG);
    talk.place.write("ws/text.png", "text");
    talk.place
        .write("ws/large.png", [PNG, &vec![0; 7 << 20]].concat());

    for (prompt, reason) in [
        (go().image("private.png"), "not that one"),
        (
            go().image("missing.png"),
            "missing.png: the sandbox has no such file",
        ),
        (go().image("text.png"), "it is no PNG"),
        (
            go().image("large.png").image("large.png"),
            "12 MiB together",
        ),
    ] {
        let report = talk
            .conversation
            .prompt(prompt)
            .unwrap()
            .wait(LONG)
            .unwrap();
        assert_eq!(
            (report.outcome(), report.kind()),
            (Outcome::Failed, Some("setup"))
        );
        assert_has(report.cause().unwrap(), reason);
    }

    assert_answers(&talk, go().image("good.png").image("large.png"), "go 1");
}

#[test]
fn a_turn_can_be_interrupted_while_its_image_waits_for_approval() {
    let talk = Talk::on_host(codex, |host| {
        host.rule(ActionKind::Read, "*.png", Decision::ask())
    });
    let _approver = talk.host.approver();
    talk.place.write("ws/a.png", PNG);

    let turn = talk.conversation.prompt(go().image("a.png")).unwrap();
    until("it asks", || talk.host.status().pending() == 1);
    turn.interrupt().unwrap();

    assert_eq!(turn.wait(LONG).unwrap().outcome(), Outcome::Interrupted);
    assert_answers(&talk, go(), "go 1");
}
