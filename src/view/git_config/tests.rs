//! What is read from git's config files, and what is passed on.

use super::*;
use crate::view::sample::{NOTHING, Sample};

fn hooks_paths(text: &str) -> Vec<String> {
    let sample = Sample::new();
    values(&sample.file("config", text), "core", "hooksPath")
}

#[test]
fn a_key_is_found_in_its_own_section_in_any_case() {
    let text = "hooksPath = before\n[Core]\n\tHOOKSPATH = one\n\teditor = vi\n\thooksPath\n\
                [user]\n\thooksPath = elsewhere\n[core] hooksPath=two\n";
    assert_eq!(hooks_paths(text), ["one", "two"]);
}

#[test]
fn quotes_and_comments_are_no_part_of_a_value() {
    for (setting, value) in [
        ("hooksPath = a b # comment", "a b"),
        ("hooksPath = a; comment", "a"),
        ("hooksPath = \"a#b;c\" # comment", "a#b;c"),
        ("hooksPath = a=b", "a=b"),
        ("hooksPath =", ""),
    ] {
        assert_eq!(hooks_paths(&format!("[core]\n{setting}")), [value]);
    }
    assert_eq!(hooks_paths("[core]\n# hooksPath = a"), NOTHING);
}

#[test]
fn a_conditional_include_counts_whatever_its_condition() {
    let sample = Sample::new();
    let text = "[include]\npath = one\n[includeIf \"onbranch:never\"]\npath = two";

    let found = values(&sample.file("config", text), "include", "path");
    assert_eq!(found, ["one", "two"]);
}

#[test]
fn the_users_configs_follow_xdg_config_home() {
    let mut sample = Sample::new();
    let configs = sample.names(user_configs(&sample.machine));
    assert_eq!(configs, ["home/.config/git/config", "home/.gitconfig"]);

    sample.set_variable("XDG_CONFIG_HOME", sample.path("xdg"));
    let configs = sample.names(user_configs(&sample.machine));
    assert_eq!(configs, ["xdg/git/config", "home/.gitconfig"]);
}

#[test]
fn the_private_config_has_the_users_last_name_and_address_and_nothing_else_of_theirs() {
    let sample = Sample::new();
    let fixed = "[core]\n\texcludesFile = ~/ignored\n[branch]\n\tautoSetupMerge = false\n[user]\n";
    assert_eq!(for_private_home(&sample.machine, "ignored"), fixed);

    let first = "[user]\nname = Old\nemail = ada@example.org\nsigningKey = secret";
    sample.file("home/.config/git/config", first);
    let second = "[user]\nname = Ada \\\"L\\\"\n[credential]\nhelper = store";
    sample.file("home/.gitconfig", second);
    assert_eq!(
        for_private_home(&sample.machine, "ignored"),
        format!("{fixed}\tname = \"Ada L\"\n\temail = \"ada@example.org\"\n")
    );
}

#[test]
fn the_users_ignores_come_from_the_named_file_or_else_the_usual_one() {
    let sample = Sample::new();
    assert_eq!(user_ignores(&sample.machine), "");

    sample.file("home/.config/git/ignore", "a\nb");
    assert_eq!(user_ignores(&sample.machine), "a\nb\n");

    sample.file("home/named", "c\n");
    sample.file("home/.gitconfig", "[core]\nexcludesFile = ~/named");
    assert_eq!(user_ignores(&sample.machine), "c\n");
}
