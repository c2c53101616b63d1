//! From a command line to what the gate is told of it: an action, and a lane.

use super::answer::AnswerFormat;
use super::edits;
use super::full_disk;
use super::git_probe;
use super::housekeeping::Housekeeping;
use super::payload::{self, FileOperation, FileTool, Operation, PayloadKind, Undecodable};
use super::recognise::{
    Command, Delivery, HelperCall, Recogniser, ScriptCall, UploadStep, is_upload,
};
use crate::action::{Action, ActionKind, FileAccess, Via};
use crate::host::Lane;
use crate::outcome::CallError;
use crate::sandbox::FileContent;
use std::io::Read;
use std::path::{Path, PathBuf};

const MAX_UPLOAD_BYTES: u64 = 16 << 20;

/// Opens a file in the sandbox, to read so many bytes of it. `None` if it cannot be read.
pub(super) type ReadUpload<'a> = &'a dyn Fn(&Path, u64) -> Result<Option<FileContent>, CallError>;

pub(super) struct Decoder<'a> {
    pub(super) recogniser: Recogniser<'a>,
    pub(super) workspace: &'a Path,
    /// The commands' home folder, if we know it.
    pub(super) home: Option<&'a Path>,
    pub(super) read_upload: ReadUpload<'a>,
}

pub(super) struct Decoded {
    pub(super) action: Action,
    pub(super) lane: Lane,
    pub(super) format: AnswerFormat,
    /// What runs, if the line is one of Vibe's scripts.
    pub(super) script_call: Option<ScriptCall>,
    /// What to run, where that is not the line as it was sent.
    pub(super) amended_line: Option<String>,
    pub(super) upload: Option<UploadStep>,
}

/// Why a helper call gave no operation.
enum NoOperation {
    /// The call goes on to the gate, as an unknown action.
    Undecodable(Undecodable),
    /// The reading of its upload was stopped, and so is the call.
    Stopped(CallError),
}

impl From<Undecodable> for NoOperation {
    fn from(why: Undecodable) -> Self {
        Self::Undecodable(why)
    }
}

