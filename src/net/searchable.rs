//! Whether a search of a reply's body would find a secret in it.

use super::http::list_items;
use super::reply_head::ReplyHead;

const PARTIAL_CONTENT: u16 = 206;
/// The body is a difference from an earlier one (RFC 3229).
const IM_USED: u16 = 226;
/// How the names of the character sets start that write ASCII as ASCII.
const PLAIN_CHARSETS: [&str; 6] = [
    "utf-8",
    "utf8",
    "us-ascii",
    "ascii",
    "iso-8859-",
    "windows-125",
];

/// What the reply is, if its body could hold a secret in a form that a search would miss.
pub(super) fn unsearchable_form(head: &ReplyHead) -> Option<&'static str> {
    if head.forbids_body() {
        return None;
    }
    let items = |name| list_items(&head.headers, name);

    let content_is_plain = items("content-encoding")
        .iter()
        .all(|name| name.is_empty() || name == "identity");
    let transfer_codings = items("transfer-encoding");
    let transfer_is_plain = transfer_codings.is_empty() || transfer_codings == ["chunked"];
    if !content_is_plain || !transfer_is_plain || head.status == IM_USED {
        return Some("encoded");
    }

    let types = items("content-type");
    let has_ranges = types
        .iter()
        .any(|name| name.starts_with("multipart/byteranges"));
    if head.status == PARTIAL_CONTENT || has_ranges || !items("content-range").is_empty() {
        return Some("a range");
    }

    if !types.iter().all(|name| has_plain_charset(name)) {
        return Some("in a character set that is not based on ASCII");
    }
    None
}

fn has_plain_charset(content_type: &str) -> bool {
    for parameter in content_type.split(';') {
        let Some((name, value)) = parameter.split_once('=') else {
            continue;
        };

        let value = value.trim().trim_matches('"');
        let is_plain = PLAIN_CHARSETS.iter().any(|start| value.starts_with(start));
        if name.trim() == "charset" && !is_plain {
            return false;
        }
    }
    true
}
