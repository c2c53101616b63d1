//! Which requests the bridge passes on.

use super::headers::{GOOGLE_KEY_HEADER, KEY_HEADERS};
use crate::net::body::Framing;
use crate::net::http::{Head, Header};
use crate::net::refusal::{Refusal, Status};

const MAX_BODY_BYTES: u64 = 64 << 20;

/// A request that has passed every check. Its body has not been read.
#[derive(Debug)]
pub(super) struct CheckedRequest {
    pub(super) head: Head,
    pub(super) body_length: u64,
}

impl CheckedRequest {
    /// If there is a `password`, the request must bring it as its key.
    pub(super) fn new(head: Head, password: Option<&str>) -> Result<Self, Refusal> {
        let is_served_method = matches!(head.method.as_str(), "GET" | "POST");
        if !is_served_method || !stays_below_upstream(&head.target) {
            let reason = "the bridge serves GET and POST, on paths below its upstream";
            return Err(Refusal::bad_request(reason));
        }

        if let Some(password) = password
            && !has_key(&head, password)
        {
            let reason = "send the placeholder in the key's variable as the key";
            return Err(Refusal::new(Status::Unauthorized, reason));
        }

        let body_length = body_length(&head)?;
        Ok(Self { head, body_length })
    }
}

/// Turns `?key=PLACEHOLDER` into the header that means the same. The real key then stays out of the
/// address, which servers log and quote.
pub(super) fn move_key_from_query(head: &mut Head, placeholder: &str) {
    let Some((path, query)) = head.target.split_once('?') else {
        return;
    };

    let key_parameter = format!("key={placeholder}");
    let mut parameters: Vec<&str> = query.split('&').collect();
    if !parameters.contains(&key_parameter.as_str()) {
        return;
    }

    parameters.retain(|parameter| *parameter != key_parameter);
    head.target = if parameters.is_empty() {
        path.to_owned()
    } else {
        format!("{path}?{}", parameters.join("&"))
    };

    let headers = &mut head.headers;
    headers.retain(|header| !header.is_any(&[GOOGLE_KEY_HEADER]));
    headers.push(Header::new(GOOGLE_KEY_HEADER, placeholder));
}

/// The target is appended to the upstream's address. Without a leading slash it could change the
/// host, and with `..` it could leave the upstream's path.
fn stays_below_upstream(target: &str) -> bool {
    let (path, _query) = target.split_once('?').unwrap_or((target, ""));
    // Servers read `%2e` as a dot.
    let path = path.to_ascii_lowercase().replace("%2e", ".");
    path.starts_with('/') && !path.contains("..")
}

fn has_key(head: &Head, key: &str) -> bool {
    let mut values = KEY_HEADERS.iter().filter_map(|name| head.header(name));
    // A scheme such as `Bearer` may come first.
    values.any(|value| value.ends_with(key))
}

/// The body's length, which must be known ahead and within the bound.
fn body_length(head: &Head) -> Result<u64, Refusal> {
    let framing = Framing::of_request(&head.headers).map_err(Refusal::bad_request)?;
    let Framing::Length(length) = framing else {
        let reason = "a body needs a Content-Length";
        return Err(Refusal::new(Status::LengthRequired, reason));
    };

    if length > MAX_BODY_BYTES {
        let reason = "a body may have 64 MiB at most";
        return Err(Refusal::new(Status::ContentTooLarge, reason));
    }
    Ok(length)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the body's length.
    fn check(start: &str, headers: &str, password: Option<&str>) -> Result<u64, Refusal> {
        let text = format!("{start} HTTP/1.1\r\n{headers}\r\n\r\n");
        let head = Head::read(&mut text.as_bytes()).unwrap();
        Ok(CheckedRequest::new(head, password)?.body_length)
    }

    #[test]
    fn only_get_and_post_below_the_upstream_are_served() {
        for start in ["GET /", "POST /v1.5/a", "GET /a?b=..", "GET /a%2eb"] {
            assert_eq!(check(start, "", None), Ok(0), "{start}");
        }

        for start in [
            "DELETE /a",
            "get /a",
            "GET .example.org/a",
            "GET @example.org/a",
            "GET http://example.org/a",
            "GET ?a",
            "GET /../a",
            "GET /a/..?b",
            "GET /%2e%2E/a",
            "POST /.%2e/a",
        ] {
            let reason = "the bridge serves GET and POST, on paths below its upstream";
            let expected = Err(Refusal::bad_request(reason));
            assert_eq!(check(start, "", None), expected, "{start}");
        }
    }

    #[test]
    fn a_password_must_come_in_a_header_for_keys() {
        for header in [
            "Authorization: Bearer word",
            "X-Api-Key: word",
            "api-key: word",
            "authorization: other\r\nx-goog-api-key: word",
        ] {
            assert_eq!(check("GET /", header, Some("word")), Ok(0), "{header}");
        }

        for header in ["", "Authorization:", "api-key: words", "Cookie: word"] {
            let reason = "send the placeholder in the key's variable as the key";
            let expected = Err(Refusal::new(Status::Unauthorized, reason));
            assert_eq!(check("GET /", header, Some("word")), expected, "{header}");
            assert_eq!(check("GET /", header, None), Ok(0), "{header}");
        }
    }

    #[test]
    fn a_body_needs_a_length_of_64_mib_at_most() {
        for length in [0, 5, 67_108_864] {
            let header = format!("Content-Length: {length}");
            assert_eq!(check("POST /", &header, None), Ok(length));
        }

        for (header, status, reason) in [
            (
                "Content-Length: 67108865",
                Status::ContentTooLarge,
                "a body may have 64 MiB at most",
            ),
            (
                "Content-Length: -1",
                Status::BadRequest,
                "the Content-Length is not one number",
            ),
            (
                "Transfer-Encoding: chunked",
                Status::LengthRequired,
                "a body needs a Content-Length",
            ),
        ] {
            let expected = Err(Refusal::new(status, reason));
            assert_eq!(check("POST /", header, None), expected, "{header}");
        }
    }
}
