//! All that the editor may hear from the agent. docs/editor.md says why the rest is left out.
//!
//! No shape has `_meta`. Editors take commands to run and terminals to show from there.

use super::shape::Shape::{
    self, Fields, File, List, OneOf, Opaque, Plain, ResourceAsText, Tagged, Verbatim, WritableFile,
};

/// A capability, which says all by being there.
const OFFERED: Shape = Fields(&[]);

/// Of `initialize`. It lacks the ways to log in, MCP's transports, providers and quotas.
pub(super) const OFFER: Shape = Fields(&[
    ("protocolVersion", Plain),
    (
        "agentInfo",
        Fields(&[("name", Plain), ("title", Plain), ("version", Plain)]),
    ),
    (
        "agentCapabilities",
        Fields(&[
            ("loadSession", Plain),
            ("promptCapabilities", PROMPT_CAPABILITIES),
            ("sessionCapabilities", SESSION_CAPABILITIES),
        ]),
    ),
]);

const PROMPT_CAPABILITIES: Shape = Fields(&[
    ("image", Plain),
    ("audio", Plain),
    ("embeddedContext", Plain),
]);

const SESSION_CAPABILITIES: Shape = Fields(&[
    ("additionalDirectories", OFFERED),
    ("archive", OFFERED),
    ("close", OFFERED),
    ("delete", OFFERED),
    ("fork", OFFERED),
    ("list", OFFERED),
    ("options", OFFERED),
    ("resume", OFFERED),
    ("status", OFFERED),
    (
        "systemPrompt",
        Fields(&[("mode", Fields(&[("override", OFFERED)]))]),
    ),
    ("title", OFFERED),
]);

/// Of every other request. Each has a few of these fields.
pub(super) const RESULT: Shape = Fields(&[
    ("sessionId", Plain),
    ("modes", MODES),
    ("models", MODELS),
    ("configOptions", List(&CONFIG_OPTION)),
    ("sessions", List(&LISTED_SESSION)),
    ("nextCursor", Plain),
    ("status", Plain),
    ("title", Plain),
    ("stopReason", Plain),
    ("usage", TOKENS),
]);

const MODES: Shape = Fields(&[
    ("currentModeId", Plain),
    (
        "availableModes",
        List(&Fields(&[
            ("id", Plain),
            ("name", Plain),
            ("description", Plain),
        ])),
    ),
]);

/// Older agents offer their models here, and not as a config option.
const MODELS: Shape = Fields(&[
    ("currentModelId", Plain),
    (
        "availableModels",
        List(&Fields(&[
            ("modelId", Plain),
            ("name", Plain),
            ("description", Plain),
        ])),
    ),
]);

const CONFIG_OPTION: Shape = Fields(&[
    ("id", Plain),
    ("name", Plain),
    ("description", Plain),
    ("category", Plain),
    ("type", Plain),
    ("currentValue", Plain),
    ("options", List(&CHOICE_OR_GROUP)),
]);

const CHOICE: Shape = Fields(&[("value", Plain), ("name", Plain), ("description", Plain)]);

const CHOICE_OR_GROUP: Shape = Fields(&[
    ("value", Plain),
    ("name", Plain),
    ("description", Plain),
    ("group", Plain),
    ("options", List(&CHOICE)),
]);

const LISTED_SESSION: Shape = Fields(&[
    ("sessionId", Plain),
    ("cwd", File),
    ("additionalDirectories", List(&File)),
    ("title", Plain),
    ("updatedAt", Plain),
    ("archived", Plain),
]);

const TOKENS: Shape = Fields(&[
    ("totalTokens", Plain),
    ("inputTokens", Plain),
    ("outputTokens", Plain),
    ("thoughtTokens", Plain),
    ("cachedReadTokens", Plain),
    ("cachedWriteTokens", Plain),
]);

/// Of `session/update`. The other kinds need capabilities that the agent is not offered.
pub(super) const UPDATE: Shape = Tagged(
    "sessionUpdate",
    &[
        ("user_message_chunk", CHUNK),
        ("agent_message_chunk", CHUNK),
        ("agent_thought_chunk", CHUNK),
        ("tool_call", TOOL_CALL),
        ("tool_call_update", TOOL_CALL),
        ("plan", Fields(&[("entries", List(&PLAN_ENTRY))])),
        (
            "available_commands_update",
            Fields(&[("availableCommands", List(&SLASH_COMMAND))]),
        ),
        ("current_mode_update", Fields(&[("currentModeId", Plain)])),
        (
            "config_option_update",
            Fields(&[("configOptions", List(&CONFIG_OPTION))]),
        ),
        (
            "session_info_update",
            Fields(&[("title", Plain), ("updatedAt", Plain)]),
        ),
        ("usage_update", CONTEXT_USAGE),
    ],
);

const CHUNK: Shape = Fields(&[("content", BLOCK), ("messageId", Plain)]);

/// Other formats, such as SVG and playlists, can name more to fetch.
const IMAGE_TYPES: Shape = OneOf(&["image/png", "image/jpeg", "image/gif", "image/webp"]);
const AUDIO_TYPES: Shape = OneOf(&["audio/wav", "audio/mpeg", "audio/mp3", "audio/ogg"]);

const BLOCK: Shape = Tagged(
    "type",
    &[
        ("text", Fields(&[("text", Plain)])),
        (
            "image",
            Fields(&[("data", Plain), ("mimeType", IMAGE_TYPES)]),
        ),
        (
            "audio",
            Fields(&[("data", Plain), ("mimeType", AUDIO_TYPES)]),
        ),
        ("resource_link", ResourceAsText),
        ("resource", ResourceAsText),
    ],
);

const TOOL_CALL: Shape = Fields(&[
    ("toolCallId", Plain),
    ("title", Plain),
    ("name", Plain),
    ("kind", Plain),
    ("status", Plain),
    ("content", List(&TOOL_CONTENT)),
    // An editor that follows the agent opens these.
    (
        "locations",
        List(&Fields(&[("path", File), ("line", Plain)])),
    ),
    ("rawInput", Opaque),
    ("rawOutput", Opaque),
]);

/// It lacks terminals and other sessions.
const TOOL_CONTENT: Shape = Tagged(
    "type",
    &[
        ("content", Fields(&[("content", BLOCK)])),
        (
            "diff",
            Fields(&[
                ("path", WritableFile),
                ("oldText", Verbatim),
                ("newText", Verbatim),
            ]),
        ),
    ],
);

const PLAN_ENTRY: Shape = Fields(&[("content", Plain), ("priority", Plain), ("status", Plain)]);

const SLASH_COMMAND: Shape = Fields(&[
    ("name", Plain),
    ("description", Plain),
    ("input", Fields(&[("hint", Plain)])),
]);

const CONTEXT_USAGE: Shape = Fields(&[
    ("used", Plain),
    ("size", Plain),
    ("cost", Fields(&[("amount", Plain), ("currency", Plain)])),
]);
