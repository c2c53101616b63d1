//! The key `network`, which is a keyword or an object.

use super::lenient::{Item, Lenient, as_keyword, lenient};
use super::variables::fill_variables;
use crate::net::{AllowList, CompanyProxy};
use crate::sandbox::{LocalSandboxBuilder, Network, PublishedPort};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use std::fmt;
use std::num::NonZeroU16;

const SHAPES: &str = r#""off", "host" or an object, such as {"allow": ["host:port"]}"#;

/// The default stands for a config without the key.
#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(super) struct NetworkKeys {
    /// What the other fields add to. For an object it is `Off`.
    #[serde(skip)]
    base: Option<Network>,
    /// An empty list still starts the proxy, which then says why it refuses.
    pub(super) allow: Option<Vec<Item<AllowEntry>>>,
    pub(super) publish: Vec<Item<PublishedPort>>,
    pub(super) upstream: Option<Item<UpstreamUrl>>,
    #[serde(deserialize_with = "lenient")]
    pub(super) ask: bool,
}

impl NetworkKeys {
    pub(super) fn is_set(&self) -> bool {
        *self != Self::default()
    }

    pub(super) fn apply_to(&self, mut builder: LocalSandboxBuilder) -> LocalSandboxBuilder {
        if let Some(base) = &self.base {
            builder = builder.network(base.clone());
        }

        if let Some(items) = &self.allow {
            let entries = items.iter().map(|Item(AllowEntry(text))| text.clone());
            if self.base == Some(Network::Host) {
                // The builder refuses the two together.
                builder = entries.fold(builder, LocalSandboxBuilder::allow);
            } else {
                // So a later `network` replaces the list.
                builder = builder.network(Network::Allow(entries.collect()));
            }
        }

        for Item(port) in &self.publish {
            builder = builder.publish(port.on_host, port.inside);
        }
        if let Some(Item(UpstreamUrl(Some(url)))) = &self.upstream {
            builder = builder.upstream(url);
        }
        if self.ask {
            builder = builder.ask_network(true);
        }
        builder
    }
}

/// `host:port`, as it was written.
#[derive(PartialEq)]
pub(super) struct AllowEntry(String);

impl Lenient for AllowEntry {
    const EXPECTED: &'static str = r#"an entry such as "example.org:443""#;

    fn from_typed(typed: &Value) -> Result<Self, String> {
        let text = match typed.as_str() {
            Some(text) => text.trim().to_owned(),
            None => typed.to_string(),
        };
        AllowList::parse(std::slice::from_ref(&text)).map_err(|error| error.to_string())?;
        Ok(Self(text))
    }
}

/// With its variables filled in. An empty one is `None`, so that `${HTTPS_PROXY:-}` serves on a
/// machine that is not always behind a proxy.
#[derive(PartialEq)]
pub(super) struct UpstreamUrl(Option<String>);

impl Lenient for UpstreamUrl {
    const EXPECTED: &'static str = r#"a URL such as "http://proxy.example.org:3128""#;

    fn from_typed(typed: &Value) -> Result<Self, String> {
        let Some(text) = typed.as_str() else {
            return Err(format!("the upstream proxy is {}", Self::EXPECTED));
        };

        let url = fill_variables(text, |_| None).map_err(|error| error.to_string())?;
        if url.trim().is_empty() {
            return Ok(Self(None));
        }
        CompanyProxy::parse(&url).map_err(|error| error.to_string())?;
        Ok(Self(Some(url)))
    }
}

impl Lenient for PublishedPort {
    const EXPECTED: &'static str = r#"a port, or "HOSTPORT:PORT""#;

    fn from_typed(typed: &Value) -> Result<Self, String> {
        let port = |typed: &Value| NonZeroU16::from_typed(typed).map(NonZeroU16::get);
        let Some((on_host, inside)) = typed.as_str().and_then(|text| text.split_once(':')) else {
            let both = port(typed)?;
            return Ok(Self {
                on_host: both,
                inside: both,
            });
        };

        match (port(&on_host.into()), port(&inside.into())) {
            (Ok(on_host), Ok(inside)) => Ok(Self { on_host, inside }),
            _ => Err(format!(
                "{typed} is not PORT or HOSTPORT:PORT, with ports from 1 to 65535"
            )),
        }
    }
}

pub(super) fn keyword_or_object<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<NetworkKeys, D::Error> {
    from.deserialize_any(KeywordOrObject)
}

struct KeywordOrObject;

impl<'de> Visitor<'de> for KeywordOrObject {
    type Value = NetworkKeys;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(SHAPES)
    }

    fn visit_unit<E: Error>(self) -> Result<NetworkKeys, E> {
        Ok(NetworkKeys::default())
    }

    fn visit_str<E: Error>(self, typed: &str) -> Result<NetworkKeys, E> {
        let base = match as_keyword(&typed.into()).as_deref() {
            Some("off") => Network::Off,
            Some("host") => Network::Host,
            _ => return Err(E::custom(format!("\"network\" is {SHAPES}, not {typed:?}"))),
        };
        Ok(NetworkKeys {
            base: Some(base),
            ..NetworkKeys::default()
        })
    }

    fn visit_map<M: MapAccess<'de>>(self, object: M) -> Result<NetworkKeys, M::Error> {
        let keys = NetworkKeys::deserialize(MapAccessDeserializer::new(object))?;
        Ok(NetworkKeys {
            base: Some(Network::Off),
            ..keys
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn one_port_stands_for_both_and_of_two_the_hosts_comes_first() {
        let ports = |typed| PublishedPort::from_typed(&typed).map(|port| port.to_string());
        for typed in [json!(3000), json!(3000.0), json!(" 3000 ")] {
            assert_eq!(ports(typed).unwrap(), "3000:3000");
        }
        assert_eq!(ports(json!(" 8080:80 ")).unwrap(), "8080:80");

        for text in ["", "0", "65536", "1:", ":1", "0:1", "a", "0.0.0.0:1:1"] {
            assert!(ports(json!(text)).is_err(), "{text}");
        }
    }
}
