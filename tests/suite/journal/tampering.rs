//! Whatever is done to a record, `verify` names its line.

use super::support::{KEY, tools_only, write_run};
use crate::common::Place;
use agent_socket::{ErrorKind, Records};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde_json::json;
use std::fs;

type Lines = Vec<Vec<u8>>;

#[derive(Clone, Debug)]
enum Change {
    /// Turns one byte of the line into another.
    Edit {
        at: Index,
        flipped_bits: u8,
    },
    Drop,
    /// With a later line.
    Swap {
        with: Index,
    },
    /// Cuts the line short.
    Tear {
        at: Index,
    },
    /// Puts a copy of another line before it.
    Insert {
        copy_of: Index,
    },
}

fn any_change() -> impl Strategy<Value = Change> {
    prop_oneof![
        3 => (any::<Index>(), 1..=u8::MAX)
            .prop_map(|(at, flipped_bits)| Change::Edit { at, flipped_bits }),
        1 => Just(Change::Drop),
        1 => any::<Index>().prop_map(|with| Change::Swap { with }),
        1 => any::<Index>().prop_map(|at| Change::Tear { at }),
        1 => any::<Index>().prop_map(|copy_of| Change::Insert { copy_of }),
    ]
}

impl Change {
    /// Changes the line with this index, which is not the last. Lines have no newline here.
    fn apply(&self, lines: &mut Lines, index: usize) {
        let length = lines[index].len();
        let later = &lines[index + 1..];
        match self {
            Self::Edit { at, flipped_bits } => lines[index][at.index(length)] ^= flipped_bits,
            Self::Drop => drop(lines.remove(index)),
            Self::Swap { with } => {
                let other = index + 1 + with.index(later.len());
                lines.swap(index, other);
            }
            Self::Tear { at } => lines[index].truncate(at.index(length)),
            Self::Insert { copy_of } => {
                let copy = copy_of.get(later).clone();
                lines.insert(index, copy);
            }
        }
    }
}

/// Two runs with calls and notes, and the head after them.
fn journal(key: Option<&[u8]>) -> (Lines, String) {
    let place = Place::new();
    let host = || match key {
        Some(key) => tools_only().journal_key(key.into()),
        None => tools_only(),
    };

    let server = place.embed_only(host().journal_contents(true));
    for number in 0..3 {
        server.tool("t.echo", json!({"é": number})).unwrap();
    }
    drop(server);
    let head = write_run(&place, host(), &["one", "two"]);

    let bytes = fs::read(place.path("journal")).unwrap();
    let lines = bytes.trim_ascii_end().split(|&byte| byte == b'\n');
    (lines.map(Vec::from).collect(), head)
}

fn file_of(lines: &Lines) -> Vec<u8> {
    [lines.join(&b'\n'), vec![b'\n']].concat()
}

fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..Default::default()
    }
}

#[test]
fn each_edit_drop_swap_and_tear_is_reported_with_its_line() {
    for key in [None, Some(KEY.as_slice())] {
        let (whole, head) = journal(key);
        let verify = |lines: &Lines| Records::new(file_of(lines).as_slice()).verify(key, None);
        assert_eq!(verify(&whole), Ok(head));

        proptest!(seeded(), |(index in 0..whole.len() - 1, change in any_change())| {
            let mut lines = whole.clone();
            change.apply(&mut lines, index);

            let error = verify(&lines).unwrap_err();
            prop_assert_eq!(error.kind(), ErrorKind::Altered);
            let line = format!("line {} ", index + 1);
            prop_assert!(error.to_string().contains(&line), "{}", error);
        });
    }
}

/// No later link covers the last line, so a change to it may look like a crash.
#[test]
fn no_change_to_the_last_record_gets_past_the_anchor() {
    let (lines, head) = journal(None);
    let whole = file_of(&lines);
    let verify = |file: &[u8]| Records::new(file).verify(None, Some(&head));
    assert_eq!(verify(&whole).unwrap(), head);

    let last_line = whole.len() - 1 - lines.last().unwrap().len()..whole.len() - 1;
    for at in last_line {
        assert_eq!(verify(&whole[..at]).unwrap_err().kind(), ErrorKind::Altered);

        let mut edited = whole.clone();
        edited[at] ^= 1;
        assert_eq!(verify(&edited).unwrap_err().kind(), ErrorKind::Altered);
    }
}
