//! The config file's keys, with the flags laid over them. `docs/config.md` is the reference.

use super::args::Args;
use super::jsonc;
use crate::error::{Context, Error, Result};
use crate::{Isolation, ModelAccess, Network};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

const MAX_BYTES: u64 = 4 << 20;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(crate) struct Config {
    /// `Some(None)` serves tools only.
    #[serde(deserialize_with = "present")]
    pub(super) workspace: Option<Option<PathBuf>>,
    pub(super) python: Option<String>,
    pub(super) instructions: Option<String>,
    pub(super) isolation: Option<Isolation>,
    pub(super) read_only: bool,
    pub(super) read: Vec<PathBuf>,
    pub(super) write: Vec<PathBuf>,
    pub(super) hide: Vec<PathBuf>,
    #[serde(deserialize_with = "network")]
    pub(super) network: Option<Network>,
    pub(super) env: BTreeMap<String, String>,
    pub(super) pass_env: Vec<String>,
    pub(super) via: Option<Command>,
    pub(super) limits: Limits,
    pub(super) tools: Vec<Tool>,
    #[serde(deserialize_with = "servers")]
    pub(super) mcp_servers: Vec<(String, McpServer)>,
    pub(super) journal: Option<PathBuf>,
    pub(super) journal_sync: bool,
    pub(super) journal_contents: bool,
    pub(super) control: Option<PathBuf>,
    pub(super) rules: Vec<Rule>,
    pub(super) budget: Budget,
    pub(super) warm_helper: Option<bool>,
    pub(super) model_bridge: Option<ModelBridge>,
    #[serde(skip)]
    pub(super) file: Option<PathBuf>,
    /// Where relative paths start.
    #[serde(skip)]
    pub(super) folder: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(super) struct Limits {
    pub(super) preset: Option<Preset>,
    pub(super) command_seconds: Option<Seconds>,
    pub(super) tool_seconds: Option<Seconds>,
    pub(super) approval_seconds: Option<Seconds>,
    pub(super) transfer_seconds: Option<Seconds>,
    pub(super) long_workers: Option<usize>,
    pub(super) short_workers: Option<usize>,
    pub(super) tool_workers: Option<usize>,
    pub(super) connections: Option<usize>,
    #[serde(rename = "memoryMiB")]
    pub(super) memory_mib: Option<u64>,
    pub(super) processes: Option<u64>,
    #[serde(rename = "fileMiB")]
    pub(super) file_mib: Option<u64>,
    #[serde(rename = "tmpMiB")]
    pub(super) tmp_mib: Option<u64>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Preset {
    Appliance,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Budget {
    pub(super) calls: Option<u64>,
    pub(super) seconds: Option<Seconds>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub(super) struct Seconds(pub(super) Duration);

impl TryFrom<f64> for Seconds {
    type Error = &'static str;
    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        (seconds > 0.0)
            .then(|| Self(Duration::from_secs_f64(seconds.min(1e9))))
            .ok_or("a number of seconds must be above zero")
    }
}

/// A program and its arguments.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Command(pub(super) String, pub(super) Vec<String>);

impl TryFrom<Value> for Command {
    type Error = &'static str;
    fn try_from(words: Value) -> Result<Self, Self::Error> {
        let mut words = serde_json::from_value::<Vec<String>>(words)
            .unwrap_or_default()
            .into_iter();
        let program = words.next().ok_or(
            r#"a command is a list of words, such as ["program", "argument"]; no shell reads it"#,
        )?;
        Ok(Self(program, words.collect()))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Tool {
    #[serde(default, deserialize_with = "name")]
    pub(super) namespace: String,
    #[serde(deserialize_with = "name")]
    pub(super) name: String,
    pub(super) command: Command,
    pub(super) description: Option<String>,
    pub(super) model_access: Option<ModelAccess>,
    pub(super) input_schema: Option<Value>,
    pub(super) output_schema: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct McpServer {
    pub(super) command: String,
    pub(super) args: Vec<String>,
    pub(super) env: BTreeMap<String, Value>,
    pub(super) cwd: Option<PathBuf>,
    pub(super) model_access: ModelAccess,
    disabled: bool,
    enabled: Option<bool>,
    #[serde(flatten)]
    other: BTreeMap<String, Value>,
}

impl McpServer {
    fn check(&self) -> Result<(), String> {
        const OURS: [&str; 8] = [
            "command",
            "args",
            "env",
            "cwd",
            "modelAccess",
            "disabled",
            "enabled",
            "type",
        ];
        // Other clients' keys that restrict nothing, so that passing over them loses nothing.
        const HARMLESS: [&str; 10] = [
            "type",
            "transport",
            "transportType",
            "autoApprove",
            "alwaysAllow",
            "trust",
            "timeout",
            "description",
            "name",
            "source",
        ];
        let named = ["type", "transport", "transportType"]
            .iter()
            .filter_map(|key| self.other.get(*key)?.as_str())
            .find(|kind| !["stdio", "local"].contains(kind));
        let by_url = ["url", "serverUrl", "httpUrl"]
            .iter()
            .any(|key| self.other.contains_key(*key))
            .then_some("http (url)");
        let is_empty = |value: &Value| value.as_array().is_some_and(Vec::is_empty);
        if let Some(transport) = named.or(by_url) {
            Err(format!(
                "the transport {transport} is not supported, only stdio; a stdio bridge to it can be named as the command"
            ))
        } else if let Some((key, _)) = self
            .other
            .iter()
            .find(|(key, value)| !HARMLESS.contains(&key.as_str()) && !is_empty(value))
        {
            Err(format!(
                "unknown key {key:?}; the nearest valid key is {:?}",
                super::text::nearest(key, OURS.into_iter())
                    .unwrap_or_default()
                    .1
            ))
        } else if self.command.is_empty() {
            Err("it has no \"command\"".into())
        } else {
            Ok(())
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    pub(super) on: On,
    #[serde(rename = "match")]
    pub(super) pattern: Option<String>,
    pub(super) then: Then,
    pub(super) reason: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum On {
    Shell,
    Read,
    Write,
    Tool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Then {
    Allow,
    Deny,
    Ask,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[cfg_attr(not(feature = "acp"), expect(dead_code))]
pub(super) struct ModelBridge {
    pub(super) port: std::num::NonZeroU16,
    pub(super) upstream: String,
    pub(super) key_env: String,
}

fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

fn name<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let name = String::deserialize(from)?;
    crate::tools::names::objection("client", &name, false)
        .filter(|_| !name.is_empty())
        .map_or(Ok(name), |fault| Err(D::Error::custom(fault)))
}

fn network<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Network>, D::Error> {
    let given = Value::deserialize(from)?;
    let network = serde_json::from_value(given.clone());
    let network = network.map_err(|_| {
        D::Error::custom(format!(
            r#""network" is "off", "host" or {{"allow": ["host:port"]}}, not {given}"#
        ))
    })?;
    if let Some(Network::Allow(entries)) = &network {
        crate::net::AllowList::parse(entries).map_err(D::Error::custom)?;
    }
    Ok(network)
}

/// Checks each server where it stands, so that a fault has that line.
fn servers<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<(String, McpServer)>, D::Error> {
    struct Servers;
    impl<'de> serde::de::Visitor<'de> for Servers {
        type Value = Vec<(String, McpServer)>;
        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("an object with an entry for each server")
        }
        fn visit_map<A: serde::de::MapAccess<'de>>(
            self,
            mut map: A,
        ) -> Result<Self::Value, A::Error> {
            let mut servers = Vec::new();
            while let Some((name, server)) = map.next_entry::<String, McpServer>()? {
                if !server.disabled && server.enabled != Some(false) {
                    server.check().map_err(|fault| {
                        A::Error::custom(format!("MCP server {name:?}: {fault}"))
                    })?;
                    servers.push((name, server));
                }
            }
            Ok(servers)
        }
    }
    from.deserialize_map(Servers)
}

/// `~` and `~/…` start at the home folder.
pub(super) fn expand(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// One system writes é as one character, and another as e and an accent. A name that is missing gives
/// way, with a warning, to the only one in its folder that is written in the other manner.
fn as_on_disk(path: &Path) -> PathBuf {
    let is_accent = |it: char| matches!(it, '\u{300}'..='\u{36F}');
    // Every letter that has an accent, in either manner, becomes a question mark.
    let outline = |name: &str| {
        name.chars().fold(String::new(), |mut outline, it| {
            if is_accent(it) {
                outline.pop();
            }
            outline.push(if it.is_ascii() { it } else { '?' });
            outline
        })
    };
    path.iter().fold(PathBuf::new(), |folder, name| {
        let Some(wanted) = name
            .to_str()
            .filter(|name| !name.is_ascii() && !folder.join(name).exists())
        else {
            return folder.join(name);
        };
        let names = std::fs::read_dir(&folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok());
        let twins: Vec<_> = names
            .filter(|it| {
                it.contains(is_accent) != wanted.contains(is_accent)
                    && outline(it) == outline(wanted)
            })
            .collect();
        let [twin] = &twins[..] else {
            return folder.join(name);
        };
        super::text::say(format_args!(
            "warning: taking {wanted} to mean {}, whose accents are encoded differently",
            folder.join(twin).display()
        ));
        folder.join(twin)
    })
}

impl Config {
    pub(super) fn load(args: &Args) -> Result<Self> {
        let mut config = args
            .path("--config")
            .map_or_else(|| Ok(Self::default()), |file| Self::read(&file))?;
        if let Some(tier) = args.text("--isolation")? {
            let wrong = |_| {
                args.mistake(format!(
                    "--isolation is auto, full, landlock or none, not {tier:?}"
                ))
            };
            config.isolation = Some(serde_json::from_value(tier.as_str().into()).map_err(wrong)?);
        }
        config.workspace = args.path("--workspace").map(Some).or(config.workspace);
        config.python = args.text("--python")?.or(config.python);
        config.journal = args.path("--journal").or(config.journal);
        config.control = args.path("--control").or(config.control);
        let workspace = config.workspace();
        config.hide.iter_mut().for_each(|path| {
            *path = as_on_disk(&std::path::absolute(workspace.join(&*path)).unwrap_or(path.clone()))
        });
        config.read_only |= args.has("--read-only");
        Ok(config)
    }

    fn read(file: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let read = std::fs::File::open(file)
            .and_then(|opened| opened.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        if read.context(format_args!("cannot read the config {}", file.display()))? as u64
            > MAX_BYTES
        {
            return Err(Error::invalid(format!(
                "the config {} is larger than {} MiB",
                file.display(),
                MAX_BYTES >> 20
            )));
        }
        let mut config: Self = jsonc::parse(&bytes).map_err(|(line, cause)| {
            Error::invalid(format!("{}, line {line}: {cause}", file.display()))
        })?;
        // One that comes through a pipe has no folder, and nothing to hide.
        config.file = file
            .is_file()
            .then(|| std::path::absolute(file))
            .transpose()?;
        let folder = config
            .file
            .as_deref()
            .and_then(Path::parent)
            .map(Path::to_owned)
            .unwrap_or_default();
        let place = |path: &mut PathBuf| *path = as_on_disk(&folder.join(expand(path)));
        config
            .read
            .iter_mut()
            .chain(&mut config.write)
            .chain(&mut config.journal)
            .chain(&mut config.control)
            .for_each(place);
        config.hide.iter_mut().for_each(|path| *path = expand(path));
        // With `via`, these two are the far side's.
        if config.via.is_none() {
            config.workspace.iter_mut().flatten().for_each(place);
            config
                .python
                .iter_mut()
                .filter(|python| python.contains('/'))
                .for_each(|python| {
                    *python = folder
                        .join(expand(python.as_ref()))
                        .to_string_lossy()
                        .into()
                });
        }
        Ok(Self { folder, ..config })
    }
}
