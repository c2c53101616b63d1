//! Writing a reply as JSON, in pieces, so that a large one is never in memory twice.

use super::reply::Reply;
use crate::host::ToolReply;
use crate::output::Output;
use crate::protocol::write_reply;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use serde_json::value::RawValue;
use std::io::{self, Read, Write};

/// How much text is escaped for each write.
const TEXT_PIECE_BYTES: usize = 32 << 10;
/// The longest escape of one byte, which has the form `\u001f`.
const MAX_ESCAPE_BYTES: usize = 6;
const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";

/// How much of a file is encoded for each write. It is a multiple of three, so that only the last
/// piece is padded.
const FILE_PIECE_BYTES: usize = 72 << 10;
const BASE64_PIECE_BYTES: usize = FILE_PIECE_BYTES / 3 * 4;

/// Writes the reply's whole line, and flushes it.
pub(super) fn write(reply: Reply, id: &RawValue, to: &mut impl Write) -> io::Result<()> {
    let member = match reply {
        Reply::Error(_) => "error",
        _ => "result",
    };

    write_reply(to, id, member, |to| match reply {
        Reply::Handshake(offer) => Ok(serde_json::to_writer(to, &offer)?),
        Reply::Output(output) => write_output(&output, to),
        Reply::File { content, max_bytes } => write_file(content.into_reader().take(max_bytes), to),
        Reply::NoFile => to.write_all(br#"{"contentBase64":null}"#),
        Reply::Tool(answer) => write_tool_reply(answer, to),
        Reply::Error(error) => Ok(serde_json::to_writer(to, &error)?),
    })
}

fn write_output(output: &Output, to: &mut impl Write) -> io::Result<()> {
    write!(to, r#"{{"exitCode":{},"stdout":"#, output.exit_code)?;
    write_string(&output.stdout, to)?;
    to.write_all(br#","stderr":"#)?;
    write_string(&output.stderr, to)?;
    to.write_all(b"}")
}

fn write_tool_reply(answer: ToolReply, to: &mut impl Write) -> io::Result<()> {
    let annotations = Value::from(answer.annotations);
    let (output, error) = match answer.result {
        Ok(output) => (output, Value::Null),
        Err(error) => (Value::Null, error.to_json()),
    };
    write!(
        to,
        r#"{{"output":{output},"annotations":{annotations},"error":{error}}}"#
    )
}

fn write_file(mut file: impl Read, to: &mut impl Write) -> io::Result<()> {
    let mut piece = Vec::with_capacity(FILE_PIECE_BYTES);
    let mut encoded = vec![0; BASE64_PIECE_BYTES];

    to.write_all(br#"{"contentBase64":""#)?;
    loop {
        piece.clear();
        let mut next_piece = file.by_ref().take(FILE_PIECE_BYTES as u64);
        next_piece.read_to_end(&mut piece)?;

        let length = STANDARD
            .encode_slice(&piece, &mut encoded)
            .map_err(io::Error::other)?;
        to.write_all(&encoded[..length])?;

        let is_last = piece.len() < FILE_PIECE_BYTES;
        if is_last {
            return to.write_all(br#""}"#);
        }
    }
}

/// Writes a JSON string. On megabytes of output, serde's way is markedly slower.
fn write_string(text: &str, to: &mut impl Write) -> io::Result<()> {
    let longest_piece = text.len().min(TEXT_PIECE_BYTES);
    let mut escaped = vec![0; MAX_ESCAPE_BYTES * longest_piece];

    to.write_all(b"\"")?;
    // A piece may end inside a character, since only ASCII is ever escaped.
    for piece in text.as_bytes().chunks(TEXT_PIECE_BYTES) {
        let length = escape(piece, &mut escaped);
        to.write_all(&escaped[..length])?;
    }
    to.write_all(b"\"")
}

/// Fills the start of `escaped`, which has room for the worst case, and returns the length used.
///
/// A release is built for size, where an iterator or a `push` can cost a call for each byte. So
/// this loop has neither.
fn escape(mut text: &[u8], escaped: &mut [u8]) -> usize {
    let mut length = 0;
    while let [first, rest @ ..] = text {
        let byte = *first;
        text = rest;

        let is_control = byte < b' ';
        if !is_control && byte != b'"' && byte != b'\\' {
            escaped[length] = byte;
            length += 1;
        } else if !is_control || byte == b'\n' {
            escaped[length] = b'\\';
            escaped[length + 1] = if is_control { b'n' } else { byte };
            length += 2;
        } else {
            let high = HEX_DIGITS[usize::from(byte / 16)];
            let low = HEX_DIGITS[usize::from(byte % 16)];
            let sequence = [b'\\', b'u', b'0', b'0', high, low];
            escaped[length..length + MAX_ESCAPE_BYTES].copy_from_slice(&sequence);
            length += MAX_ESCAPE_BYTES;
        }
    }
    length
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn line(reply: Reply) -> String {
        let mut line = Vec::new();
        write(reply, RawValue::NULL, &mut line).unwrap();
        String::from_utf8(line).unwrap()
    }

    fn result(reply: Reply) -> Value {
        serde_json::from_str::<Value>(&line(reply)).unwrap()["result"].take()
    }

    #[test]
    fn output_is_one_line_in_which_only_what_must_be_is_escaped() {
        let output = Output {
            exit_code: 3,
            stdout: "a \"é\"\\\n\t\x1f".into(),
            stderr: String::new(),
        };

        let expected = concat!(
            r#"{"jsonrpc":"2.0","id":null,"result":"#,
            r#"{"exitCode":3,"stdout":"a \"é\"\\\n\u0009\u001f","stderr":""}}"#,
            "\n"
        );
        assert_eq!(line(Reply::Output(output)), expected);
    }

    #[test]
    fn serde_reads_back_every_character_and_the_worst_case_across_pieces() {
        let characters: String = (0..0x2100).filter_map(char::from_u32).collect();
        let output = Output {
            exit_code: 0,
            stdout: characters.repeat(3),
            stderr: "\0".repeat(TEXT_PIECE_BYTES + 1),
        };

        let expected = json!({"exitCode": 0, "stdout": output.stdout, "stderr": output.stderr});
        assert!(result(Reply::Output(output)) == expected);
    }

    #[test]
    fn a_file_is_one_base64_text_wherever_it_is_cut() {
        let piece = FILE_PIECE_BYTES;
        let bytes: Vec<u8> = (0..=250).cycle().take(2 * piece + 1).collect();

        for max_bytes in [0, 1, piece - 1, piece, piece + 1, 3 * piece] {
            let reply = Reply::File {
                content: bytes.clone().into(),
                max_bytes: max_bytes as u64,
            };
            let expected = STANDARD.encode(&bytes[..max_bytes.min(bytes.len())]);
            assert!(result(reply)["contentBase64"] == expected, "{max_bytes}");
        }
    }
}
