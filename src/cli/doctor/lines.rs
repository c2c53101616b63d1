//! Makes names and lists fit for a line of `doctor`'s.

use crate::cli::inert::shortened;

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
