//! The fields that may follow a body's last chunk (RFC 9112, 7.1.2).

use super::hop::{FRAMING_HEADERS, is_hop_header};
use super::http::{Header, bytes_as_text, is_token};

/// Each character stands for one byte, and none is a control character but the tab.
#[derive(Default)]
pub(crate) struct Trailers(Vec<Header>);

impl Trailers {
    /// A receiver may merge trailers into the head. So a field is dropped if it could change
    /// where a message goes or ends, and so is a line that is no field.
    pub(super) fn add_line(&mut self, line: &[u8]) {
        let line = bytes_as_text(line.trim_ascii_end());
        let Some((name, value)) = line.split_once(':') else {
            return;
        };
        let field = Header::new(name, value.trim_ascii());

        let has_control = line.contains(|each: char| each.is_ascii_control() && each != '\t');
        let steers =
            is_hop_header(&field) || field.is_any(&FRAMING_HEADERS) || field.is_any(&["host"]);
        if is_token(name) && !has_control && !steers {
            self.0.push(field);
        }
    }

    pub(crate) fn fields(&self) -> Vec<&Header> {
        self.0.iter().collect()
    }
}
