//! Which entries of `projects` apply, and in which order.

use super::support::{DEFAULT_FILE, DENIED, assert_fails, exec, has_full_isolation, printed};
use crate::common::{LONG, Place, USER, assert_has, is_root, stderr};
use agent_socket::Config;
use serde_json::{Value, json};

fn says(name: &str) -> Value {
    json!({"env": {"LAST": name, name: "+"}})
}

fn with_projects(projects: Value) -> Place {
    let place = Place::new();
    place.write(DEFAULT_FILE, json!({"projects": projects}).to_string());
    place.outside("mkdir -p ~/src/shop/api ~/src/shop2");
    place
}

#[test]
fn the_workspace_and_each_folder_above_it_apply_the_outermost_first() {
    // In the file, the inner one comes first.
    let place = with_projects(json!({"../../src/shop/": says("SHOP"), "~/src": says("SRC")}));
    place.outside("ln -s ~/src/shop link");
    let within = |folder| printed(&place, &["--workspace", folder], "echo $LAST$SRC$SHOP");

    assert_eq!(within("../home/src/shop"), "SHOP++");
    assert_eq!(within("../home/src/shop/api"), "SHOP++");
    assert_eq!(within("../home/src/shop2"), "SRC+");
    assert_eq!(within("../home/src/shop/.."), "SRC+");
    assert_eq!(within("."), "");

    let mut from_the_link = place.command(&["exec", "printenv", "LAST"]);
    let output = from_the_link.current_dir(place.path("ws/link")).output();
    assert_eq!(output.unwrap().stdout, b"SHOP\n");
}

#[test]
fn they_come_between_their_file_and_the_next_which_may_choose_the_workspace() {
    let place = with_projects(json!({}));
    let project = json!({"env": {"A": "project", "B": "project"}, "journal": "log"});
    let first = json!({"env": {"A": "first"}, "projects": {"~/src/shop": project}});
    let later = json!({"workspace": "~/src/shop", "env": {"B": "later"}});
    place.write("a/first.json", first.to_string());
    place.write("later.json", later.to_string());
    let flags = [
        "--config=../a/first.json",
        "--config=../later.json",
        "--workspace=.",
    ];

    assert_eq!(printed(&place, &flags, "echo $A $B"), "first later");
    assert!(!place.path("a/log").exists());

    assert_eq!(printed(&place, &flags[..2], "echo $A $B"), "project later");
    assert!(place.path("a/log").exists());
}

#[test]
fn in_a_program_they_follow_the_workspace_that_is_set_and_give_way_to_any_key_that_is() {
    let place = Place::new();
    let projects = json!({"home": {"env": {"A": "project", "B": "project"}}});
    let config = Config::load(place.config(json!({"projects": projects})))
        .and_then(|config| config.set("env.B", json!("set")))
        .unwrap();
    let both = |config: &Config| {
        let host = config.builder(|sandbox| sandbox).unwrap().build().unwrap();
        let output = host.execute("echo $A $B", LONG).unwrap();
        output.stdout().to_owned()
    };

    assert_eq!(both(&config), "set\n");
    let config = config.set("workspace", json!(place.path("home"))).unwrap();
    assert_eq!(both(&config), "project set\n");

    let error = config.set("projects", json!({})).unwrap_err();
    assert_has(error, "only a file can have projects");
}

#[test]
fn none_applies_to_a_workspace_on_the_far_side() {
    let place = Place::new();
    let workspace = place.workspace().display().to_string();
    let config = json!({"via": ["env"], "workspace": workspace, "projects": {"/": says("ALL")}});
    place.write(DEFAULT_FILE, config.to_string());

    assert_eq!(printed(&place, &[], "echo $LAST"), "");
}

#[test]
fn a_link_in_the_home_itself_is_followed() {
    let place = with_projects(json!({"~/work": says("WORK")}));
    place.outside("ln -s \"$PWD\" ~/work");

    assert_eq!(printed(&place, &[], "echo $LAST"), "WORK");
}

#[test]
fn a_link_that_a_command_has_left_lends_no_other_workspace_its_settings() {
    if !has_full_isolation() {
        return;
    }
    let place = with_projects(json!({"~/src/shop/api": says("API")}));
    let in_the_shop = ["--workspace", "../home/src/shop"];
    let in_the_other = ["--workspace", "../home/src/shop2"];
    assert_eq!(printed(&place, &in_the_other, "echo $LAST"), "");

    printed(&place, &in_the_shop, "rmdir api; ln -s ../shop2 api");

    let reason = "shop/api\", a link that a command could have made";
    assert_fails(&place, &in_the_other, "true", reason);
    assert_eq!(printed(&place, &in_the_shop, "echo $LAST"), "");
}

