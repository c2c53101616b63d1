//! Sends the upstream's reply on to the agent as it comes, without the key.

use crate::net::blank::{Blanker, Spellings};
use crate::net::body::{BodyWriter, Framing, copy_content};
use crate::net::hop::{FRAMING_HEADERS, end_to_end};
use crate::net::http::{Head, Header, head_bytes};
use crate::net::reply_head::ReplyHead;
use crate::net::searchable::unsearchable_form;
use std::io::{self, BufRead, Write};

/// A reply whose body can be searched for the key. That body has not been read.
pub(super) struct CheckedReply {
    head: ReplyHead,
    framing: Framing,
}

impl CheckedReply {
    pub(super) fn read(from: &mut dyn BufRead, request: &Head) -> io::Result<Self> {
        let mut head = ReplyHead::read(from)?;
        while head.is_interim() {
            head.refuse_switch()?;
            head = ReplyHead::read(from)?;
        }

        if let Some(form) = unsearchable_form(&head) {
            let cause = format!("its reply is {form}, so it cannot be searched for the key");
            return Err(io::Error::other(cause));
        }

        let framing = head.framing(&request.method)?;
        Ok(Self { head, framing })
    }

    pub(super) fn status(&self) -> u16 {
        self.head.status
    }

    pub(super) fn send(
        &self,
        request: &Head,
        key: &Spellings,
        from: &mut dyn BufRead,
        mut agent: impl Write,
    ) -> io::Result<()> {
        // Blanking the key changes the body's length, so that cannot be given ahead.
        let onward_framing = if request.is_http_1_0() || self.head.forbids_body() {
            Framing::UntilClose
        } else {
            Framing::Chunked
        };
        agent.write_all(&key.blank(&self.head_for_agent(onward_framing))?)?;

        let mut body = Blanker::new(key, BodyWriter::new(onward_framing, agent));
        copy_content(self.framing, from, &mut body)?;
        // No model's API has trailers, and one could hold the key.
        body.finish()?.finish(&[])
    }

    fn head_for_agent(&self, onward_framing: Framing) -> Vec<u8> {
        let chunked = Header::new("Transfer-Encoding", "chunked");
        let close = Header::new("Connection", "close");

        let mut headers = end_to_end(&self.head.headers);
        headers.retain(|header| !header.is_any(&FRAMING_HEADERS) && !header.is_any(&["trailer"]));
        if onward_framing == Framing::Chunked {
            headers.push(&chunked);
        }
        headers.push(&close);

        head_bytes(&format!("HTTP/1.1 {} ", self.head.status), &headers)
    }
}
