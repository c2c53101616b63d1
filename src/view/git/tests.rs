//! What is found of a repository.

use super::*;
use crate::view::sample::{NOTHING, Sample};

const WORKTREE_CONFIG: &str = "[extensions]\nworktreeConfig = true";

/// A repository, with its paths as tests name them.
struct Found {
    outside: Vec<String>,
    frozen: Vec<String>,
    placeholders: Vec<String>,
}

fn find(sample: &Sample) -> Found {
    let repository = Repository::find(&sample.path("ws"), &sample.machine);
    let placeholders = repository.placeholders.iter();

    Found {
        outside: sample.names(&repository.outside),
        frozen: sample.names(&repository.frozen),
        placeholders: sample.names(placeholders.map(|placeholder| &placeholder.path)),
    }
}

/// The placeholders that every git folder has.
fn basics(folder: &str) -> Vec<String> {
    let names = ["hooks", "config", "commondir"];
    names.map(|name| format!("{folder}/{name}")).into()
}

/// The placeholders after the basic ones of the top git folder.
fn further(sample: &Sample) -> Vec<String> {
    find(sample).placeholders.split_off(3)
}

/// Makes `checkout` a worktree of the git folder `common`, as `git worktree add` would.
fn add_worktree(sample: &Sample, common: &str, checkout: &str) {
    let own = format!("{common}/worktrees/w");
    let pointer = format!("gitdir: {}\n", sample.path(&own).display());
    let dot_git = sample.file(&format!("{checkout}/.git"), &pointer);

    sample.file(&format!("{own}/gitdir"), dot_git.to_str().unwrap());
    sample.file(&format!("{own}/commondir"), "../..\n");
}

#[test]
fn without_a_repository_nothing_is_found() {
    let sample = Sample::new();
    sample.file("home/.gitconfig", "[core]\nhooksPath = hooks");
    assert_eq!(find(&sample).placeholders, NOTHING);

    sample.file("ws/.git", "gitdir: missing");
    assert_eq!(find(&sample).placeholders, NOTHING);
    assert_eq!(find(&sample).frozen, NOTHING);
}

#[test]
fn a_plain_repository_needs_its_hooks_its_config_and_a_commondir_that_says_here() {
    let sample = Sample::new();
    sample.folder("ws/.git");

    let repository = Repository::find(&sample.path("ws"), &sample.machine);

    let placeholders = repository.placeholders.iter();
    let expected = [
        "None ws/.git/hooks",
        r#"Some("") ws/.git/config"#,
        r#"Some("./\n") ws/.git/commondir"#,
    ];
    let found = sample.rows(placeholders.map(|wanted| (&wanted.path, &wanted.text)));
    assert_eq!(found, expected);
    assert_eq!(repository.outside, None);
    assert!(repository.frozen.is_empty());
}

#[test]
fn a_hook_that_is_a_link_is_frozen_by_itself() {
    let sample = Sample::new();
    sample.program("ws/.git/hooks/pre-push");
    sample.link("ws/.git/hooks/pre-commit", "../../check");

    assert_eq!(find(&sample).frozen, ["ws/.git/hooks/pre-commit"]);
}

#[test]
fn a_hooks_path_starts_at_the_checkout_or_the_home_in_whichever_config() {
    let sample = Sample::new();
    sample.file(
        "ws/.git/config",
        "[core]\nhooksPath = a\nhooksPath =\nhooksPath = ~/b",
    );
    sample.file("home/.config/git/config", "[core]\nhooksPath = /missing");
    sample.file("home/.gitconfig", "[core]\nhooksPath = c");

    assert_eq!(further(&sample), ["ws/a", "home/b", "/missing", "ws/c"]);
}

#[test]
fn an_include_starts_at_its_config_and_is_followed() {
    let sample = Sample::new();
    sample.file(
        "ws/.git/config",
        "[include]\npath = more/one\npath = ~/missing",
    );
    sample.file(
        "ws/.git/more/one",
        "[core]\nhooksPath = a\n[include]\npath = two",
    );

    let expected = [
        "ws/a",
        "ws/.git/more/two",
        "ws/.git/more/one",
        "home/missing",
    ];
    assert_eq!(further(&sample), expected);
}

#[test]
fn includes_are_followed_four_deep() {
    let sample = Sample::new();
    sample.file("ws/.git/config", "[include]\npath = config");

    assert_eq!(further(&sample), ["ws/.git/config"; 4]);
}

#[test]
fn the_worktree_config_is_needed_only_where_it_is_switched_on() {
    let sample = Sample::new();
    add_worktree(&sample, "ws/.git", "ws/tree");
    assert_eq!(further(&sample), NOTHING);

    sample.file("ws/.git/config", WORKTREE_CONFIG);
    let expected = [
        "ws/.git/config.worktree",
        "ws/.git/worktrees/w/config.worktree",
    ];
    assert_eq!(further(&sample), expected);
}

