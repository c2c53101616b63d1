//! What `curl` is told, to send one request to the upstream with the real key.

use super::headers::{CURLS_HEADERS, KEY_HEADERS, RESHAPING_HEADERS};
use crate::net::company_proxy::CompanyProxy;
use crate::net::hop::end_to_end;
use crate::net::http::Head;

/// The arguments for a request whose [`settings`] are in a file, and whose body is on stdin.
pub(super) fn arguments<'a>(head: &Head, settings_path: &'a str) -> Vec<&'a str> {
    let mut arguments = vec![
        // Leaves the user's `.curlrc` unread. It works only as the first argument.
        "-q",
        "--silent",
        "--show-error",
        // A model's reply is a stream, which the agent wants as it comes.
        "--no-buffer",
        // Prints the reply's head before its body.
        "--include",
        // Leaves the body in its framing. Otherwise a trailer is printed as if it were content.
        "--raw",
        // HTTP/2 has trailers too, and no framing that curl would print.
        "--http1.1",
        // Brackets and braces in the agent's path must not become several requests.
        "--globoff",
        // Behind a proxy, that proxy's own head would be taken for the reply's.
        "--suppress-connect-headers",
        "--connect-timeout",
        "30",
        "--config",
        settings_path,
    ];

    if head.method == "POST" {
        arguments.extend(["--data-binary", "@-"]);
    }
    arguments
}

/// The text of a config file for `curl`, with the request's headers and its address.
pub(super) fn settings(head: &Head, upstream: &str, key: &str) -> String {
    let mut text = String::new();
    for header in onward_headers(head, key) {
        text.push_str(&setting("header", &header));
    }

    // Without this header, the upstream may choose any coding (RFC 9110, 12.5.3).
    text.push_str(&setting("header", "Accept-Encoding: identity"));
    // An empty value keeps curl from sending its own, and then waiting for leave to send the body.
    text.push_str(&setting("header", "Expect:"));
    text.push_str(&setting("url", &format!("{upstream}{}", head.target)));
    text
}

/// More settings, with which no proxy is used, whatever the owner's variables say.
pub(super) fn direct_route() -> String {
    setting("noproxy", "*")
}

/// More settings, with which this proxy is used, whatever the owner's variables say.
pub(super) fn route_through(proxy: &CompanyProxy) -> String {
    let mut text = setting("proxy", &format!("http://{}", proxy.address()));
    text.push_str(&setting("noproxy", ""));

    // Also for plain HTTP. So the agent never gets a page of the proxy's, which could quote the login.
    text.push_str("proxytunnel\n");
    if let Some(login) = proxy.login_header() {
        let line = format!("{}: {}", login.name, login.value);
        text.push_str(&setting("proxy-header", &line));
    }
    text
}

/// The agent's headers, with the real key wherever the agent put one.
fn onward_headers(head: &Head, key: &str) -> Vec<String> {
    let bearer = format!("Authorization: Bearer {key}");

    let headers = end_to_end(&head.headers);

    let mut lines = Vec::new();
    for header in &headers {
        if header.is_any(&CURLS_HEADERS) || header.is_any(&RESHAPING_HEADERS) {
            continue;
        }

        let name = header.name.to_ascii_lowercase();
        if name == "authorization" {
            lines.push(bearer.clone());
        } else if header.is_any(&KEY_HEADERS) {
            lines.push(format!("{name}: {key}"));
        } else {
            lines.push(format!("{name}: {}", header.value));
        }
    }

    let agent_sent_key = headers.iter().any(|header| header.is_any(&KEY_HEADERS));
    if !agent_sent_key {
        lines.push(bearer);
    }
    lines
}

/// One line of the config file. A head has no line breaks, and its quotes are escaped here, so the
/// agent cannot add a setting.
fn setting(name: &str, value: &str) -> String {
    let escaped = value.replace('\\', r"\\").replace('"', r#"\""#);
    format!("{name} = \"{escaped}\"\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn head(start: &str, headers: &str) -> Head {
        let text = format!("{start} HTTP/1.1\r\n{headers}\r\n\r\n");
        Head::read(&mut text.as_bytes()).unwrap()
    }

    fn sent_for(headers: &str) -> Vec<String> {
        onward_headers(&head("GET /", headers), "KEY")
    }

    #[test]
    fn the_key_goes_where_the_agent_put_its_own() {
        assert_eq!(sent_for("authorization: a"), ["Authorization: Bearer KEY"]);
        assert_eq!(sent_for("X-Api-Key: a\r\nB: c"), ["x-api-key: KEY", "b: c"]);
        assert_eq!(
            sent_for("api-key: a\r\nx-goog-api-key: b"),
            ["api-key: KEY", "x-goog-api-key: KEY"]
        );
    }

    #[test]
    fn a_request_without_a_key_gets_a_bearer_token() {
        assert_eq!(
            sent_for("Accept: A"),
            ["accept: A", "Authorization: Bearer KEY"]
        );
    }

    #[test]
    fn headers_of_the_agents_connection_are_dropped() {
        let headers = "Host: a\r\nConnection: a\r\nKeep-Alive: a\r\nProxy-Connection: a\r\n\
                       Proxy-Authorization: a\r\nUpgrade: a\r\nTE: a\r\nExpect: a\r\n\
                       Content-Length: 1\r\nTransfer-Encoding: a\r\nAccept-Encoding: gzip";
        assert_eq!(sent_for(headers), ["Authorization: Bearer KEY"]);
    }

    #[test]
    fn each_setting_is_one_quoted_line() {
        let head = head(r#"GET /a?b="c""#, r#"d: \"e"#);
        assert_eq!(
            settings(&head, "https://api.example.org/v1", "KEY"),
            r#"header = "d: \\\"e"
header = "Authorization: Bearer KEY"
header = "Accept-Encoding: identity"
header = "Expect:"
url = "https://api.example.org/v1/a?b=\"c\""
"#
        );
    }

    #[test]
    fn only_a_post_sends_stdin() {
        let line = |start| arguments(&head(start, ""), "FILE").join(" ");
        let common = "-q --silent --show-error --no-buffer --include --raw --http1.1 --globoff \
                      --suppress-connect-headers --connect-timeout 30 --config FILE";

        assert_eq!(line("GET /"), common);
        assert_eq!(line("POST /"), format!("{common} --data-binary @-"));
    }
}
