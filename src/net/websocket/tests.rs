use super::checks::{client_frame, read_all, websocket};
use super::frame::{CloseCode, Opcode, encode};
use super::handshake::accept;
use super::outbox::Outbox;
use super::reader::{End, Received};
use super::sha1::sha1;
use crate::net::refusal::Refusal;
use proptest::collection::vec;
use proptest::prelude::*;
use std::io::Read;
use std::os::unix::net::UnixStream;

/// That of RFC 6455, section 1.2, with an offer of compression.
const REQUEST: &str = "GET /chat HTTP/1.1\r\nHost: server.example.com\r\nUpgrade: websocket\r\n\
    Connection: keep-alive, Upgrade\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\
    Sec-WebSocket-Extensions: permessage-deflate\r\nSec-WebSocket-Version: 13\r\n\r\n";

#[test]
fn sha1_gives_the_digests_of_rfc_3174() {
    let two_blocks = "abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq";
    for (part, times, expected) in [
        ("abc", 1, "a9993e364706816aba3e25717850c26c9cd0d89d"),
        (two_blocks, 1, "84983e441c3bd26ebaae4aa1f95129e5e54670f1"),
        ("a", 1_000_000, "34aa973cd4c4daa4f61eeb2bdbad27316534016f"),
        ("01234567", 80, "dea356a2cddd90c7a7ecedc5ebb563934f460452"),
    ] {
        let digest = sha1(part.repeat(times).as_bytes());
        let hex: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(hex, expected);
    }
}

#[test]
fn the_handshake_of_rfc_6455_is_accepted_without_compression() {
    let response = accept(&mut REQUEST.as_bytes()).unwrap();
    assert!(response.contains("Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"));
    assert!(!response.contains("deflate"));
    websocket(REQUEST.as_bytes());
}

#[test]
fn any_other_request_is_refused_with_the_reason() {
    for (good, bad, reason) in [
        ("GET", "PUT", "this socket speaks only WebSocket"),
        ("/1.1", "/1.0", "this socket speaks only WebSocket"),
        (", Upgrade", "", "this socket speaks only WebSocket"),
        ("websocket", "h2c", "this socket speaks only WebSocket"),
        (": 13", ": 8", "the WebSocket version must be 13"),
        ("ZQ==", "", "the key must be 16 bytes in base64"),
    ] {
        let refused = accept(&mut REQUEST.replace(good, bad).as_bytes());
        assert_eq!(refused, Err(Refusal::bad_request(reason)));
    }
}

#[test]
fn the_frames_of_rfc_6455_are_read_and_written() {
    let masked_hello = b"\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58";
    assert_eq!(read_all(masked_hello).0, [Received::Text("Hello".into())]);
    for length in 0..masked_hello.len() {
        assert_eq!(read_all(&masked_hello[..length]), (vec![], End::Lost));
    }

    assert_eq!(encode(Opcode::Text, b"Hello"), b"\x81\x05Hello");
    assert!(encode(Opcode::Binary, &[0; 256]).starts_with(b"\x82\x7e\x01\x00"));
    assert!(encode(Opcode::Binary, &[0; 65_536]).starts_with(b"\x82\x7f\0\0\0\0\0\x01\0\0"));
}

#[test]
fn a_frame_that_breaks_a_rule_ends_the_connection_with_the_reason() {
    let nested = [client_frame(0x01, b"a"), client_frame(0x81, b"b")].concat();
    let endless = [&[0x81, 0xff][..], &[0xff; 12]].concat();

    for (wire, code, reason) in [
        (b"\x81\x01a".to_vec(), 1002, "must be masked"),
        (client_frame(0xc1, b"a"), 1002, "no extension"),
        (client_frame(0x83, b"a"), 1002, "opcode is unknown"),
        (client_frame(0x80, b"a"), 1002, "no message to continue"),
        (nested, 1002, "inside another"),
        (client_frame(0x09, b"a"), 1002, "whole and short"),
        (client_frame(0x89, &[0; 126]), 1002, "whole and short"),
        (client_frame(0x88, b"\x03"), 1002, "cut short"),
        (client_frame(0x88, b"\x03\xed"), 1002, "code is unknown"),
        (client_frame(0x88, b"\x03\xe8\xff"), 1007, "UTF-8"),
        (client_frame(0x82, b"a"), 1003, "must be text"),
        (endless, 1009, "too long"),
        (client_frame(0x88, b"\x03\xe8bye"), 1000, ""),
        (client_frame(0x88, b""), 1000, ""),
    ] {
        let (_, End::Close(given_code, given_reason)) = read_all(&wire) else {
            panic!("{wire:?} was taken");
        };
        assert_eq!(given_code as u16, code, "{wire:?}");
        assert!(given_reason.contains(reason), "{given_reason}");
    }
}

#[test]
fn a_client_that_does_not_read_is_cut_off_and_the_sender_never_waits() {
    let (ours, mut theirs) = UnixStream::pair().unwrap();
    let outbox = Outbox::start(&ours).unwrap();
    let megabyte = "x".repeat(1 << 20);
    (0..40).for_each(|_| outbox.send(&megabyte));

    let got = theirs.read_to_end(&mut Vec::new()).unwrap();
    assert!(got < 20 << 20, "{got}");
}

#[test]
fn what_was_sent_before_a_close_arrives_and_nothing_after_it() {
    let (ours, mut theirs) = UnixStream::pair().unwrap();
    let outbox = Outbox::start(&ours).unwrap();
    outbox.send("a");
    outbox.close(CloseCode::Normal, "b");
    outbox.send("c");

    let mut got = Vec::new();
    theirs.read_to_end(&mut got).unwrap();
    assert_eq!(got, b"\x81\x01a\x88\x03\x03\xe8b");
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn any_bytes_are_read_within_the_bounds(
        noise in vec(any::<u8>(), 0..40),
        text in "\\PC{0,200}",
        frames in vec(("[\u{0}\u{1}\u{80}\u{81}\u{88}-\u{8a}]", "\\PC{0,60}"), 0..8),
    ) {
        websocket(&noise);
        websocket(&[noise.first().map_or(&[0][..], std::slice::from_ref), text.as_bytes()].concat());

        let mut wire = Vec::new();
        for (first_byte, payload) in frames {
            let first_byte = first_byte.chars().next().unwrap() as u8;
            wire.extend(client_frame(first_byte, payload.as_bytes()));
        }
        websocket(&wire);
    }
}
