//! A server on a stage. Its socket serves only its own user, so it is called through the command.

use crate::common::*;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};

pub struct StagedServer<'a> {
    place: &'a Place,
    pub served: Served,
}

/// Starts a server on the stage. Its config has these keys too.
#[track_caller]
pub fn serve<'a>(place: &'a Place, name: &str, mut config: Value) -> StagedServer<'a> {
    config["stage"] = json!(name);
    serve_with(place, name, &place.config(config))
}

#[track_caller]
pub fn serve_with<'a>(place: &'a Place, name: &str, config: &str) -> StagedServer<'a> {
    let served = place.serve_with(&["--config", config], &format!("run/{name}"));
    StagedServer { place, served }
}

impl StagedServer<'_> {
    /// The stdout of a line that must succeed.
    #[track_caller]
    pub fn sh(&self, line: &str) -> String {
        let result = self.execute(line);
        assert_eq!(result["exitCode"], 0, "{line}: {result}");
        result["stdout"].as_str().unwrap().into()
    }

    /// The stderr of a line that must fail.
    #[track_caller]
    pub fn fails(&self, line: &str) -> String {
        let result = self.execute(line);
        assert_ne!(result["exitCode"], 0, "{line}: {result}");
        result["stderr"].as_str().unwrap().into()
    }

    /// What `readFile` gives.
    #[track_caller]
    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        let params = json!({"path": self.place.workspace().join(name), "maxBytes": 1024});
        let result = self.call("sandbox/readFile", params);
        Some(BASE64.decode(result["contentBase64"].as_str()?).unwrap())
    }

    #[track_caller]
    fn execute(&self, line: &str) -> Value {
        self.call(
            "sandbox/execute",
            json!({"command": line, "cwd": ".", "timeout": 80}),
        )
    }

    #[track_caller]
    fn call(&self, method: &str, params: Value) -> Value {
        let socket = self.served.socket.to_str().unwrap();
        let words = ["call", "--socket", socket, method, &params.to_string()];
        serde_json::from_str(&stdout_of(&mut self.place.command(&words))).unwrap()
    }
}
