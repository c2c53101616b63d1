//! A config that git tracks is read-only, and no command can make a hidden one count as that.

use super::support::{
    BUSY, DENIED, READ_ONLY, assert_fails, commit_all, exec, has_full_isolation, printed,
};
use crate::common::{Place, assert_has, stderr};

const CONFIG: [&str; 2] = ["--config", "my agent.json"];
const SHOW: &str = "cat 'my agent.json'";
const COMMIT: &str = "date +%N >>file; git commit -qam change";
const WITH_A_KEY: &str = r#"{"env": {"KEY": "hunter2"}}"#;

fn with_tracked_config(text: impl AsRef<[u8]>) -> Place {
    let place = Place::new();
    place.write("ws/my agent.json", text);
    commit_all(&place, "ws");
    place
}

#[test]
fn it_is_shown_read_only_and_git_works() {
    if !has_full_isolation() {
        return;
    }
    let long = format!("{}{{}}", "// A long comment.\n".repeat(10_000));
    let place = with_tracked_config(&long);

    assert_eq!(printed(&place, &CONFIG, SHOW), long);
    assert_fails(&place, &CONFIG, "echo >>'my agent.json'", READ_ONLY);
    assert_fails(&place, &CONFIG, "mv 'my agent.json' aside", BUSY);

    let work = format!("{COMMIT}; echo >>file; git stash -q; git stash pop -q; git add -A");
    assert_eq!(stderr(&exec(&place, &CONFIG, &work)), "");
    assert_eq!(printed(&place, &CONFIG, "git status -s"), "M  file");

    let staged = ["--config", "my agent.json", "--stage", "s"];
    assert_eq!(
        stderr(&exec(&place, &staged, COMMIT))
            .matches("warning")
            .count(),
        0
    );
    assert_fails(&place, &staged, "echo >>'my agent.json'", READ_ONLY);
}

#[test]
fn so_is_another_clients_file_but_never_a_key_or_what_the_owner_hides() {
    if !has_full_isolation() {
        return;
    }
    let place = Place::new();
    place.write("ws/.mcp.json", "{}");
    place.write("ws/key", [b'k'; 32]);
    place.write(
        "ws/my agent.json",
        r#"{"mcpConfig": [".mcp.json"], "journalKey": "key"}"#,
    );
    commit_all(&place, "ws");

    assert_eq!(printed(&place, &CONFIG, "cat .mcp.json"), "{}");
    assert_fails(&place, &CONFIG, "cat key", DENIED);
    assert_has(stderr(&exec(&place, &CONFIG, "true")), "git tracks key");

    let hiding_it = ["--config", "my agent.json", "--hide", "my agent.json"];
    assert_fails(&place, &hiding_it, SHOW, DENIED);
}

#[test]
fn one_with_changes_that_git_lacks_stays_hidden_and_is_warned_of_until_git_passes_over_it() {
    if !has_full_isolation() {
        return;
    }
    let place = with_tracked_config("{}");
    place.write("ws/my agent.json", "{}\n// hunter2");

    let advice = "git update-index --assume-unchanged 'my agent.json'";
    assert_fails(&place, &CONFIG, SHOW, DENIED);
    assert_has(stderr(&exec(&place, &CONFIG, "true")), advice);

    place.outside(advice);
    let output = exec(&place, &CONFIG, COMMIT);
    assert_eq!(stderr(&output), "");
    assert!(output.status.success());
    assert_fails(&place, &CONFIG, SHOW, DENIED);
}

#[test]
fn a_command_cannot_reveal_one_by_putting_its_name_into_git() {
    if !has_full_isolation() {
        return;
    }
    let empty = "$(git hash-object -w --stdin </dev/null)";
    let enter = format!("git update-index --add --cacheinfo 100644 {empty} 'my agent.json'");

    for line in [
        "git add -fN 'my agent.json'",
        &enter,
        &format!("{enter}; git commit -qm config"),
    ] {
        let place = Place::new();
        commit_all(&place, "ws");
        place.write("ws/my agent.json", WITH_A_KEY);

        printed(&place, &CONFIG, line);
        assert_has(place.outside("git ls-files"), "my agent.json");
        assert_fails(&place, &CONFIG, SHOW, DENIED);
    }
}

#[test]
fn nor_by_borrowing_from_a_repository_that_only_the_owner_can_read() {
    if !has_full_isolation() {
        return;
    }
    let place = Place::new();
    place.write("private/my agent.json", WITH_A_KEY);
    commit_all(&place, "private");
    commit_all(&place, "ws");
    place.write("ws/my agent.json", WITH_A_KEY);

    // As if the command even knew the blob's name.
    place.outside("cp ../private/.git/index .git/index");
    let borrow = "echo \"$PWD/../private/.git/objects\" >.git/objects/info/alternates";
    printed(&place, &CONFIG, borrow);

    assert_eq!(place.outside("git show ':my agent.json'"), WITH_A_KEY);
    assert_fails(&place, &CONFIG, SHOW, DENIED);
}

#[test]
fn it_stays_hidden_with_a_warning_if_git_does_not_answer() {
    if !has_full_isolation() {
        return;
    }
    let place = with_tracked_config("{}");
    place.outside("rm .git/index; mkfifo .git/index");

    let said = stderr(&exec(&place, &CONFIG, SHOW));

    assert_has(&said, "git has not said within 5 s");
    assert_has(&said, DENIED);
}