impl Decoder<'_> {
    /// Fails only if the reading of an upload is stopped.
    pub(super) fn decode(&self, line: &str) -> Result<Decoded, CallError> {
        let mut amended_line = None;
        let mut upload = None;
        let mut script_call = None;

        let (action, lane) = match self.recogniser.recognise(line) {
            Command::Helper(call) => return self.decode_helper_call(call, line),
            Command::Housekeeping(housekeeping) => {
                if housekeeping == Housekeeping::GitProbe {
                    amended_line = Some(git_probe::disarmed(line));
                }
                if housekeeping == Housekeeping::HelperInstall {
                    script_call = self.recogniser.script_call(line);
                }
                (housekeeping.action(), Lane::Short)
            }
            Command::Upload(step) => {
                upload = Some(step);
                script_call = self.recogniser.script_call(line);
                (Housekeeping::Upload.action(), Lane::Short)
            }
            Command::Plain => (shell_action(Via::Execute, line), Lane::Long),
        };
        Ok(Decoded {
            action,
            lane,
            format: AnswerFormat::ExitCode,
            script_call,
            amended_line,
            upload,
        })
    }

    fn decode_helper_call(&self, mut call: HelperCall, line: &str) -> Result<Decoded, CallError> {
        let operation = self.operation_of(&call);
        let amended_line = full_disk::tolerate(&mut call, self.recogniser.python);
        let upload = match call.delivery {
            Delivery::Inline => None,
            Delivery::Upload => Some(UploadStep::Use {
                path: call.argument.clone(),
            }),
        };

        let (action, lane) = match operation {
            Ok(operation) => action_and_lane(operation, self.workspace),
            Err(NoOperation::Undecodable(why)) => (unknown_action(why, line), Lane::Long),
            Err(NoOperation::Stopped(error)) => return Err(error),
        };
        Ok(Decoded {
            action,
            lane,
            format: AnswerFormat::HelperJson,
            script_call: Some(call.into_script_call()),
            amended_line: Some(amended_line),
            upload,
        })
    }

    fn operation_of(&self, call: &HelperCall) -> Result<Operation, NoOperation> {
        // The helper deletes the file that it is given, whatever the operation.
        if call.delivery == Delivery::Upload && !is_upload(&call.argument) {
            return Err(Undecodable::NotAnUpload.into());
        }
        if let Some(housekeeping) = housekeeping_named(&call.operation) {
            return Ok(Operation::Housekeeping(housekeeping));
        }

        let kind = PayloadKind::of_operation(&call.operation);
        let mut operation = match call.delivery {
            Delivery::Inline => payload::decode(kind, call.argument.as_bytes())?,
            Delivery::Upload => payload::decode(kind, &self.uploaded(&call.argument)?)?,
        };

        if let Operation::File(file) = &mut operation
            && file.path.is_relative()
        {
            file.path = self.expand_home(&file.path)?;
        }
        Ok(operation)
    }

    /// The file is read back, because the chunks that we saw need not be what it holds.
    fn uploaded(&self, path: &str) -> Result<Vec<u8>, NoOperation> {
        let opened = (self.read_upload)(Path::new(path), MAX_UPLOAD_BYTES);
        let Some(content) = opened.map_err(NoOperation::Stopped)? else {
            return Err(Undecodable::UnreadableUpload.into());
        };

        let mut payload = Vec::new();
        let mut reader = content.into_reader().take(MAX_UPLOAD_BYTES);
        match reader.read_to_end(&mut payload) {
            Ok(_) => Ok(payload),
            Err(_) => Err(Undecodable::UnreadableUpload.into()),
        }
    }

    /// The helper expands `~`, so the rules must see the path that it will use. Where another
    /// relative path leads, such as `~user`, we cannot tell.
    fn expand_home(&self, path: &Path) -> Result<PathBuf, Undecodable> {
        match (self.home, path.strip_prefix("~")) {
            (Some(home), Ok(below_home)) => Ok(home.join(below_home)),
            _ => Err(Undecodable::UnknownFolder),
        }
    }
}

/// The operations in whose payloads the model chooses no command and no path.
fn housekeeping_named(operation: &str) -> Option<Housekeeping> {
    match operation {
        "login-env" => Some(Housekeeping::LoginEnv),
        "save-tool-result" => Some(Housekeeping::SaveToolResult),
        "skills-scan" => Some(Housekeeping::SkillsScan),
        "skills-install" => Some(Housekeeping::SkillsInstall),
        _ => None,
    }
}

/// Only `bash` waits for the model's command to end, so only it takes the long lane.
fn action_and_lane(operation: Operation, workspace: &Path) -> (Action, Lane) {
    match operation {
        Operation::Bash(bash) => {
            let mut action = shell_action(Via::Bash, bash.command);
            action.folder = bash.cwd;
            (action, Lane::Long)
        }
        Operation::ProcessStart(start) => (start.action(workspace), Lane::Short),
        Operation::ProcessWrite(typed) => (shell_action(Via::ProcessWrite, typed), Lane::Short),
        Operation::File(file) => (file_action(file), Lane::Short),
        Operation::Housekeeping(housekeeping) => (housekeeping.action(), Lane::Short),
    }
}

fn shell_action(via: Via, command: impl Into<String>) -> Action {
    Action::by_route(ActionKind::Shell, via, command)
}

fn file_action(file: FileOperation) -> Action {
    let (access, via) = match file.tool {
        FileTool::Read => (FileAccess::Read, Via::ReadFileTool),
        FileTool::Write => (FileAccess::Write, Via::WriteFileTool),
        FileTool::Edit => (FileAccess::Write, Via::Edit),
    };

    let mut action = Action::on_file(access, via, &file.path);
    action.effects = edits::effects(&file.tool, file.arguments.as_deref());
    action.input = file.arguments;
    action
}

fn unknown_action(why: Undecodable, line: &str) -> Action {
    let target = format!("# not decoded: {why}\n{line}");
    Action::by_route(ActionKind::Unknown, Via::Execute, target)
}

#[cfg(test)]
mod tests;
