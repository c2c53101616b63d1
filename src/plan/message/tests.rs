//! Messages arrive as they were sent, and nothing else passes for one.

use super::*;
use crate::sys::fd;
use crate::sys::socket::Channel;
use std::fmt::Debug;
use std::fs::File;

const CONSUMED: Consumed = Consumed {
    cpu_micros: 1,
    peak_bytes: 2,
    read_bytes: 3,
    written_bytes: u64::MAX,
};

fn assert_round_trip<M: Message + Debug + PartialEq>(message: M) {
    assert_eq!(M::decode(&message.encode()).unwrap(), message);
}

/// How many of the packets of up to two bytes are messages of this type.
fn count_known<M: Message>(complaint: &str) -> usize {
    let mut packets = vec![Vec::new()];
    for first in 0..=u8::MAX {
        packets.push(vec![first]);
        packets.extend((0..=u8::MAX).map(|second| vec![first, second]));
    }

    let mut known = 0;
    for packet in packets {
        match M::decode(&packet) {
            Ok(_) => known += 1,
            Err(error) => assert_eq!(error.to_string(), complaint),
        }
    }
    known
}

#[test]
fn every_message_survives_its_encoding() {
    assert_round_trip(ToWarden::SetUp);
    assert_round_trip(ToWarden::AddGuards);
    assert_round_trip(ToWarden::RemountStage);
    assert_round_trip(ToSupervisor::ForkNext);
    assert_round_trip(ToSupervisor::KillLeftovers);
    assert_round_trip(ToJob::Run);
    assert_round_trip(AboutJob::Keep);
    assert_round_trip(AboutJob::ServesForks);
    assert_round_trip(AboutJob::Adopt);
    assert_round_trip(AboutJob::Signal(15));
    assert_round_trip(JobReport::Exited(Exit::Code(255), CONSUMED));
    assert_round_trip(JobReport::Exited(Exit::Signal(9), CONSUMED));
    assert_round_trip(JobReport::TreeDead(CONSUMED));
    assert_round_trip(Reply::Done);
    assert_round_trip(Reply::Refused(String::new()));
    assert_round_trip(Reply::Refused("no café".into()));
    assert_round_trip(Reply::Unsupported("no namespaces".into()));
}

#[test]
fn no_other_short_packet_is_a_message() {
    assert_eq!(count_known::<ToWarden>("unknown message to the warden"), 3);
    assert_eq!(
        count_known::<ToSupervisor>("unknown message to the supervisor"),
        2
    );
    assert_eq!(count_known::<ToJob>("unknown message to a job"), 1);
    assert_eq!(
        count_known::<AboutJob>("unknown message about a job"),
        3 + 256
    );
    assert_eq!(count_known::<JobReport>("unknown report of a job"), 0);
    assert_eq!(count_known::<Reply>("unknown reply"), 3 + 2 * 256);
}

#[test]
fn a_report_that_is_cut_short_or_runs_on_is_unknown() {
    let exited = JobReport::Exited(Exit::Code(0), CONSUMED);
    for report in [exited, JobReport::TreeDead(CONSUMED)] {
        let whole = report.encode();
        let padded = [&whole[..], &[0; 16]].concat();

        for length in 0..=padded.len() {
            let is_known = JobReport::decode(&padded[..length]).is_ok();
            assert_eq!(is_known, length == whole.len(), "{length} bytes");
        }
    }
}

#[test]
fn a_message_is_known_on_one_channel_only() {
    for first in 0..=u8::MAX {
        for packet in [&[first][..], &[first, 1]] {
            let known = [
                ToWarden::decode(packet).is_ok(),
                ToSupervisor::decode(packet).is_ok(),
                ToJob::decode(packet).is_ok(),
                AboutJob::decode(packet).is_ok(),
                JobReport::decode(packet).is_ok(),
                Reply::decode(packet).is_ok(),
            ];
            let channels = known.iter().filter(|&&is_known| is_known).count();
            assert!(channels <= 1, "{packet:?}");
        }
    }
}

#[test]
fn only_a_fault_of_the_machine_is_unsupported() {
    let error = Error::io("why");
    assert_eq!(Reply::failure(&error), Reply::Refused("why".into()));

    let error = error.into_unsupported();
    assert_eq!(Reply::failure(&error), Reply::Unsupported("why".into()));
}

#[test]
fn descriptors_arrive_in_order_beside_their_message() {
    let (sender, receiver) = Channel::pair().unwrap();
    let first = fd::memory_file(b"first").unwrap();
    let second = fd::memory_file(b"second").unwrap();
    ToJob::Run
        .send(&sender, &[first.as_fd(), second.as_fd()])
        .unwrap();
    sender.finish();

    let packet = receiver.receive().unwrap().unwrap();
    assert_eq!(ToJob::decode(&packet.bytes).unwrap(), ToJob::Run);
    let read = |fd| io::read_to_string(File::from(fd)).unwrap();
    let texts: Vec<_> = packet.fds.into_iter().map(read).collect();
    assert_eq!(texts, ["first", "second"]);
    assert!(receiver.receive().unwrap().is_none());
}

#[test]
fn a_long_reason_is_cut_short_and_still_read() {
    let (sender, receiver) = Channel::pair().unwrap();
    Reply::Refused("é".repeat(5000)).send(&sender, &[]).unwrap();
    sender.finish();

    let packet = receiver.receive().unwrap().unwrap();
    let expected = Reply::Refused("é".repeat(1023) + "\u{fffd}");
    assert_eq!(Reply::decode(&packet.bytes).unwrap(), expected);
}
