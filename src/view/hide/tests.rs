//! What the entries of `hide` come to.

use super::entries::ToHide;
use super::matcher::Matcher;
use super::pattern::Pattern;
use super::pattern_checks;
use super::walk::Walk;
use crate::error::Result;
use crate::plan::Mount;
use crate::view::options::Isolation;
use crate::view::sample::{NOTHING, Sample};
use proptest::prelude::*;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

static NONE_HIDDEN: BTreeSet<PathBuf> = BTreeSet::new();

fn with_files(names: &str) -> Sample {
    let sample = Sample::new();
    for name in names.split(' ') {
        sample.file(&format!("ws/{name}"), "");
    }
    sample
}

/// The entries are parted by spaces. `docs` is shown besides the workspace.
fn to_hide(sample: &Sample, entries: &str) -> Result<ToHide> {
    let entries: Vec<PathBuf> = entries.split(' ').map(PathBuf::from).collect();
    let mounts = sample.mounts(Isolation::Full, &[("docs", Mount::Read)]);
    ToHide::of(&entries, &[], &[], &NONE_HIDDEN, &mounts, sample.owner())
}

/// What is matched, from the workspace and parted by spaces.
fn matched(sample: &Sample, entries: &str) -> String {
    let names = sample.names(to_hide(sample, entries).unwrap().matched);
    names.join(" ").replace("ws/", "")
}

fn warnings(sample: &Sample, entries: &str) -> String {
    sample.text(to_hide(sample, entries).unwrap().warnings.join("\n"))
}

#[test]
fn each_kind_of_pattern_matches_what_the_manual_says() {
    let sample = with_files(".env [a].k a.k api/.env api/b/é.k certs/ca.k keys/x keys/y/z");

    for (entries, expected) in [
        (".env", ""),
        ("**/.env", ".env api/.env"),
        ("*env", ".env api/.env"),
        ("./*env", ".env"),
        ("*/.env", "api/.env"),
        ("?.k", "a.k api/b/é.k"),
        ("api/**/*.k", "api/b/é.k"),
        ("[a].*", "[a].k"),
        ("a*/", "api"),
        ("keys/**", "keys/x keys/y"),
        ("*.k !certs/ca.k", "[a].k a.k api/b/é.k"),
        ("*.k !?.k !ca.k", "[a].k"),
        ("*.k !*.k certs/*", "certs/ca.k"),
        ("?.k !api/**", "a.k"),
    ] {
        assert_eq!(matched(&sample, entries), expected, "{entries}");
        assert_eq!(warnings(&sample, entries), "", "{entries}");
    }
}

