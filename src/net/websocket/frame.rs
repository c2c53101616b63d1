//! What the reader and the outbox both know of a frame.

/// In the first byte: this frame ends its message.
pub(super) const FINAL: u8 = 0x80;
/// In the second byte, these stand for a length in the next two or eight bytes.
pub(super) const LENGTH_IN_TWO: u8 = 126;
pub(super) const LENGTH_IN_EIGHT: u8 = 127;
pub(super) const MAX_CONTROL_BYTES: usize = 125;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Opcode {
    Continuation = 0,
    Text = 1,
    Binary = 2,
    Close = 8,
    Ping = 9,
    Pong = 10,
}

impl Opcode {
    pub(super) fn decode(bits: u8) -> Option<Self> {
        use Opcode::*;
        [Continuation, Text, Binary, Close, Ping, Pong]
            .into_iter()
            .find(|opcode| *opcode as u8 == bits)
    }

    pub(super) fn is_control(self) -> bool {
        matches!(self, Self::Close | Self::Ping | Self::Pong)
    }
}

/// Why we close a connection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum CloseCode {
    Normal = 1000,
    GoingAway = 1001,
    ProtocolError = 1002,
    NotText = 1003,
    NotUtf8 = 1007,
    TooBig = 1009,
}

/// A whole message in one frame. A server's frames have no mask.
pub(super) fn encode(opcode: Opcode, payload: &[u8]) -> Vec<u8> {
    let mut frame = vec![FINAL | opcode as u8];

    if payload.len() < usize::from(LENGTH_IN_TWO) {
        frame.push(payload.len() as u8);
    } else if let Ok(length) = u16::try_from(payload.len()) {
        frame.push(LENGTH_IN_TWO);
        frame.extend(length.to_be_bytes());
    } else {
        frame.push(LENGTH_IN_EIGHT);
        frame.extend((payload.len() as u64).to_be_bytes());
    }

    frame.extend(payload);
    frame
}
