//! `--result`.

use super::support::*;
use crate::common::*;
use crate::runs::support::{Live, acp, refused, run_line, succeeded};
use crate::stages::support::as_each_user;
use agent_socket::Isolation;
use serde_json::{Value, json};
use std::process::{Output, Stdio};

const RESULT: [&str; 2] = ["--result", "../result.json"];
const STALE: &str = r#"{"v":1,"run":"earlier","outcome":"completed","exitCode":0}"#;

#[track_caller]
fn read(place: &Place, name: &str) -> Value {
    serde_json::from_str(&place.read(name)).unwrap()
}

#[track_caller]
fn assert_ended(place: &Place, outcome: &str, code: impl Into<Value>) {
    let result = read(place, "result.json");
    assert_eq!(
        json!([result["outcome"], result["exitCode"]]),
        json!([outcome, code.into()])
    );
    assert_ne!(result["run"], "earlier");
    place.write("result.json", STALE);
}

fn exec(place: &Place, config: Value, result: &str, line: &str) -> Output {
    let config = place.config(config);
    place.run(&[
        "exec", "--config", &config, "--result", result, "--", "sh", "-c", line,
    ])
}

#[test]
fn it_has_what_was_refused_without_secrets_and_needs_no_journal() {
    if !has_full_isolation() {
        return;
    }
    let place = Place::new();
    let (_server, address, connect) = server_to_ask_for(&place);
    let config = json!({
        "keepRuns": 0,
        "rules": no_pushes(),
        "env": {"TOKEN": "hunter2hunter2"},
        "network": {"allow": ["127.0.0.1:9"]},
    });

    let flags = [
        "--quiet",
        "--run-id",
        "job",
        "--stage",
        "fix",
        "--result",
        "../new/result.json",
    ];
    succeeded(run(
        &place,
        config,
        &flags,
        &["push hunter2hunter2", &connect],
    ));

    let mut result = read(&place, "new/result.json");
    assert!(result["usage"].take()["cpuMs"].is_number());
    let expected = json!({
        "v": 1, "run": "job", "outcome": "completed", "exitCode": 0, "answer": null,
        "conversation": null, "usage": null, "calls": 2,
        "denied": [{"op": "shell", "target": "push [secret]", "reason": "Only I push."}],
        "refusedHosts": [address], "stage": "fix", "head": null, "abortedBy": null,
    });
    assert_eq!(result, expected);
}

#[test]
fn it_has_the_answer_the_conversation_and_the_head() {
    let place = Place::new();
    let flags = [
        "-p",
        "go",
        "--resume",
        "hunter2hunter2",
        "--result",
        "../result.json",
    ];

    for (env, id) in [
        (json!({}), "hunter2hunter2"),
        (json!({"TOKEN": "hunter2hunter2"}), "[secret]"),
    ] {
        let config = json!({"journal": "journal", "env": env});
        succeeded(acp(&place, config, &flags).output().unwrap());

        let result = read(&place, "result.json");
        assert_eq!(result["answer"], format!("loaded {id}"));
        assert_eq!(result["conversation"], id);
        assert_eq!(result["head"], place.assert_verifies("journal", None).head);
    }
}

#[test]
fn it_is_written_whatever_the_outcome() {
    let place = Place::new();
    let exec = |config, line| exec(&place, config, RESULT[1], line);

    refused(exec(json!({"hdie": []}), "true"), 1);
    assert_ended(&place, "failed", 1);
    refused(exec(json!({"via": ["false"], "workspace": "/"}), "true"), 2);
    assert_ended(&place, "failed", 2);
    refused(exec(json!({}), "exit 7"), 7);
    assert_ended(&place, "failed", 7);

    let budget = json!({"budget": {"calls": 1}});
    refused(run(&place, budget, &RESULT, &["true", "true"]), 4);
    assert_ended(&place, "cancelled", 4);

    let mut live = Live::run(&place, json!({}), &RESULT);
    assert_eq!(live.stop(), Some(143));
    assert_ended(&place, "interrupted", 143);

    let config = place.config(json!({}));
    let mut server = place.serve_with(&["--config", &config, RESULT[0], RESULT[1]], "socket");
    assert_eq!(server.stop(), Some(0));
    assert_ended(&place, "stopped", 0);

    // This fails once the host has been built.
    let taken = [
        "serve", "--config", &config, "--socket", &config, RESULT[0], RESULT[1],
    ];
    refused(place.run(&taken), 1);
    assert_ended(&place, "failed", 1);
}

