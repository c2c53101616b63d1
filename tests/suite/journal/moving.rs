//! A journal that is deleted, rotated, replaced or truncated during a run.

use super::support::{KEY, failed_verify, log, log_complaints, tools_only};
use crate::common::{
    Agent, EVERY_TIER, LONG, Place, Served, USER, assert_has, available, is_root, machine_has,
    python, stderr, stdout, stdout_of, until,
};
use agent_socket::{ActionKind, Call, Decision, ErrorKind, Host, Isolation, Tool};
use serde_json::{Value, json};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::thread;

const WHOLE_RUN: [&str; 6] = ["start", "call", "end", "call", "end", "stop"];

/// A place for the test's own user, and one for an ordinary user if that is another.
fn places() -> Vec<Place> {
    let mut places = vec![Place::new()];
    if machine_has("root, to become another user", is_root()) {
        let mut place = Place::new();
        place.user = Some(USER);
        places.push(place);
    }
    places
}

/// The stdout of a command that must succeed. The place's user sends it, since a server serves no
/// other.
#[track_caller]
fn sh_as_user(place: &Place, command: &str) -> String {
    let params = json!({"command": command, "cwd": "."}).to_string();
    let words = [
        "call",
        "--socket",
        "../run/socket",
        "sandbox/execute",
        &params,
    ];

    let result: Value = serde_json::from_str(&stdout_of(&mut place.command(&words))).unwrap();
    assert_eq!(result["exitCode"], 0, "{command}: {result}");
    result["stdout"].as_str().unwrap().into()
}

/// A server that has written three records.
fn serve_one_call(place: &Place) -> Served {
    let server = place.serve(json!({"journal": "journal"}));
    server.sh("echo one");
    server
}

#[track_caller]
fn assert_aborted(agent: &Agent, place: &Place, cause: &str) {
    let error = agent.execute("touch ran", 60).unwrap_err();
    assert_has(&error, "the journal cannot be written");
    assert_has(&error, cause);
    assert!(!place.path("ws/ran").exists());
}

#[test]
fn a_deleted_journal_is_made_again_with_all_its_records() {
    for tier in available(&EVERY_TIER) {
        for place in places() {
            let mut server = place.serve(json!({"journal": "journal", "isolation": tier}));
            sh_as_user(&place, "echo one");

            place.outside("rm ../journal");
            sh_as_user(&place, "echo two");
            assert_eq!(place.column("call", "target"), ["echo one", "echo two"]);

            // Only the last record is left to notice this.
            place.outside("rm ../journal");
            assert_eq!(server.stop(), Some(0));
            assert_eq!(place.column("", "type"), WHOLE_RUN);
            assert_eq!(log_complaints(&place), "");
            assert_eq!(place.assert_verifies("journal", None).warnings, "");
        }
    }
}

#[test]
fn each_file_of_a_rotated_journal_verifies_under_the_key() {
    let place = Place::new();
    place.write("key", KEY);
    let server = place.embed_only(tools_only().journal_key(KEY.into()));

    for (rotate, head) in [
        ("mv ../journal ../old", "2:"),
        ("cp ../journal ../old; : >../journal", "3:"),
        ("cp ../journal ../old; rm ../journal", "4:"),
    ] {
        place.outside(rotate);
        server.host.note("next").unwrap();

        place.assert_verifies("old", Some("key"));
        let verified = place.assert_verifies("journal", Some("key"));
        assert!(verified.head.starts_with(head), "{rotate}");
        assert_eq!(server.host.status().head(), Some(verified.head.as_str()));
    }
}

#[test]
fn a_rotated_journal_keeps_its_records_and_the_numbers_go_on_at_the_path() {
    for rotate in [
        "mv ../journal ../old",
        "mv ../journal ../old; touch ../journal",
        "cp ../journal ../old; : >../journal",
    ] {
        let place = Place::new();
        let mut server = serve_one_call(&place);

        place.outside(rotate);
        server.sh("echo two");
        server.stop();

        assert_eq!(place.column("", "seq"), ["4", "5", "6"], "{rotate}");
        assert_has(log(&place, &[]), "echo two  -> exit 0");
        assert_has(
            stdout(&place.run(&["log", "../old"])),
            "echo one  -> exit 0",
        );
        assert_eq!(log_complaints(&place), "");
    }
}

#[test]
fn a_journal_that_is_truncated_within_a_line_loses_no_later_record() {
    let place = Place::new();
    let mut server = serve_one_call(&place);

    place.outside("truncate -s -10 ../journal");
    server.sh("echo two");
    server.stop();

    assert_eq!(place.column("", "seq"), ["1", "2", "4", "5", "6"]);
    let complaints = failed_verify(&place, &[], 2);
    assert_has(&complaints, "line 3 is torn");
    assert_has(&complaints, "line 4 does not match");
}

