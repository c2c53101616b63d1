//! Which tier a run gets, and what it is refused when the tier cannot keep a promise.

use super::case::{DENIED, NOT_FOUND};
use crate::common::*;
use serde_json::json;

fn machine_has_both_tiers() -> bool {
    available(&CONFINING_TIERS) == CONFINING_TIERS
}

#[test]
fn a_restriction_that_the_tier_cannot_enforce_is_a_refusal() {
    let place = Place::new();
    place.write("ws/.env", "s");
    place.write("data/file", "");
    let allow_list = json!({"allow": ["example.org:443"]});

    for (tier, key, value, named) in [
        ("landlock", "network", json!("off"), "network"),
        ("landlock", "network", allow_list.clone(), "network"),
        ("landlock", "limits", json!({"tmpMiB": 8}), "limits.tmpMiB"),
        ("none", "network", json!("off"), "network"),
        ("none", "network", allow_list.clone(), "network"),
        ("none", "limits", json!({"tmpMiB": 8}), "limits.tmpMiB"),
        ("none", "readOnly", json!(true), "readOnly"),
        ("none", "read", json!(["data"]), "read"),
        ("none", "hide", json!([".env"]), "hide"),
    ] {
        let refusal = place.refusal(json!({"isolation": tier, key: value}));
        let cause = format!("{named:?} cannot be enforced with isolation {tier}");
        assert_has(&refusal, &cause);
        assert_has(&refusal, "use full isolation");
    }

    if !machine_has_both_tiers() {
        return;
    }

    let refusal = place.refusal(json!({"isolation": "landlock", "hide": [".env"]}));
    assert_has(&refusal, "Landlock alone cannot prevent that");
    assert_has(&refusal, "use full isolation");

    // The control: full isolation accepts all of them at once.
    let everything = json!({
        "isolation": "full",
        "network": allow_list,
        "limits": {"tmpMiB": 8},
        "readOnly": true,
        "read": ["data"],
        "hide": [".env"],
    });
    assert_eq!(place.serve(everything).sh("echo fine"), "fine\n");

    // Even it cannot hide the workspace, or a file that has a second name.
    let refusal = place.refusal(json!({"isolation": "full", "hide": ["."]}));
    assert_has(refusal, "the workspace lies in it");

    place.outside("ln .env second-name");
    let refusal = place.refusal(json!({"isolation": "full", "hide": [".env"]}));
    assert_has(refusal, "it has another hard link");
}

/// A place whose runs start after a shell line, in user and mount namespaces of their own. So the
/// line can take something away from them, while the machine's settings stay as they are.
fn place_after(line: &str) -> Place {
    let mut place = Place::new();
    place.write("secret", "s");
    place.wrapper = Some(format!(
        r#"exec unshare -Urm sh -c '{line} && exec "$@"' sh "$@""#
    ));
    place
}

#[test]
fn without_user_namespaces_auto_warns_and_falls_back_and_full_refuses() {
    if !machine_has_both_tiers() || !machine_has("unshare", program("unshare").is_some()) {
        return;
    }
    let read_secret = ["exec", "--", "cat", "../secret"];

    // The control: with nothing taken away, the secret is not even in view.
    let complaint = stderr(&place_after("true").run(&read_secret));
    assert_has(&complaint, NOT_FOUND);
    assert!(!complaint.contains("warning"), "{complaint}");

    for (obstacle, failed_step) in [
        (
            "echo 0 >/proc/sys/user/max_user_namespaces",
            "cannot make a user namespace",
        ),
        // As containers do. The kernel then refuses a new /proc, which would uncover the file.
        ("mount --bind /dev/null /proc/version", "cannot mount /proc"),
    ] {
        let mut place = place_after(obstacle);

        let complaint = stderr(&place.run(&read_secret));
        for text in [
            "warning",
            failed_step,
            "only Landlock",
            "share the host's network",
            "To get it back",
            DENIED,
        ] {
            assert_has(&complaint, text);
        }

        assert_has(place.refusal(json!({"isolation": "full"})), failed_step);
        assert_has(
            place.refusal(json!({"isolation": "auto", "network": "off"})),
            r#""network" cannot be enforced"#,
        );

        let diagnosis = stdout(&place.run(&["doctor"]));
        for text in ["NOT enforced", "apparmor.d", "--security-opt"] {
            assert_has(&diagnosis, text);
        }

        // With too old a Landlock as well, there is nothing to fall back to.
        place.env.push(("AGENT_SOCKET_LANDLOCK_ABI", "2".into()));
        assert_has(
            place.refusal(json!({"isolation": "auto"})),
            "needs Landlock ABI 3",
        );
    }
}