#[test]
fn a_signal_during_the_start_is_written_and_a_kill_leaves_no_earlier_result() {
    let place = Place::new();
    let start_and_hang = || {
        let began = place.path(&mark());
        let via = json!([
            "sh",
            "-c",
            format!("touch {}; exec sleep 600", began.display())
        ]);
        let command = run_line(
            &place,
            json!({"via": via, "workspace": "/"}),
            &RESULT,
            "true",
        );
        Live::once(&place, command, || began.exists())
    };

    assert_eq!(start_and_hang().stop(), Some(3));
    assert_ended(&place, "interrupted", 3);

    drop(start_and_hang());
    assert_ended(&place, "unknown", Value::Null);
    drop(Live::run(&place, json!({}), &RESULT));
    assert_ended(&place, "unknown", Value::Null);
}

#[test]
fn in_the_workspace_it_is_out_of_commands_reach() {
    if !has_full_isolation() {
        return;
    }
    let place = Place::new();
    let line = "cat out/result.json; echo x >out/result.json; rm out/result.json; mv out moved; \
                echo fine >out/other";

    let said = stderr(&succeeded(exec(&place, json!({}), "out/result.json", line)));
    assert_eq!(said.lines().count(), 4, "{said}");
    assert_has(&said, "Permission denied");
    assert_eq!(read(&place, "ws/out/result.json")["outcome"], "completed");
    assert_eq!(place.outside("ls -A out"), "other\nresult.json\n");

    if machine_has("Landlock", works(Isolation::Landlock)) {
        let output = exec(
            &place,
            json!({"isolation": "landlock"}),
            "out/result.json",
            "true",
        );
        assert_has(refused(output, 1), "Landlock alone cannot prevent that");
        assert_eq!(read(&place, "ws/out/result.json")["outcome"], "failed");
    }
}

#[test]
fn it_follows_the_owners_links_and_none_that_commands_could_have_made() {
    let place = Place::new();
    place.write("owner/notes", STALE);
    place.outside("ln -s ../owner folder; ln -s ../owner/notes file; ln ../owner/notes twin; ln -s owner ../link");

    for result in ["folder/notes", "folder/new/result.json", "file"] {
        let said = refused(exec(&place, json!({}), result, "true"), 1);
        assert_has(&said, "a link that commands can change");
        assert_eq!(said.matches("error: ").count(), 1);

        let said = refused(exec(&place, json!({"hdie": []}), result, "true"), 1);
        assert_has(said, "a link, which a command may have made");
    }
    exec(&place, json!({}), "twin", "true");
    assert_ne!(read(&place, "ws/twin")["run"], "earlier");
    assert_eq!(
        place.outside("ls -A ../owner; cat ../owner/notes"),
        format!("notes\n{STALE}")
    );

    succeeded(exec(&place, json!({}), "../link/result.json", "true"));
    assert_eq!(read(&place, "owner/result.json")["exitCode"], 0);
}

#[test]
fn it_never_replaces_a_journal_the_config_or_a_folder() {
    let place = Place::new();
    let config = json!({"journal": "journal"});
    succeeded(exec(&place, config.clone(), RESULT[1], "true"));

    for (result, reason) in [
        ("../journal", "it holds a journal"),
        ("../config.json", "would replace the file of --config"),
        ("../home", "it is not a regular file"),
    ] {
        assert_has(
            refused(exec(&place, config.clone(), result, "touch ran"), 1),
            reason,
        );
    }
    assert_eq!(place.records("stop").len(), 1);
    assert_eq!(read(&place, "config.json")["journal"], "journal");
    assert!(!place.path("ws/ran").exists());
}

#[test]
fn a_result_that_cannot_be_written_at_the_end_fails_the_command() {
    let place = Place::new();
    let line = "rm -r ../out; ln -s home ../out";

    let output = exec(
        &place,
        json!({"isolation": "none"}),
        "../out/result.json",
        line,
    );
    assert_has(refused(output, 2), "a link has taken its place");
    assert!(!place.path("home/result.json").exists());
}

#[test]
fn every_denial_is_counted_though_nobody_reads_stderr() {
    let place = Place::new();
    let config = place.config(json!({"rules": no_pushes()}));
    let socket = place.path("socket");
    let mut serve = place.command(&["serve", "--config", &config, RESULT[0], RESULT[1]]);
    serve.arg("--socket").arg(&socket).stderr(Stdio::piped());

    let mut child = serve.spawn().unwrap();
    until("it listens", || socket.exists());
    let agent = place.agent(socket);
    for number in 0..1000 {
        let answer = agent.execute(&format!("push {number} {}", "x".repeat(2000)), 60);
        assert_has(format!("{answer:?}"), "Only I push.");
    }
    kill(child.id(), "TERM");
    assert!(child.wait().unwrap().success());

    let denied = read(&place, "result.json")["denied"].take();
    let last_named = denied[99]["target"].as_str().unwrap();
    assert!(last_named.starts_with("push 99 x") && last_named.ends_with("x…"));
    assert_eq!(
        denied[100],
        json!({"op": "unknown", "target": "*", "reason": "900 more"})
    );
}

