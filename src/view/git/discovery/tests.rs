//! What is found of the repositories, and what refuses the start.

use super::*;
use crate::view::options::Isolation;
use crate::view::sample::{NOTHING, Sample};
use std::fs;

fn discover(sample: &Sample, rows: &[(&str, Mount)]) -> Result<Repository> {
    let discovery = Discovery::start(&sample.path("ws"), &sample.machine);
    let mut mounts = sample.mounts(Isolation::Full, rows);
    if let Some(folder) = discovery.outside_folder() {
        mounts.insert(folder.into(), Mount::Write);
    }
    discovery.finish(&mounts)
}

fn outside(sample: &Sample) -> Vec<String> {
    let discovery = Discovery::start(&sample.path("ws"), &sample.machine);
    sample.names(discovery.outside_folder())
}

/// Where each guarded path leads, sorted.
fn guarded(sample: &Sample) -> Vec<String> {
    let found = discover(sample, &[]).unwrap();
    let placeholders = found.placeholders.iter().map(|wanted| &wanted.path);

    let mut ends = BTreeSet::new();
    for path in placeholders.chain(&found.frozen) {
        ends.insert(Reader::new().resolve(path).unwrap().end);
    }
    sample.names(ends)
}

/// What is guarded outside the top git folder.
fn in_checkout(sample: &Sample) -> Vec<String> {
    let mut paths = guarded(sample);
    paths.retain(|path| !path.starts_with("ws/.git/"));
    paths
}

/// What is guarded in every git folder.
fn basics(folder: &str) -> Vec<String> {
    let names = ["commondir", "config", "hooks"];
    names.map(|name| format!("{folder}/{name}")).into()
}

#[track_caller]
fn assert_guards(sample: &Sample, paths: &[impl AsRef<str>]) {
    let guarded = guarded(sample);
    for path in paths {
        let path = path.as_ref().to_owned();
        assert!(guarded.contains(&path), "{path} is not in {guarded:?}");
    }
}

#[track_caller]
fn assert_refused(sample: &Sample, reason: &str) {
    let refusal = sample.refusal(discover(sample, &[]));
    assert_eq!(refusal, format!("Invalid: cannot guard git: {reason}"));
}

fn with_config(text: &str) -> Sample {
    let sample = Sample::new();
    sample.file("ws/.git/config", text);
    sample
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
    assert_eq!(guarded(&sample), NOTHING);

    sample.file("ws/.git", "gitdir: missing");
    assert_eq!(guarded(&sample), ["ws/.git"]);
}

#[test]
fn a_plain_repository_needs_its_hooks_its_config_and_a_commondir_that_says_here() {
    let sample = with_config("");
    let found = discover(&sample, &[]).unwrap();

    let placeholders = found.placeholders.iter();
    let expected = [
        "None ws/.git/hooks",
        r#"Some("") ws/.git/config"#,
        r#"Some("./\n") ws/.git/commondir"#,
    ];
    let rows = sample.rows(placeholders.map(|wanted| (&wanted.path, &wanted.text)));
    assert_eq!(rows, expected);
    assert!(found.frozen.is_empty() && found.warnings.is_empty());
}

#[test]
fn what_a_hook_links_to_is_guarded_even_if_it_is_missing() {
    let sample = with_config("");
    sample.program("ws/.git/hooks/pre-push");
    sample.link("ws/.git/hooks/pre-commit", "../../check");

    assert_eq!(in_checkout(&sample), ["ws/check"]);
}

