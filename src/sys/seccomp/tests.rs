//! Runs the built filter in a small interpreter.
//!
//! Every number here is written out from the kernel's headers, and none is taken from `libc` or
//! from the filter, so that a mistake there is not repeated here.

use super::{Verdict, bpf, rules};

const ALLOWED: u32 = 0x7fff_0000;
const EPERM: u32 = 0x0005_0001;
const ENOSYS: u32 = 0x0005_0026;
const REFERRED: u32 = 0x7fc0_0000;
const KILLED: u32 = 0x8000_0000;

const X86_64: u32 = 0xC000_003E;
const AARCH64: u32 = 0xC000_00B7;
const I386: u32 = 0x4000_0003;
const ARM: u32 = 0x4000_0028;
const NATIVE: u32 = native(X86_64, AARCH64);

const READ: u32 = native(0, 63);
const CLONE: u32 = native(56, 220);
const UNSHARE: u32 = native(272, 97);
const IOCTL: u32 = native(16, 29);
const SOCKET: u32 = native(41, 198);
const SOCKETPAIR: u32 = native(53, 199);
const SECCOMP: u32 = native(317, 277);
const SETPRIORITY: u32 = native(141, 140);
const IOPRIO_SET: u32 = native(251, 30);
const SETRLIMIT: u32 = native(160, 164);
const PRLIMIT: u32 = native(302, 261);

const REFUSED: [(&str, u32); 24] = [
    ("add_key", native(248, 217)),
    ("bpf", native(321, 280)),
    ("delete_module", native(176, 106)),
    ("finit_module", native(313, 273)),
    ("fsconfig", 431),
    ("fsmount", 432),
    ("fsopen", 430),
    ("fspick", 433),
    ("init_module", native(175, 105)),
    ("kexec_load", native(246, 104)),
    ("keyctl", native(250, 219)),
    ("mount", native(165, 40)),
    ("mount_setattr", 442),
    ("move_mount", 429),
    ("open_by_handle_at", native(304, 265)),
    ("open_tree", 428),
    ("open_tree_attr", 467),
    ("perf_event_open", native(298, 241)),
    ("pivot_root", native(155, 41)),
    ("request_key", native(249, 218)),
    ("setns", native(308, 268)),
    ("syslog", native(103, 116)),
    ("umount2", native(166, 39)),
    ("userfaultfd", native(323, 282)),
];

const ABSENT: [(&str, u32); 4] = [
    ("clone3", 435),
    ("io_uring_enter", 426),
    ("io_uring_register", 427),
    ("io_uring_setup", 425),
];

const RLIMIT_NOFILE: u64 = 7;
const RLIMIT_LOCKS: u64 = 10;
const COOKIE: u64 = 0x1122_3344_5566_7788;
const POINTER: u64 = 0x7ffc_1234_5678;
/// The kernel ignores this bit of an `int` argument.
const HIGH_BIT: u64 = 1 << 32;

const fn native(on_x86_64: u32, on_aarch64: u32) -> u32 {
    if cfg!(target_arch = "x86_64") {
        on_x86_64
    } else {
        on_aarch64
    }
}

/// The bytes of the kernel's `seccomp_data`.
fn describe_call(architecture: u32, number: u32, arguments: &[u64]) -> Vec<u8> {
    let instruction_pointer = POINTER;
    let mut data = Vec::new();
    data.extend(number.to_le_bytes());
    data.extend(architecture.to_le_bytes());
    data.extend(instruction_pointer.to_le_bytes());
    for argument in arguments {
        data.extend(argument.to_le_bytes());
    }
    data.resize(64, 0);
    data
}

fn verdict_on(architecture: u32, number: u32, arguments: &[u64]) -> u32 {
    let call = describe_call(architecture, number, arguments);
    interpret(&rules(COOKIE, Verdict::Refer, false), &call)
}

fn interpret(rules: &[bpf::Rule], data: &[u8]) -> u32 {
    const LOAD_WORD: u16 = 0x20;
    const JUMP_IF_EQUAL: u16 = 0x15;
    const JUMP_IF_AT_LEAST: u16 = 0x35;
    const JUMP_IF_ANY_BIT: u16 = 0x45;
    const RETURN: u16 = 0x06;

    let program = bpf::compile(rules);
    let mut word = 0;
    let mut position = 0;
    loop {
        let instruction = program[position];
        position += 1;

        let passed = match instruction.code {
            RETURN => return instruction.k,
            LOAD_WORD => {
                let bytes = data[instruction.k as usize..].first_chunk().unwrap();
                word = u32::from_le_bytes(*bytes);
                continue;
            }
            JUMP_IF_EQUAL => word == instruction.k,
            JUMP_IF_AT_LEAST => word >= instruction.k,
            JUMP_IF_ANY_BIT => word & instruction.k != 0,
            unknown => panic!("unknown instruction {unknown:#x}"),
        };
        let skipped = if passed {
            instruction.jt
        } else {
            instruction.jf
        };
        position += usize::from(skipped);
    }
}

