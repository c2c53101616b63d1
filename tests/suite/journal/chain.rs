//! The hash chain as it is written, and `log --verify`.

use super::support::{KEY, failed_verify, log, tools_only, write_run};
use crate::common::{
    CONFINING_TIERS, Place, assert_has, available, fixture, machine_has, program, stderr, stdout,
    stdout_of,
};
use agent_socket::{Call, ErrorKind, Isolation, Records, Tool};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::fs;
use std::process::Command;
use std::time::Duration;

fn edit(place: &Place, from: &str, to: &str) {
    let journal = place.read("journal");
    assert_has(&journal, from);
    place.write("journal", journal.replacen(from, to, 1));
}

fn keep_lines(place: &Place, count: usize) {
    let journal = place.read("journal");
    let kept: String = journal.split_inclusive('\n').take(count).collect();
    place.write("journal", kept);
}

#[test]
fn runs_in_one_file_make_one_chain_and_each_ends_by_telling_its_head() {
    let place = Place::new();
    place.write("key", KEY);

    for (journal, key) in [("plain", None), ("keyed", Some("key"))] {
        for _ in 0..2 {
            let mut server = place.serve(json!({"journal": journal, "journalKey": key}));
            server.sh(r#": ', "hash":"' é"#);
            server.stop();

            let verified = place.assert_verifies(journal, key);
            assert_eq!(verified.warnings, "");
            let last_line = format!("\njournal head: {}\n", verified.head);
            assert!(place.read("stderr").ends_with(&last_line));
        }
        assert!(place.assert_verifies(journal, key).head.starts_with("8:"));
    }
}

#[test]
fn no_head_is_told_when_quiet_without_a_journal_or_by_exec() {
    let place = Place::new();
    let config = place.config(json!({}));
    let tells_head = |words: &[&str]| {
        let mut command = place.command(words);
        let output = command.args(["--config", &config, "--", "true"]).output();
        stderr(&output.unwrap()).contains("journal head: ")
    };

    assert!(tells_head(&["run", "--journal", "../journal"]));
    assert!(!tells_head(&["run", "--journal", "../journal", "--quiet"]));
    assert!(!tells_head(&["run"]));
    assert!(!tells_head(&["exec", "--journal", "../journal"]));
}

#[test]
fn a_released_journal_is_appended_to_and_its_records_are_covered() {
    let place = Place::new();
    let released = fs::read_to_string(fixture("journal-v1.jsonl")).unwrap();
    place.write("journal", &released);
    assert_has(failed_verify(&place, &[], 2), "it has no link");

    write_run(&place, tools_only(), &[]);
    assert!(place.read("journal").starts_with(&released));
    let verified = place.assert_verifies("journal", None);
    assert!(verified.head.starts_with("27:"));
    assert_has(verified.warnings, "25 older records");

    edit(&place, r#""seq":3,"#, r#""seq":3, "#);
    let error = failed_verify(&place, &[], 2);
    assert_has(
        error,
        "line 26 does not match; it covers all from line 1 on",
    );
}

#[test]
fn a_journal_that_a_crash_tore_anywhere_goes_on_with_a_whole_chain() {
    let place = Place::new();
    write_run(&place, tools_only(), &[]);
    let whole = fs::read(place.path("journal")).unwrap();

    // One byte less leaves a link without its newline.
    for (lost, is_torn) in [(1, false), (2, true), (3, true), (40, true), (100, true)] {
        place.write("journal", &whole[..whole.len() - lost]);
        write_run(&place, tools_only(), &[]);

        let warnings = place.assert_verifies("journal", None).warnings;
        assert_eq!(warnings.contains("line 2 is torn"), is_torn, "{lost}");
        assert_eq!(warnings.contains("no stop record follows line 1"), is_torn);
    }
}

#[test]
fn a_write_that_fails_halfway_leaves_a_torn_line_and_a_whole_chain() {
    if !machine_has("prlimit", program("prlimit").is_some()) {
        return;
    }
    let place = Place::new();
    let mut server = place.serve_with(
        &[
            "--quiet",
            "--config",
            &place.config(json!({"journal": "journal"})),
        ],
        "run/socket",
    );
    let limit_files_to = |bytes: &str| {
        let mut prlimit = Command::new("prlimit");
        prlimit.arg(format!("--fsize={bytes}:"));
        stdout_of(prlimit.arg(format!("--pid={}", server.child.id())));
    };

    limit_files_to(&(place.read("journal").len() + 20).to_string());
    let refusal = server.execute("true", 60).unwrap_err();
    assert_has(refusal, "the journal cannot be written");
    limit_files_to("unlimited");
    server.stop();

    assert_eq!(place.column("", "type"), ["start", "stop"]);
    let warnings = place.assert_verifies("journal", None).warnings;
    assert_eq!(
        warnings,
        "warning: line 2 is torn: it is not a whole record\n"
    );
}

#[test]
fn only_an_anchor_shows_that_the_end_was_cut_off() {
    let place = Place::new();
    let first = write_run(&place, tools_only(), &["one"]);
    let second = write_run(&place, tools_only(), &["two"]);
    for anchor in [&first, &second] {
        assert_eq!(
            log(&place, &["--verify", "--anchor", anchor]).trim(),
            second
        );
    }

    keep_lines(&place, 3);
    assert_eq!(place.assert_verifies("journal", None).head, first);
    let error = failed_verify(&place, &["--anchor", &second], 2);
    assert_has(error, &format!("the anchor {second} is not in the chain"));

    // The number is a part of the anchor too.
    failed_verify(&place, &["--anchor", &format!("1{first}")], 2);

    keep_lines(&place, 2);
    let warnings = place.assert_verifies("journal", None).warnings;
    assert_has(warnings, "no stop record follows line 2");
}

#[test]
fn a_chain_that_is_written_anew_fails_under_the_key_or_the_anchor() {
    let place = Place::new();
    place.write("key", KEY);
    let anchor = write_run(&place, tools_only().journal_key(KEY.into()), &["true"]);
    place.assert_verifies("journal", Some("key"));
    assert_has(failed_verify(&place, &[], 2), "was written with a key");

    place.write("journal", "");
    write_run(&place, tools_only(), &["forged"]);
    place.assert_verifies("journal", None);

    let error = failed_verify(&place, &["--key", "../key"], 2);
    assert_has(error, "the hash on line 1 does not match");
    let error = failed_verify(&place, &["--anchor", &anchor], 2);
    assert_has(error, "is not in the chain");
}

#[test]
fn a_gap_in_the_numbers_of_a_whole_chain_is_warned_of() {
    let place = Place::new();
    let hex = |bytes: &str| -> String {
        let digest = Sha256::digest(bytes);
        digest.iter().map(|byte| format!("{byte:02x}")).collect()
    };

    let first = r#"{"v":1,"seq":1, "hash":""#;
    let second = hex(first) + "\"}\n" + r#"{"v":1,"seq":7, "hash":""#;
    place.write("journal", format!("{first}{second}{}\"}}\n", hex(&second)));

    let warnings = place.assert_verifies("journal", None).warnings;
    assert_has(warnings, "on line 2, record 7 follows record 1");
}

#[test]
fn a_record_without_a_hash_after_the_first_link_is_named() {
    let place = Place::new();
    write_run(&place, tools_only(), &[]);
    let whole = place.read("journal");

    // `log` skips the last four, but another program would show them.
    let nested = format!("{}{}", "[".repeat(200), "]".repeat(200));
    for added in [
        br#"{"v":1,"seq":3}"#.as_slice(),
        br#"{"v":1,"seq":3,"seq":3}"#,
        br#" {"v":1.0,"seq":3}"#,
        br#"{"v":1,"seq":3,"x":"\ud800"}"#,
        b"{\"v\":1,\"seq\":3,\"x\":\"\xff\"}",
        format!(r#"{{"v":1,"seq":3,"x":{nested}}}"#).as_bytes(),
    ] {
        place.write("journal", [whole.as_bytes(), added, b"\n"].concat());
        let error = failed_verify(&place, &[], 2);
        assert_has(error, "line 3 is a record without a hash");
    }
}

#[test]
fn a_tools_deeply_nested_output_does_not_break_the_chain() {
    let place = Place::new();
    let nested = (0..127).fold(json!(1), |inner, _| json!([inner]));
    let deep = Tool::new("t", "deep", move |_: Value, _: &Call| Ok(nested.clone()));
    let server = place.embed_only(tools_only().tool(deep).journal_contents(true));

    let call = server.start("tools/call", json!({"name": "t.deep", "input": {}}));
    std::io::read_to_string(call).unwrap();
    drop(server);

    assert_has(place.read("journal"), &"[".repeat(127));
    assert_eq!(place.assert_verifies("journal", None).warnings, "");
}

#[test]
fn a_run_and_doctor_refuse_a_journal_whose_last_link_fails() {
    let place = Place::new();
    place.write("key", KEY);
    place.write("other", [b'x'; 32]);
    write_run(&place, tools_only().journal_key(KEY.into()), &[]);

    let config = |key: Option<&str>| json!({"journal": "journal", "journalKey": key});
    let doctor = |key| place.run(&["doctor", "--config", &place.config(config(key))]);
    let assert_refused = |key, cause: &str| {
        let before = place.read("journal");
        assert_has(place.refusal(config(key)), cause);

        let examined = doctor(key);
        assert_has(stdout(&examined), cause);
        assert_eq!(examined.status.code(), Some(2));
        assert_eq!(place.read("journal"), before);
    };

    assert!(doctor(Some("key")).status.success());
    assert_refused(None, "or written with a key");
    assert_refused(Some("other"), "or not written with this key");

    edit(&place, "stopped", "completed");
    assert_refused(Some("key"), "its last link does not match");
    place.write("journal", "my notes\n");
    assert_refused(None, "not a journal");
    place.write("journal", "{\"v\":2,\"seq\":1}\n");
    assert_refused(None, "version 2");
}

#[test]
fn a_journal_that_is_rewritten_during_a_run_is_not_vouched_for() {
    for forged_note in ["longer than the truth", "short"] {
        let place = Place::new();
        write_run(&place, tools_only(), &[forged_note]);
        keep_lines(&place, 2);
        let forged = place.read("journal");

        place.write("journal", "");
        let server = place.embed_only(tools_only());
        server.host.note("the truth").unwrap();
        place.write("journal", forged);
        place.assert_verifies("journal", None);
        drop(server);

        assert_has(failed_verify(&place, &[], 2), "line 3 does not match");
    }
}

#[test]
fn records_that_are_cut_off_during_a_run_fail_the_hosts_own_anchor() {
    let place = Place::new();
    let builder = tools_only().journal_key(KEY.into());
    let host = builder.journal(place.path("journal")).build().unwrap();
    host.note("unwelcome").unwrap();

    keep_lines(&place, 1);
    host.shutdown(Duration::ZERO).unwrap();

    let journal = place.read("journal");
    let verified = Records::new(journal.as_bytes()).verify(Some(KEY), host.status().head());
    assert_has(verified.unwrap_err(), "line 2 does not match");
}

#[test]
fn a_journal_that_is_emptied_during_a_run_warns_of_its_lost_start() {
    let place = Place::new();
    let server = place.embed_only(tools_only());
    server.host.note("unwelcome").unwrap();

    place.write("journal", "");
    drop(server);

    let warnings = place.assert_verifies("journal", None).warnings;
    assert_has(warnings, "it begins with record 3");
}

#[test]
fn the_journals_key_is_out_of_reach_even_in_the_workspace_or_we_do_not_start() {
    for tier in available(&CONFINING_TIERS) {
        let place = Place::new();
        place.write("ws/key", KEY);
        let config = json!({"journal": "journal", "journalKey": "ws/key", "isolation": tier});

        if tier == Isolation::Full {
            let server = place.serve(config);
            assert_has(server.fails("cat key"), "Permission denied");
            assert_eq!(server.read("key"), None);
            server.fails("rm key");
        } else {
            assert_has(place.refusal(config), "Landlock alone cannot prevent that");
        }

        // The control: the same file, when it is not the key.
        let server = place.serve(json!({"isolation": tier}));
        assert_eq!(server.sh("cat key").as_bytes(), KEY);
    }
}

#[test]
fn a_key_that_is_unfit_is_refused_with_the_cause() {
    let place = Place::new();
    write_run(&place, tools_only(), &[]);
    place.write("short", &KEY[1..]);
    place.write("long", vec![b'x'; (64 << 10) + 1]);

    for (name, cause) in [
        ("short", "needs 32 bytes or more, and this one has 31"),
        ("long", "it has over 65536 bytes"),
        ("missing", "No such file"),
    ] {
        assert_has(place.refusal(json!({"journalKey": name})), cause);
        let error = failed_verify(&place, &["--key", &format!("../{name}")], 1);
        assert_has(error, cause);
    }
    let refusal = place.refusal(json!({"journalKey": "home"}));
    assert_has(refusal, "is not a regular file");

    let error = tools_only().journal_key(Vec::new()).build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
}

#[test]
fn flags_that_do_not_fit_verify_are_mistakes() {
    let place = Place::new();
    let head = write_run(&place, tools_only(), &[]);

    for anchor in [&head[2..], &head[..20], &head.to_uppercase()] {
        let error = failed_verify(&place, &["--anchor", anchor], 1);
        assert_has(error, "is not a head");
    }
    let error = failed_verify(&place, &["--follow"], 1);
    assert_has(error, "--verify does not go with --follow");

    let unchecked = place.run(&["log", "../journal", "--anchor", &head]);
    assert_has(stderr(&unchecked), "--key and --anchor need --verify");
}

#[test]
fn every_record_has_its_runs_id() {
    let place = Place::new();
    let config = place.config(json!({"journal": "journal"}));
    place.run(&["exec", "--config", &config, "--run-id", "ticket-7", "true"]);
    assert_eq!(place.column("", "run"), ["ticket-7"; 4]);
    assert_has(log(&place, &[]), "id ticket-7");
    assert_has(log(&place, &["--report"]), "- run: `ticket-7`");

    let host = tools_only().journal(place.path("journal")).build().unwrap();
    host.shutdown(Duration::ZERO).unwrap();
    let id = host.status().run_id().to_owned();
    assert_eq!(place.column("", "run")[4..], [id.as_str(); 2]);
    assert_eq!(
        format!("{:032x}", u128::from_str_radix(&id, 16).unwrap()),
        id
    );

    let unjournalled = tools_only().build().unwrap().status();
    assert_ne!(unjournalled.run_id(), id);
    assert_eq!(unjournalled.head(), None);
}

#[test]
fn a_run_id_that_is_unfit_is_refused() {
    let build = |id: &str| tools_only().run_id(id).build();

    assert_has(build("").unwrap_err(), "has 0 bytes");
    assert_has(build(&"x".repeat(129)).unwrap_err(), "has 129 bytes");
    assert_has(build("a\nb").unwrap_err(), "a control character");
    build(&"x".repeat(128)).unwrap();
}

#[test]
fn the_start_record_and_the_report_have_the_warnings() {
    let place = Place::new();
    let tools = json!([{"name": "cat", "command": ["cat"]}]);
    let tools_only = json!({"journal": "journal", "workspace": null, "tools": tools});
    place.serve(tools_only).stop();

    let warnings = &place.records("start")[0]["warnings"];
    let warning = warnings[0].as_str().unwrap();
    assert_has(place.read("stderr"), &format!("warning: {warning}"));
    assert_has(log(&place, &["--report"]), "- warning: `");
}
