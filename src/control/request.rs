//! What the owner can ask on the control socket, and how it is written there.

use super::talk_request::{TalkRequest, params};
use crate::error::{Error, Result};
use serde::Deserialize;
#[cfg(feature = "cli")]
use serde_json::{Value, json};

/// With its newline.
pub(super) const MAX_REQUEST_BYTES: usize = 1 << 20;

#[derive(Debug, PartialEq)]
pub(crate) enum ControlRequest {
    Status,
    /// List the calls that wait for approval.
    Pending,
    Approve {
        id: u64,
        who: Option<String>,
    },
    Deny {
        id: u64,
        reason: Option<String>,
        who: Option<String>,
    },
    Note {
        text: String,
        who: Option<String>,
    },
    Drain,
    Abort {
        message: Option<String>,
    },
    /// Whether commands can read this file.
    #[cfg(feature = "cli")]
    Readable {
        path: String,
    },
    /// `terminal.rs` has what follows it.
    #[cfg(feature = "cli")]
    Shell {
        program: String,
        variables: Vec<(String, String)>,
    },
    Talk(TalkRequest),
}

/// The fields of a request's line. serde's messages give this type's name to the sender.
#[derive(Deserialize)]
struct Request {
    command: String,
    id: Option<u64>,
    message: Option<String>,
    who: Option<String>,
    lease: Option<u64>,
}

impl ControlRequest {
    #[cfg(feature = "cli")]
    pub(super) fn encode(&self) -> Value {
        match self {
            Self::Status => json!({"command": "status"}),
            Self::Pending => json!({"command": "pending"}),
            Self::Approve { id, who } => json!({"command": "approve", "id": id, "who": who}),
            Self::Deny { id, reason, who } => {
                json!({"command": "deny", "id": id, "message": reason, "who": who})
            }
            Self::Note { text, who } => json!({"command": "note", "message": text, "who": who}),
            Self::Drain => json!({"command": "drain"}),
            Self::Abort { message } => json!({"command": "abort", "message": message}),
            Self::Readable { path } => json!({"command": "readable", "path": path}),
            Self::Shell { program, variables } => {
                let mut request = json!({"command": "shell", "path": program, "variables": {}});
                for (name, value) in variables {
                    request["variables"][name] = value.as_str().into();
                }
                request
            }
            Self::Talk(request) => serde_json::to_value(request).unwrap_or_default(),
        }
    }

    /// Also gives the lease, which any request may name.
    pub(super) fn decode(line: &[u8]) -> Result<(Self, Option<u64>)> {
        let request: Request = params(line)?;

        let lease = request.lease;
        #[cfg(feature = "cli")]
        if matches!(request.command.as_str(), "readable" | "shell") {
            return Ok((Self::of_shell(&request.command, line)?, lease));
        }
        match TalkRequest::decode(&request.command, line)? {
            Some(talk) => Ok((Self::Talk(talk), lease)),
            None => Ok((Self::of_run(request)?, lease)),
        }
    }

    #[cfg(feature = "cli")]
    fn of_shell(command: &str, line: &[u8]) -> Result<Self> {
        let fields: Value = params(line)?;
        let Some(path) = fields["path"].as_str().map(str::to_owned) else {
            return Err(Error::invalid(format!("{command} needs a \"path\"")));
        };
        if command == "readable" {
            return Ok(Self::Readable { path });
        }

        let mut variables = Vec::new();
        for (name, value) in fields["variables"].as_object().into_iter().flatten() {
            let value = value.as_str().unwrap_or_default();
            variables.push((name.clone(), value.to_owned()));
        }
        Ok(Self::Shell {
            program: path,
            variables,
        })
    }

    fn of_run(request: Request) -> Result<Self> {
        match request.command.as_str() {
            "status" => Ok(Self::Status),
            "pending" => Ok(Self::Pending),
            "approve" => Ok(Self::Approve {
                id: required_id(&request)?,
                who: request.who,
            }),
            "deny" => Ok(Self::Deny {
                id: required_id(&request)?,
                reason: request.message,
                who: request.who,
            }),
            "note" => Ok(Self::Note {
                text: request
                    .message
                    .ok_or(Error::invalid("note needs a \"message\""))?,
                who: request.who,
            }),
            "drain" => Ok(Self::Drain),
            "abort" => Ok(Self::Abort {
                message: request.message,
            }),
            unknown => Err(Error::invalid(format!(
                "there is no command {unknown:.40}; \
                 there are status, pending, approve, deny, note, drain and abort, \
                 and for a conversation {}",
                TalkRequest::NAMES
            ))),
        }
    }
}

fn required_id(request: &Request) -> Result<u64> {
    let missing = || Error::invalid(format!("{} needs an \"id\"", request.command));
    request.id.ok_or_else(missing)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_request_is_decoded_as_it_was_sent() {
        let text = Some("not today".to_owned());
        for request in [
            ControlRequest::Status,
            ControlRequest::Pending,
            ControlRequest::Approve {
                id: 7,
                who: Some("ops".into()),
            },
            ControlRequest::Note {
                text: "seen".into(),
                who: Some("ops".into()),
            },
            ControlRequest::Deny {
                id: 7,
                reason: text.clone(),
                who: Some("ops".into()),
            },
            ControlRequest::Drain,
            ControlRequest::Abort {
                message: text.clone(),
            },
        ] {
            let line = request.encode().to_string();
            assert_eq!(ControlRequest::decode(line.as_bytes()), Ok((request, None)));
        }
    }

    #[test]
    fn an_answer_to_a_call_needs_its_id() {
        let refusal = ControlRequest::decode(br#"{"command": "approve"}"#).unwrap_err();
        assert_eq!(refusal.to_string(), "approve needs an \"id\"");

        assert!(ControlRequest::decode(br#"{"command": "approve", "id": 1}"#).is_ok());
    }
}