#[test]
fn a_hooks_path_counts_in_every_config() {
    let mut sample = with_config("[extensions]\nworktreeConfig\n[includeIf \"a:b\"]\npath = more");
    let configs = [
        ("etc/gitconfig", "a"),
        ("home/.config/git/config", "b"),
        ("home/.gitconfig", "c"),
        ("xdg/git/config", "d"),
        ("global", "e"),
        ("system", "f"),
        ("ws/.git/config.worktree", "g"),
        ("ws/.git/more", "h"),
        ("conda/etc/gitconfig", "i"),
    ];
    for (config, hooks) in configs {
        sample.file(config, &format!("[core]\nhooksPath = {hooks}"));
    }
    sample.program("conda/bin/git");
    sample.set_variable("PATH", sample.path("conda/bin"));
    sample.set_variable("XDG_CONFIG_HOME", sample.path("xdg"));
    sample.set_variable("GIT_CONFIG_GLOBAL", sample.path("global"));
    sample.set_variable("GIT_CONFIG_SYSTEM", sample.path("system"));
    sample.set_variable("GIT_CONFIG_COUNT", "1");
    sample.set_variable("GIT_CONFIG_KEY_0", "Core.HooksPath");
    sample.set_variable("GIT_CONFIG_VALUE_0", "j");

    let expected: Vec<_> = ('a'..='j').map(|name| format!("ws/{name}")).collect();
    assert_eq!(in_checkout(&sample), expected);
    // This is where the hooks of a push are looked for.
    assert_guards(&sample, &["ws/.git/a"]);
}

#[test]
fn a_path_may_start_at_a_home_and_is_read_as_old_and_new_gits_read_it() {
    let config = "[core]\nhooksPath = ~/../ws/a\nhooksPath = ~ada/b\nhooksPath = c\td";
    let sample = with_config(config);
    assert_refused(&sample, "~ada/b: that user's home is not known");

    let user = format!("ada:x:1:1::{}:/bin/sh", sample.path("ws").display());
    sample.file("etc/passwd", &user);
    assert_eq!(in_checkout(&sample), ["ws/a", "ws/b", "ws/c\td", "ws/c d"]);
}

#[test]
fn hooks_below_a_file_are_guarded_by_that_file() {
    let sample = with_config("[core]\nhooksPath = file/hooks");
    sample.file("ws/file", "");

    assert_eq!(in_checkout(&sample), ["ws/file"]);
}

#[test]
fn a_missing_folder_that_a_path_goes_in_and_out_of_cannot_be_made() {
    let sample = with_config("[core]\nhooksPath = missing/../hooks");

    assert_eq!(in_checkout(&sample), ["ws/hooks", "ws/missing"]);
}

#[test]
fn a_link_to_nothing_is_refused_unless_another_guard_holds_it() {
    let sample = Sample::new();
    sample.file("store/config", "");
    sample.link("ws/.git", "../store");
    sample.link("ws/hooks/pre-commit", "../../missing");
    sample.file("home/.gitconfig", "[core]\nhooksPath = hooks");
    assert_guards(&sample, &["store/config", "ws/hooks"]);

    sample.link("ws/loose", "../missing");
    sample.file("home/.gitconfig", "[core]\nhooksPath = loose");
    let reason = "ws/loose: it leads nowhere, through a link that commands could replace";
    assert_refused(&sample, reason);
}

#[test]
fn hooks_at_the_top_of_the_workspace_are_refused() {
    assert_refused(
        &with_config("[core]\nhooksPath = ."),
        "ws/.: git runs or obeys what is there, and the workspace lies in it",
    );
}

#[test]
fn the_owners_config_is_guarded_where_commands_could_write_it() {
    let sample = Sample::new();
    sample.link("home/.gitconfig", sample.file("ws/dotfiles/git", ""));

    assert_eq!(guarded(&sample), ["ws/dotfiles/git"]);
}

#[test]
fn a_repository_above_the_workspace_may_keep_its_hooks_in_it() {
    let sample = Sample::new();
    sample.file(".git/config", "[core]\nhooksPath = ws/.husky/_");

    assert_eq!(guarded(&sample), ["ws/.husky"]);
}

#[test]
fn a_hook_managers_files_are_guarded_once_it_is_installed() {
    let sample = with_config("");
    sample.file("ws/.pre-commit-config.yaml", "");
    sample.file("ws/lefthook.yml", "");
    assert_eq!(in_checkout(&sample), NOTHING);

    sample.file("ws/.git/hooks/a", "ARGS=(--config=.pre-commit-config.yaml)");
    sample.file("ws/.git/hooks/b", "call_lefthook run");
    let expected = ["ws/.pre-commit-config.yaml", "ws/lefthook.yml"];
    assert_eq!(in_checkout(&sample), expected);
}

