//! The reply table, and writing a reply without holding it in memory twice.

use crate::host::Output;
use crate::outcome::CallError;
use crate::protocol::{ABORTED, BROKEN, RpcError, TIMED_OUT, write_reply};
use crate::sandbox::FileContent;
use crate::tools::ToolError;
use base64::Engine;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use std::io::{self, Read, Write};
use std::time::Duration;

pub(super) enum Reply {
    Json(Value),
    Output(Output),
    /// With the most to send of it.
    File(Option<FileContent>, u64),
    Tool(Result<Value, ToolError>, Map<String, Value>),
    Error(RpcError),
}

pub(super) enum Method {
    /// With the timeout that the client asked for, and the output so far.
    Execute {
        helper: bool,
        asked: Duration,
        output: Output,
    },
    ReadFile,
    Tool,
}

/// Vibe ends its run on almost any error of the sandbox's, so a refusal is a result wherever it can be.
pub(super) fn halted(halt: CallError, method: Method) -> Reply {
    let message = halt.to_string();
    let error = |code, data| Reply::Error(RpcError::new(code, &message).with_data(data));
    match (halt, method) {
        // To any client but the helper's caller, exit 0 would mean success.
        (CallError::Denied(_), Method::Execute { helper: true, .. }) => Reply::Output(Output {
            stdout: super::recognise::soft_refusal(&message),
            ..Output::default()
        }),
        (CallError::Denied(_), Method::Execute { .. }) => Reply::Output(Output {
            exit_code: 1,
            stderr: format!("agent-socket: {message}\n"),
            ..Output::default()
        }),
        (CallError::Denied(_), Method::ReadFile) => Reply::File(None, 0),
        (CallError::Denied(_), Method::Tool) => {
            Reply::Tool(Err(ToolError::new(message).code("denied")), Map::new())
        }
        (CallError::TimedOut(limit), Method::Execute { asked, output, .. }) => {
            let mut data = Value::Null;
            (data["stdout"], data["stderr"]) = (output.stdout.into(), output.stderr.into());
            if limit < asked {
                data["timeoutSeconds"] = limit.as_secs_f64().into();
            }
            error(TIMED_OUT, data)
        }
        (CallError::TimedOut(limit), Method::ReadFile | Method::Tool) => {
            error(TIMED_OUT, json!({"timeoutSeconds": limit.as_secs_f64()}))
        }
        (CallError::Aborted(_), _) => error(ABORTED, Value::Null),
        (CallError::Broken(_) | CallError::Cancelled, _) => error(BROKEN, Value::Null),
    }
}

impl Reply {
    pub(super) fn write(self, to: &mut impl Write, id: &RawValue) -> io::Result<()> {
        write_reply(
            to,
            id,
            if matches!(self, Self::Error(_)) {
                "error"
            } else {
                "result"
            },
            |to| match self {
                Self::Json(result) => Ok(serde_json::to_writer(to, &result)?),
                Self::Output(Output {
                    exit_code,
                    stdout,
                    stderr,
                }) => {
                    write!(to, r#"{{"exitCode":{exit_code},"stdout":""#)?;
                    write_escaped(stdout.as_bytes(), to)?;
                    to.write_all(br#"","stderr":""#)?;
                    write_escaped(stderr.as_bytes(), to)?;
                    to.write_all(br#""}"#)
                }
                Self::Error(error) => Ok(serde_json::to_writer(to, &error)?),
                Self::Tool(result, annotations) => {
                    let (output, error) = result.map_or_else(
                        |error| (Value::Null, error.to_json()),
                        |output| (output, Value::Null),
                    );
                    write!(
                        to,
                        r#"{{"output":{output},"annotations":{},"error":{error}}}"#,
                        Value::from(annotations)
                    )
                }
                Self::File(None, _) => to.write_all(br#"{"contentBase64":null}"#),
                Self::File(Some(content), most) => {
                    to.write_all(br#"{"contentBase64":""#)?;
                    write_base64(content.into_reader().take(most), to)?;
                    to.write_all(br#""}"#)
                }
            },
        )
    }
}

/// The inside of a JSON string. On megabytes of output this is several times as fast as serde's.
fn write_escaped(text: &[u8], to: &mut impl Write) -> io::Result<()> {
    const PIECE: usize = 32 << 10;
    const ONES: u64 = u64::MAX / 255;
    // The top bit of the first byte that is below `limit`, and perhaps of later ones.
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES << 7);
    let mut escaped = vec![0; 6 * text.len().min(PIECE)];
    for mut piece in text.chunks(PIECE) {
        let (escaped, mut length) = (&mut escaped[..], 0);
        loop {
            // Eight bytes are copied at once, and kept up to the first that needs escaping.
            while let (&[a, b, c, d, e, f, g, h, ..], Some(room)) =
                (piece, escaped[length..].first_chunk_mut())
            {
                *room = [a, b, c, d, e, f, g, h];
                let word = u64::from_le_bytes(*room);
                let special = below(word, 32)
                    | below(word ^ (ONES * b'"' as u64), 1)
                    | below(word ^ (ONES * b'\\' as u64), 1);
                let plain = special.trailing_zeros() as usize / 8;
                (piece, length) = (&piece[plain..], length + plain);
                if plain < 8 {
                    break;
                }
            }
            let &[byte, ref rest @ ..] = piece else { break };
            piece = rest;
            if byte >= b' ' && byte != b'"' && byte != b'\\' {
                escaped[length] = byte;
                length += 1;
            } else if byte >= b' ' || byte == b'\n' {
                (escaped[length], escaped[length + 1]) =
                    (b'\\', if byte == b'\n' { b'n' } else { byte });
                length += 2;
            } else {
                let digits = [
                    b'0' + (byte >> 4),
                    b"0123456789abcdef"[usize::from(byte & 15)],
                ];
                escaped[length..length + 6]
                    .copy_from_slice(&[b'\\', b'u', b'0', b'0', digits[0], digits[1]]);
                length += 6;
            }
        }
        to.write_all(&escaped[..length])?;
    }
    Ok(())
}

fn write_base64(mut from: impl Read, to: &mut impl Write) -> io::Result<()> {
    // A multiple of three, so that only the last piece is padded.
    const PIECE: usize = 72 << 10;
    let (mut piece, mut text) = (Vec::with_capacity(PIECE), vec![0; PIECE / 3 * 4]);
    loop {
        piece.clear();
        let count = from.by_ref().take(PIECE as u64).read_to_end(&mut piece)?;
        let length = base64::engine::general_purpose::STANDARD
            .encode_slice(&piece, &mut text)
            .map_err(io::Error::other)?;
        to.write_all(&text[..length])?;
        if count < PIECE {
            return Ok(());
        }
    }
}

#[test]
fn escaping_agrees_with_serde_on_every_character() {
    let (text, mut escaped) = (
        (0..0x2100)
            .filter_map(char::from_u32)
            .collect::<String>()
            .repeat(3),
        vec![b'"'],
    );
    write_escaped(text.as_bytes(), &mut escaped).unwrap();
    assert_eq!(
        serde_json::from_slice::<String>(&[&escaped[..], b"\""].concat()).unwrap(),
        text
    );
}