#[test]
fn neither_it_nor_the_journal_may_go_back_up_from_a_missing_folder() {
    let place = Place::new();
    place.write("ws/notes", "mine");

    for flag in ["--result", "--journal"] {
        let exec = |path: &str| place.run(&["exec", flag, path, "--", "true"]);

        let said = refused(exec("missing/../notes"), 1);
        assert_has(said, "`..` after a folder that does not exist");
        assert_eq!(place.read("ws/notes"), "mine");
        assert!(!place.path("ws/missing").exists());

        succeeded(exec(&format!("../ws/../new/{flag}")));
    }
}

#[test]
fn it_replaces_only_an_empty_file_or_a_result() {
    let place = Place::new();
    let exec = |result| exec(&place, json!({}), result, "true");

    for text in [
        "a key",
        r#"{"hide":[]}"#,
        &format!("{STALE}\n{STALE}\n"),
        r#"[1, "a", "b", 0]"#,
        r#"{"v":1,"id":"kept","outcome":"completed","exitCode":0}"#,
    ] {
        place.write("file", text);
        assert_has(refused(exec("../file"), 1), "something other than a result");
        assert_eq!(place.read("file"), text);
    }
    for text in ["", STALE] {
        place.write("result.json", text);
        succeeded(exec(RESULT[1]));
        assert_ended(&place, "completed", 0);
    }

    for stream in ["/dev/stdout", "/dev/fd/1", "/proc/self/cwd/new"] {
        assert_has(refused(exec(stream), 1), "a link of /proc");
    }
    assert_has(refused(exec("../new/"), 1), "it names a folder");
    assert!(!place.path("new").exists());
}

#[test]
fn nothing_is_written_where_the_journal_is_to_be() {
    let place = Place::new();

    let by_flag = [
        "exec",
        "--journal",
        "../j",
        "--result",
        "../j",
        "--",
        "true",
    ];
    assert_has(refused(place.run(&by_flag), 1), "the file of --journal");
    let by_key = exec(&place, json!({"journal": "j"}), "../j", "true");
    assert_has(refused(by_key, 1), "would replace the journal");

    // Other runs with this config keep their records there.
    let config = place.config(json!({"journal": "j"}));
    let mut beside = place.command(&["exec", "--config", &config, "--journal", "../other"]);
    let beside = beside.args(["--result", "../j", "true"]).output().unwrap();
    assert_has(refused(beside, 1), "would replace the journal");
    assert!(!place.path("j").exists());
}

#[test]
fn it_does_not_become_the_default_config() {
    let mut place = Place::new();
    place.env = vec![("XDG_CONFIG_HOME", place.path("xdg").display().to_string())];
    let exec = |result| place.run(&["exec", "--result", result, "true"]);

    let refusal = refused(exec("../xdg/agent-socket/config.json"), 1);
    assert_has(refusal, "--result would replace the default config");
    assert!(!place.path("xdg").exists());

    succeeded(exec("../xdg/result.json"));
}

#[test]
fn a_config_with_no_journal_does_not_keep_a_failure_out_of_an_empty_file() {
    let place = Place::new();
    place.write("result.json", "");

    let config = json!({"journalContents": true, "hdie": []});
    refused(exec(&place, config, RESULT[1], "true"), 1);
    assert_ended(&place, "failed", 1);
}

#[test]
fn a_file_that_cannot_be_made_is_told_of_once() {
    let place = Place::new();
    let output = exec(&place, json!({}), "/proc/absent/result.json", "true");

    assert!(!output.status.success());
    let told = stderr(&output);
    assert_eq!(told.matches("cannot write the result").count(), 1, "{told}");
}

#[test]
fn a_config_that_does_not_load_keeps_the_place_of_its_journal() {
    let place = Place::new();
    let exec = |result| {
        let config = json!({"journal": "records", "hdie": []});
        refused(exec(&place, config, result, "true"), 1)
    };

    assert_has(exec("../records"), "may be the config's journal");
    assert!(!place.path("records").exists());

    // A journal that was rotated is empty, and may have another name.
    place.outside("touch ../target; ln -s target ../records");
    assert_has(exec("../target"), "may be the config's journal");
    assert_eq!(place.read("target"), "");

    // Both a new file and an earlier result.
    for _ in 0..2 {
        exec(RESULT[1]);
        assert_ended(&place, "failed", 1);
    }
}

#[test]
fn a_folder_that_a_command_has_made_read_only_still_gets_it() {
    if !has_full_isolation() {
        return;
    }
    as_each_user(|place| {
        for (line, code) in [("chmod 555 out", 0), ("exit 7", 7)] {
            let output = exec(place, json!({}), "out/result.json", line);
            assert_eq!(output.status.code(), Some(code), "{}", stderr(&output));
            assert_eq!(read(place, "ws/out/result.json")["exitCode"], code);
        }
        assert_eq!(place.outside("stat -c %a out; chmod 755 out"), "555\n");
    });
}