#[test]
fn programs_and_templates_are_guarded_and_a_missing_folder_of_programs_stays_free() {
    let sample = with_config(
        "[core]\nfsmonitor = tools/missing\npager = node_modules/.bin/pager\n\
         [filter \"a\"]\nclean = sh clean.sh | cat data\nsmudge = python -m smudge\n\
         [init]\ntemplateDir = ~/../ws/template",
    );
    sample.folder("ws/tools");
    sample.file("ws/clean.sh", "");
    sample.file("ws/data", "");

    let expected = ["ws/clean.sh", "ws/template", "ws/tools/missing"];
    assert_eq!(in_checkout(&sample), expected);
}

#[test]
fn an_include_starts_at_its_config_and_a_circle_of_them_ends() {
    let sample = with_config(&"[include]\npath = more/one\npath = ./config\n".repeat(30));
    let more = "[core]\nhooksPath = a\n[include]\npath = two\npath = ../more/one";
    sample.file("ws/.git/more/one", more);

    assert_guards(&sample, &["ws/a", "ws/.git/more/one", "ws/.git/more/two"]);
}

#[test]
fn a_config_that_cannot_be_checked_is_named() {
    let sample = with_config("[include]\npath = \"a\x1b\"");
    let name = "ws/.git/a\x1b";
    let shown = r"ws/.git/a\u{1b}";

    sample.file(name, "\n[");
    assert_refused(
        &sample,
        &format!("{shown}: git would not understand line 2"),
    );

    sample.file(name, &"#".repeat((4 << 20) + 1));
    assert_refused(&sample, &format!("{shown}: it has more than 4194304 bytes"));

    fs::remove_file(sample.path(name)).unwrap();
    sample.folder(name);
    assert_refused(&sample, &format!("{shown}: it is not a regular file"));

    fs::remove_dir(sample.path(name)).unwrap();
    sample.link(name, "a\x1b");
    assert_refused(&sample, &format!("{shown}: too many levels of links"));
}

#[test]
fn a_faulty_config_out_of_commands_reach_stops_nothing() {
    let mut sample = with_config("[core]\nhooksPath = /dev/null");
    sample.file("home/.gitconfig", "[");
    sample.set_variable("GIT_CONFIG_GLOBAL", "/dev/null");

    assert_eq!(guarded(&sample), basics("ws/.git"));
}

#[test]
fn past_a_bound_the_start_is_refused() {
    let sample = with_config(&"a\n".repeat(500_001));
    let reason = "ws/.git/config: there are more than 500000 settings";
    assert_refused(&sample, reason);

    let includes = (0..5000).map(|number| format!("path = {number}\n"));
    let config = format!("[include]\n{}", includes.collect::<String>());
    sample.file("ws/.git/config", &config);
    let reason = "ws/.git/905: there are more than 4096 paths to guard";
    assert_refused(&sample, reason);
}

#[test]
fn a_commondir_that_says_anything_but_here_is_refused() {
    let sample = with_config("");
    sample.file("ws/.git/commondir", COMMONDIR_HERE);
    assert_eq!(guarded(&sample), basics("ws/.git"));

    for text in ["../other", "a/..", ".\n.", ". "] {
        sample.file("ws/.git/commondir", text);
        let reason = "ws/.git/commondir: it sends git to another folder's config and hooks";
        assert_refused(&sample, reason);
    }
}

#[test]
fn where_a_commondir_would_break_git_there_is_a_warning_in_its_place() {
    for (config, obstacle) in [
        ("[extensions]\nrefStorage = reftable", "uses reftable"),
        ("[core]\nbare = true", "uses core.bare"),
        ("[core]\nworktree = ../../home", "uses core.worktree"),
    ] {
        let sample = with_config(config);
        assert_eq!(guarded(&sample), ["ws/.git/config", "ws/.git/hooks"]);

        let warnings = discover(&sample, &[]).unwrap().warnings;
        assert_eq!(warnings.len(), 1);
        assert!(warnings[0].contains(obstacle), "{warnings:?}");

        sample.file("ws/.git/commondir", COMMONDIR_HERE);
        let reason = format!("ws/.git/commondir: it breaks a repository that {obstacle}");
        assert_refused(&sample, &reason);
    }
}

