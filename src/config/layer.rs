//! The values of one layer of a config, and how a later layer goes over an earlier one.
//!
//! Each value remembers where it was written. That says where its relative paths start.

use super::entries::Entries;
use super::explain::cause_of;
use super::lenient::Lenient;
use super::source::Source;
use crate::error::{Error, Result};
use crate::sandbox::PublishedPort;
use serde_json::Value;
use serde_json::value::RawValue;
use std::sync::Arc;

/// The keys at the top, or those of an object there.
#[derive(Clone, Default)]
pub(super) struct Layer {
    entries: Vec<(String, Node)>,
}

#[derive(Clone)]
struct Node {
    shape: Shape,
    source: Arc<Source>,
}

#[derive(Clone)]
enum Shape {
    /// JSON that a later layer can only replace.
    Whole(String),
    List(Vec<Node>),
    Object(Layer),
}

/// Reading and writing.
impl Layer {
    pub(super) fn new(entries: &Entries, source: &Arc<Source>) -> Result<Self> {
        let mut layer = Self::default();
        for (key, value) in &entries.0 {
            let key = usual_name(key);
            let node = Node::at_top(key, value.get(), source)?;
            layer.entries.push((key.into(), node));
        }
        Ok(layer)
    }

    pub(super) fn to_json(&self) -> String {
        let mut entries = Vec::new();
        for (key, node) in &self.entries {
            entries.push(format!("{}:{}", Value::from(key.as_str()), node.to_json()));
        }
        format!("{{{}}}", entries.join(","))
    }

    /// Where the value of a key at the top was written.
    pub(super) fn source_of(&self, key: &str) -> Option<&Source> {
        Some(&self.get(key)?.source)
    }

    /// The same for each member of a list, or each entry of an object, in their order.
    pub(super) fn sources_within(&self, key: &str) -> Vec<&Source> {
        let parts = self.get(key).map(Node::parts).unwrap_or_default();
        parts.into_iter().map(|part| &*part.source).collect()
    }

    /// The name of each setting, such as `limits.memoryMiB`, once for each source of its value.
    #[cfg(feature = "cli")]
    pub(super) fn settings(&self) -> Vec<(String, &Source)> {
        let mut settings = Vec::new();
        for (key, node) in &self.entries {
            match &node.shape {
                Shape::Object(object) if !object.entries.is_empty() => {
                    for (inner, source) in object.settings() {
                        settings.push((format!("{key}.{inner}"), source));
                    }
                }
                Shape::List(members) if !members.is_empty() => {
                    for member in members {
                        settings.push((key.clone(), &*member.source));
                    }
                }
                _ => settings.push((key.clone(), &*node.source)),
            }
        }
        settings.dedup();
        settings
    }

    fn get(&self, key: &str) -> Option<&Node> {
        Some(&self.entries[self.position(key)?].1)
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.entries.iter().position(|(name, _)| name == key)
    }
}

/// Layering.
impl Layer {
    /// Lists add up, objects merge, and any other value replaces.
    pub(super) fn cover_with(&mut self, later: Self) {
        // These go in last, so that a name which one layer has twice stays a mistake.
        let mut new_entries = Vec::new();

        for (key, node) in later.entries {
            match self.position(&key) {
                Some(at) => self.entries[at].1.cover_with(&key, node),
                None => new_entries.push((key, node)),
            }
        }
        self.entries.extend(new_entries);
    }

    /// Replaces a key at the top, or with `outer.inner` one key of the object `outer`.
    pub(super) fn replace(&mut self, key: &str, value: &Value) -> Result<()> {
        let source = Arc::default();
        let text = value.to_string();

        let Some((outer, inner)) = key.split_once('.') else {
            let key = usual_name(key);
            self.put(key, Node::at_top(key, &text, &source)?);
            return Ok(());
        };

        let mut object = match self.get(usual_name(outer)).map(|node| &node.shape) {
            Some(Shape::Object(object)) => object.clone(),
            Some(Shape::Whole(text)) if text == "null" => Self::default(),
            None => Self::default(),
            Some(_) => return Err(Error::invalid(format!("{outer:?} is not an object"))),
        };
        object.put(inner, Node::list_or_whole(&text, &source)?);

        let shape = Shape::Object(object);
        self.put(usual_name(outer), Node { shape, source });
        Ok(())
    }

    fn put(&mut self, key: &str, node: Node) {
        match self.position(key) {
            Some(at) => self.entries[at].1 = node,
            None => self.entries.push((key.into(), node)),
        }
    }
}

impl Node {
    /// Only an object at the top merges. One within it, such as an MCP server, is one value: half
    /// of a command line from each of two files would be what neither meant.
    fn at_top(key: &str, text: &str, source: &Arc<Source>) -> Result<Self> {
        // The words of a command line are one value too.
        if key == "via" {
            return Ok(Self::new(Shape::Whole(text.into()), source));
        }
        if !text.starts_with('{') {
            return Self::list_or_whole(text, source);
        }

        let mut object = Layer::default();
        for (name, value) in Entries::of(text)?.0 {
            let node = Self::list_or_whole(value.get(), source)?;
            object.entries.push((name, node));
        }
        Ok(Self::new(Shape::Object(object), source))
    }