#[test]
fn an_edited_copy_in_its_place_is_set_aside() {
    let place = Place::new();
    let mut server = serve_one_call(&place);

    place.outside("sed -i 's/echo one/forged/' ../journal");
    server.sh("echo two");
    server.stop();

    assert_eq!(place.column("call", "target"), ["echo one", "echo two"]);
    assert_has(place.outside("cat ../journal.replaced-*"), "forged");
    place.assert_verifies("journal", None);
}

#[test]
fn the_new_file_is_hidden_before_anything_runs_and_the_old_one_stays_hidden() {
    for tier in available(&[Isolation::Full]) {
        for place in places() {
            let _server = place.serve(json!({"journal": "ws/journal", "isolation": tier}));

            for change in [
                "rm journal",
                "mv journal old",
                "mv journal older; : >journal",
            ] {
                place.outside(&format!("{change}; echo seen >control"));

                let attack = "cat journal old*; echo forged >>journal; rm journal; cat control";
                assert_eq!(sh_as_user(&place, attack), "seen\n", "{change}");
                assert_eq!(place.outside("tail -n1 journal | cut -c1-5"), "{\"v\":\n");
                assert_has(place.read("ws/journal"), "cat control");
            }
        }
    }
}

#[test]
fn a_copy_that_is_set_aside_is_hidden_in_later_runs_too() {
    for tier in available(&[Isolation::Full]) {
        for place in places() {
            let config = json!({"journal": "ws/journal", "isolation": tier});
            let read = "cat journal.replaced-* control || true";
            let mut server = place.serve(config.clone());

            place.outside("sed -i s/start/edited/ journal; echo seen >control");
            assert_eq!(sh_as_user(&place, read), "seen\n");
            server.stop();

            let _later = place.serve(config);
            assert_eq!(sh_as_user(&place, read), "seen\n");
            assert_has(place.outside("cat journal.replaced-*"), "edited");
        }
    }
}

#[test]
fn a_running_command_that_opens_the_new_file_reads_and_forges_nothing() {
    // It keeps all that it could open, and uses that once it is told to. One descriptor for
    // each file will do, and more could use up those that it needs to report.
    const JOB: &str = "
import os
held = {}
open('ready', 'w')
while not os.path.exists('go'):
    try: file = os.open('journal', os.O_RDWR | os.O_APPEND)
    except OSError: continue
    if held.setdefault(os.fstat(file).st_ino, file) != file: os.close(file)
with open('loot', 'wb') as loot:
    for file in held.values():
        loot.write(os.read(file, 100))
for file in held.values():
    os.write(file, b'FORGED')
open('done', 'w')";

    for tier in available(&[Isolation::Full]) {
        let place = Place::new();
        place.write("ws/job.py", JOB);
        let mut server = place.serve(json!({"journal": "ws/journal", "isolation": tier}));
        server.sh(&format!("{} job.py >/dev/null 2>&1 &", python()));
        until("it is ready", || place.path("ws/ready").exists());

        // Often, since the job may lose the race. Renamed, so that an abort saves nothing in the
        // machine's temporary folder.
        let mut failure = None;
        for _ in 0..30 {
            place.outside("mv journal ../old");
            if let Err(error) = server.execute("true", 60) {
                failure = Some(error);
                break;
            }
        }
        if let Some(error) = failure {
            assert_has(error, "something else opens each new file");
            assert_has(place.outside("cat ../old"), "\"seq\"");
            continue;
        }

        place.write("ws/go", "");
        until("it is done", || place.path("ws/done").exists());
        server.stop();
        assert_eq!(place.read("ws/loot"), "");
        assert!(!place.read("ws/journal").contains("FORGED"));
    }
}