#[test]
fn a_worktree_in_the_workspace_has_its_pointers_config_hooks_and_submodules_guarded() {
    let sample = with_config("[core]\nhooksPath = h\n[extensions]\nworktreeConfig = true");
    add_worktree(&sample, "ws/.git", "ws/a/b/tree");
    sample.file("ws/.git/worktrees/w/modules/sub/HEAD", "");

    let expected = ["ws/a/b/tree/.git", "ws/a/b/tree/h", "ws/h"];
    assert_eq!(in_checkout(&sample), expected);
    for name in [
        "commondir",
        "gitdir",
        "config.worktree",
        "modules/sub/hooks",
    ] {
        assert_guards(&sample, &[format!("ws/.git/worktrees/w/{name}")]);
    }
}

#[test]
fn the_folder_of_a_worktree_elsewhere_is_frozen_whole() {
    let sample = with_config("");
    add_worktree(&sample, "ws/.git", "elsewhere");

    assert_guards(&sample, &["ws/.git/worktrees/w"]);
}

#[test]
fn a_workspace_that_is_a_worktree_gets_the_main_git_folder() {
    let sample = Sample::new();
    add_worktree(&sample, "main/.git", "ws");

    assert_eq!(outside(&sample), ["main/.git"]);
    assert_guards(&sample, &basics("main/.git"));
    assert_guards(&sample, &["ws/.git", "main/.git/worktrees/w/commondir"]);
}

#[test]
fn a_pointer_to_another_checkouts_worktree_opens_nothing() {
    let sample = Sample::new();
    add_worktree(&sample, "main/.git", "ws/other");
    sample.file("ws/.git", "gitdir: ../main/.git/worktrees/w");
    assert_eq!(outside(&sample), NOTHING);

    fs::remove_dir_all(sample.path("ws/other")).unwrap();
    sample.link("ws/other", ".");
    assert_eq!(outside(&sample), NOTHING);
}

#[test]
fn a_commondir_that_names_another_repository_does_not_open_it() {
    let sample = Sample::new();
    add_worktree(&sample, "main/.git", "ws");
    let other = sample.folder("other/.git");
    sample.file("main/.git/worktrees/w/commondir", other.to_str().unwrap());

    assert_eq!(outside(&sample), ["main/.git/worktrees/w"]);
}

#[test]
fn a_workspace_that_is_a_submodule_gets_its_git_folder_only_if_that_points_back() {
    let sample = Sample::new();
    sample.file("ws/.git", "gitdir: ../top/sub");

    for setting in ["", "worktree = ../../home", "worktree = missing"] {
        sample.file("top/sub/config", &format!("[core]\n{setting}"));
        assert_eq!(outside(&sample), NOTHING, "{setting}");
    }

    let config = "[core]\nworktree = old\nworktree = ../../ws";
    sample.file("top/sub/config", config);
    assert_eq!(outside(&sample), ["top/sub"]);
    assert_guards(&sample, &basics("top/sub"));
}

#[test]
fn submodules_are_found_under_long_names_within_each_other_and_behind_a_false_one() {
    let sample = with_config("[submodule \"false/true\"]\nurl = a");
    let outer = "ws/.git/modules/libs/outer";
    let inner = format!("{outer}/modules/inner");
    let behind = "ws/.git/modules/false/true";
    sample.file("ws/.git/modules/false/HEAD", "");

    for folder in [outer, &inner, behind] {
        sample.file(&format!("{folder}/config"), "");
        assert_guards(&sample, &basics(folder));
    }
}

#[test]
fn a_submodules_pointer_and_hooks_path_are_found_in_its_checkout() {
    let sample = with_config("");
    let config = "[core]\nhooksPath = h\nworktree = ../../../a/b/sub";
    sample.file("ws/.git/modules/sub/config", config);
    assert_eq!(in_checkout(&sample), NOTHING);

    sample.file("ws/a/b/sub/.git", "gitdir: ../../../.git/modules/sub");
    assert_eq!(in_checkout(&sample), ["ws/a/b/sub/.git", "ws/a/b/sub/h"]);
}

