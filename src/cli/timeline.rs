//! Records as lines for people, live or from a journal. Housekeeping is folded away.

use super::text::field;
use serde_json::Value;
use std::collections::BTreeMap;

const MAX_TEXT: usize = 2000;
/// More calls than this are never open at once, unless the journal is damaged.
const MAX_OPEN: usize = 16_384;

/// The model's calls that have begun and not ended, each as a short text.
#[derive(Default)]
pub(super) struct Open(BTreeMap<u64, String>);

impl Open {
    pub(super) fn begin(&mut self, record: &Value, text: String) {
        if self.0.len() == MAX_OPEN {
            self.0.pop_first();
        }
        self.0.insert(id(record), text);
    }

    pub(super) fn end(&mut self, record: &Value) -> Option<String> {
        self.0.remove(&id(record))
    }

    pub(super) fn take(&mut self) -> BTreeMap<u64, String> {
        std::mem::take(&mut self.0)
    }
}

fn id(record: &Value) -> u64 {
    record["call"].as_u64().unwrap_or_default()
}

/// How a call ended, in a few words, and the cause if one is given.
pub(super) fn outcome(end: &Value) -> (String, String) {
    let how = match (&end["exitCode"], field(&end["outcome"], 20)) {
        (Value::Number(code), _) => format!("exit {code}"),
        (_, outcome) if outcome == "unknown" => "outcome unknown".into(),
        (_, outcome) => outcome,
    };
    (how, field(&end["cause"], 300))
}

#[derive(Default)]
pub(crate) struct Timeline {
    live: bool,
    open: Open,
    /// A call's line, kept back in case its end comes next.
    held: Option<(u64, String)>,
}

impl Timeline {
    /// Shows each call as it starts, and leaves out the run's own start and stop.
    pub(super) fn live() -> Self {
        Self {
            live: true,
            ..Self::default()
        }
    }

    pub(crate) fn lines(&mut self, record: &Value) -> Vec<String> {
        let get = |key: &str| field(&record[key], MAX_TEXT);
        let (call, time) = (id(record), get("time"));
        let clock = time.get(11..19).unwrap_or_default();
        let text = match record["type"].as_str().unwrap_or_default() {
            "call" if record["op"] == "housekeeping" => return Vec::new(),
            "call" => {
                self.open.begin(
                    record,
                    format!("{} {}", get("op"), field(&record["target"], 60)),
                );
                let via = record["via"]
                    .as_str()
                    .filter(|via| via.starts_with("process"))
                    .map(|_| format!("({}) ", get("via")))
                    .unwrap_or_default();
                let by = record["caller"]["name"]
                    .as_str()
                    .map(|_| format!("  (by {})", field(&record["caller"]["name"], 60)))
                    .unwrap_or_default();
                let asks = if record["decision"] == "ask" {
                    "  (needs approval)"
                } else {
                    ""
                };
                let earlier = self.flush();
                self.held = Some((
                    call,
                    format!(
                        "{clock} #{call} {:5} {via}{}{by}{asks}",
                        get("op"),
                        get("target")
                    ),
                ));
                return if self.live { self.flush() } else { earlier };
            }
            "end" => {
                let Some(what) = self.open.end(record) else {
                    return Vec::new();
                };
                let (how, cause) = outcome(record);
                let ending = format!(
                    "-> {how}{}{cause} ({} ms)",
                    if cause.is_empty() { "" } else { ": " },
                    get("ranMs")
                );
                match self.held.take_if(|(held, _)| *held == call) {
                    Some((_, line)) => return vec![format!("{line}  {ending}")],
                    None => format!("#{call} {ending}  [{what}]"),
                }
            }
            "approval" => format!(
                "#{call} {} ({})",
                if record["decision"] == "allow" {
                    "approved"
                } else {
                    "not approved"
                },
                get("by")
            ),
            "observed" => format!(
                "{:5} {}  -> {} (the agent did not ask)",
                get("op"),
                get("target"),
                get("outcome")
            ),
            "network" => format!("network: refused {}: {}", get("target"), get("reason")),
            "drain" => "draining: running calls may finish".into(),
            "abort" => format!("aborted ({}): {}", get("by"), get("message")),
            "start" if !self.live => {
                let sandbox = &record["policy"]["sandbox"];
                let place = ["workspace", "isolation", "via"]
                    .into_iter()
                    .filter(|key| !sandbox[key].is_null());
                let place: String = place
                    .map(|key| format!(", {key} {}", field(&sandbox[key], 300)))
                    .collect();
                return [
                    self.finish(),
                    vec![format!(
                        "{clock} run started on {} UTC{place}",
                        time.get(..10).unwrap_or_default()
                    )],
                ]
                .concat();
            }
            "stop" if !self.live => {
                return [
                    self.finish(),
                    vec![
                        format!("{clock} run ended: {} {}", get("outcome"), get("kind"))
                            .trim_end()
                            .into(),
                    ],
                ]
                .concat();
            }
            _ => return Vec::new(),
        };
        [self.flush(), vec![format!("{clock} {text}")]].concat()
    }

    /// Takes note of a record that is not to be shown.
    pub(super) fn skip(&mut self, record: &Value) {
        self.lines(record);
        self.held = None;
    }

    pub(super) fn flush(&mut self) -> Vec<String> {
        self.held.take().map(|(_, line)| line).into_iter().collect()
    }

    /// At the end of a run, or of the journal.
    pub(super) fn finish(&mut self) -> Vec<String> {
        let unknown = self
            .open
            .take()
            .into_iter()
            .map(|(call, what)| format!("{:8} #{call} -> outcome unknown  [{what}]", ""));
        self.flush().into_iter().chain(unknown).collect()
    }
}
