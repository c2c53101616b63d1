//! `call`: sends one request to the agent's socket, and prints the reply.

use super::args::Args;
use super::exit::Exit;
use super::printing::inert::inert_json;
use super::printing::output::{print, say_error};
use crate::error::{Error, Result};
use crate::protocol::{ABORTED, BROKEN, TIMED_OUT};
use crate::vibe::wire;
use crate::{Client, RpcError};
use serde_json::{Value, json};

pub(super) fn main(args: Args) -> Result<Exit> {
    let Some(socket) = args.path("--socket") else {
        return Err(args.mistake("call needs --socket"));
    };
    let words = args.words()?;
    let (method, params) = match words.as_slice() {
        [method] => (method, default_params(method)),
        [method, params] => (method, parse_params(&args, params)?),
        _ => {
            let mistake = "call needs a method, and may have its params as one argument";
            return Err(args.mistake(mistake));
        }
    };

    // Whatever keeps a reply from coming is a failure of the infrastructure.
    let reply = Client::new(socket)
        .call(method, params)
        .map_err(|error| Error::sandbox(error.to_string()))?;

    match reply {
        Ok(result) => {
            print(inert_json(&result.to_string()))?;
            Ok(Exit::FINISHED)
        }
        Err(error) => {
            tell_of_error(&error);
            Ok(exit_for(&error))
        }
    }
}

fn default_params(method: &str) -> Value {
    if method == "agent/initialize" {
        json!({"protocolVersion": wire::VERSION})
    } else {
        json!({})
    }
}

fn parse_params(args: &Args, params: &str) -> Result<Value> {
    serde_json::from_str(params)
        .map_err(|error| args.mistake(format!("the params are not JSON: {error}")))
}

fn tell_of_error(error: &RpcError) {
    if error.data().is_null() {
        say_error(error);
    } else {
        say_error(format_args!("{error} {}", error.data()));
    }
}

fn exit_for(error: &RpcError) -> Exit {
    match error.code() {
        TIMED_OUT => Exit::LIMIT,
        ABORTED => Exit::ABORTED,
        BROKEN => Exit::INFRASTRUCTURE,
        _ => Exit::USAGE,
    }
}
