//! A reply that may be a company proxy's own page, and so quote the login that we sent it.
//!
//! It is read whole before any of it is passed on. A stream is blanked by holding back what may be
//! the login's start, and a server could use that to try the login out, one byte after another.

use crate::net::blank::Spellings;
use crate::net::body::{Framing, copy_content};
use crate::net::hop::FRAMING_HEADERS;
use crate::net::http::Header;
use crate::net::reply_head::ReplyHead;
use crate::net::searchable::unsearchable_form;
use std::io::{self, BufRead, Cursor, ErrorKind};

const MAX_PAGE_KIB: usize = 256;
/// These would be untrue of the note that stands for a page.
const CONTENT_HEADERS: [&str; 3] = ["content-encoding", "content-range", "content-type"];

/// Returns the body without the login, or a note in its place, and makes `head` fit that.
///
/// Blanking changes the body's length, so the connection's end is what ends it.
pub(super) fn read_blanked(
    head: &mut ReplyHead,
    framing: Framing,
    login: &Spellings,
    from: &mut dyn BufRead,
) -> io::Result<Vec<u8>> {
    let form = unsearchable_form(head).filter(|_| framing != Framing::Length(0));
    head.headers.retain(|each| !each.is_any(&FRAMING_HEADERS));
    if let Some(form) = form {
        return Ok(withhold(head, form));
    }

    let mut page = Cursor::new(vec![0; MAX_PAGE_KIB << 10].into_boxed_slice());
    match copy_content(framing, from, &mut page) {
        Ok(_trailers) => login.blank(&page.get_ref()[..page.position() as usize]),
        Err(error) if error.kind() == ErrorKind::WriteZero => {
            Ok(withhold(head, &format!("over {MAX_PAGE_KIB} KiB")))
        }
        Err(error) => Err(error),
    }
}

/// The status stays, since clients act on it.
fn withhold(head: &mut ReplyHead, form: &str) -> Vec<u8> {
    head.headers.retain(|each| !each.is_any(&CONTENT_HEADERS));
    head.headers.push(Header::new("Content-Type", "text/plain"));

    let note = format!(
        "agent-socket: this page is withheld: it is {form}, \
         so it cannot be searched for the upstream proxy's login\n"
    );
    note.into_bytes()
}
