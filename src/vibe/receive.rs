//! Reading a request line, within bounds on its size, its time and the memory of all requests.

use crate::call::after;
use crate::host::{Gate, Limits};
use crate::protocol::{ABORTED, INVALID_REQUEST, RpcError, TIMED_OUT};
use crate::stream::{Line, Quota, Share, Timed, read_line, reserve_mapped};
use crate::sys::fd::{Event, Watch, is_ready};
use std::io::{BufRead, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How often a request that waits for its turn looks whether it is still wanted.
const RECHECK_INTERVAL: Duration = Duration::from_millis(200);

/// The memory that large requests share, in bytes.
pub(super) struct LargeRequests(Arc<Quota>);

impl LargeRequests {
    pub(super) fn new(limits: &Limits) -> Self {
        Self(Quota::new(Limits::LARGE_REQUESTS_AT_ONCE * limits.request))
    }
}

/// A request as it came. It is empty if the client sent nothing.
pub(super) struct RequestLine {
    bytes: Vec<u8>,
    /// A large request holds its share of the memory for as long as it lives.
    _share: Option<Share>,
}

impl RequestLine {
    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

/// A connection whose request is still to be read.
pub(super) struct Incoming<'a> {
    pub(super) gate: &'a Gate,
    pub(super) stream: &'a UnixStream,
    /// Set when the server stops.
    pub(super) stop: &'a Event,
    /// When the connection was accepted.
    pub(super) since: Instant,
}

impl Incoming<'_> {
    pub(super) fn read_request(&self, large: &LargeRequests) -> Result<RequestLine, RpcError> {
        let limits = self.gate.limits();
        let timed = Timed::new(self.stream, after(limits.transfer)).until(self.stop);
        let mut reader = BufReader::new(timed);
        let mut bytes = Vec::new();

        let small_limit = Limits::SMALL_REQUEST_BYTES.min(limits.request);
        if self.read_up_to(small_limit, &mut reader, &mut bytes)? != Line::TooLong {
            return Ok(RequestLine {
                bytes,
                _share: None,
            });
        }
        if small_limit == limits.request {
            return Err(self.too_long());
        }

        let mut share = self.wait_for_turn(large)?;
        // The wait was ours, so it does not count against the client.
        reader.get_mut().deadline = after(limits.transfer);

        reserve_mapped(&mut bytes);
        if self.read_up_to(limits.request, &mut reader, &mut bytes)? == Line::TooLong {
            return Err(self.too_long());
        }
        share.shrink_to(bytes.len());
        Ok(RequestLine {
            bytes,
            _share: Some(share),
        })
    }

    fn read_up_to(
        &self,
        max_bytes: usize,
        reader: &mut impl BufRead,
        bytes: &mut Vec<u8>,
    ) -> Result<Line, RpcError> {
        read_line(reader, bytes, max_bytes).map_err(|_| self.interrupted())
    }

    /// Takes room for the largest request allowed, since this one's size is not known yet.
    fn wait_for_turn(&self, large: &LargeRequests) -> Result<Share, RpcError> {
        let LargeRequests(memory) = large;
        while self.is_still_wanted() {
            if let Some(share) = memory.take(self.gate.limits().request, after(RECHECK_INTERVAL)) {
                return Ok(share);
            }
        }

        let message = "timed out behind other large requests";
        Err(RpcError::new(TIMED_OUT, message))
    }

    fn is_still_wanted(&self) -> bool {
        // Of Vibe's requests only a tool call can be large, so a tool's time is the measure.
        let is_overdue = self.since.elapsed() >= self.gate.limits().tool;
        let has_hung_up = is_ready(Watch::closed(Some(self.stream.as_fd())));
        let is_stopping = is_ready(Watch::read(self.stop));

        !(is_overdue || has_hung_up || is_stopping)
    }

    /// A read fails when its time is up, and also when the server stops.
    fn interrupted(&self) -> RpcError {
        if let Some(message) = self.gate.end_message() {
            return RpcError::new(ABORTED, message);
        }

        let seconds = self.gate.limits().transfer.as_secs_f64();
        let message = format!("no whole request line came within {seconds} s");
        RpcError::new(INVALID_REQUEST, message)
    }

    fn too_long(&self) -> RpcError {
        let limit = self.gate.limits().request;
        let message = format!("the request line is longer than the limit of {limit} bytes");
        RpcError::new(INVALID_REQUEST, message)
    }
}