#[test]
fn what_is_no_journal_in_its_place_is_left_alone_and_the_run_is_aborted() {
    for (replace, cause) in [
        ("cp ../notes ../journal", "not a journal"),
        ("ln -s notes ../journal", "a link has taken its place"),
        ("mkdir ../journal", "not a regular file"),
    ] {
        let place = Place::new();
        place.write("notes", "my notes");
        let mut server = serve_one_call(&place);

        place.outside(&format!("mv ../journal ../old; {replace}"));
        assert_aborted(&server, &place, cause);
        server.stop();

        assert_eq!(place.read("notes"), "my notes");
        assert_has(place.read("old"), r#""type":"abort""#);
        assert_has(place.read("old"), r#""type":"stop""#);
    }
}

#[test]
fn a_deleted_folder_is_made_again_with_all_the_records_and_the_journal_is_hidden() {
    for tier in available(&[Isolation::Full]) {
        for place in places() {
            place.outside("git init -q .; mkdir -p logs/deep");
            let config = json!({"journal": "ws/logs/deep/journal", "isolation": tier});
            let _server = place.serve(config);
            sh_as_user(&place, "echo one");

            place.outside("git clean -qfdx; test ! -e logs; echo seen >control");
            let attack = "cat logs/deep/journal; mv logs moved; cat control";
            assert_eq!(sh_as_user(&place, attack), "seen\n");

            let journal = place.read("ws/logs/deep/journal");
            assert_has(&journal, "echo one");
            assert_eq!(journal.lines().count(), 5);
        }
    }
}

#[test]
fn a_deleted_journal_whose_path_cannot_be_used_is_saved_in_a_private_file() {
    for tier in available(&[Isolation::Full]) {
        for (change, cause) in [
            ("rm -r logs; ln -s ../other logs", "a link"),
            (
                "rm -r logs; touch logs",
                "a file has taken its folder's place",
            ),
            (
                "rm -r logs; mv ../ws ../moved",
                "the workspace has been moved",
            ),
        ] {
            let mut place = Place::new();
            place.outside("mkdir -p logs/deep ../other ../spare");
            let spare = place.path("spare").display().to_string();
            place.env.push(("TMPDIR", spare));
            let config = json!({"journal": "ws/logs/deep/journal", "isolation": tier});
            let mut server = place.serve(config);
            server.sh("echo one");

            place.outside(change);
            let error = server.execute("true", 60).unwrap_err().to_string();
            server.stop();
            assert_has(&error, cause);
            assert!(!place.path("other/deep").exists());
            assert!(!place.path("ws/logs/deep").exists());

            let (_, rest) = error.split_once("help: its records are saved in ").unwrap();
            let (saved, _) = rest.split_once(';').unwrap();
            assert_eq!(fs::metadata(saved).unwrap().mode() & 0o777, 0o600);
            let records = fs::read_to_string(saved).unwrap();
            for wanted in ["echo one", r#""type":"abort""#, r#""type":"stop""#] {
                assert_has(&records, wanted);
            }
        }
    }
}

#[test]
fn renaming_the_workspace_around_the_journal_aborts_the_run_with_advice() {
    for tier in available(&[Isolation::Full]) {
        let place = Place::new();
        let mut server = place.serve(json!({"journal": "ws/journal", "isolation": tier}));
        server.sh("echo one");

        place.outside("mv ../ws ../moved");
        assert_aborted(&server, &place, "help: keep the journal outside");
        server.stop();

        assert!(!place.workspace().exists());
        assert_has(place.read("moved/journal"), r#""type":"stop""#);
    }
}

#[test]
fn a_folder_that_cannot_be_made_at_the_start_is_named_as_the_cause() {
    let place = Place::new();
    place.write("logs", "");
    let run = || place.run(&["exec", "--journal", "../logs/new/journal", "--", "true"]);
    assert_has(
        stderr(&run()),
        "logs/new/journal: cannot make its folder: a file has taken",
    );

    place.outside("rm ../logs");
    assert!(run().status.success());
}

#[test]
fn an_approval_whose_record_fails_is_no_leave() {
    let place = Place::new();
    let server = place.embed(|host| host.rule(ActionKind::Shell, "*", Decision::ask()));
    let approver = server.host.approver();

    let run_approved = |command: &str, meanwhile: &str| {
        thread::scope(|threads| {
            let call = threads.spawn(|| server.host.execute(command, LONG));
            let (id, _) = approver.wait().unwrap();
            place.outside(meanwhile);
            approver.approve(id).unwrap();
            call.join().unwrap()
        })
    };

    run_approved("true", "true").unwrap();
    let error = run_approved("touch ran", "rm ../journal; mkdir ../journal").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Aborted);
    assert!(!place.path("ws/ran").exists());
}

#[test]
fn a_host_without_a_sandbox_keeps_its_journal_too() {
    let place = Place::new();
    let tool = Tool::new("t", "idle", |_: Value, _: &Call| Ok(()));
    let server = place.embed_only(Host::builder().tool(tool));

    fs::remove_file(place.path("journal")).unwrap();
    server.tool("t.idle", json!({})).unwrap();

    assert_eq!(place.column("", "type"), ["start", "call", "end"]);
}

#[test]
fn a_follower_gets_each_record_once_whatever_becomes_of_the_file() {
    let place = Place::new();
    let server = serve_one_call(&place);
    let mut command = place.command(&["log", "../journal", "--json", "--follow"]);
    let followed = File::create(place.path("followed")).unwrap();
    let mut follower = command.stdout(followed).spawn().unwrap();

    let mut records = 3;
    let wait_for = |records: usize| {
        until("the follower has caught up", || {
            place.read("followed").lines().count() >= records
        });
    };
    for change in ["rm ../journal", ": >../journal", "mv ../journal ../old"] {
        wait_for(records);
        place.outside(change);
        server.sh("true");
        records += 2;
    }
    wait_for(records);
    follower.kill().unwrap();
    follower.wait().unwrap();

    for (index, line) in place.read("followed").lines().enumerate() {
        assert_has(line, &format!(r#""seq":{},"#, index + 1));
    }
}
