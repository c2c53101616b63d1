//! The list of Vibe's own business. None of it meets a rule or counts against the budget.

use crate::action::{Action, ActionKind, Via};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Housekeeping {
    // Commands of their own.
    ProjectProbe,
    GitProbe,
    HelperInstall,
    Upload,

    // Operations of the helper.
    LoginEnv,
    SaveToolResult,
    SkillsScan,
    SkillsInstall,
    /// Vibe keeps one open for as long as a background process lives.
    Poll,
    ProcessStop,
    ProcessShutdown,

    /// Our own reading of an upload.
    UploadCheck,
}

impl Housekeeping {
    pub(super) fn action(self) -> Action {
        let mut action =
            Action::by_route(ActionKind::Housekeeping, Via::Execute, self.journal_name());

        // It runs the login profile, which a file tool can write.
        action.prepares_command = self == Self::LoginEnv;
        action
    }

    fn journal_name(self) -> &'static str {
        match self {
            Self::ProjectProbe => "project probe",
            Self::GitProbe => "git probe",
            Self::HelperInstall => "helper install",
            Self::Upload => "upload",
            Self::LoginEnv => "login-env",
            Self::SaveToolResult => "save-tool-result",
            Self::SkillsScan => "skills-scan",
            Self::SkillsInstall => "skills-install",
            Self::Poll => "poll",
            Self::ProcessStop => "process stop",
            Self::ProcessShutdown => "process shutdown",
            Self::UploadCheck => "upload check",
        }
    }
}
