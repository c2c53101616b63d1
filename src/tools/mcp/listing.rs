//! Asks a server for its tools, and makes each of them one of ours.

use super::server::Server;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::protocol::UNKNOWN_METHOD;
use crate::tools::names::legal_name;
use crate::tools::tool::Tool;
use serde_json::{Map, Value, json};
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

/// For the server's start and the whole list.
const START_TIME: Duration = Duration::from_secs(60);
/// It bounds the pages too, since those may be empty.
const MAX_TOOLS: usize = 4096;

/// Starts the server and returns its tools, from every page.
pub(crate) fn list_tools(server: &Arc<Server>) -> Result<Vec<Tool>> {
    let call = Call::within(START_TIME);
    let connection = server.connection(&call)?;

    let mut tools = Vec::new();
    let mut seen_cursors = HashSet::new();
    let mut params = json!({});
    loop {
        let page = match connection.request("tools/list", params, &call)? {
            Ok(page) => page,
            // It has only resources or prompts.
            Err(error) if error.code() == UNKNOWN_METHOD => return Ok(tools),
            Err(error) => return Err(Error::io(format!("it lists no tools: {error}"))),
        };

        for entry in page["tools"].as_array().into_iter().flatten() {
            tools.push(tool_for(server, entry)?);
        }
        if tools.len() > MAX_TOOLS || seen_cursors.len() > MAX_TOOLS {
            let cause = format!("it lists more than {MAX_TOOLS} tools or pages");
            return Err(Error::io(cause));
        }

        let Some(cursor) = page["nextCursor"].as_str() else {
            return Ok(tools);
        };
        let is_new = seen_cursors.insert(cursor.to_owned());
        if !is_new {
            let cause = format!("its list of tools does not end: the cursor {cursor:?} came twice");
            return Err(Error::io(cause));
        }
        params = json!({"cursor": cursor});
    }
}

fn tool_for(server: &Arc<Server>, entry: &Value) -> Result<Tool> {
    let Some(name) = entry["name"].as_str() else {
        return Err(Error::io("it lists a tool without a name"));
    };

    // The agent knows the tool by a legal name, and the server by the one that it gave.
    let run = {
        let server = Arc::clone(server);
        let name = name.to_owned();
        let has_output_schema = entry["outputSchema"].is_object();
        move |arguments: Option<Map<String, Value>>, call: &Call| {
            let arguments = arguments.unwrap_or_default();
            server.call_tool(&name, has_output_schema, arguments, call)
        }
    };

    let description = entry["description"].as_str().or(entry["title"].as_str());
    let mut tool = Tool::new(&server.namespace, legal_name(name), run)
        .description(description.unwrap_or_default())
        .output_schema(entry["outputSchema"].clone());
    if !entry["inputSchema"].is_null() {
        tool = tool.input_schema(entry["inputSchema"].clone());
    }
    Ok(tool)
}
