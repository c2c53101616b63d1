//! What a builder has been told about the journal, and the opening of it.

use crate::error::{Context, Result};
use crate::journal::{
    Chain, Hear, Hider, Journal, JournalFile, Keeper, Listener, Need, Open, Outputs, Sink,
    TakeCopy, Witness, run_id,
};
use crate::sandbox::LocalHandle;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Default)]
pub(super) struct Journalling {
    pub(super) path: Option<PathBuf>,
    pub(super) sync: bool,
    pub(super) contents: bool,
    pub(super) tells_output: bool,
    pub(super) key: Option<Vec<u8>>,
    pub(super) run_id: Option<String>,
    pub(super) copy: Option<TakeCopy>,
    pub(super) witness: Option<Witness>,
    pub(super) sinks: Vec<Box<dyn Write + Send>>,
    pub(super) listeners: Vec<(Hear, Need)>,
}

/// What the rest of the host means for its journal.
pub(super) struct Surroundings<'a> {
    pub(super) local: Option<&'a LocalHandle>,
    pub(super) workspace: Option<&'a Path>,
    pub(super) secrets: Vec<String>,
    pub(super) transfer_time: Duration,
}

impl Journalling {
    pub(super) fn open(self, around: Surroundings) -> Result<Journal> {
        let run_id = run_id(self.run_id)?;
        let chain = Chain::new(self.key.as_deref())?;
        let mut outputs = Outputs {
            copy: self.copy,
            witness: self.witness,
            ..Outputs::default()
        };

        if let Some(path) = &self.path {
            let keeper = Keeper::open(path, self.sync, &chain, around.local.map(hidden_from))
                .context(format_args!("cannot use the journal {}", path.display()))?;
            outputs.keeper = Some(keeper.with_workspace(around.workspace));
        }
        for writer in self.sinks {
            let sink = Sink::start(writer, around.transfer_time)?;
            outputs.sinks.push(sink);
        }
        for (hear, need) in self.listeners {
            outputs.listeners.push(Listener::start(hear, need)?);
        }

        let journal = Journal::new(run_id, chain, outputs, around.secrets)
            .with_contents(self.contents)
            .telling_output(self.tells_output);
        #[cfg(feature = "agents")]
        if around
            .local
            .is_some_and(|local| local.provisions().has_agents())
        {
            return Ok(journal.with_ring());
        }
        Ok(journal)
    }
}

fn hidden_from(local: &LocalHandle) -> Box<dyn Hider> {
    Box::new(HiddenFrom(local.clone()))
}

struct HiddenFrom(LocalHandle);

impl Hider for HiddenFrom {
    fn open_hidden(&self, path: &Path, open: Open) -> Result<JournalFile> {
        self.0.open_hidden(path, open)
    }

    fn hide(&self, path: &Path) -> Result<()> {
        self.0.hide(path)
    }

    fn shows_new_file(&self, path: &Path) -> bool {
        self.0.shows_new_file(path)
    }
}
