//! How the host reads a reply: by a deadline, and without trusting it.

use crate::error::{Error, Result};
use crate::plan::message::{Message, Reply};
use crate::sys::fd::{self, Event, Watch};
use crate::sys::socket::{Channel, Packet};
use std::os::fd::OwnedFd;
use std::time::Instant;

/// A reply after which the sandbox can go on.
#[derive(Debug)]
pub(super) enum Answer {
    /// The sender chose these descriptors, so there may be any number of them.
    Done(Vec<OwnedFd>),
    Refused(String),
}

pub(super) fn sandbox_ended() -> Error {
    Error::sandbox(
        "the sandbox has ended: its supervisor was killed or stopped, or it was shut down",
    )
}

/// Waits for a reply of the warden's or the supervisor's. Anything else is an error.
pub(super) fn receive(channel: &Channel, deadline: Instant) -> Result<Answer> {
    let packet = wait_for_packet(channel, deadline, None)?;
    match Reply::decode(&packet.bytes) {
        Ok(reply) => into_answer(reply, packet.fds),
        Err(error) => Err(Error::sandbox(format!("the sandbox sent an {error}"))),
    }
}

/// Waits for a reply on a job's result channel.
pub(super) fn receive_from_job(
    channel: &Channel,
    deadline: Instant,
    cancelled: &Event,
) -> Result<Answer> {
    let packet = wait_for_packet(channel, deadline, Some(cancelled))?;
    if let Ok(reply) = Reply::decode(&packet.bytes) {
        return into_answer(reply, packet.fds);
    }

    // The channel is the job's stderr too, where it complains if it cannot start.
    let complaint = String::from_utf8_lossy(&packet.bytes);
    Ok(Answer::Refused(complaint.trim().to_owned()))
}

fn wait_for_packet(
    channel: &Channel,
    deadline: Instant,
    cancelled: Option<&Event>,
) -> Result<Packet> {
    let mut watches = [Watch::read(channel), Watch::read_if(cancelled)];
    fd::poll(&mut watches, Some(deadline))?;
    let [has_packet, _] = watches.each_ref().map(Watch::ready);
    if !has_packet {
        return Err(Error::sandbox("the sandbox did not answer in time"));
    }

    match channel.receive() {
        Ok(Some(packet)) => Ok(packet),
        Ok(None) | Err(_) => Err(sandbox_ended()),
    }
}

fn into_answer(reply: Reply, fds: Vec<OwnedFd>) -> Result<Answer> {
    match reply {
        Reply::Done => Ok(Answer::Done(fds)),
        Reply::Refused(reason) => Ok(Answer::Refused(reason)),
        Reply::Unsupported(reason) => Err(Error::sandbox(reason).into_unsupported()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::socket;

    /// A channel on which these bytes are waiting.
    fn holding(bytes: &[u8]) -> Channel {
        let (ours, theirs) = Channel::pair().unwrap();
        socket::send(&theirs, bytes, &[], Instant::now()).unwrap();
        ours
    }

    #[test]
    fn a_refusal_is_an_answer_and_a_lack_of_the_machine_is_an_error() {
        let channel = holding(&Reply::Refused("why".into()).encode());
        let answer = receive(&channel, Instant::now()).unwrap();
        assert!(matches!(answer, Answer::Refused(reason) if reason == "why"));

        let channel = holding(&Reply::Unsupported("why".into()).encode());
        let error = receive(&channel, Instant::now()).unwrap_err();
        assert!(error.is_unsupported());
    }

    #[test]
    fn an_unknown_reply_is_an_error_unless_it_is_a_jobs_complaint() {
        let error = receive(&holding(b"oops\n"), Instant::now()).unwrap_err();
        assert_eq!(error.to_string(), "the sandbox sent an unknown reply");

        let cancelled = Event::new().unwrap();
        let answer = receive_from_job(&holding(b"oops\n"), Instant::now(), &cancelled).unwrap();
        assert!(matches!(answer, Answer::Refused(reason) if reason == "oops"));
    }

    #[test]
    fn silence_and_an_ended_channel_are_told_apart() {
        let (ours, theirs) = Channel::pair().unwrap();
        let error = receive(&ours, Instant::now()).unwrap_err();
        assert_eq!(error.to_string(), "the sandbox did not answer in time");

        theirs.finish();
        assert_eq!(receive(&ours, Instant::now()).unwrap_err(), sandbox_ended());
    }
}
