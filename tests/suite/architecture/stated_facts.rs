//! The dependency list, and the counts and names that `docs/audit.md` and `docs/promises.md` give.

use super::source::{Source, is_block, is_test_file, read, rust_files};
use proc_macro2::TokenTree;
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

fn anything(_next: Option<&TokenTree>) -> bool {
    true
}

#[test]
fn there_are_five_dependencies_under_any_feature_and_target() {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version=1", "--no-deps", "--offline"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();

    let mut names = BTreeSet::new();
    for dependency in metadata["packages"][0]["dependencies"].as_array().unwrap() {
        if dependency["kind"] != "dev" {
            names.insert(dependency["name"].as_str().unwrap());
        }
    }
    let expected = ["base64", "crossbeam-channel", "libc", "serde", "serde_json"];
    assert_eq!(names, BTreeSet::from(expected));
}

#[test]
fn nothing_is_async() {
    let control = Source::new("control.rs", "fn outer() { async fn inner() {} }");
    assert_eq!(control.count("async", anything), 1);

    for source in Source::all() {
        assert_eq!(source.count("async", anything), 0, "{:?}", source.module);
    }
}

#[test]
fn unsafe_and_libc_stay_in_sys_and_the_docs_count_the_blocks() {
    let mut blocks = 0;
    for source in Source::all() {
        if source.module.first().is_some_and(|folder| folder == "sys") {
            blocks += source.count("unsafe", |next| next.is_some_and(is_block));
        } else {
            assert_eq!(source.count("unsafe", anything), 0, "{:?}", source.module);
            assert_eq!(source.count("libc", anything), 0, "{:?}", source.module);
        }
    }

    let stated = format!("{blocks} `unsafe` blocks");
    assert!(
        read("docs/audit.md").contains(&stated),
        "there are {stated}"
    );
}

/// The words between backticks.
fn code_spans(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

#[test]
fn every_test_that_the_promises_name_exists() {
    let files = [rust_files("tests/suite"), rust_files("src")].concat();
    let tests: String = files.into_iter().map(read).collect();
    let python_files = [
        "guest/test_totals",
        "agents/test_conversations",
        "agents/test_tui",
    ];
    let python_tests = python_files
        .map(|name| read(format!("tests/{name}.py")))
        .concat();
    let page = read("docs/promises.md");

    let is_test_name = |word: &&str| word.matches('_').count() >= 4 && !word.contains([' ', ':']);
    let named: Vec<_> = code_spans(&page).filter(is_test_name).collect();
    assert!(named.len() > 15);
    for name in named {
        let in_rust = tests.contains(&format!("fn {name}("));
        let in_python = python_tests.contains(&format!("def {name}("));
        assert!(in_rust || in_python, "{name}");
    }
}

/// The lines that an auditor has to read in these files: all but their unit tests.
fn lines_to_read(files: Vec<PathBuf>) -> usize {
    let mut count = 0;
    for file in files.iter().filter(|file| !is_test_file(file)) {
        let text = read(file);
        let code = text.split("\n#[cfg(test)]\nmod tests {").next().unwrap();
        count += code.lines().count();
    }
    count
}

#[track_caller]
fn assert_roughly(stated: &str, counted: usize, what: &str) {
    let stated: usize = stated.trim().replace(',', "").parse().unwrap();
    let tolerance = 50.max(counted / 20);
    assert!(
        stated.abs_diff(counted) <= tolerance,
        "{what} has {counted} lines, not {stated}"
    );
}

#[test]
fn the_auditors_path_has_the_length_that_its_page_gives() {
    let page = read("docs/audit.md");
    let table = page
        .lines()
        .skip_while(|line| !line.starts_with("| Step |"))
        .skip(2);

    let mut whole_path = 0;
    let mut totals_checked = 0;
    for row in table.take_while(|line| line.starts_with('|')) {
        let cells: Vec<_> = row.trim_matches('|').split('|').collect();
        let [_, places, .., stated] = cells[..] else {
            panic!("{row}")
        };

        let counted = match places.trim() {
            "The whole path" => {
                totals_checked += 1;
                whole_path
            }
            "The whole crate" => lines_to_read(rust_files("src")),
            _ => {
                let files = code_spans(places).flat_map(|place| rust_files(format!("src/{place}")));
                let step = lines_to_read(files.collect());
                whole_path += step;
                step
            }
        };
        assert_roughly(stated, counted, places);
    }
    assert_eq!(totals_checked, 1);
}