fn verdict(number: u32, arguments: &[u64]) -> u32 {
    verdict_on(NATIVE, number, arguments)
}

fn prlimit(pid: u64, resource: u64, new_limit: u64, cookie: u64) -> u32 {
    verdict(PRLIMIT, &[pid, resource, new_limit, 0, cookie])
}

#[test]
fn each_refused_call_fails_with_eperm() {
    for (name, number) in REFUSED {
        assert_eq!(verdict(number, &[]), EPERM, "{name}");
        assert_eq!(verdict(number, &[u64::MAX; 6]), EPERM, "{name}");
    }
}

#[test]
fn each_absent_call_fails_with_enosys() {
    for (name, number) in ABSENT {
        assert_eq!(verdict(number, &[]), ENOSYS, "{name}");
        assert_eq!(verdict(number, &[u64::MAX; 6]), ENOSYS, "{name}");
    }
}

#[test]
fn every_other_call_is_allowed() {
    let mut listed = REFUSED.to_vec();
    listed.extend(ABSENT);
    listed.extend([("socket", SOCKET), ("socketpair", SOCKETPAIR)]);
    for number in 0..1024 {
        if listed.iter().all(|&(_, other)| other != number) {
            assert_eq!(verdict(number, &[]), ALLOWED, "call {number}");
        }
    }
}

#[test]
fn a_call_of_another_architecture_kills_the_process() {
    for foreign in [I386, ARM, native(AARCH64, X86_64)] {
        assert_eq!(verdict_on(foreign, READ, &[]), KILLED, "{foreign:#x}");
    }
    assert_eq!(verdict_on(NATIVE, READ, &[]), ALLOWED);
}

#[test]
fn x32_calls_seem_absent() {
    const X32: u32 = 0x4000_0000;
    for number in [X32, X32 + PRLIMIT, u32::MAX] {
        assert_eq!(verdict(number, &[]), ENOSYS, "{number:#x}");
    }
    assert_eq!(verdict(X32 - 1, &[]), ALLOWED);
}

#[test]
fn no_user_namespace_can_be_made() {
    const NEWUSER: u64 = 0x1000_0000;
    for call in [CLONE, UNSHARE] {
        assert_eq!(verdict(call, &[NEWUSER]), EPERM);
        assert_eq!(verdict(call, &[u64::MAX]), EPERM);
        assert_eq!(verdict(call, &[!NEWUSER, NEWUSER]), ALLOWED);
    }
    assert_eq!(verdict(READ, &[NEWUSER]), ALLOWED);
}

#[test]
fn input_cannot_be_put_on_a_terminal() {
    const TIOCSTI: u64 = 0x5412;
    const TIOCGWINSZ: u64 = 0x5413;
    const TIOCLINUX: u64 = 0x541C;
    for request in [TIOCSTI, TIOCLINUX] {
        assert_eq!(verdict(IOCTL, &[0, request]), EPERM);
        assert_eq!(verdict(IOCTL, &[0, request | HIGH_BIT]), EPERM);
        assert_eq!(verdict(IOCTL, &[request, TIOCGWINSZ]), ALLOWED);
        assert_eq!(verdict(READ, &[0, request]), ALLOWED);
    }
}

#[test]
fn only_unix_ip_and_netlink_sockets_can_be_made() {
    const EVERYDAY: [u64; 4] = [1, 2, 10, 16];
    for call in [SOCKET, SOCKETPAIR] {
        for family in 0..256 {
            let is_everyday = EVERYDAY.contains(&family);
            let expected = if is_everyday { ALLOWED } else { EPERM };
            assert_eq!(verdict(call, &[family]), expected, "{family}");
            assert_eq!(verdict(call, &[family | HIGH_BIT]), expected, "{family}");
        }
    }
}

#[test]
fn an_ip_socket_cannot_stand_for_one_of_another_family() {
    const AF_INET: u64 = 2;
    const SOCK_PACKET: u64 = 10;
    const CLOEXEC_AND_NONBLOCK: u64 = 0x8_0800;
    const IPPROTO_SMC: u64 = 256;
    for call in [SOCKET, SOCKETPAIR] {
        let packet = SOCK_PACKET | CLOEXEC_AND_NONBLOCK;
        assert_eq!(verdict(call, &[AF_INET, packet]), EPERM);
        assert_eq!(verdict(call, &[AF_INET, 1, IPPROTO_SMC]), EPERM);
        for kind in 1..=5 {
            let kind = kind | CLOEXEC_AND_NONBLOCK;
            assert_eq!(verdict(call, &[AF_INET, kind, 6]), ALLOWED);
        }
    }
}

