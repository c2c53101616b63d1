//! Declaring a tool.

use super::command;
use super::error::ToolError;
use super::names;
use crate::call::Call;
use crate::error::describe_panic;
use crate::process::{Program, Runner};
use crate::stream::DEFAULT_OUTPUT_BYTES;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

const DEFAULT_NAMESPACE: &str = "client";

/// Takes the input as JSON text.
type Closure = Box<dyn Fn(&str, &Call) -> Result<Value, ToolError> + Send + Sync>;

/// What runs when a tool is called.
pub(super) enum Body {
    Closure(Closure),
    Command(Program),
}

/// How Vibe's model may call a tool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ModelAccess {
    /// Only from code that it runs, as `tools.namespace.name(input)`.
    #[default]
    Programmatic,
    /// As a tool of its own, by the bare name.
    Direct,
    /// In both ways.
    Both,
}

/// A tool of the owner's. It runs on the host, outside the sandbox.
///
/// ```
/// use agent_socket::{Call, ModelAccess, Tool, ToolError};
/// use serde_json::json;
///
/// #[derive(serde::Deserialize)]
/// struct Query {
///     id: u32,
/// }
///
/// let find = Tool::new("shop", "find_order", |query: Query, _: &Call| match query.id {
///     7 => Ok(json!({"state": "shipped"})),
///     id => Err(ToolError::new("no such order").code("not_found").details(json!({"id": id}))),
/// })
/// .description("Look an order up by its number.")
/// .input_schema(json!({"type": "object", "properties": {"id": {"type": "integer"}}}))
/// .model_access(ModelAccess::Direct);
/// ```
#[must_use]
pub struct Tool {
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) input_schema: Value,
    /// Null if there is none.
    output_schema: Value,
    model_access: ModelAccess,
    pub(super) body: Body,
}

impl Tool {
    /// A closure as a tool. Calls run at the same time, on workers. Input of the wrong type and a
    /// panic are tool errors. An empty namespace means `client`. A tool without input takes `()`.
    pub fn new<I: DeserializeOwned, O: Serialize>(
        namespace: impl Into<String>,
        name: impl Into<String>,
        run: impl Fn(I, &Call) -> Result<O, ToolError> + Send + Sync + 'static,
    ) -> Self {
        let closure = move |input: &str, call: &Call| {
            let output = run(parse_input(input)?, call)?;
            Ok(serde_json::to_value(output)?)
        };

        let body = Body::Closure(Box::new(closure));
        Self::with_body(namespace.into(), name.into(), body)
    }

    /// A program as a tool. It reads its input as JSON on stdin and prints its output;
    /// `docs/tools.md` has the whole contract.
    pub fn command(
        namespace: impl Into<String>,
        name: impl Into<String>,
        program: Program,
    ) -> Self {
        Self::with_body(namespace.into(), name.into(), Body::Command(program))
    }

    fn with_body(mut namespace: String, name: String, body: Body) -> Self {
        if namespace.is_empty() {
            namespace = DEFAULT_NAMESPACE.into();
        }

        Self {
            namespace,
            name,
            description: String::new(),
            input_schema: json!({"type": "object"}),
            output_schema: Value::Null,
            model_access: ModelAccess::default(),
            body,
        }
    }

    /// What the model is told the tool does.
    pub fn description(self, description: impl Into<String>) -> Self {
        Self {
            description: description.into(),
            ..self
        }
    }

    /// The JSON Schema of the input, which must be that of an object. The default takes any object.
    pub fn input_schema(self, input_schema: Value) -> Self {
        Self {
            input_schema,
            ..self
        }
    }

    /// The JSON Schema of the output. It informs the model, and is not enforced.
    pub fn output_schema(self, output_schema: Value) -> Self {
        Self {
            output_schema,
            ..self
        }
    }

    /// How Vibe's model may call the tool.
    pub fn model_access(self, model_access: ModelAccess) -> Self {
        Self {
            model_access,
            ..self
        }
    }

    /// Calls the tool without a host, to test it. No rule or journal sees the call. Whatever a
    /// program starts is killed before this returns.
    ///
    /// ```
    /// use agent_socket::{Call, Tool};
    /// use serde_json::json;
    /// use std::time::Duration;
    ///
    /// let ping = Tool::new("net", "ping", |(): (), _: &Call| Ok("pong"));
    /// let call = Call::within(Duration::from_secs(5));
    /// assert_eq!(ping.call(json!({}), &call), Ok(json!("pong")));
    /// ```
    pub fn call(&self, input: Value, call: &Call) -> Result<Value, ToolError> {
        let input = input.to_string();
        match &self.body {
            Body::Closure(closure) => {
                let called = catch_unwind(AssertUnwindSafe(|| closure(&input, call)));
                called.map_err(|panic| ToolError::of_panic(&describe_panic(&*panic)))?
            }
            Body::Command(program) => {
                let mut program = program.clone();
                program.resolve()?;

                let runner = Runner::unconfined()?;
                command::call(&runner, &program, &input, DEFAULT_OUTPUT_BYTES, call)
            }
        }
    }

    pub(crate) fn full_name(&self) -> String {
        format!("{}.{}", self.namespace, self.name)
    }

    /// The tool as the handshake has it.
    pub(crate) fn declaration(&self) -> Value {
        let mut declaration = json!({
            "namespace": self.namespace,
            "name": self.name,
            "description": self.description,
            "inputSchema": self.input_schema,
            "modelAccess": self.model_access,
        });

        // Vibe fails on a null where it expects nothing.
        if !self.output_schema.is_null() {
            declaration["outputSchema"] = self.output_schema.clone();
        }
        declaration
    }

    /// The program that a command tool runs.
    pub(super) fn program(&self) -> Option<&Program> {
        match &self.body {
            Body::Command(program) => Some(program),
            Body::Closure(_) => None,
        }
    }

    /// Whether the model knows it by its bare name.
    pub(super) fn is_direct(&self) -> bool {
        self.model_access != ModelAccess::Programmatic
    }

    /// What the agent would refuse, later and more obscurely.
    pub(super) fn fault(&self) -> Option<String> {
        let input_type = self.input_schema.get("type");
        let takes_object = input_type.is_none_or(|name| name == "object");
        if !self.input_schema.is_object() || !takes_object {
            let fault = r#"its input schema must be that of an object, such as {"type": "object"}"#;
            return Some(fault.into());
        }

        if !self.output_schema.is_null() && !self.output_schema.is_object() {
            return Some("its output schema must be a JSON object".into());
        }

        names::objection(&self.namespace, &self.name, self.is_direct())
    }
}

fn parse_input<I: DeserializeOwned>(text: &str) -> Result<I, ToolError> {
    let error = match serde_json::from_str(text) {
        Ok(input) => return Ok(input),
        Err(error) => error,
    };

    // A model sends `{}` to a tool without input, and serde reads `()` only from `null`. The size
    // keeps an `Option` from passing for one.
    let has_no_input = size_of::<I>() == 0;
    if has_no_input
        && serde_json::from_str::<Value>(text).is_ok_and(|sent| sent == json!({}))
        && let Ok(nothing) = serde_json::from_str("null")
    {
        return Ok(nothing);
    }
    Err(ToolError::new(format!("bad input: {error}")).code("invalid_input"))
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Tool").field(&self.full_name()).finish()
    }
}