#[test]
fn the_checkout_that_a_config_names_has_its_hooks_guarded_though_it_has_no_pointer() {
    let sample = with_config("");
    let config = "[core]\nhooksPath = h\nworktree = ../../../sub";
    sample.file("ws/.git/modules/sub/config", config);
    sample.folder("ws/sub");

    assert_eq!(in_checkout(&sample), ["ws/sub/h"]);
}

#[test]
fn clones_are_found_two_folders_deep_and_deeper_ones_through_gitmodules() {
    let sample = with_config("");
    for clone in ["a", "b/c", "d/e/f", "node_modules/g"] {
        sample.folder(&format!("ws/{clone}/.git"));
    }
    sample.file("ws/h.git/config", "");
    let near = ["ws/a/.git", "ws/b/c/.git", "ws/h.git"].map(basics);
    assert_eq!(in_checkout(&sample), near.concat());

    sample.file("ws/.gitmodules", "[submodule \"f\"]\npath = d/e/f");
    assert_guards(&sample, &basics("ws/d/e/f/.git"));
    assert_guards(&sample, &["ws/.gitmodules"]);
}

#[test]
fn a_read_only_folder_is_not_searched() {
    let sample = Sample::new();
    sample.link("ws/data/a/.git", ".git");
    assert_refused(&sample, "ws/data/a/.git: too many levels of links");

    assert!(discover(&sample, &[("ws/data", Mount::Read)]).is_ok());
}

#[test]
fn a_script_is_guarded_behind_a_prefix_an_option_or_another_shell() {
    for line in [
        r#"!sh -c './t/a \"$@\"' -"#,
        "!/usr/bin/env python3 t/a",
        r#"!sh -c \"./t/a --x\""#,
        "!bash -o pipefail t/a",
        "!bash -o pipefail -c 't/a | cat'",
        "!nice -n 5 t/a",
    ] {
        let sample = with_config(&format!("[alias]\na = {line}"));
        sample.file("ws/t/a", "");
        sample.file("ws/t/other", "");
        assert_eq!(in_checkout(&sample), ["ws/t/a"], "{line}");
    }
}

#[test]
fn lefthooks_configs_are_guarded_in_every_spelling() {
    let sample = with_config("");
    sample.file("ws/.git/hooks/a", "call_lefthook run");
    let configs = [
        "ws/.config/lefthook.jsonc",
        "ws/.lefthook-local.toml",
        "ws/lefthook-local.json",
    ];
    for name in configs {
        sample.file(name, "");
    }
    sample.file("ws/.config/other.yml", "");

    assert_eq!(in_checkout(&sample), configs);
}

#[test]
fn a_checkout_cannot_be_passed_off_as_bare_nor_a_bare_repository_as_a_checkout() {
    let sample = with_config("");
    for name in ["ws/.git/HEAD", "ws/HEAD", "ws/objects/a", "ws/config/a"] {
        sample.file(name, "");
    }
    assert_eq!(in_checkout(&sample), NOTHING);

    fs::remove_dir_all(sample.path("ws/config")).unwrap();
    sample.file("ws/config", "[core]\nbare = true");
    assert_guards(&sample, &basics("ws"));
}

#[test]
fn a_nested_repository_that_guards_something_outside_itself_is_named() {
    let sample = with_config("");
    sample.file("ws/a/.git/config", "[core]\nhooksPath = hooks");
    assert_eq!(discover(&sample, &[]).unwrap().warnings, NOTHING);

    sample.file("ws/a/.git/config", "[core]\nhooksPath = ../src");
    let warnings = discover(&sample, &[]).unwrap().warnings;
    assert_eq!(warnings.len(), 1);
    assert!(warnings[0].contains("ws/src is read-only"), "{warnings:?}");
    assert!(warnings[0].contains("ws/a/.git/config"), "{warnings:?}");
}