#[test]
fn a_mistake_in_any_entry_is_named_with_its_file_and_line() {
    let place = Place::new();

    for (entry, cause) in [
        (
            r#""/a": {"kepHome": true}"#,
            r#"unknown key "kepHome"; the nearest valid key is "keepHome""#,
        ),
        (
            r#""/a": {"limits": {"memoryMiB": "4G"}}"#,
            r#""4G" is not a number"#,
        ),
        (
            r#""/a": {"workspace": "b"}"#,
            r#"a project cannot have "workspace""#,
        ),
        (
            r#""/a": {"via": ["env"]}"#,
            r#"a project cannot have "via""#,
        ),
        (
            r#""/a": {"projects": {}}"#,
            r#"a project cannot have "projects""#,
        ),
        (
            r#""/a": ["b"]"#,
            "invalid type: sequence, expected an object of settings",
        ),
        (
            r#""keepHome": true"#,
            r#"invalid type: boolean "true", expected an object of settings"#,
        ),
        (r#""": {}"#, "a project needs the name of its folder"),
    ] {
        let text = format!("{{\"projects\": {{\n\"/b\": {{}},\n{entry},\n\"/c\": {{}}\n}}}}");
        let file = place.write(DEFAULT_FILE, text);

        let expected = format!("{}, line 3: {cause}", file.display());
        assert_fails(&place, &[], "true", &expected);
    }
}

#[test]
fn a_name_that_only_a_shell_would_understand_is_warned_of_and_a_missing_folder_is_not() {
    let warns = |name: &str| {
        let place = with_projects(json!({name: {}}));
        stderr(&exec(&place, &[], "true")).contains("is no folder")
    };

    assert!(warns("~/src/*"));
    assert!(warns("$HOME/src"));
    assert!(warns("~/src "));
    assert!(!warns("~/on/another/machine"));
}

#[test]
fn a_relative_hide_holds_from_the_entrys_folder_and_from_the_workspace() {
    if !has_full_isolation() {
        return;
    }
    let hide = json!([
        "api/key",
        ".env",
        "api/*.pem",
        "!api/open.pem",
        "web/*.key",
        "web/key",
        "*.p12"
    ]);
    let place = with_projects(json!({"~/src/shop": {"hide": hide}}));
    place.outside("cd ~/src/shop/api; touch key .env a.pem open.pem ../b.p12 ../other");
    let in_api = ["--workspace=../home/src/shop/api"];

    for hidden in ["key", ".env", "a.pem"] {
        assert_fails(&place, &in_api, &format!("cat {hidden}"), DENIED);
    }
    assert_eq!(stderr(&exec(&place, &in_api, "cat open.pem")), "");

    let seeing_all = [in_api[0], "--read=../home/src/shop"];
    assert_fails(&place, &seeing_all, "cat ../b.p12", DENIED);
    printed(&place, &seeing_all, "cat ../other");
}

#[test]
fn an_exception_holds_only_from_the_entrys_folder() {
    if !has_full_isolation() {
        return;
    }
    let hide = json!(["**/.env", "!test/.env", "!api/open/.env"]);
    let place = with_projects(json!({"~/src/shop": {"hide": hide}}));
    place.outside("cd ~/src/shop/api; mkdir test open; touch test/.env open/.env");
    let in_api = ["--workspace=../home/src/shop/api"];

    assert_fails(&place, &in_api, "cat test/.env", DENIED);
    printed(&place, &in_api, "cat open/.env");
}

#[test]
fn its_patterns_list_no_folder_that_commands_cannot_see() {
    if !has_full_isolation() {
        return;
    }
    let mut place = with_projects(json!({"~/src": {"hide": ["**/api/key"]}}));
    place.user = is_root().then_some(USER);
    place.outside("touch ~/src/shop/api/key; chmod 100 ~/src/shop");

    let in_api = ["--workspace=../home/src/shop/api"];
    assert_fails(&place, &in_api, "cat key", "key: Permission denied");
    place.outside("chmod 700 ~/src/shop");
}
