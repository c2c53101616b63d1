//! The table of options, held against the help, the parser and the manual.

use super::*;
use crate::cli::syntax::TIERS;
use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs");

/// Those of other programs, and the two that the parser knows by itself.
const NOT_IN_THE_TABLE: [&str; 8] = [
    "--agent-socket",
    "--auto-approve",
    "--agent",
    "--output-dir",
    "--smart-approve",
    "--yolo",
    "--help",
    "--version",
];

fn pages() -> Vec<String> {
    let mut pages: Vec<_> = syntaxes().into_iter().map(help::page).collect();
    pages.push(overview());
    pages
}

fn split_by_sh(line: &str) -> Vec<OsString> {
    let script = format!("printf '%s\\n' {line}");
    let output = Command::new("sh").args(["-c", &script]).output().unwrap();
    assert!(output.status.success(), "{line}");

    let words = String::from_utf8(output.stdout).unwrap();
    words.lines().map(OsString::from).collect()
}

fn options_in(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    let is_option = |word: &&str| word.starts_with('-') && word.ends_with(char::is_alphabetic);
    words.filter(is_option).collect()
}

fn options_in_table() -> BTreeSet<&'static str> {
    let flags = syntaxes().into_iter().flat_map(Syntax::flags);
    flags.map(|flag| flag.name).collect()
}

#[test]
fn no_line_of_the_help_is_over_80_columns() {
    for line in pages().iter().flat_map(|page| page.lines()) {
        assert!(line.is_ascii() && line.len() <= 80, "{line}");
        assert_eq!(line, line.trim_end());
    }
}

#[test]
fn a_long_meaning_goes_on_in_its_column() {
    let page = help::page(&Syntax {
        flag_groups: syntax::LOG.flag_groups,
        operands: syntax::STAGE.operands,
        ..syntax::LOG
    });

    let rows = "
  --json                  Print every record as it is stored, or the summary as
                          JSON [for list, changes, apply, undo]
";
    assert!(page.contains(rows), "{page}");
}

#[test]
fn each_page_has_an_example_that_parses() {
    for page in pages() {
        let (_, example) = page.split_once("Example:\n  agent-socket ").expect(&page);
        let mut words = split_by_sh(example.lines().next().unwrap()).into_iter();
        let name = words.next().unwrap();
        let syntax = Subcommand::find(name.to_str().unwrap()).unwrap().syntax;

        let Parsed::Run(args) = Args::parse(syntax, words).unwrap() else {
            panic!("it asks for help: {example}");
        };
        if !syntax.actions().is_empty() {
            args.action().unwrap();
        }
    }
}

#[test]
fn every_option_of_the_table_is_in_the_manual() {
    let mut manual = String::new();
    for entry in fs::read_dir(DOCS).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "md") {
            manual += &fs::read_to_string(path).unwrap();
        }
    }

    let missing = &options_in_table() - &options_in(&manual);
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
#[cfg(all(feature = "codex", feature = "acp"))]
fn every_option_of_the_commands_page_is_in_the_table() {
    let page = fs::read_to_string(format!("{DOCS}/command.md")).unwrap();
    let mut named = options_in(&page);
    assert!(named.contains("--workspace"));

    named.retain(|option| !NOT_IN_THE_TABLE.contains(option));
    let unknown = &named - &options_in_table();
    assert!(unknown.is_empty(), "{unknown:?}");
}

#[test]
fn a_table_names_only_flags_that_it_has_and_has_each_once() {
    for syntax in syntaxes() {
        let flags: BTreeSet<_> = syntax.flags().iter().map(|flag| flag.name).collect();
        assert_eq!(flags.len(), syntax.flags().len(), "{}", syntax.name);

        let of_actions = syntax.actions().into_iter().flat_map(|action| action.flags);
        for name in of_actions.chain(syntax.refused).chain(syntax.unlisted) {
            assert!(flags.contains(name), "{} {name}", syntax.name);
        }
    }
}

#[test]
fn the_tiers_that_are_offered_are_the_configs() {
    let set = |tier: &str| crate::Config::default().set("isolation", tier.into());

    assert!(TIERS.into_iter().all(|tier| set(tier).is_ok()));
    assert!(set("some").is_err());
}
