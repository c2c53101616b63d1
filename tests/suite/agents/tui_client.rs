//! A raw WebSocket client, which stands for Codex's TUI.

use super::kept::Kept;
use crate::common::{LONG, assert_has};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;

pub const HANDSHAKE: &str = "GET / HTTP/1.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
    Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n";
const MASK: [u8; 4] = [1, 2, 3, 4];

pub struct Tui {
    pub socket: BufReader<UnixStream>,
    /// The messages that have come, and that no test has looked for yet.
    pub unread: Vec<Value>,
    last_id: u64,
}

pub fn argv(kept: &Kept) -> Vec<String> {
    serde_json::from_value(kept.ask(json!({"command": "tui"}))["argv"].take()).unwrap()
}

pub fn socket_path(kept: &Kept) -> String {
    argv(kept)[2].strip_prefix("unix://").unwrap().into()
}

pub fn input(text: &str) -> Value {
    json!({"threadId": "t", "input": [{"type": "text", "text": text}]})
}

impl Tui {
    /// Sends a request's head, and returns the response's, which is empty if there is none.
    pub fn knock(path: &str, head: &str) -> (Self, String) {
        let mut socket = UnixStream::connect(path).unwrap();
        socket.set_read_timeout(Some(LONG)).unwrap();
        let _ = socket.write_all(head.as_bytes());

        let mut socket = BufReader::new(socket);
        let mut response = String::new();
        while socket
            .read_line(&mut response)
            .is_ok_and(|length| length > "\r\n".len())
        {}

        let tui = Self {
            socket,
            unread: Vec::new(),
            last_id: 0,
        };
        (tui, response)
    }

    /// Begins as the real one does.
    pub fn attach(kept: &Kept) -> Self {
        let (mut tui, response) = Self::knock(&socket_path(kept), HANDSHAKE);
        assert_has(response, "101 Switching Protocols");

        assert_eq!(tui.result("initialize", json!({}))["userAgent"], "mock");
        assert_eq!(tui.result("thread/start", json!({}))["thread"]["id"], "t");
        tui
    }

    pub fn send_frame(&mut self, first_byte: u8, payload: &[u8]) {
        let mut frame = vec![first_byte, 0x80 | 126];
        frame.extend(u16::try_from(payload.len()).unwrap().to_be_bytes());
        frame.extend(MASK);
        frame.extend(payload.iter().zip(MASK.iter().cycle()).map(|(a, b)| a ^ b));
        self.socket.get_mut().write_all(&frame).unwrap();
    }

    pub fn send(&mut self, message: Value) {
        self.send_frame(0x81, message.to_string().as_bytes());
    }

    /// The first byte and the payload.
    pub fn read_frame(&mut self) -> (u8, Vec<u8>) {
        let mut read = |count: usize| {
            let mut bytes = vec![0; count];
            self.socket.read_exact(&mut bytes).unwrap();
            bytes
        };
        let number = |bytes: Vec<u8>| bytes.iter().fold(0, |sum, &b| sum << 8 | usize::from(b));

        let head = read(2);
        let length = match head[1] {
            126 => number(read(2)),
            127 => number(read(8)),
            length => length.into(),
        };
        (head[0], read(length))
    }

    /// Waits for the close, and returns its code and reason.
    pub fn closed(&mut self) -> (u16, String) {
        loop {
            if let (0x88, payload) = self.read_frame() {
                let (code, reason) = payload.split_first_chunk().unwrap();
                return (
                    u16::from_be_bytes(*code),
                    String::from_utf8_lossy(reason).into(),
                );
            }
        }
    }

    pub fn message(&mut self, fits: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.unread.iter().position(&fits) {
                return self.unread.remove(at);
            }
            let (_, payload) = self.read_frame();
            self.unread.push(serde_json::from_slice(&payload).unwrap());
        }
    }

    pub fn told(&mut self, method: &str) -> Value {
        self.message(|message| message["method"] == method)
    }

    fn reply(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let id = format!("tui-{}", self.last_id);
        self.send(json!({"id": id, "method": method, "params": params}));
        self.message(|message| message["id"] == id)
    }

    #[track_caller]
    pub fn result(&mut self, method: &str, params: Value) -> Value {
        let reply = self.reply(method, params);
        assert!(reply["error"].is_null(), "{reply}");
        reply["result"].clone()
    }

    #[track_caller]
    pub fn is_refused(&mut self, method: &str, params: Value, code: i64, reason: &str) {
        let reply = self.reply(method, params);
        assert_eq!(reply["error"]["code"], code, "{method}: {reply}");
        assert_has(&reply["error"]["message"], reason);
    }

    /// Returns the turn's id.
    #[track_caller]
    pub fn prompt(&mut self, text: &str) -> Value {
        self.result("turn/start", input(text))["turn"]["id"].take()
    }
}
