//! Cuts a JSON value down to a shape. What the shape does not name is left out.

use super::images::{all_without_images, without_images};
use super::paths::in_workspace;
use crate::agents::block::text_block;
use crate::sandbox::LocalHandle;
use serde_json::{Map, Value, json};
use std::path::Path;

pub(super) enum Shape {
    /// A string, a number or a boolean. An editor may take a string for Markdown.
    Plain,
    /// A string that is no Markdown, and must not change.
    Verbatim,
    /// One of these strings.
    OneOf(&'static [&'static str]),
    /// Any JSON, to which ACP gives no meaning.
    Opaque,
    /// A path in the workspace that is not hidden, and whose name is no image in Markdown.
    File,
    /// One of those that commands can write. An editor would write it with the owner's rights.
    WritableFile,
    /// Items that do not fit are left out.
    List(&'static Shape),
    /// An object. It does not fit if one of these fields is there and does not.
    Fields(&'static [(&'static str, Shape)]),
    /// An object whose shape depends on the field with this name.
    Tagged(&'static str, &'static [(&'static str, Shape)]),
    /// A block that names a resource. An editor might fetch that, so it becomes a block of text.
    ResourceAsText,
}

impl Shape {
    /// `None` if the value does not fit.
    pub(super) fn cut(&self, value: &Value, sandbox: &LocalHandle) -> Option<Value> {
        match self {
            Self::Plain if value.is_object() || value.is_array() => None,
            Self::Plain | Self::Opaque => Some(all_without_images(value)),
            Self::Verbatim => value.as_str().map(Value::from),
            Self::OneOf(words) => one_of(words, value),

            Self::File => shown_file(value, sandbox).map(Value::String),
            Self::WritableFile => writable_file(value, sandbox).map(Value::String),
            Self::ResourceAsText => resource_as_text(value),

            Self::List(shape) => Some(cut_items(shape, value.as_array()?, sandbox)),
            Self::Fields(fields) => cut_fields(fields, value.as_object()?, sandbox),
            Self::Tagged(tag, shapes) => cut_tagged(tag, shapes, value, sandbox),
        }
    }
}

fn one_of(words: &[&str], value: &Value) -> Option<Value> {
    let word = value.as_str()?;
    words.contains(&word).then(|| word.into())
}

fn writable_file(path: &Value, sandbox: &LocalHandle) -> Option<String> {
    let name = shown_file(path, sandbox)?;
    sandbox
        .lets_commands_write(Path::new(&name))
        .then_some(name)
}

/// An embedded resource gives its text, and a link its address.
fn resource_as_text(block: &Value) -> Option<Value> {
    let resource = block.get("resource").unwrap_or(block);
    let text = resource["text"].as_str().or(resource["uri"].as_str())?;
    Some(text_block(&without_images(text)))
}

fn cut_items(shape: &Shape, items: &[Value], sandbox: &LocalHandle) -> Value {
    let fitting = items.iter().filter_map(|item| shape.cut(item, sandbox));
    fitting.collect()
}

fn cut_tagged(
    tag: &str,
    shapes: &[(&str, Shape)],
    value: &Value,
    sandbox: &LocalHandle,
) -> Option<Value> {
    let (name, shape) = shapes.iter().find(|(name, _)| value[tag] == *name)?;
    let mut cut = shape.cut(value, sandbox)?;

    // The tag is put back, unless the shape has made the value one of another kind.
    cut.as_object_mut()?.entry(tag).or_insert(json!(name));
    Some(cut)
}

/// The path without links.
fn shown_file(path: &Value, sandbox: &LocalHandle) -> Option<String> {
    let real = in_workspace(path.as_str()?, sandbox.workspace())?;
    let name = real.to_str()?;
    (!sandbox.hides(&real) && without_images(name) == name).then(|| name.into())
}

fn cut_fields(
    fields: &[(&str, Shape)],
    given: &Map<String, Value>,
    sandbox: &LocalHandle,
) -> Option<Value> {
    let mut kept = Map::new();
    for (name, shape) in fields {
        let value = match given.get(*name) {
            None => continue,
            Some(Value::Null) => Value::Null,
            Some(value) => shape.cut(value, sandbox)?,
        };
        kept.insert((*name).into(), value);
    }
    Some(Value::Object(kept))
}