#[test]
fn a_worktree_in_the_workspace_has_its_pointers_frozen_and_its_submodules_found() {
    let sample = Sample::new();
    add_worktree(&sample, "ws/.git", "ws/tree");
    sample.file("ws/.git/worktrees/w/modules/sub/HEAD", "");

    let expected = [
        "ws/tree/.git",
        "ws/.git/worktrees/w/commondir",
        "ws/.git/worktrees/w/gitdir",
    ];
    assert_eq!(find(&sample).frozen, expected);
    assert_eq!(further(&sample), basics("ws/.git/worktrees/w/modules/sub"));
}

#[test]
fn the_folder_of_a_worktree_elsewhere_is_frozen_whole() {
    let sample = Sample::new();
    add_worktree(&sample, "ws/.git", "elsewhere");

    assert_eq!(find(&sample).frozen, ["ws/.git/worktrees/w"]);
}

#[test]
fn a_workspace_that_is_a_worktree_gets_the_main_git_folder() {
    let sample = Sample::new();
    add_worktree(&sample, "main/.git", "ws");

    let found = find(&sample);

    assert_eq!(found.outside, ["main/.git"]);
    assert_eq!(found.placeholders, basics("main/.git"));
    let expected = [
        "ws/.git",
        "ws/.git",
        "main/.git/worktrees/w/commondir",
        "main/.git/worktrees/w/gitdir",
    ];
    assert_eq!(found.frozen, expected);
}

#[test]
fn a_pointer_to_another_checkouts_worktree_opens_nothing() {
    let sample = Sample::new();
    add_worktree(&sample, "main/.git", "elsewhere");
    sample.file("ws/.git", "gitdir: ../main/.git/worktrees/w");

    let found = find(&sample);

    assert_eq!(found.outside, NOTHING);
    assert_eq!(found.placeholders, NOTHING);
    assert_eq!(found.frozen, ["ws/.git"]);
}

#[test]
fn a_commondir_that_names_another_repository_is_not_believed() {
    let sample = Sample::new();
    add_worktree(&sample, "main/.git", "ws");
    let other = sample.folder("other/.git");
    sample.file("main/.git/worktrees/w/commondir", other.to_str().unwrap());

    assert_eq!(find(&sample).outside, ["main/.git/worktrees/w"]);
}

#[test]
fn a_workspace_that_is_a_submodule_gets_its_git_folder_only_if_that_points_back() {
    let sample = Sample::new();
    sample.file("ws/.git", "gitdir: ../top/sub");

    for config in [
        "",
        "[core]\nworktree = ../../home",
        "[core]\nworktree = missing",
    ] {
        sample.file("top/sub/config", config);
        assert_eq!(find(&sample).outside, NOTHING, "{config}");
    }

    sample.file(
        "top/sub/config",
        "[core]\nworktree = old\nworktree = ../../ws",
    );
    assert_eq!(find(&sample).outside, ["top/sub"]);
    assert_eq!(find(&sample).placeholders, basics("top/sub"));
}

#[test]
fn a_git_folder_in_the_workspace_need_not_point_back_and_is_then_no_worktree() {
    let sample = Sample::new();
    sample.file("ws/.git", "gitdir: store/worktrees/w");
    sample.file("ws/store/worktrees/w/commondir", "../..");

    let found = find(&sample);

    assert_eq!(found.outside, NOTHING);
    assert_eq!(found.placeholders, basics("ws/store/worktrees/w"));
}

#[test]
fn submodules_are_found_under_long_names_and_within_each_other() {
    let sample = Sample::new();
    let outer = "ws/.git/modules/libs/outer";
    let inner = format!("{outer}/modules/inner");
    sample.file(&format!("{outer}/HEAD"), "");
    sample.file(&format!("{inner}/HEAD"), "");
    sample.file(&format!("{outer}/logs/HEAD"), "");
    sample.link("ws/.git/modules/link", "libs");

    assert_eq!(further(&sample), [basics(outer), basics(&inner)].concat());
}

#[test]
fn a_submodules_pointer_and_hooks_path_are_found_in_its_checkout() {
    let sample = Sample::new();
    sample.file("ws/.git/modules/sub/HEAD", "");
    sample.file("ws/.git/modules/sub/config", "[core]\nhooksPath = a");
    assert_eq!(further(&sample), basics("ws/.git/modules/sub"));

    let checkout = sample.folder("ws/sub");
    let config = format!("[core]\nhooksPath = a\nworktree = {}", checkout.display());
    sample.file("ws/.git/modules/sub/config", &config);
    assert_eq!(further(&sample)[3..], ["ws/sub/a"]);
    assert_eq!(find(&sample).frozen, NOTHING);

    sample.file("ws/sub/.git", "");
    assert_eq!(find(&sample).frozen, ["ws/sub/.git"]);
}

#[test]
fn submodules_are_found_sixteen_folders_deep() {
    for (depth, is_found) in [(16, true), (17, false)] {
        let sample = Sample::new();
        // The outer submodule and its `modules` are the first two.
        let inner = format!("ws/.git/modules/outer/modules{}", "/a".repeat(depth - 2));
        sample.file("ws/.git/modules/outer/HEAD", "");
        sample.file(&format!("{inner}/HEAD"), "");

        assert_eq!(
            further(&sample).ends_with(&basics(&inner)),
            is_found,
            "{depth}"
        );
    }
}
