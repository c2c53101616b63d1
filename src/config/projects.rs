//! The key `projects`, and which of its entries apply to a workspace.

use super::entries::Entries;
use super::layer::Layer;
use super::paths::as_on_disk;
use super::source::Source;
use crate::error::{Error, Result};
use crate::sandbox::ProjectFolder;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A shell would fill these in, and nothing here does.
const SHELL_SIGNS: [char; 3] = ['*', '?', '$'];

pub(super) struct Project {
    pub(super) source: Arc<Source>,
    /// As it was named, from the folder of its file.
    pub(super) folder: PathBuf,
    pub(super) layer: Layer,
}

impl Project {
    /// `object` is the value of `projects` in that file.
    pub(super) fn all_in(object: &str, file: &Source) -> Result<Vec<Self>> {
        let mut projects = Vec::new();
        for (name, settings) in Entries::of(object)?.0 {
            let source = Arc::new(Source {
                project: Some(name),
                ..file.clone()
            });

            projects.push(Self {
                layer: Layer::new(&Entries::of(settings.get())?, &source)?,
                folder: source.project_folder().unwrap_or_default(),
                source,
            });
        }
        Ok(projects)
    }

    fn name(&self) -> &str {
        self.source.project.as_deref().unwrap_or_default()
    }

    fn title(&self) -> String {
        let file = self.source.file.as_deref().unwrap_or(Path::new(""));
        format!("the project {:?} of {}", self.name(), file.display())
    }

    /// One file may serve several machines, so a missing folder alone is no mistake.
    fn seems_mistyped(&self) -> bool {
        let name = self.name();
        let is_odd = name.contains(SHELL_SIGNS) || name.contains('\\') || name != name.trim();
        is_odd && !self.folder.exists()
    }
}

/// The search for one workspace's entries, and what the owner must be told of it.
pub(super) struct Matches {
    /// Free of links.
    workspace: PathBuf,
    pub(super) warnings: Vec<String>,
    /// Why no run may start. Without the entry a restriction might be lost, and with it a command
    /// might have chosen its own settings.
    pub(super) refusal: Option<Error>,
}

impl Matches {
    pub(super) fn for_workspace(workspace: PathBuf) -> Self {
        Self {
            workspace,
            warnings: Vec::new(),
            refusal: None,
        }
    }

    /// The entries that are the workspace or a folder above it, the outermost first.
    pub(super) fn among<'a>(&mut self, projects: &'a [Project]) -> Vec<&'a Project> {
        let mut found: Vec<(usize, &Project)> = Vec::new();
        for project in projects {
            if let Some(depth) = self.depth_of(project) {
                let at = found.partition_point(|(other, _)| *other <= depth);
                found.insert(at, (depth, project));
            }
        }
        found.into_iter().map(|(_, project)| project).collect()
    }

    /// How deep the entry's folder lies, if the entry applies.
    fn depth_of(&mut self, project: &Project) -> Option<usize> {
        if project.seems_mistyped() {
            self.warnings.push(format!(
                "{} is no folder: its name is taken exactly as written, but for a ~ at the start, \
                 and it applies to all that lies below",
                project.title()
            ));
        }

        let mut about_accents = Vec::new();
        let named = as_on_disk(&project.folder, &mut about_accents);
        let folder = ProjectFolder::holding(&self.workspace, &named)?;
        self.warnings.append(&mut about_accents);

        // Quoted and escaped, since a command may have chosen the names.
        if let Some(link) = &folder.suspect_link {
            let cause = format!(
                "{} leads here through {link:?}, a link that a command could have made",
                project.title()
            );
            let help = format!(
                "if the link is yours, name its target, {:?}; otherwise remove it",
                folder.path
            );
            self.refusal = Some(Error::invalid(cause).help(help));
            return None;
        }
        Some(folder.path.iter().count())
    }
}
