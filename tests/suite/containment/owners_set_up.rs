//! What commands get of the owner's set-up, and what they do not.

use super::case::*;
use crate::common::*;
use serde_json::json;

#[test]
fn commits_bear_an_included_identity_and_no_git_that_commands_can_change_is_asked() {
    everywhere(|case| {
        let place = &mut case.place;
        place.write("home/.gitconfig", "[include]\npath = ~/.gitconfig.local");
        let included = "[user]\nname = \"Ada \\\\ #L\"\nemail = ada@example.org\n\
                        [init]\ndefaultBranch = trunk\n[http]\nextraHeader = secret";
        place.write("home/.gitconfig.local", included);

        let mark = place.path("ran");
        place.script("ws/bin/git", &format!("touch {}", mark.display()));
        let path = format!("{}:/usr/bin:/bin", place.path("ws/bin").display());
        place.env.push(("PATH", path));

        let line = "PATH=/usr/bin:/bin; git init -q; git commit -q --allow-empty -m a
                    git log --format='%an <%ae>%d'; git config http.extraHeader || echo none";
        let expected = "Ada \\ #L <ada@example.org> (HEAD -> trunk)\nnone\n";
        assert_eq!(case.sh(line), expected);
        assert!(!mark.exists());
    });
}

#[test]
fn the_account_has_commands_home_which_answers_to_both_its_paths() {
    with_full_isolation(|case| {
        case.place.outside("ln -s home ../link");
        let link = case.place.path("link").display().to_string();
        case.place.env.push(("HOME", link.clone()));

        let line = format!(
            r#"echo same >~/file; cat {link}/file
               test "$(getent passwd "$USER" | cut -d: -f6)" = "$HOME"
               test "$(whoami)" = "$LOGNAME"; id -gn >/dev/null; "$SHELL" -c 'echo $TERM'"#
        );
        assert_eq!(case.sh(&line), "same\ndumb\n");

        // A guard goes on top of our file.
        let control = Control::Sandbox(json!({}));
        let copy = refusal("cat /etc/passwd", DENIED);
        case.refuses(&json!({"hide": ["/etc/passwd"]}), &[copy], control);
    });
}

#[test]
fn a_certificate_is_passed_on_without_the_keys_in_and_beside_its_file() {
    everywhere(|case| {
        let certificate = "-----BEGIN CERTIFICATE-----\nYQ==\n-----END CERTIFICATE-----\n";
        let key = "-----BEGIN PRIVATE KEY-----\na2V5\n-----END PRIVATE KEY-----\n";
        let file = case.place.write("ca/ca.pem", format!("{key}{certificate}"));
        let beside = case.place.write("ca/ca.key", key);
        for (name, path) in [
            ("SSL_CERT_FILE", "ca/ca.pem"),
            ("SSL_CERT_DIR", "ca"),
            ("PIP_CERT", "missing"),
        ] {
            let path = case.place.path(path).display().to_string();
            case.place.env.push((name, path));
        }

        let line = "cat $SSL_CERT_FILE $SSL_CERT_DIR/*; echo ${PIP_CERT-unset}";
        assert_eq!(case.sh(line), format!("{certificate}{certificate}unset\n"));

        let reads = [file, beside].map(|it| format!("cat {}", it.display()));
        let reads = reads.map(|line| refusal(line, case.out_of_view()));
        case.refuses(&json!({}), &reads, Control::Outside);
    });
}

#[test]
fn an_agent_does_not_inherit_the_service_managers_variables() {
    let mut place = Place::new();
    for name in [
        "NOTIFY_SOCKET",
        "LISTEN_FDNAMES",
        "WATCHDOG_USEC",
        "LISTENER",
    ] {
        place.env.push((name, "/nowhere".into()));
    }
    let agent = place.script("agent", "env | grep =/nowhere");

    let config = place.config(json!({}));
    let output = place.run(&["run", "--config", &config, "--", agent.to_str().unwrap()]);
    assert_eq!(stdout(&output), "LISTENER=/nowhere\n");
}