#[test]
fn scheduling_a_named_thread_is_referred() {
    let calls = [
        ("sched_setaffinity", native(203, 122)),
        ("sched_setattr", native(314, 274)),
        ("sched_setparam", native(142, 118)),
        ("sched_setscheduler", native(144, 119)),
    ];
    for (name, number) in calls {
        assert_eq!(verdict(number, &[1]), REFERRED, "{name}");
        assert_eq!(verdict(number, &[0, POINTER]), ALLOWED, "{name}");
    }
}

#[test]
fn a_priority_is_referred_for_a_named_process_or_group_and_refused_for_a_user() {
    for (call, [process, group, user]) in [(SETPRIORITY, [0, 1, 2]), (IOPRIO_SET, [1, 2, 3])] {
        for kind in [process, group] {
            assert_eq!(verdict(call, &[kind, 0]), ALLOWED);
            assert_eq!(verdict(call, &[kind, 1]), REFERRED);
        }
        assert_eq!(verdict(call, &[user, 0]), EPERM);
        assert_eq!(verdict(call, &[user | HIGH_BIT, 1000]), EPERM);
    }
}

#[test]
fn a_command_can_add_a_filter_but_no_listener() {
    const SET_MODE_FILTER: u64 = 1;
    const NEW_LISTENER: u64 = 8;
    assert_eq!(verdict(SECCOMP, &[SET_MODE_FILTER, NEW_LISTENER]), EPERM);
    assert_eq!(verdict(SECCOMP, &[SET_MODE_FILTER, !NEW_LISTENER]), ALLOWED);
}

#[test]
fn setrlimit_cannot_change_the_tag_even_with_the_cookie() {
    for resource in [RLIMIT_LOCKS, RLIMIT_LOCKS | HIGH_BIT] {
        let arguments = [resource, POINTER, 0, 0, COOKIE];
        assert_eq!(verdict(SETRLIMIT, &arguments), EPERM);
    }
    assert_eq!(verdict(SETRLIMIT, &[RLIMIT_NOFILE, POINTER]), ALLOWED);
}

#[test]
fn prlimit_changes_the_tag_only_with_both_halves_of_the_cookie() {
    for wrong in [0, COOKIE ^ 1, COOKIE ^ HIGH_BIT, COOKIE.rotate_left(32)] {
        assert_eq!(prlimit(0, RLIMIT_LOCKS, POINTER, wrong), EPERM);
        assert_eq!(prlimit(0, RLIMIT_LOCKS | HIGH_BIT, POINTER, wrong), EPERM);
    }
    assert_eq!(prlimit(0, RLIMIT_LOCKS, POINTER, COOKIE), ALLOWED);
}

#[test]
fn prlimit_only_reads_when_both_halves_of_its_pointer_are_null() {
    for pid in [0, 1] {
        assert_eq!(prlimit(pid, RLIMIT_LOCKS, 0x1000, 0), EPERM);
        assert_eq!(prlimit(pid, RLIMIT_LOCKS, HIGH_BIT, 0), EPERM);
        assert_eq!(prlimit(pid, RLIMIT_LOCKS, 0, 0), ALLOWED);
    }
}

#[test]
fn prlimit_on_a_pid_is_referred_unless_it_would_set_the_tag() {
    assert_eq!(prlimit(1, RLIMIT_NOFILE, POINTER, 0), REFERRED);
    assert_eq!(prlimit(1, RLIMIT_LOCKS, POINTER, COOKIE ^ 1), EPERM);
    assert_eq!(prlimit(1, RLIMIT_LOCKS, POINTER, COOKIE), ALLOWED);
    assert_eq!(prlimit(0, RLIMIT_NOFILE, POINTER, 0), ALLOWED);
}

#[test]
fn renames_and_landlock_are_referred_only_on_a_stage() {
    let on_stage = rules(COOKIE, Verdict::Refer, true);
    // `rename` where it exists, `renameat`, `renameat2` and `landlock_restrict_self`.
    for number in [native(82, 38), native(264, 38), native(316, 276), 446] {
        let call = describe_call(NATIVE, number, &[]);
        assert_eq!(interpret(&on_stage, &call), REFERRED, "{number}");
        assert_eq!(verdict(number, &[]), ALLOWED, "{number}");
    }
}
