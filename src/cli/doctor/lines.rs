//! The layout of what `doctor` prints.

use crate::cli::inert::shortened;
use crate::cli::output::print;
use crate::error::Result;
use std::fmt::Display;

const MAX_ITEM_CHARS: usize = 300;

pub(super) fn print_finding(topic: &str, finding: impl Display) -> Result<()> {
    print(format_args!("{topic:16}{finding}"))
}

/// A path, a name or a command's output, made safe to print.
pub(super) fn item(text: &str) -> String {
    shortened(text, MAX_ITEM_CHARS)
}

pub(super) fn list(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let items: Vec<String> = texts.into_iter().map(|text| item(text.as_ref())).collect();
    if items.is_empty() {
        return "nothing".into();
    }
    items.join(" ")
}
