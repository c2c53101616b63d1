//! `call`.

use super::args::Args;
use super::text::{inert_json, print, say};
use crate::Client;
use crate::error::{Error, Result};
use crate::protocol::{ABORTED, BROKEN, TIMED_OUT};
use crate::vibe::wire;
use serde_json::json;

pub(super) fn main(args: Args) -> Result<u8> {
    let socket = args
        .path("--socket")
        .ok_or_else(|| args.mistake("call needs --socket"))?;
    let words = args.words()?;
    let (method, params) = match &words[..] {
        [method] if method == "agent/initialize" => {
            (method, json!({"protocolVersion": wire::VERSION}))
        }
        [method] => (method, json!({})),
        [method, params] => (
            method,
            serde_json::from_str(params)
                .map_err(|error| args.mistake(format!("the params are not JSON: {error}")))?,
        ),
        _ => {
            return Err(
                args.mistake("call needs a method, and may have its params as one argument")
            );
        }
    };
    match Client::new(socket)
        .call(method, params)
        .map_err(|error| Error::sandbox(error.to_string()))?
    {
        Ok(result) => print(inert_json(&result.to_string())).map(|()| super::FINISHED),
        Err(error) => {
            say(format_args!(
                "error: {error}{}",
                if error.data().is_null() {
                    String::new()
                } else {
                    format!(" {}", error.data())
                }
            ));
            Ok(match error.code() {
                TIMED_OUT => super::LIMIT,
                ABORTED => super::ABORTED,
                BROKEN => super::INFRASTRUCTURE,
                _ => super::USAGE,
            })
        }
    }
}
