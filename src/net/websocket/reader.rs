//! Takes a client's frames apart, and joins their fragments.

use super::frame::{CloseCode, FINAL, LENGTH_IN_EIGHT, LENGTH_IN_TWO, MAX_CONTROL_BYTES, Opcode};
use std::io::Read;

/// In the first byte. Only an extension may set them.
const RESERVED_BITS: u8 = 0x70;
const OPCODE_BITS: u8 = 0x0f;
/// In the second byte.
const MASKED: u8 = 0x80;

#[derive(Debug, PartialEq)]
pub(super) enum Received {
    Text(String),
    Ping(Vec<u8>),
    /// A pong, or a fragment that is not the last.
    Nothing,
}

/// Why nothing more is read.
#[derive(Debug, PartialEq)]
pub(super) enum End {
    /// The input has ended, failed or stalled.
    Lost,
    /// The client is to be told this.
    Close(CloseCode, &'static str),
}

pub(super) struct Reader {
    max_message_bytes: usize,
    /// The message whose last fragment is still to come.
    unfinished: Option<Vec<u8>>,
}

struct Header {
    is_final: bool,
    opcode: Opcode,
    length: u64,
    mask: [u8; 4],
}

impl Reader {
    pub(super) fn new(max_message_bytes: usize) -> Self {
        Self {
            max_message_bytes,
            unfinished: None,
        }
    }

    pub(super) fn read_frame(&mut self, from: &mut impl Read) -> Result<Received, End> {
        let header = Header::read(from)?;

        match (header.opcode, self.unfinished.is_some()) {
            (Opcode::Text, false) | (Opcode::Continuation, true) => self.add(&header, from),
            (Opcode::Text, true) => Err(broken("a message began inside another")),
            (Opcode::Continuation, false) => Err(broken("there is no message to continue")),
            (Opcode::Binary, _) => Err(End::Close(CloseCode::NotText, "messages must be text")),
            (Opcode::Ping, _) => header.read_payload(from).map(Received::Ping),
            (Opcode::Pong, _) => header.read_payload(from).map(|_| Received::Nothing),
            (Opcode::Close, _) => Err(answer_to_close(&header.read_payload(from)?)),
        }
    }

    fn add(&mut self, header: &Header, from: &mut impl Read) -> Result<Received, End> {
        let mut message = self.unfinished.take().unwrap_or_default();
        if header.length > (self.max_message_bytes - message.len()) as u64 {
            return Err(End::Close(CloseCode::TooBig, "the message is too long"));
        }
        message.extend(header.read_payload(from)?);

        if !header.is_final {
            self.unfinished = Some(message);
            return Ok(Received::Nothing);
        }
        // Only now, because a fragment may end inside a character.
        String::from_utf8(message)
            .map(Received::Text)
            .map_err(|_| not_utf8())
    }
}

impl Header {
    fn read(from: &mut impl Read) -> Result<Self, End> {
        let [first, second] = read_array(from)?;
        if first & RESERVED_BITS != 0 {
            return Err(broken("no extension was agreed on"));
        }
        if second & MASKED == 0 {
            return Err(broken("a client's frames must be masked"));
        }
        let opcode = Opcode::decode(first & OPCODE_BITS).ok_or(broken("the opcode is unknown"))?;

        let length = match second & !MASKED {
            LENGTH_IN_TWO => u16::from_be_bytes(read_array(from)?).into(),
            LENGTH_IN_EIGHT => u64::from_be_bytes(read_array(from)?),
            length => length.into(),
        };
        let is_final = first & FINAL != 0;
        if opcode.is_control() && (!is_final || length > MAX_CONTROL_BYTES as u64) {
            return Err(broken("a control frame must be whole and short"));
        }

        Ok(Self {
            is_final,
            opcode,
            length,
            mask: read_array(from)?,
        })
    }

    /// Memory is taken as the bytes come, and not for what the header announces.
    fn read_payload(&self, from: &mut impl Read) -> Result<Vec<u8>, End> {
        let mut payload = Vec::new();
        let read = from.take(self.length).read_to_end(&mut payload);
        if read.is_err() || payload.len() as u64 != self.length {
            return Err(End::Lost);
        }

        for (byte, mask) in payload.iter_mut().zip(self.mask.iter().cycle()) {
            *byte ^= mask;
        }
        Ok(payload)
    }
}

/// The payload is empty, or a code and a reason.
fn answer_to_close(payload: &[u8]) -> End {
    let is_for_the_wire = |code| matches!(code, 1000..=1003 | 1007..=1014 | 3000..=4999);

    match payload.split_first_chunk() {
        None if !payload.is_empty() => broken("the close code is cut short"),
        Some((code, _)) if !is_for_the_wire(u16::from_be_bytes(*code)) => {
            broken("the close code is unknown")
        }
        Some((_, reason)) if str::from_utf8(reason).is_err() => not_utf8(),
        _ => End::Close(CloseCode::Normal, ""),
    }
}

fn read_array<const N: usize>(from: &mut impl Read) -> Result<[u8; N], End> {
    let mut bytes = [0; N];
    from.read_exact(&mut bytes).map_err(|_| End::Lost)?;
    Ok(bytes)
}

fn broken(reason: &'static str) -> End {
    End::Close(CloseCode::ProtocolError, reason)
}

fn not_utf8() -> End {
    End::Close(CloseCode::NotUtf8, "text must be UTF-8")
}
