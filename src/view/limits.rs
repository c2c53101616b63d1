//! Turns the owner's limits into the numbers that the kernel takes.

use super::machine::Machine;
use super::options::{Isolation, Options};
use crate::plan::{Ceiling, Totals};
use crate::sys::rights::Resource;

/// More than any machine has, and little enough that the bytes fit in 64 bits.
const MAX_MIB: u64 = 1 << 40;
/// More than any machine has, and little enough for the kernel to take.
const MAX_CPU_PERCENT: u64 = 10_000_000;
/// For a machine that does not say how much memory it has.
const FALLBACK_TEMPORARY_BYTES: u64 = 1 << 30;

/// The resource limits that every command inherits.
pub(super) fn per_process(asked: &Options, tier: Isolation, machine: &Machine) -> Vec<Ceiling> {
    let mut limits = Vec::new();
    if let Some(mib) = asked.memory_mib {
        limits.push(Ceiling::new(Resource::Data, to_bytes(mib)));
    }
    if let Some(mib) = asked.file_mib {
        limits.push(Ceiling::new(Resource::FileSize, to_bytes(mib)));
    }
    // A cgroup does not bound the CPU time of real-time processes.
    if asked.cpu_percent.is_some() {
        limits.push(Ceiling::new(Resource::RealTimePriority, 0));
    }

    if let Some(mut count) = asked.processes {
        // Without a user namespace, `RLIMIT_NPROC` also counts the threads that this user has
        // already.
        if tier != Isolation::Full {
            count = count.saturating_add(machine.own_threads());
        }
        limits.push(Ceiling::new(Resource::Processes, count));
    }
    limits
}

/// What the cgroup is to bound.
pub(super) fn totals(asked: &Options) -> Totals {
    Totals {
        memory_bytes: asked.total_memory_mib.map(to_bytes),
        cpu_percent: asked
            .cpu_percent
            .map(|percent| percent.min(MAX_CPU_PERCENT)),
    }
}

/// The room that the private folders share under full isolation.
pub(super) fn temporary_bytes(asked: &Options, machine: &Machine) -> u64 {
    if let Some(mib) = asked.tmp_mib {
        return to_bytes(mib);
    }

    let usual = match machine.memory_bytes() {
        Some(memory) => memory / 4,
        None => FALLBACK_TEMPORARY_BYTES,
    };
    // These files count towards the total. If they filled it, not even `rm` could start.
    match asked.total_memory_mib {
        Some(mib) => usual.min(to_bytes(mib) / 2),
        None => usual,
    }
}

/// Only root needs this bound, since `RLIMIT_NPROC` binds everyone else.
pub(super) fn pid_namespace_size(asked: &Options, machine: &Machine) -> Option<u64> {
    asked.processes.filter(|_| machine.is_root())
}

fn to_bytes(mib: u64) -> u64 {
    mib.min(MAX_MIB) << 20
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::sample::Sample;

    const MIB: u64 = 1024 * 1024;

    fn limits(sample: &Sample, tier: Isolation) -> Vec<Ceiling> {
        per_process(&sample.asked, tier, &sample.machine)
    }

    #[test]
    fn each_limit_is_set_only_if_it_is_asked_for() {
        let mut sample = Sample::new();
        assert_eq!(limits(&sample, Isolation::Full), []);

        sample.asked.memory_mib = Some(3);
        sample.asked.file_mib = Some(5);
        sample.asked.processes = Some(7);
        let expected = [
            Ceiling::new(Resource::Data, 3 * MIB),
            Ceiling::new(Resource::FileSize, 5 * MIB),
            Ceiling::new(Resource::Processes, 7),
        ];
        assert_eq!(limits(&sample, Isolation::Full), expected);
    }

    #[test]
    fn a_huge_limit_does_not_wrap_round() {
        assert_eq!(to_bytes(u64::MAX), 1 << 60);
    }

    #[test]
    fn the_users_other_threads_are_added_where_the_kernel_counts_them() {
        let mut sample = Sample::new();
        sample.process(1, 3);
        sample.machine.uid = sample.owner();
        sample.asked.processes = Some(7);

        for (tier, count) in [
            (Isolation::Full, 7),
            (Isolation::Landlock, 10),
            (Isolation::None, 10),
        ] {
            assert_eq!(
                limits(&sample, tier),
                [Ceiling::new(Resource::Processes, count)]
            );
        }
    }

    #[test]
    fn temporary_space_is_as_asked_or_a_quarter_of_memory_or_a_gibibyte() {
        let mut sample = Sample::new();
        assert_eq!(temporary_bytes(&sample.asked, &sample.machine), 1024 * MIB);

        sample.file("proc/meminfo", "MemTotal:   8192 kB\nMemFree: 4 kB\n");
        assert_eq!(temporary_bytes(&sample.asked, &sample.machine), 2 * MIB);

        sample.asked.tmp_mib = Some(9);
        assert_eq!(temporary_bytes(&sample.asked, &sample.machine), 9 * MIB);
    }

    #[test]
    fn temporary_space_leaves_half_of_the_total_unless_more_is_asked_for() {
        let mut sample = Sample::new();
        for (total, temporary) in [(100, 50), (4096, 1024)] {
            sample.asked.total_memory_mib = Some(total);
            let bytes = temporary_bytes(&sample.asked, &sample.machine);
            assert_eq!(bytes, temporary * MIB);
        }

        sample.asked.tmp_mib = Some(4000);
        assert_eq!(temporary_bytes(&sample.asked, &sample.machine), 4000 * MIB);
    }

    #[test]
    fn totals_fit_the_kernel_and_one_on_cpu_rules_out_real_time() {
        let mut sample = Sample::new();
        sample.asked.total_memory_mib = Some(3);
        sample.asked.cpu_percent = Some(u64::MAX);

        let expected = Totals {
            memory_bytes: Some(3 * MIB),
            cpu_percent: Some(MAX_CPU_PERCENT),
        };
        assert_eq!(totals(&sample.asked), expected);
        let no_real_time = Ceiling::new(Resource::RealTimePriority, 0);
        assert_eq!(limits(&sample, Isolation::Full), [no_real_time]);
    }

    #[test]
    fn only_roots_pid_namespace_is_bounded() {
        let mut sample = Sample::new();
        sample.asked.processes = Some(7);
        assert_eq!(pid_namespace_size(&sample.asked, &sample.machine), None);

        sample.machine.uid = 0;
        assert_eq!(pid_namespace_size(&sample.asked, &sample.machine), Some(7));
    }
}
