//! What must hold for any bytes from a WebSocket's client. The fuzzer and a property test share it.

use super::frame::{CloseCode, MAX_CONTROL_BYTES};
use super::handshake;
use super::reader::{End, Reader, Received};

const MAX_MESSAGE_BYTES: usize = 300;

/// As a handshake, as frames, and as the text of a message.
pub fn websocket(input: &[u8]) {
    if let Ok(response) = handshake::accept(&mut &*input) {
        // Nothing of the request is repeated, and no extension is taken.
        assert_eq!(response.len(), 129, "{response}");
    }

    let (received, end) = read_all(input);
    for one in received {
        match one {
            Received::Text(text) => assert!(text.len() <= MAX_MESSAGE_BYTES),
            Received::Ping(payload) => assert!(payload.len() <= MAX_CONTROL_BYTES),
            Received::Nothing => {}
        }
    }
    if let End::Close(_, reason) = end {
        assert!(size_of::<u16>() + reason.len() <= MAX_CONTROL_BYTES);
    }

    survives_any_cut(input);
}

/// The first byte says how long the fragments are. A ping comes after each.
fn survives_any_cut(input: &[u8]) {
    let Some((size, message)) = input.split_first() else {
        return;
    };
    let mut wire = client_frame(0x01, b"");
    for fragment in message.chunks(usize::from(*size) + 1) {
        wire.extend(client_frame(0x00, fragment));
        wire.extend(client_frame(0x89, b"ping"));
    }
    wire.extend(client_frame(0x80, b""));

    let (mut received, end) = read_all(&wire);
    match str::from_utf8(message) {
        _ if message.len() > MAX_MESSAGE_BYTES => {
            assert!(matches!(end, End::Close(CloseCode::TooBig, _)));
        }
        Ok(text) => assert_eq!(received.pop(), Some(Received::Text(text.into()))),
        Err(_) => assert!(matches!(end, End::Close(CloseCode::NotUtf8, _))),
    }
    assert!(!received.iter().any(|one| matches!(one, Received::Text(_))));
}

pub(super) fn read_all(mut wire: &[u8]) -> (Vec<Received>, End) {
    let mut reader = Reader::new(MAX_MESSAGE_BYTES);
    let mut received = Vec::new();
    loop {
        match reader.read_frame(&mut wire) {
            Ok(one) => received.push(one),
            Err(end) => return (received, end),
        }
    }
}

pub(super) fn client_frame(first_byte: u8, payload: &[u8]) -> Vec<u8> {
    let mask = [0x37, 0xfa, 0x21, 0x3d];
    let mut frame = vec![first_byte];
    if payload.len() < 126 {
        frame.push(0x80 | payload.len() as u8);
    } else {
        frame.push(0x80 | 126);
        frame.extend((payload.len() as u16).to_be_bytes());
    }

    frame.extend(mask);
    frame.extend(payload.iter().zip(mask.iter().cycle()).map(|(a, b)| a ^ b));
    frame
}
