//! Reads one request from a line that may hold anything.

use super::codes::{INVALID_PARAMS, INVALID_REQUEST, PARSE_ERROR};
use super::measure::measure;
use super::reply::RpcError;
use crate::stream::from_json;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

const MAX_DEPTH: usize = 128;
/// The id is sent back in the reply.
const MAX_ID_BYTES: usize = 1024;
/// The parser's message may quote the params.
const MAX_CAUSE_CHARS: usize = 300;

/// A request whose parts are still text, so that its size in memory is its size on the wire.
pub(crate) struct Request<'a> {
    /// `None` for a notification.
    pub(crate) id: Option<&'a RawValue>,
    pub(crate) method: String,
    params: &'a str,
}

impl<'a> Request<'a> {
    /// A failure comes with the id to answer it under, which is null if the line has no sound one.
    pub(crate) fn parse(line: &'a [u8]) -> Result<Self, (&'a RawValue, RpcError)> {
        let envelope = Envelope::parse(line).map_err(|error| (RawValue::NULL, error))?;

        let reply_id = envelope.id.unwrap_or(RawValue::NULL);
        if as_string(envelope.jsonrpc).as_deref() != Some("2.0") {
            return Err((reply_id, invalid(r#""jsonrpc" must be "2.0""#)));
        }
        let Some(method) = as_string(envelope.method) else {
            return Err((reply_id, invalid(r#""method" must be a string"#)));
        };

        Ok(Self {
            id: envelope.id,
            method,
            params: envelope.params.map_or("{}", RawValue::get),
        })
    }

    pub(crate) fn params<T: Deserialize<'a>>(&self) -> Result<T, RpcError> {
        // serde would also fill a struct from an array.
        if !self.params.starts_with('{') {
            return Err(self.bad_params("they must be an object"));
        }
        serde_json::from_str(self.params).map_err(|error| self.bad_params(&error.to_string()))
    }

    fn bad_params(&self, cause: &str) -> RpcError {
        let message = format!("bad params for {}: {cause:.MAX_CAUSE_CHARS$}", self.method);
        RpcError::new(INVALID_PARAMS, message)
    }
}

/// A request's members, of which only the id has been checked.
#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow, default, deserialize_with = "some_even_if_null")]
    id: Option<&'a RawValue>,
    jsonrpc: Option<&'a RawValue>,
    method: Option<&'a RawValue>,
    params: Option<&'a RawValue>,
}

impl<'a> Envelope<'a> {
    fn parse(line: &'a [u8]) -> Result<Self, RpcError> {
        if measure(line).depth > MAX_DEPTH {
            let message = format!("the request is nested more than {MAX_DEPTH} deep");
            return Err(RpcError::new(PARSE_ERROR, message));
        }

        let json: &RawValue = from_json(line).map_err(|error| {
            RpcError::new(PARSE_ERROR, format!("the request is not JSON: {error}"))
        })?;
        if !json.get().starts_with('{') {
            return Err(invalid(
                "a request is one JSON object; batches are not served",
            ));
        }

        let envelope: Self =
            serde_json::from_str(json.get()).map_err(|error| invalid(&error.to_string()))?;
        if !envelope.id.is_none_or(is_sound_id) {
            return Err(invalid(r#""id" must be a number or a short string"#));
        }
        Ok(envelope)
    }
}

/// A request with a null id is answered. Only one without any is a notification.
fn some_even_if_null<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(from).map(Some)
}

fn is_sound_id(id: &RawValue) -> bool {
    let is_container = id.get().starts_with(['{', '[']);
    let is_boolean = matches!(id.get(), "true" | "false");
    !is_container && !is_boolean && id.get().len() <= MAX_ID_BYTES
}

fn as_string(member: Option<&RawValue>) -> Option<String> {
    serde_json::from_str(member?.get()).ok()
}

fn invalid(message: &str) -> RpcError {
    RpcError::new(INVALID_REQUEST, message)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::Value;

    fn line_with(members: &str) -> String {
        format!(r#"{{"jsonrpc":"2.0","method":"m",{members}}}"#)
    }

    /// The id that the refusal is sent under, and then the error.
    fn refusal(line: &str) -> Option<String> {
        let (id, error) = Request::parse(line.as_bytes()).err()?;
        Some(format!("{id}: {error}"))
    }

    #[test]
    fn only_a_request_without_an_id_is_a_notification() {
        let has_id = |members| {
            let line = line_with(members);
            Request::parse(line.as_bytes()).unwrap().id.is_some()
        };
        assert!(has_id(r#""id":null"#));
        assert!(!has_id(r#""params":{}"#));
    }

    #[test]
    fn an_id_is_a_number_or_a_short_string() {
        let refusal_of = |id: &str| refusal(&line_with(&format!(r#""id": {id} "#)));
        let string_of = |bytes: usize| format!("{:?}", "a".repeat(bytes - 2));

        for id in ["-1.5", r#""true""#, &string_of(1024)] {
            assert_eq!(refusal_of(id), None);
        }
        for id in ["{}", "[]", "true", "false", &string_of(1025)] {
            let expected = r#"null: "id" must be a number or a short string (-32600)"#;
            assert_eq!(refusal_of(id).unwrap(), expected);
        }
    }

    #[test]
    fn a_wrong_version_or_method_is_refused_under_the_requests_id() {
        assert_eq!(
            refusal(r#"{"id":7,"jsonrpc":2.0,"method":"m"}"#).unwrap(),
            r#"7: "jsonrpc" must be "2.0" (-32600)"#
        );
        assert_eq!(
            refusal(r#"{"id":7,"jsonrpc":"2.0","method":1}"#).unwrap(),
            r#"7: "method" must be a string (-32600)"#
        );
    }

    #[test]
    fn params_must_be_an_object() {
        let params = |text: &str| {
            let line = line_with(&format!(r#""params":{text}"#));
            Request::parse(line.as_bytes()).unwrap().params::<Value>()
        };
        assert!(params("{}").is_ok());
        assert_eq!(
            params("[]").unwrap_err().to_string(),
            "bad params for m: they must be an object (-32602)"
        );
    }
}
