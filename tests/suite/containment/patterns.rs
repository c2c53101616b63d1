//! Patterns in `hide`.

use super::case::*;
use crate::common::*;
use agent_socket::Isolation;
use serde_json::json;

#[test]
fn what_a_pattern_matches_is_hidden_and_what_is_taken_back_is_not() {
    with_full_isolation(|case| {
        for name in [".env", "api/.env", "a/b/k.pem", "certs/ca.pem"] {
            case.place.write(&format!("ws/{name}"), "text");
        }
        let config = json!({"hide": ["**/.env", "*.pem", "!certs/ca.pem"]});

        assert_eq!(case.sh_with(&config, "cat certs/ca.pem"), "text");
        assert_eq!(
            case.sh_with(&json!({"hide": [".env"]}), "cat api/.env"),
            "text"
        );
        let refusals = [
            refusal("cat .env", DENIED),
            refusal("cat api/.env", DENIED),
            refusal("cat a/b/k.pem", DENIED),
            refusal("mv api elsewhere", BUSY),
        ];
        case.refuses(&config, &refusals, Control::Sandbox(json!({})));
    });
}

#[test]
fn a_pattern_hides_within_a_read_only_folder_in_either_tier() {
    everywhere(|case| {
        case.place.write("home/docs/a/id.key", "secret");
        case.place.write("home/docs/a/open.key", "open");
        let hide = ["~/docs/**/*.key", "!~/docs/a/open.key"];
        let config = json!({"read": ["~/docs"], "hide": hide});

        assert_eq!(case.sh_with(&config, "cat ../home/docs/a/open.key"), "open");
        let refusals = [refusal("cat ../home/docs/a/id.key", DENIED)];
        let control = Control::Sandbox(json!({"read": ["~/docs"]}));
        case.refuses(&config, &refusals, control);
    });
}

#[test]
fn a_command_cannot_keep_the_next_start_from_finding_a_file() {
    with_full_isolation(|case| {
        case.place.write("ws/a/b/c/.env", "secret");
        let config = json!({"hide": ["**/.env"]});
        case.sh_with(&config, "mkdir '**'; touch '**/.env'");
        let read_it = [refusal("chmod 700 a/b/c; cat a/b/c/.env", DENIED)];
        case.refuses(&config, &read_it, Control::Sandbox(json!({})));

        case.sh_with(&config, "chmod 0 a/b/c");

        if case.is_root() {
            return case.refuses(&config, &read_it, Control::Sandbox(json!({})));
        }
        let refusal = case.refused_start(&config);
        assert_has(
            &refusal,
            r#"ws/a/b/c" for the patterns of "hide": Permission denied"#,
        );
        assert_has(&refusal, r#"adding "!a/b/c/**""#);
        case.sh_with(
            &json!({"hide": ["**/.env", "!a/b/c/**"]}),
            "chmod 700 a/b/c",
        );
    });
}

#[test]
fn a_folder_that_is_closed_to_commands_for_good_is_passed_over() {
    if !machine_has(
        "root and full isolation",
        is_root() && works(Isolation::Full),
    ) {
        return;
    }
    let mut place = Place::new();
    place.write("ws/database/.env", "");
    place.user = Some(USER);
    let start_with_mode = |mode: &str| {
        let mut exec = place.command(&["exec", "--hide", "**/.env", "true"]);
        let mut close = std::process::Command::new("sh");
        close.args(["-ec", r#"chown 0:0 "$0"; chmod $1 "$0""#]);
        stdout_of(close.arg(place.path("ws/database")).arg(mode));
        exec.output().unwrap()
    };

    assert!(start_with_mode("700").status.success());
    assert_has(stderr(&start_with_mode("711")), "cannot search");
}

#[test]
fn git_passes_over_4096_matches_and_one_more_is_refused() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    place.outside("git init -q");
    for number in 0..4096 {
        place.write(
            &format!("ws/a-folder-with-a-long-name/[{number}]-of-many.pem"),
            "x",
        );
    }
    place.write("ws/a-folder-with-a-long-name/1-of-many.pem", "x");
    let config = place.config(json!({"hide": ["[*.pem"]}));

    let mut exec = place.command(&["exec", "--config", &config, "--"]);
    let ignored = stdout_of(exec.args(["sh", "-c", "find a-* | git check-ignore --stdin"]));

    assert_eq!(ignored.lines().count(), 4096);
    assert!(!ignored.contains("/1-of-many"));
    let refusal = place.refusal(json!({"hide": ["*.pem"]}));
    assert_has(refusal, "match more than 4,096 paths");
}

#[test]
fn doctor_prints_what_patterns_hide_and_warns_of_one_that_matches_nothing() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    let file = place.write("ws/why?/api/.env", "");

    let mut doctor = place.command(&["doctor", "--workspace=why?", "--hide=later"]);
    doctor.args(["--hide=**/.env", "--hide=**/.evn"]);
    let output = doctor.output().unwrap();

    let printed = stdout(&output);
    let hidden = printed.lines().find(|line| line.starts_with("hidden"));
    assert_has(hidden.unwrap(), file.to_str().unwrap());
    let absent = format!(
        "not there yet   {}\n",
        place.path("ws/why?/later").display()
    );
    assert_has(&printed, &absent);
    assert_has(stderr(&output), r#""**/.evn" in "hide" matches nothing"#);
}

#[test]
fn a_command_cannot_have_an_entry_with_two_dots_lead_elsewhere() {
    with_full_isolation(|case| {
        case.place.write("ws/secret", "text");

        for entry in ["way/../secret", "way/../sec*"] {
            let config = json!({"hide": [entry]});
            let said = case.sh_with(
                &config,
                "mkdir -p a/b; ln -s a/b way; cat secret 2>&1 || true",
            );
            assert_has(said, DENIED);

            assert_has(case.refused_start(&config), "it has `..` after");
            case.place.outside("rm way");
        }
    });
}