#[test]
fn an_entry_that_does_nothing_gets_a_warning() {
    let sample = with_files(".env keys/x");
    sample.file("home/a.key", "");

    for (entries, expected) in [
        ("**/.evn", r#""**/.evn" in "hide" matches nothing"#),
        ("../home/*.key", "matches nothing that commands could see"),
        ("*/../.env", "matches nothing"),
        ("!.env *env", r#""!.env" in "hide" takes nothing back"#),
        ("keys !keys/x", "takes nothing back"),
        ("k* !keys/x", "takes nothing back"),
        ("**/x !keys", "takes nothing back"),
    ] {
        let warnings = warnings(&sample, entries);
        assert!(warnings.contains(expected), "{entries}: {warnings}");
    }
}

#[test]
fn a_pattern_can_start_outside_and_behind_the_owners_link() {
    let sample = with_files("a.key");
    sample.file("docs/b/c.key", "");
    sample.file("home/d.key", "");
    let link = sample.link("alias", "docs");

    assert_eq!(matched(&sample, "../**/*.key"), "docs/b/c.key a.key");
    let through_link = format!("{}/*/c.key", link.display());
    assert_eq!(matched(&sample, &through_link), "docs/b/c.key");
}

#[test]
fn a_real_name_is_still_hidden_and_cannot_switch_a_pattern_off() {
    let sample = with_files("*.k !a.k a.k b?");

    let found = to_hide(&sample, "*.k !a.k b?").unwrap();

    assert_eq!(sample.names(found.named), ["ws/*.k", "ws/!a.k", "ws/b?"]);
    assert!(found.matched.contains(&sample.path("ws/a.k")));
    let warning = r#""*.k" in "hide" is a file's name, and as a pattern it hides more"#;
    assert_eq!(found.warnings.len(), 1);
    assert!(found.warnings[0].starts_with(warning));

    let absent = to_hide(&sample, "!later").unwrap();
    assert_eq!(sample.names(absent.named), ["ws/!later"]);
}

#[test]
fn the_workspaces_own_path_is_no_pattern() {
    let workspace = Path::new("/a*/ws");
    assert!(Pattern::parse(&workspace.join(".env"), workspace).is_none());

    let pattern = Pattern::parse(&workspace.join("*.k"), workspace).unwrap();
    assert_eq!(pattern.base, workspace);
    assert_eq!(pattern.parts.len(), 1);
}

#[test]
fn no_link_is_followed_and_one_that_leaves_something_open_is_told() {
    let sample = with_files("real/a.k plain");
    sample.link("ws/circle", ".");
    sample.link("ws/folder", "real");
    sample.link("ws/open.k", "plain");
    sample.link("ws/covered.k", "real/a.k");
    sample.link("ws/unseen.k", sample.file("home/secret", ""));

    assert_eq!(matched(&sample, "*.k"), "real/a.k");
    let told = warnings(&sample, "*.k");
    assert!(
        told.starts_with(r#""ws/open.k" matches a pattern"#),
        "{told}"
    );
    assert_eq!(told.lines().count(), 1);
    assert_eq!(warnings(&sample, "*.k open.k"), "");

    assert_eq!(matched(&sample, "folder/*.k"), "");
    assert!(warnings(&sample, "folder/*.k").contains(r#"do not follow the link "ws/folder""#));
}

#[test]
fn a_link_in_a_read_only_workspace_takes_no_match_back() {
    let sample = with_files("a.k");
    sample.link("ws/vendor", ".");
    let mounts = sample.mounts(Isolation::Full, &[("ws", Mount::Read)]);

    let entries = ["*.k", "!vendor/**"].map(PathBuf::from);
    let found = ToHide::of(&entries, &[], &[], &NONE_HIDDEN, &mounts, sample.owner()).unwrap();

    assert_eq!(sample.names(found.matched), ["ws/a.k"]);
}

#[test]
fn a_name_need_not_be_utf8() {
    let sample = Sample::new();
    let file = sample.path("ws").join(OsStr::from_bytes(b"\xff\n.k"));
    fs::write(&file, "").unwrap();

    assert!(to_hide(&sample, "??.k").unwrap().matched.contains(&file));
}

#[test]
fn a_tree_that_is_too_deep_is_refused_until_it_is_left_out() {
    let sample = with_files(&format!("a.k deep/{}b.k", "d/".repeat(260)));

    let refusal = sample.refusal(to_hide(&sample, "*.k"));

    assert!(refusal.ends_with("more than 256 folders deep"), "{refusal}");
    assert_eq!(matched(&sample, "*.k !deep/**"), "a.k");
}

#[test]
fn the_search_meets_a_bounded_number_of_names() {
    let sample = with_files("a b/c");
    let mounts = sample.mounts(Isolation::Full, &[]);
    let search = |most| {
        let pattern = Pattern::parse(Path::new("*.k"), mounts.workspace());
        let mut matcher = Matcher::new(Vec::from_iter(pattern));
        let mut walk = Walk::new(&mut matcher, &NONE_HIDDEN, &mounts, sample.owner());
        walk.names_left = most;
        walk.run()
    };

    assert_eq!(sample.names(search(3).unwrap().links), NOTHING);
    assert!(
        sample
            .refusal(search(2))
            .contains("the search has met over")
    );
}

/// A matcher that went back on its choices would not finish.
#[test]
fn no_pattern_makes_the_work_exponential() {
    let name = "a".repeat(200);
    let sample = with_files(&format!("{}{name}", "a/".repeat(100)));

    let entries = format!("{}b {}b", "**/a/".repeat(50), "*a".repeat(100));

    assert_eq!(matched(&sample, &entries), "");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, ..crate::seeded() })]

    #[test]
    fn the_matcher_agrees_with_its_definition(
        file in "([ab]{1,2}/){0,3}[ab]{1,2}",
        entries in r"(\n!?((\*\*|[ab*?]{1,2})/){0,3}(\*\*|[ab*?]{1,2})/?){1,4}",
    ) {
        pattern_checks::patterns(format!("{file}{entries}").as_bytes());
    }
}
