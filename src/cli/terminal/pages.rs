//! Shows a question a screen at a time, so that none of it scrolls away unseen.

use super::question;
use crate::cli::printing::colour::{BOLD, RESET, wants_colour};
use crate::cli::printing::gutter::{Gutter, Layout};
use crate::cli::printing::inert::field;
use crate::sys::tty;
use serde_json::Value;
use std::fs::File;
use std::ops::Range;

/// The columns and rows of a terminal that does not know its own.
const USUAL_SIZE: (usize, usize) = (80, 24);
/// The rows of a screen that are kept for the heading, the notes and the prompt.
const OWN_ROWS: usize = 7;
const MIN_PAGE_ROWS: usize = 6;

pub(super) struct Pages<'a> {
    call: &'a Value,
    layout: Layout,
    page_rows: usize,
    /// The rows between the start and the end that have not been shown.
    unseen: Range<usize>,
}

impl<'a> Pages<'a> {
    pub(super) fn of(call: &'a Value, terminal: &File) -> Self {
        let (columns, screen_rows) = tty::size(terminal).unwrap_or(USUAL_SIZE);
        let layout = Layout {
            columns,
            has_colour: wants_colour(),
        };

        let mut rows = 0;
        question::show(call, &mut Gutter::new(layout, &mut |_| rows += 1));
        Self {
            call,
            layout,
            page_rows: screen_rows.saturating_sub(OWN_ROWS).max(MIN_PAGE_ROWS),
            unseen: 0..rows,
        }
    }

    /// All of it, or else its start and its end.
    pub(super) fn first(&mut self) -> String {
        let [id, op] = ["id", "op"].map(|key| field(&self.call[key], usize::MAX));
        let heading = self.bold(&format!("The agent asks (#{id}): {op}"));

        let all = std::mem::take(&mut self.unseen);
        if all.len() <= self.page_rows {
            return format!("\n{heading}\n{}", self.rows(all));
        }

        let end_rows = self.page_rows / 3;
        self.unseen = self.page_rows - end_rows..all.end - end_rows;
        let start = self.rows(0..self.unseen.start);
        let gap = self.bold(&format!(
            "           ({} rows are left out here)",
            self.unseen.len()
        ));
        let end = self.rows(self.unseen.end..all.end);
        format!("\n{heading}\n{start}{gap}\n{end}")
    }

    pub(super) fn next(&mut self) -> String {
        let start = self.unseen.start;
        self.unseen.start = self.unseen.end.min(start + self.page_rows);
        self.rows(start..self.unseen.start)
    }

    fn rows(&self, wanted: Range<usize>) -> String {
        let mut text = String::new();
        let mut number = 0;
        let mut keep_if_wanted = |row: &str| {
            if wanted.contains(&number) {
                text.push_str(row);
                text.push('\n');
            }
            number += 1;
        };
        question::show(
            self.call,
            &mut Gutter::new(self.layout, &mut keep_if_wanted),
        );
        text
    }

    pub(super) fn prompt(&self) -> String {
        let mut prompt = String::new();
        if self.has_more() {
            let warning = format!(
                "You have not seen {} of its rows. m shows more.",
                self.unseen.len()
            );
            prompt = self.bold(&warning) + "\n";
        }

        prompt.push_str(if self.is_about_network() {
            "y: yes   n REASON: no   Either lasts until the run ends."
        } else if self.is_repeatable() {
            "y: yes   n REASON: no   a: yes to this same action until the run ends"
        } else {
            "y: yes   n REASON: no"
        });
        prompt + "\nAllow it? [y/N] "
    }

    pub(super) fn has_more(&self) -> bool {
        !self.unseen.is_empty()
    }

    pub(super) fn is_repeatable(&self) -> bool {
        self.call["question"]["repeatable"] == true
    }

    pub(super) fn is_about_network(&self) -> bool {
        self.call["op"] == "network"
    }

    fn bold(&self, text: &str) -> String {
        if self.layout.has_colour {
            return format!("{BOLD}{text}{RESET}");
        }
        text.into()
    }
}