    fn list_or_whole(text: &str, source: &Arc<Source>) -> Result<Self> {
        if !text.starts_with('[') {
            return Ok(Self::new(Shape::Whole(text.into()), source));
        }

        let texts: Vec<Box<RawValue>> = serde_json::from_str(text).map_err(cause_of)?;
        let mut members = Vec::new();
        for text in texts {
            members.push(Self::new(Shape::Whole(text.get().into()), source));
        }
        Ok(Self::new(Shape::List(members), source))
    }

    fn new(shape: Shape, source: &Arc<Source>) -> Self {
        let source = Arc::clone(source);
        Self { shape, source }
    }

    fn parts(&self) -> Vec<&Self> {
        match &self.shape {
            Shape::Whole(_) => Vec::new(),
            Shape::List(members) => members.iter().collect(),
            Shape::Object(object) => object.entries.iter().map(|(_, node)| node).collect(),
        }
    }

    fn to_json(&self) -> String {
        match &self.shape {
            Shape::Whole(text) => text.clone(),
            Shape::List(members) => {
                let texts: Vec<String> = members.iter().map(Self::to_json).collect();
                format!("[{}]", texts.join(","))
            }
            Shape::Object(object) => object.to_json(),
        }
    }

    fn cover_with(&mut self, key: &str, later: Self) {
        match (&mut self.shape, later.shape) {
            (Shape::List(members), Shape::List(more)) => add_up(key, members, more),
            (Shape::Object(object), Shape::Object(more)) => object.cover_with(more),
            (earlier, shape) => *earlier = shape,
        }
        self.source = later.source;
    }

    /// What two members of this list cannot share: a tool's name, or a published port inside.
    fn identity_in(&self, list: &str) -> Option<String> {
        let member = || serde_json::from_str::<Value>(&self.to_json()).ok();
        match list {
            "tools" => {
                let tool = member()?;
                let namespace = tool["namespace"].as_str().unwrap_or_default();
                Some(format!("{namespace}.{}", tool["name"].as_str()?))
            }
            "publish" => {
                let port = PublishedPort::from_typed(&member()?).ok()?;
                Some(port.inside.to_string())
            }
            _ => None,
        }
    }
}

fn add_up(list: &str, members: &mut Vec<Node>, mut later: Vec<Node>) {
    let identity = |member: &Node| member.identity_in(list);
    let taken: Vec<String> = later.iter().filter_map(identity).collect();
    members.retain(|member| identity(member).is_none_or(|name| !taken.contains(&name)));

    // The first rule that matches decides.
    if list == "rules" {
        std::mem::swap(members, &mut later);
    }
    members.append(&mut later);
}

/// `servers` is another name for `mcpServers`.
pub(super) fn usual_name(key: &str) -> &str {
    if key == "servers" { "mcpServers" } else { key }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn layered(texts: &[&str]) -> String {
        let mut all = Layer::default();
        for text in texts {
            let entries = Entries::of(text).unwrap();
            all.cover_with(Layer::new(&entries, &Arc::default()).unwrap());
        }
        all.to_json()
    }

    #[track_caller]
    fn assert_layers(key: &str, earlier: Value, later: Value, expected: Value) {
        let [earlier, later] = [earlier, later].map(|value| json!({key: value}).to_string());
        let found: Value = serde_json::from_str(&layered(&[&earlier, &later])).unwrap();
        assert_eq!(found, json!({key: expected}));
    }

    #[test]
    fn lists_add_up_but_for_a_command_line_and_later_rules_come_first() {
        assert_layers("hide", json!(["a"]), json!(["b"]), json!(["a", "b"]));
        assert_layers("hide", json!(["a"]), json!([]), json!(["a"]));
        assert_layers("via", json!(["ssh", "a"]), json!(["env"]), json!(["env"]));
        assert_layers("rules", json!([1, 2]), json!([3, 4]), json!([3, 4, 1, 2]));
    }

    #[test]
    fn two_objects_merge_and_a_keyword_replaces_or_is_replaced() {
        let earlier = json!({"allow": ["a:1"], "ask": true, "publish": ["1:80", 81]});
        let later = json!({"allow": ["b:1"], "ask": false, "publish": ["2:80"]});
        let both = json!({"allow": ["a:1", "b:1"], "ask": false, "publish": [81, "2:80"]});

        assert_layers("network", earlier.clone(), later.clone(), both);
        assert_layers("network", earlier.clone(), json!("off"), json!("off"));
        assert_layers("network", earlier, json!(null), json!(null));
        assert_layers("network", json!("host"), later.clone(), later);
    }

    #[test]
    fn a_tool_or_a_server_is_replaced_whole_by_one_of_its_name() {
        let old = json!({"name": "a", "command": ["old"], "description": "old"});
        let other = json!({"namespace": "n", "name": "a", "command": ["old"]});
        let new = json!({"namespace": "", "name": "a", "command": ["new"]});
        let expected = json!([other, new]);
        assert_layers("tools", json!([old, other]), json!([new]), expected);

        let earlier = r#"{"servers": {"z": {"args": [1]}, "a": {"args": [2]}}}"#;
        let later = r#"{"mcpServers": {"m": 1, "z": {"cwd": 3}, "m": 2}}"#;
        assert_eq!(
            layered(&[earlier, later]),
            r#"{"mcpServers":{"z":{"cwd": 3},"a":{"args": [2]},"m":1,"m":2}}"#
        );
    }
}
