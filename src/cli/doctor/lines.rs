//! Makes names and lists fit for a line of `doctor`'s.

use crate::cli::printing::inert::shortened;
use crate::cli::printing::output::print;
use crate::cli::printing::wrap::{columns_of, wrap};
use crate::error::Result;
use std::io::stdout;

const MAX_ITEM_CHARS: usize = 300;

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

/// On a terminal, what is too wide goes on in rows that are indented so far.
pub(super) fn print_to_fit(text: &str, indent: usize) -> Result<()> {
    for line in text.split('\n') {
        let words: Vec<_> = line.split(' ').collect();
        print(wrap(&words, indent, columns_of(&stdout())))?;
    }
    Ok(())
}
