//! Declaring a tool, and failing as one.

use crate::call::Call;
use crate::process::Program;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

type Closure = Box<dyn Fn(&str, &Call) -> Result<Value, ToolError> + Send + Sync>;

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
    output_schema: Value,
    model_access: ModelAccess,
    pub(super) body: Body,
}

impl Tool {
    /// A closure as a tool. Calls run at the same time, on workers. Input of the wrong type and a
    /// panic are tool errors. An empty namespace means `client`.
    pub fn new<I: DeserializeOwned, O: Serialize>(
        namespace: impl Into<String>,
        name: impl Into<String>,
        run: impl Fn(I, &Call) -> Result<O, ToolError> + Send + Sync + 'static,
    ) -> Self {
        let closure = move |input: &str, call: &Call| {
            let input = serde_json::from_str(input).map_err(|error| {
                ToolError::new(format!("bad input: {error}")).code("invalid_input")
            })?;
            Ok(serde_json::to_value(run(input, call)?)?)
        };
        Self::with_body(
            namespace.into(),
            name.into(),
            Body::Closure(Box::new(closure)),
        )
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

    fn with_body(namespace: String, name: String, body: Body) -> Self {
        let namespace = if namespace.is_empty() {
            "client".into()
        } else {
            namespace
        };
        let (description, output_schema, model_access) = Default::default();
        Self {
            namespace,
            name,
            description,
            input_schema: json!({"type": "object"}),
            output_schema,
            model_access,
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

    pub(crate) fn full_name(&self) -> String {
        format!("{}.{}", self.namespace, self.name)
    }

    /// As the handshake has it. Vibe fails on a null where it expects nothing.
    pub(crate) fn declaration(&self) -> Value {
        let mut declaration = json!({
            "namespace": self.namespace, "name": self.name, "description": self.description,
            "inputSchema": self.input_schema, "modelAccess": self.model_access,
        });
        if !self.output_schema.is_null() {
            declaration["outputSchema"] = self.output_schema.clone();
        }
        declaration
    }

    pub(super) fn is_direct(&self) -> bool {
        self.model_access != ModelAccess::Programmatic
    }

    /// What the agent would refuse, later and more obscurely.
    pub(super) fn fault(&self) -> Option<String> {
        if !self.input_schema.is_object()
            || self
                .input_schema
                .get("type")
                .is_some_and(|kind| kind != "object")
        {
            Some(r#"its input schema must be that of an object, such as {"type": "object"}"#.into())
        } else if !(self.output_schema.is_null() || self.output_schema.is_object()) {
            Some("its output schema must be a JSON object".into())
        } else {
            crate::tools::names::objection(&self.namespace, &self.name, self.is_direct())
        }
    }
}

impl std::fmt::Debug for Tool {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("Tool").field(&self.full_name()).finish()
    }
}

/// A failure that the model reads. The run goes on. `?` turns any error into one.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct ToolError {
    pub(crate) message: String,
    pub(crate) code: Option<String>,
    details: Value,
}

impl ToolError {
    /// An error with a message for the model.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            code: None,
            details: Value::Null,
        }
    }

    /// A name for the kind of failure, which the model's code can test.
    pub fn code(self, code: impl Into<String>) -> Self {
        Self {
            code: Some(code.into()),
            ..self
        }
    }

    /// Further facts.
    pub fn details(self, details: Value) -> Self {
        Self { details, ..self }
    }

    pub(crate) fn to_json(&self) -> Value {
        json!({"message": self.message, "code": self.code, "details": self.details})
    }
}

impl<E: std::error::Error> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}

impl std::fmt::Display for ToolError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}
