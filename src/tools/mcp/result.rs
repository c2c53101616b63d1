//! Turns a server's answer to `tools/call` into a tool's output or error.

use crate::protocol::RpcError;
use crate::protocol::peer::Answer;
use crate::tools::error::ToolError;
use serde_json::{Value, json};

/// The output of a tool that `has_output_schema` must fit it, so nothing may be added to that.
pub(super) fn convert(answer: Answer, has_output_schema: bool) -> Result<Value, ToolError> {
    let mut result = answer.map_err(from_rpc_error)?;

    let result_type = result["resultType"].as_str().unwrap_or("complete");
    if result_type != "complete" {
        let message = "the tool asks its client for input, which this host does not give";
        return Err(ToolError::new(message));
    }

    let structured = match result.get_mut("structuredContent") {
        Some(structured) => structured.take(),
        None => Value::Null,
    };
    let parts = match &result["content"] {
        Value::Array(parts) => parts.as_slice(),
        _ => &[],
    };
    let texts: Vec<String> = parts.iter().map(part_as_text).collect();
    let text = texts.join("\n");

    if result["isError"] == true {
        let message = if text.is_empty() {
            "the tool failed"
        } else {
            &text
        };
        return Err(ToolError::new(message).details(structured));
    }

    if structured.is_null() {
        Ok(Value::String(text))
    } else if has_output_schema || only_repeat(parts, &structured) {
        Ok(structured)
    } else {
        Ok(json!({"structuredContent": structured, "content": text}))
    }
}

fn from_rpc_error(error: RpcError) -> ToolError {
    ToolError::new(error.message())
        .code(error.code().to_string())
        .details(error.data().clone())
}

/// Whether the parts say nothing that the structured content does not.
fn only_repeat(parts: &[Value], structured: &Value) -> bool {
    if parts.iter().any(|part| part["type"] != "text") {
        return false;
    }

    // The specification has a server repeat structured content as one text.
    let is_one_text = parts.len() <= 1;
    // Python's SDK repeats a list item by item.
    let items = structured["result"].as_array();
    let is_one_text_an_item = items.is_some_and(|items| items.len() == parts.len());
    is_one_text || is_one_text_an_item
}

/// A text as it is. Of anything else, a note of what it is, with the text that it may hold.
fn part_as_text(part: &Value) -> String {
    let kind = part["type"].as_str().unwrap_or("content");
    let body = part.get("resource").unwrap_or(part);

    match body["text"].as_str() {
        Some(text) if kind == "text" => text.into(),
        Some(text) => format!("[{kind}: {}]\n{text}", facts_of(body)),
        None => format!("[{kind}: {}]", facts_of(body)),
    }
}

/// Its address, its type and its size, as far as it has them.
fn facts_of(body: &Value) -> String {
    let mut facts = Vec::new();
    for name in ["uri", "mimeType"] {
        if let Some(fact) = body[name].as_str() {
            facts.push(fact.to_owned());
        }
    }

    if let Some(base64) = body["data"].as_str().or(body["blob"].as_str()) {
        let bytes = base64.trim_end_matches('=').len() * 3 / 4;
        facts.push(format!("{bytes} bytes"));
    }
    facts.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_that_is_not_text_is_described() {
        let content = json!([
            {"type": "text", "text": "a"},
            {"type": "image", "mimeType": "image/png", "data": "YWJjZA=="},
            {"type": "resource", "resource": {"uri": "file:///b", "text": "c"}},
        ]);
        assert_eq!(
            convert(Ok(json!({"content": content})), false).unwrap(),
            "a\n[image: image/png, 4 bytes]\n[resource: file:///b]\nc"
        );
    }

    #[test]
    fn text_is_dropped_only_where_it_repeats_the_structured_content() {
        let structured = json!({"result": [1, 2]});
        let with_texts = |count| {
            let content = vec![json!({"type": "text", "text": "a"}); count];
            convert(
                Ok(json!({"content": content, "structuredContent": structured})),
                false,
            )
            .unwrap()
        };

        assert_eq!(with_texts(1), structured);
        assert_eq!(with_texts(2), structured);
        assert_eq!(
            with_texts(3),
            json!({"structuredContent": structured, "content": "a\na\na"})
        );
    }
}
