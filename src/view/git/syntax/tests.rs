//! The parser, against the real git.

use super::*;
use crate::view::sample::Sample;
use proptest::prelude::*;
use proptest::sample::select;
use std::path::{Path, PathBuf};
use std::process::Command;

const HEADERS: &[&[u8]] = &[
    b"[core]",
    b"[CoRe]\n",
    b"[a.B]\r\n",
    b"[a \"B.c\"]\n",
    b"[a\t \"\\\"\\\\\\x]\xff\"] ",
    b"[ \"\"]\n",
    b"[core \"hookspath\0\"]\n",
    b"# [a]\\\n",
    b"",
];
const KEYS: &[&[u8]] = &[b"a=", b"\tHooks-Path2 \t= ", b"b =", b"c\nd="];
const VALUE_PARTS: &[&[u8]] = &[
    b"a",
    b"B",
    b" ",
    b"\t",
    b"\r",
    b"\"\"",
    b"\" #;\t\"",
    b"\\\n",
    b"\\\r\n",
    b"\\t",
    b"\\n",
    b"\\b",
    b"\\\\",
    b"\\\"",
    b"#",
    b";",
    b"=",
    b"\xff",
    b"\0",
    b"\x0b",
    b"\x0c",
    b"[a]",
];
/// One of these is put anywhere in the text, which often breaks it.
const NOISE: &[&[u8]] = &[
    b"", b"", b"", b"", b"\"", b"\\", b"\n", b"\r", b"[", b"]", b" ", b".", b"_", b"1", b"\xef",
];

fn entry() -> impl Strategy<Value = Vec<u8>> {
    let value = prop::collection::vec(select(VALUE_PARTS), 0..7);
    (select(HEADERS), select(KEYS), value)
        .prop_map(|(header, key, value)| [header, key, &value.concat(), b"\n"].concat())
}

fn config_text() -> impl Strategy<Value = Vec<u8>> {
    let start = select(&[b"", BYTE_ORDER_MARK][..]);
    let entries = prop::collection::vec(entry(), 0..5);
    let place = any::<prop::sample::Index>();

    (start, entries, select(NOISE), place, 0..3_usize).prop_map(
        |(start, entries, noise, place, cut)| {
            let mut text = [start, &entries.concat()].concat();
            text.truncate(text.len().saturating_sub(cut));
            let (before, after) = text.split_at(place.index(text.len() + 1));
            [before, noise, after].concat()
        },
    )
}

/// Each git on the path, since versions differ.
fn gits() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap();
    let candidates = std::env::split_paths(&path).map(|folder| folder.join("git"));
    let mut gits: Vec<_> = candidates.flat_map(|git| git.canonicalize()).collect();
    gits.sort();
    gits.dedup();

    assert!(!gits.is_empty(), "this test needs git");
    gits
}

/// `None` if git refuses the text.
fn listed_by(git: &Path, text: &[u8]) -> Option<Vec<u8>> {
    let sample = Sample::new();
    std::fs::write(sample.path("config"), text).unwrap();

    let output = Command::new(git)
        .args(["config", "--file", "config", "--list", "-z"])
        .current_dir(sample.path(""))
        .env_clear()
        .output()
        .unwrap();
    output.status.success().then_some(output.stdout)
}

fn listed_by_us(text: &[u8], blanks: Blanks) -> Option<Vec<u8>> {
    let parsed = parse(text, blanks);
    let mut list = Vec::new();
    for setting in parsed.settings {
        list.extend(setting.key);
        if let Some(value) = setting.value {
            list.push(b'\n');
            list.extend(value);
        }
        list.push(0);
    }
    parsed.fault.is_none().then_some(list)
}

#[test]
fn a_config_is_read_as_git_reads_it() {
    for git in gits() {
        let keeps_tabs = listed_by(&git, b"[a]b=c\td").unwrap().contains(&b'\t');
        let blanks = if keeps_tabs {
            Blanks::Kept
        } else {
            Blanks::MadeSpaces
        };

        proptest!(crate::seeded(), |(text in config_text())| {
            let shown = text.escape_ascii();
            prop_assert_eq!(listed_by_us(&text, blanks), listed_by(&git, &text), "{}", shown);
        });
    }
}

#[test]
fn a_fault_names_its_line_and_keeps_what_came_before() {
    let parsed = parse(b"[a]\nb\n\nc = \"d\ne", Blanks::Kept);

    assert_eq!(parsed.fault, Some(Fault::BadLine(4)));
    assert_eq!(parsed.settings.len(), 1);
}

#[test]
fn a_long_header_cannot_be_multiplied_without_bound() {
    let text = format!("[{}]\n{}", "a".repeat(1 << 16), "b\n".repeat(1 << 16));

    let parsed = parse(text.as_bytes(), Blanks::Kept);
    assert_eq!(parsed.fault, Some(Fault::KeysTooLong));
}
