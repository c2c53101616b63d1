//! What each tier refuses, and why.

use super::*;
use crate::view::sample::Sample;

type Change = fn(&mut Options);

const TIERS: [Isolation; 3] = [Isolation::Full, Isolation::Landlock, Isolation::None];

fn check_in(sample: &Sample, tier: Isolation) -> Result<()> {
    check(&sample.asked, tier, &sample.machine)
}

fn sample_with(change: Change) -> Sample {
    let mut sample = Sample::new();
    change(&mut sample.asked);
    sample
}

#[track_caller]
fn assert_unenforceable(sample: &Sample, key: &str, tier: Isolation, name: &str) {
    let expected = format!(
        "\"{key}\" cannot be enforced with isolation {name}\n\
         help: use full isolation, or leave it out"
    );
    assert_eq!(check_in(sample, tier).unwrap_err().to_string(), expected);
}

#[test]
fn every_tier_takes_the_defaults_and_what_restricts_nothing() {
    let sample = sample_with(|asked| {
        asked.network = Some(Network::Host);
        asked.write.push("cache".into());
        asked.private.push("config".into());
    });

    for tier in TIERS {
        check_in(&Sample::new(), tier).unwrap();
        check_in(&sample, tier).unwrap();
    }
}

#[test]
fn only_full_isolation_restricts_the_network_or_temporary_space() {
    let changes: [(&str, Change); 3] = [
        ("network", |asked| asked.network = Some(Network::Off)),
        ("network", |asked| {
            asked.network = Some(Network::Allow(Vec::new()))
        }),
        ("limits.tmpMiB", |asked| asked.tmp_mib = Some(1)),
    ];

    for (key, change) in changes {
        let sample = sample_with(change);
        assert_unenforceable(&sample, key, Isolation::Landlock, "landlock");
        assert_unenforceable(&sample, key, Isolation::None, "none");
        check_in(&sample, Isolation::Full).unwrap();
    }
}

#[test]
fn files_cannot_be_restricted_without_isolation() {
    let changes: [(&str, Change); 3] = [
        ("readOnly", |asked| asked.read_only = true),
        ("read", |asked| asked.read.push("docs".into())),
        ("hide", |asked| asked.hide.push(".env".into())),
    ];

    for (key, change) in changes {
        let sample = sample_with(change);
        assert_unenforceable(&sample, key, Isolation::None, "none");
        check_in(&sample, Isolation::Landlock).unwrap();
        check_in(&sample, Isolation::Full).unwrap();
    }
}

#[test]
fn no_limit_may_be_zero() {
    let limits: [fn(&mut Options) -> &mut Option<u64>; 4] = [
        |asked| &mut asked.memory_mib,
        |asked| &mut asked.processes,
        |asked| &mut asked.file_mib,
        |asked| &mut asked.tmp_mib,
    ];

    for limit in limits {
        let mut sample = Sample::new();
        *limit(&mut sample.asked) = Some(0);
        assert_eq!(
            sample.refusal(check_in(&sample, Isolation::Full)),
            "Invalid: a limit on memory, processes, file size or temporary space must be above zero"
        );

        *limit(&mut sample.asked) = Some(1);
        check_in(&sample, Isolation::Full).unwrap();
    }
}

#[test]
fn roots_processes_can_be_bounded_only_with_full_isolation_on_a_new_kernel() {
    let reason = "Invalid: \"limits.processes\" cannot be enforced on root, except with full \
                  isolation on Linux 6.14 or later";
    let mut sample = sample_with(|asked| asked.processes = Some(10));
    sample.file("proc/sys/kernel/osrelease", "6.13.0");
    for tier in TIERS {
        check_in(&sample, tier).unwrap();
    }

    sample.machine.uid = 0;
    assert_eq!(sample.refusal(check_in(&sample, Isolation::Full)), reason);

    sample.file("proc/sys/kernel/osrelease", "6.14.0");
    check_in(&sample, Isolation::Full).unwrap();
    for tier in [Isolation::Landlock, Isolation::None] {
        assert_eq!(sample.refusal(check_in(&sample, tier)), reason);
    }

    sample.asked.processes = None;
    check_in(&sample, Isolation::None).unwrap();
}

#[test]
fn roots_bound_on_processes_cannot_be_lower_than_the_cpus_allow() {
    let mut sample = sample_with(|asked| asked.processes = Some(723));
    sample.file("proc/sys/kernel/osrelease", "6.14.0");
    sample.file("sys/devices/system/cpu/possible", "0-126,200\n");
    check_in(&sample, Isolation::Full).unwrap();

    sample.machine.uid = 0;
    let refusal = sample.refusal(check_in(&sample, Isolation::Full));
    assert!(
        refusal.contains("the least possible here is 724"),
        "{refusal}"
    );

    sample.asked.processes = Some(724);
    check_in(&sample, Isolation::Full).unwrap();
}

#[test]
fn only_the_landlock_tier_needs_abi_3() {
    let mut sample = Sample::new();
    sample.machine.landlock_abi = 2;
    assert_eq!(
        sample.refusal(check_in(&sample, Isolation::Landlock)),
        "Sandbox: the landlock tier needs Landlock ABI 3 (Linux 6.2), and this kernel offers 2"
    );
    check_in(&sample, Isolation::Full).unwrap();
    check_in(&sample, Isolation::None).unwrap();

    sample.machine.landlock_abi = 3;
    check_in(&sample, Isolation::Landlock).unwrap();
}

#[test]
fn the_owners_variables_are_checked() {
    let mut sample = Sample::new();
    sample.asked.env.insert("A".into(), "=".into());
    check_in(&sample, Isolation::Full).unwrap();

    sample.asked.env.insert("B=".into(), "1".into());
    let refusal = sample.refusal(check_in(&sample, Isolation::Full));
    assert!(refusal.contains("\"B=\" cannot be set"), "{refusal}");
}
