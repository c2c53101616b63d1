//! The connection that stays open. However it ends, its far end then kills all our processes.

use super::connection::Connection;
use super::tag::Family;
use super::transport::{Afterwards, Body, Transport};
use crate::call::{Call, after};
use crate::error::{Context, Error, Result};
use crate::stream::Quota;
use crate::sys::fd::{self, Watch};
use crate::sys::lock;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How long the far side gets to confirm that all is killed.
const KILL_TIME: Duration = Duration::from_secs(4);
/// A new connection gets longer if the last one was slow to open, as to a busy cluster.
const MAX_KILL_AFRESH_TIME: Duration = Duration::from_secs(20);

pub(super) struct Keeper {
    /// Held while a connection is replaced, so that concurrent calls share one new one.
    turn: Arc<Quota>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    current: Option<Current>,
    /// After a close, nothing more may start.
    is_closed: bool,
}

struct Current {
    connection: Connection,
    cover: Cover,
    time_to_open: Duration,
    /// Its far end is killing its family, so nothing more may join that.
    is_hung_up: bool,
}

/// What a call needs of the keeper's connection that it runs under.
#[derive(Clone)]
pub(super) struct Cover {
    /// Each connection has its own, since the far end of an old one may kill at any time.
    pub(super) family: Family,
    end_signal: Arc<OwnedFd>,
}

impl Cover {
    pub(super) fn drops_within(&self, wait: Duration) -> bool {
        let mut watches = [Watch::read(&*self.end_signal)];
        fd::poll(&mut watches, Some(after(wait))).unwrap_or(true)
    }
}

impl Keeper {
    /// It has no connection yet.
    pub(super) fn new() -> Self {
        Self {
            turn: Quota::new(1),
            state: Mutex::default(),
        }
    }

    /// Makes a connection that first runs `text`, and returns the exit code of that.
    pub(super) fn open(
        &self,
        transport: &Transport,
        text: &str,
        call: &Call,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<i32> {
        let family = Family::random()?;
        let body = Body {
            text,
            tag: transport.new_tag(family),
            afterwards: Afterwards::KillAllAtHangUp,
        };
        let began = Instant::now();
        let finished = transport.exchange(&body, call, stdout, stderr)?;

        let connection = finished.connection;
        let end_signal = Arc::new(connection.end_signal()?);
        let cover = Cover { family, end_signal };

        let mut state = lock(&self.state);
        // A call that an abort has cancelled must not bring the far side back.
        if state.is_closed || call.is_cancelled() {
            return Err(stopped());
        }
        state.current = Some(Current {
            connection,
            cover,
            time_to_open: began.elapsed(),
            is_hung_up: false,
        });
        Ok(finished.exit_code)
    }

    /// The cover for a new call. A connection that has dropped or is hung up is replaced first.
    pub(super) fn cover(&self, transport: &Transport, call: &Call) -> Result<Cover> {
        let Some(_turn) = self.turn.take(1, call.deadline()) else {
            return Err(Error::sandbox("no connection in time"));
        };

        let cover = self.current_cover()?;
        if !self.is_hung_up() && !cover.drops_within(Duration::ZERO) {
            return Ok(cover);
        }

        self.replace(transport, &cover, call)
            .context("the connection that keeps the far side has dropped")?;
        self.current_cover()
    }

    fn replace(&self, transport: &Transport, old: &Cover, call: &Call) -> Result<()> {
        // The far end may not have noticed the drop, and no later keeper knows its family.
        transport.kill_afresh(&old.family.pattern(), call)?;
        self.open(transport, ":", call, &mut io::sink(), &mut io::sink())?;
        Ok(())
    }

    fn current_cover(&self) -> Result<Cover> {
        let state = lock(&self.state);
        match &state.current {
            Some(current) if !state.is_closed => Ok(current.cover.clone()),
            _ => Err(stopped()),
        }
    }

    fn is_hung_up(&self) -> bool {
        let state = lock(&self.state);
        state.current.as_ref().is_some_and(|now| now.is_hung_up)
    }

    /// Has the far side kill everything, and does not wait for that. A later call, which can only
    /// be the owner's inspection, gets a new connection.
    pub(super) fn abort(&self) {
        if let Some(current) = &mut lock(&self.state).current {
            current.is_hung_up = true;
            current.connection.hang_up();
        }
    }

    /// Has the far side kill everything, and closes the transport.
    pub(super) fn close(&self, transport: &Transport) -> Result<()> {
        let mut state = lock(&self.state);
        state.is_closed = true;
        let Some(Current {
            connection,
            cover,
            time_to_open,
            ..
        }) = state.current.take()
        else {
            return Ok(());
        };
        drop(state);

        let mut killed = connection.hang_up_and_wait(&Call::within(KILL_TIME));
        if killed.is_err() {
            let time = (4 * time_to_open).clamp(KILL_TIME, MAX_KILL_AFRESH_TIME);
            killed = transport.kill_afresh(&cover.family.pattern(), &Call::within(time));
        }

        // Our own side is closed whether that worked or not.
        transport.close()?;
        killed.context("far processes may be left")
    }
}

fn stopped() -> Error {
    Error::sandbox("the sandbox has ended")
}
