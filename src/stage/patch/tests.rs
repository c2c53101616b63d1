use super::compare::compare_within;
use super::edit::{Edit, Effort, LineId};
use super::hunks::{lines_of, write_hunks};
use super::large::write_one_hunk;
use super::myers;
use super::slide::slide;
use super::source::Source;
use proptest::collection::vec;
use proptest::prelude::*;
use std::io::Write;

/// Few different lines, so that many repeat. The last may lack its line break.
const TEXT: &str = "(( ?[ab}]|[c-m]|\r)?\n){0,40}[ab]?";

fn hunks(old: &str, new: &str) -> String {
    let mut out = Vec::new();
    write_hunks(old.as_bytes(), new.as_bytes(), &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

fn source(text: &str) -> Source {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    Source::new(file).unwrap()
}

fn streamed_hunk(old: &str, new: &str) -> String {
    let mut out = Vec::new();
    write_one_hunk(&source(old), &source(new), &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// The lines before a range of a hunk's header, and those in it.
fn parse_range(word: &str) -> (usize, usize) {
    let (start, count) = word[1..].split_once(',').unwrap_or((&word[1..], "1"));
    let count = count.parse().unwrap();
    let start: usize = start.parse().unwrap();
    (start - usize::from(count > 0), count)
}

/// Applies hunks, and tolerates no wrong number, no wrong line and no missing context.
fn patched(old: &str, hunks: &str) -> String {
    let old: Vec<_> = old.split_inclusive('\n').collect();
    let mut new = Vec::new();
    let mut used = 0;

    let mut lines = hunks.split_inclusive('\n').peekable();
    while let Some(header) = lines.next() {
        let words: Vec<_> = header.split(' ').collect();
        let (old_start, old_count) = parse_range(words[1]);
        let (new_start, new_count) = parse_range(words[2]);
        new.extend(&old[used..old_start]);
        used = old_start;
        assert_eq!(new.len(), new_start);

        let mut marks = String::new();
        while let Some(mut line) = lines.next_if(|line| !line.starts_with('@')) {
            if lines.next_if(|line| line.starts_with('\\')).is_some() {
                line = &line[..line.len() - 1];
            }
            let (mark, text) = line.split_at(1);
            marks.push_str(mark);
            if mark != "+" {
                assert_eq!(old[used], text);
                used += 1;
            }
            if mark != "-" {
                new.push(text);
            }
        }

        assert_eq!(used, old_start + old_count);
        assert_eq!(new.len(), new_start + new_count);
        assert!(marks.starts_with("   ") || old_start == 0);
        assert!(marks.ends_with("   ") || used == old.len());
    }
    new.extend(&old[used..]);
    new.concat()
}

fn edited(old: &[&[u8]], new: &[&[u8]], edits: &[Edit]) -> Vec<u8> {
    let mut lines = old.to_vec();
    for edit in edits.iter().rev() {
        lines.splice(edit.old.clone(), new[edit.new.clone()].iter().copied());
    }
    lines.concat()
}

fn longest_common_subsequence(old: &[LineId], new: &[LineId]) -> usize {
    let mut row = vec![0; new.len() + 1];
    for one in old {
        let above = row.clone();
        for (index, other) in new.iter().enumerate() {
            let diagonal = above[index] + usize::from(one == other);
            row[index + 1] = diagonal.max(row[index]).max(above[index + 1]);
        }
    }
    row[new.len()]
}

/// Two texts that share some parts.
fn related_texts() -> impl Strategy<Value = (String, String)> {
    let short = || prop::string::string_regex("([ab}]?\n){0,3}a?").unwrap();
    vec((TEXT, short(), short()), 0..4).prop_map(|parts| {
        let old = parts.iter().map(|(both, old, _)| format!("{old}{both}"));
        let new = parts.iter().map(|(both, _, new)| format!("{new}{both}"));
        (old.collect(), new.collect())
    })
}

fn texts() -> impl Strategy<Value = (String, String)> {
    prop_oneof![related_texts(), (TEXT, TEXT)]
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_hunks_give_the_new_text((old, new) in texts()) {
        prop_assert_eq!(patched(&old, &hunks(&old, &new)), new);
    }

    #[test]
    fn the_streamed_hunk_gives_the_new_text((old, new) in texts()) {
        prop_assert_eq!(patched(&old, &streamed_hunk(&old, &new)), new);
    }

    #[test]
    fn the_edits_are_right_whenever_the_effort_runs_out((old, new) in texts(), steps in 0..400usize) {
        let old_lines: Vec<_> = lines_of(old.as_bytes()).collect();
        let new_lines: Vec<_> = lines_of(new.as_bytes()).collect();

        let edits = compare_within(&old_lines, &new_lines, Effort(steps));
        let edits = slide(edits, &old_lines, &new_lines);
        prop_assert_eq!(edited(&old_lines, &new_lines, &edits), new.as_bytes());
    }

    #[test]
    fn within_its_bound_myers_keeps_the_most_lines(old in vec(0..4u32, 0..30), new in vec(0..4u32, 0..30)) {
        let matches = myers::matches(&old, &new, &mut Effort(usize::MAX));
        let kept: usize = matches.iter().map(|one| one.length).sum();
        prop_assert_eq!(kept, longest_common_subsequence(&old, &new));
    }
}

#[test]
fn an_added_function_is_shown_whole() {
    let first = "#[test]\nfn a() {\n    run();\n}\n\n";
    let added = "#[test]\nfn b() {\n    run();\n}\n\n";
    let last = "#[test]\nfn c() {\n    run();\n}\n";

    let found = hunks(&[first, last].concat(), &[first, added, last].concat());
    let expected = "@@ -3,6 +3,11 @@ fn a() {\n     run();\n }\n \n\
                    +#[test]\n+fn b() {\n+    run();\n+}\n+\n #[test]\n fn c() {\n     run();\n";
    assert_eq!(found, expected);
}

#[test]
fn edits_share_a_hunk_only_if_their_context_touches() {
    let count_with_gap = |lines| {
        let gap = "same\n".repeat(lines);
        let found = hunks(&format!("a\n{gap}b\n"), &format!("c\n{gap}d\n"));
        found.matches("@@ -").count()
    };
    assert_eq!(count_with_gap(6), 1);
    assert_eq!(count_with_gap(7), 2);
}

#[test]
fn thousands_of_edits_among_repeated_lines_stay_small() {
    let line = |index: usize| format!("{}\n", index * index % 101);
    let old: String = (0..30_000).map(line).collect();
    let kept = (0..30_000).filter(|index| index % 10 != 0);
    let new: String = kept.map(line).collect();

    let found = hunks(&old, &new);
    assert_eq!(patched(&old, &found), new);
    assert!(found.matches("\n-").count() < 3_300);
}

#[test]
fn the_streamed_hunk_leaves_out_the_equal_ends() {
    let found = streamed_hunk("1\n2\n3\n4\n5\n6\n7\n8\n", "1\n2\n3\n4\nnew\n5\n6\n7\n8\n");
    assert_eq!(found, "@@ -2,6 +2,7 @@\n 2\n 3\n 4\n+new\n 5\n 6\n 7\n");
}

#[test]
fn a_file_that_shrinks_meanwhile_is_an_error() {
    let mut shrunk = source("one\n");
    shrunk.size += 1;

    let error = write_one_hunk(&source("two\n"), &shrunk, &mut Vec::new()).unwrap_err();
    assert!(error.to_string().contains("just changed"));
}
