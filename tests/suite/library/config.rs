//! `Config`: a file, what is set over it, and the host that comes of both.

use crate::common::{LONG, Place, assert_has, machine_has, python, works};
use agent_socket::{Config, Error, ErrorKind, Host, Isolation, Limits, LocalSandbox};
use serde_json::{Value, json};

fn load(place: &Place, keys: Value) -> Config {
    Config::load(place.config(keys)).unwrap()
}

fn build(config: &Config) -> Host {
    config.builder(|sandbox| sandbox).unwrap().build().unwrap()
}

#[track_caller]
fn assert_invalid(error: Error, cause: &str) {
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert_has(error, cause);
}

#[test]
fn a_loaded_config_gives_the_host_its_sandbox_rules_and_journal() {
    let place = Place::new();
    let rule = json!({"on": "shell", "match": "rm *", "then": "deny", "reason": "Keep it."});
    let keys = json!({"env": {"WHO": "file"}, "rules": [rule], "journal": "journal"});

    let host = build(&load(&place, keys));

    let output = host.execute("echo $WHO; pwd", LONG).unwrap();
    let expected = format!("file\n{}\n", place.workspace().display());
    assert_eq!(output.stdout(), expected);
    assert_has(host.execute("rm x", LONG).unwrap_err(), "Keep it.");
    assert_eq!(place.column("call", "decision"), ["allow", "deny"]);
}

#[test]
fn limits_that_would_drop_those_of_the_config_are_refused() {
    let place = Place::new();
    let with_new_limits = |keys| {
        let builder = load(&place, keys).builder(|sandbox| sandbox).unwrap();
        builder.limits(Limits::appliance()).build()
    };

    let error = with_new_limits(json!({"budget": {"calls": 1}})).unwrap_err();
    assert_invalid(error, "would drop the config's limits and budget");
    with_new_limits(json!({})).unwrap();
}

#[test]
fn a_mistake_in_the_file_is_named_with_its_line() {
    let place = Place::new();
    let file = place.write("config.json", "{\n\"hdie\": []}");

    assert_invalid(Config::load(file).unwrap_err(), "line 2: unknown key");
}

#[test]
fn set_replaces_a_key_or_one_entry_of_it_and_the_closure_has_the_last_word() {
    let place = Place::new();
    let env = json!({"A": "file", "B": "file", "C": "file"});
    let config = load(&place, json!({"env": env, "journal": "journal"}))
        .set("env.B", json!("set"))
        .and_then(|config| config.set("env.C", json!("set")))
        .and_then(|config| config.set("budget.calls", json!(1)))
        .and_then(|config| config.set("workspace", json!(place.path("home"))))
        .unwrap();

    let builder = config.builder(|sandbox| sandbox.env("C", "closure"));
    let host = builder.unwrap().build().unwrap();

    let output = host.execute("echo $A $B $C $PWD", LONG).unwrap();
    let expected = format!("file set closure {}\n", place.path("home").display());
    assert_eq!(output.stdout(), expected);
    assert_has(
        host.execute("true", LONG).unwrap_err(),
        "budget of 1 call is",
    );
    assert_eq!(place.records("start").len(), 1);
}

#[test]
fn set_checks_a_key_as_the_file_would_and_names_it() {
    let set = |key, value| Config::default().set(key, value);
    assert!(set("limits.memoryMiB", json!(64)).is_ok());

    for (key, value, cause) in [
        ("hdie", json!([]), r#"the nearest valid key is "hide""#),
        ("limits.memoryMb", json!(64), r#"is "memoryMiB""#),
        ("hide", json!(".env"), "expected a list"),
        ("budget.seconds", json!(0), "must be above zero"),
        ("readOnly.x", json!(true), "expected a boolean"),
    ] {
        let error = set(key, value).unwrap_err();
        assert_has(&error, &format!("cannot set {key:?}: "));
        assert_invalid(error, cause);
    }

    let with_list = set("hide", json!([".env"])).unwrap();
    let error = with_list.set("hide.x", json!(1)).unwrap_err();
    assert_invalid(error, r#""hide" is not an object"#);
}

#[test]
fn hidden_paths_follow_a_workspace_that_is_set_and_the_file_stays_hidden() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    place.write(".env", "secret");
    place.write("plain", "open");

    let config = load(&place, json!({"hide": [".env"]}));
    let host = build(&config.set("workspace", json!(place.path(""))).unwrap());

    let output = host.execute("cat plain .env config.json", LONG).unwrap();
    assert_eq!(output.stdout(), "open");
    assert_eq!(output.stderr().matches("Permission denied").count(), 2);
}

#[test]
fn the_file_and_the_journals_key_stay_hidden_from_a_sandbox_that_the_closure_makes_anew() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    place.write("key", [b'k'; 32]);
    place.write("plain", "open");

    let config = load(&place, json!({"journalKey": "key"}));
    let builder = config.builder(|_| LocalSandbox::builder(place.path("")).python(python()));
    let host = builder.unwrap().build().unwrap();

    let output = host.execute("cat plain key config.json", LONG).unwrap();
    assert_eq!(output.stdout(), "open");
    assert_eq!(output.stderr().matches("Permission denied").count(), 2);
}

#[test]
fn the_configs_warnings_reach_the_host() {
    let place = Place::new();
    place.write("caf\u{e9}/file", "");
    let rule = json!({"on": "tool", "match": "shop.absent", "then": "deny"});
    assert_eq!(build(&load(&place, json!({}))).warnings(), [""; 0]);

    let keys = json!({"workspace": "cafe\u{301}", "rules": [rule]});
    let warnings = build(&load(&place, keys)).warnings().join("\n");

    assert_has(&warnings, "encoded differently");
    assert_has(&warnings, r#""shop.absent" matches none"#);
}

#[test]
fn a_closure_that_restricts_is_refused_where_no_local_sandbox_would_enforce_it() {
    let place = Place::new();
    let tools_only = json!({"workspace": null, "tools": [{"name": "a", "command": ["cat"]}]});
    let remote = json!({"workspace": place.workspace(), "via": ["env"], "python": python()});

    for keys in [tools_only, remote] {
        let config = load(&place, keys);
        let refused = config.builder(|sandbox| sandbox.hide(".env"));
        assert_invalid(refused.unwrap_err(), "needs a local sandbox");

        assert_eq!(build(&config).status().ended(), None);
    }
}

#[test]
fn a_config_never_prints_its_values() {
    let config = Config::default().set("env.KEY", json!("hunter2")).unwrap();

    assert_eq!(format!("{config:?}"), "Config { file: None, .. }");
}
