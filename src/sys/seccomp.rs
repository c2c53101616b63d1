//! The one seccomp filter: the system calls that commands may not make.
//!
//! This is policy. It lives in `sys` because it is written in the kernel's own numbers.

use super::bpf::Test::{AtLeast, HasAnyBit, Is, IsNot};
use super::bpf::Verdict::{Absent, Allow, KillProcess, Refer, Refuse};
use super::bpf::Word::{Architecture, CallNumber, High, Low};
use super::bpf::{self, Rule, Verdict};
use super::ffi::{check, own};
use super::referral::Referrals;
use super::rename;
use std::io;

/// `AUDIT_ARCH_X86_64`.
#[cfg(target_arch = "x86_64")]
const OUR_ARCHITECTURE: u32 = 0xC000_003E;
/// `AUDIT_ARCH_AARCH64`.
#[cfg(target_arch = "aarch64")]
const OUR_ARCHITECTURE: u32 = 0xC000_00B7;

/// The x32 ABI claims our architecture, and numbers its calls from here up.
const FIRST_X32_CALL: u32 = 0x4000_0000;

// Not every version of `libc` has a name for these.
const IOPRIO_WHO_USER: u32 = 3;
const WAIT_KILLABLE_RECV: u32 = 1 << 5;
const IPPROTO_SMC: u32 = 256;
const SYS_OPEN_TREE_ATTR: i64 = 467;
#[cfg(target_arch = "x86_64")]
const SYS_SETRLIMIT: i64 = libc::SYS_setrlimit;
#[cfg(target_arch = "aarch64")]
const SYS_SETRLIMIT: i64 = 164;

/// The resource limit that holds a job's tag.
const TAG_RESOURCE: u32 = libc::RLIMIT_LOCKS as _;

/// The only families of sockets. Some others reach past a private network, as vsock does, and each
/// is more of the kernel to attack.
const SOCKET_FAMILIES: [i32; 4] = [
    libc::AF_UNIX,
    libc::AF_INET,
    libc::AF_INET6,
    libc::AF_NETLINK,
];
/// Of the types of socket, only `SOCK_PACKET` has this bit.
const PACKET_TYPE_BIT: u32 = 8;

/// Each sets how the thread in its first argument is scheduled.
const SCHEDULING: [i64; 4] = [
    libc::SYS_sched_setaffinity,
    libc::SYS_sched_setattr,
    libc::SYS_sched_setparam,
    libc::SYS_sched_setscheduler,
];

/// Refused whatever their arguments.
const REFUSED: &[i64] = &[
    // They change the view of the files, or go round it.
    libc::SYS_mount,
    libc::SYS_umount2,
    libc::SYS_pivot_root,
    libc::SYS_setns,
    libc::SYS_open_tree,
    SYS_OPEN_TREE_ATTR,
    libc::SYS_move_mount,
    libc::SYS_fsopen,
    libc::SYS_fsconfig,
    libc::SYS_fsmount,
    libc::SYS_fspick,
    libc::SYS_mount_setattr,
    libc::SYS_open_by_handle_at,
    // They reach the owner's keyrings and the kernel's log, which lie outside the sandbox.
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_syslog,
    // Attacks on the kernel often use them, and ordinary work does not.
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    // They change the kernel's code.
    libc::SYS_kexec_load,
    libc::SYS_init_module,
    libc::SYS_finit_module,
    libc::SYS_delete_module,
];

/// Programs fall back from these when they seem not to exist.
const ABSENT: &[i64] = &[
    // Its flags are behind a pointer, which a filter cannot follow.
    libc::SYS_clone3,
    // What is done through a ring does not pass the filter.
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
];

/// Installs the filter for good. Afterwards `RLIMIT_LOCKS` can be set only with `cookie`.
///
/// Returns the calls that it refers. This process must answer them, and so may make none itself.
pub(crate) fn install(cookie: u64, on_stage: bool) -> io::Result<Option<Referrals>> {
    let with_listener = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as u32;
    let referring = rules(cookie, Refer, on_stage);

    // From Linux 5.19, only a fatal signal interrupts a call that we have received.
    let loaded = load(&referring, with_listener | WAIT_KILLABLE_RECV)
        .or_else(|_| load(&referring, with_listener));
    if let Ok(listener) = loaded {
        // SAFETY: with that flag, the result is a new descriptor.
        let listener = unsafe { own(listener) }?;
        return Ok(Some(Referrals(listener)));
    }

    // A process can be under only one listener, and some container managers have taken it.
    load(&rules(cookie, Refuse, false), 0)?;
    Ok(None)
}

fn load(rules: &[Rule], flags: u32) -> io::Result<i64> {
    let mut code = bpf::compile(rules);
    let program = libc::sock_fprog {
        len: code.len() as u16,
        filter: code.as_mut_ptr(),
    };

    let operation = libc::SECCOMP_SET_MODE_FILTER;
    // SAFETY: `program` points to `code` with its true length, and the kernel copies both.
    check(unsafe { libc::syscall(libc::SYS_seccomp, operation, flags, &program) })
}

/// The whole filter. The first rule that fits a call decides.
///
/// `for_named_process` is the verdict on a call that would change a process that it names by id.
fn rules(cookie: u64, for_named_process: Verdict, refers_renames: bool) -> Vec<Rule> {
    // Another ABI has other numbers for the same calls, and would slip past every rule below.
    let mut rules = vec![
        Rule::for_any_call(KillProcess).when(IsNot(Architecture, OUR_ARCHITECTURE)),
        Rule::for_any_call(Absent).when(AtLeast(CallNumber, FIRST_X32_CALL)),
    ];

    rules.extend(argument_rules());
    rules.extend(socket_rules());
    rules.extend(scheduling_rules(for_named_process));
    rules.extend(limit_rules(cookie, for_named_process));
    if refers_renames {
        rules.extend(rename_rules());
    }
    for &call in REFUSED {
        rules.push(Rule::for_call(call, Refuse));
    }
    for &call in ABSENT {
        rules.push(Rule::for_call(call, Absent));
    }

    rules.push(Rule::for_any_call(Allow));
    rules
}

/// Everyday calls, each with a use that is refused.
fn argument_rules() -> Vec<Rule> {
    let makes_user_namespace = HasAnyBit(Low(0), libc::CLONE_NEWUSER as u32);
    let types_on_terminal = Is(Low(1), libc::TIOCSTI as u32);
    let controls_console = Is(Low(1), libc::TIOCLINUX as u32);
    let makes_listener = HasAnyBit(Low(1), libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as u32);

    vec![
        // In a user namespace of its own, a command would have every capability again.
        Rule::for_call(libc::SYS_clone, Refuse).when(makes_user_namespace),
        Rule::for_call(libc::SYS_unshare, Refuse).when(makes_user_namespace),
        // Both can put input on a terminal, for a shell outside the sandbox to run.
        Rule::for_call(libc::SYS_ioctl, Refuse).when(types_on_terminal),
        Rule::for_call(libc::SYS_ioctl, Refuse).when(controls_console),
        // Once the supervisor was dead, a command's own listener could answer in its place.
        Rule::for_call(libc::SYS_seccomp, Refuse).when(makes_listener),
    ]
}

/// On a stage, the supervisor renames folders for commands, unless they have given that right up.
fn rename_rules() -> Vec<Rule> {
    let mut rules = vec![Rule::for_call(libc::SYS_landlock_restrict_self, Refer)];
    for &call in rename::CALLS {
        rules.push(Rule::for_call(call, Refer));
    }
    rules
}

fn socket_rules() -> Vec<Rule> {
    // The arguments of both calls.
    const FAMILY: usize = 0;
    const TYPE: usize = 1;
    const PROTOCOL: usize = 2;

    let mut rules = Vec::new();
    for call in [libc::SYS_socket, libc::SYS_socketpair] {
        let mut other_family = Rule::for_call(call, Refuse);
        for family in SOCKET_FAMILIES {
            other_family = other_family.when(IsNot(Low(FAMILY), family as u32));
        }
        rules.push(other_family);

        // The kernel makes these two into sockets of `AF_PACKET` and `AF_SMC`.
        rules.push(Rule::for_call(call, Refuse).when(HasAnyBit(Low(TYPE), PACKET_TYPE_BIT)));
        rules.push(Rule::for_call(call, Refuse).when(Is(Low(PROTOCOL), IPPROTO_SMC)));
    }
    rules
}

/// An id of 0 means the caller or its own group, and passes. A filter cannot tell whose another is.
fn scheduling_rules(for_named_process: Verdict) -> Vec<Rule> {
    let mut rules = Vec::new();
    for call in SCHEDULING {
        rules.push(Rule::for_call(call, for_named_process).when(IsNot(Low(0), 0)));
    }

    // These take a kind of id, and then the id. A user's processes include the supervisor.
    for (call, whole_user) in [
        (libc::SYS_setpriority, libc::PRIO_USER as _),
        (libc::SYS_ioprio_set, IOPRIO_WHO_USER),
    ] {
        rules.push(Rule::for_call(call, Refuse).when(Is(Low(0), whole_user)));
        rules.push(Rule::for_call(call, for_named_process).when(IsNot(Low(1), 0)));
    }
    rules
}

/// Keeps a process from changing its tag, and from setting any limit of another process.
fn limit_rules(cookie: u64, for_named_process: Verdict) -> Vec<Rule> {
    // The arguments of `prlimit64`. The kernel has no use for a fifth.
    const PID: usize = 0;
    const RESOURCE: usize = 1;
    const NEW_LIMIT: usize = 2;
    const COOKIE: usize = 4;
    let prlimit = |verdict| Rule::for_call(libc::SYS_prlimit64, verdict);

    vec![
        Rule::for_call(SYS_SETRLIMIT, Refuse).when(Is(Low(0), TAG_RESOURCE)),
        // With a null pointer for the new limit, it only reads.
        prlimit(Allow)
            .when(Is(Low(NEW_LIMIT), 0))
            .when(Is(High(NEW_LIMIT), 0)),
        // A filter cannot know the caller's pid, so only 0 is sure to mean "myself".
        prlimit(for_named_process)
            .when(IsNot(Low(PID), 0))
            .when(IsNot(Low(RESOURCE), TAG_RESOURCE)),
        prlimit(Allow).when(IsNot(Low(RESOURCE), TAG_RESOURCE)),
        // Only the supervisor knows the cookie, and its forks until they run a program.
        prlimit(Allow)
            .when(Is(Low(COOKIE), cookie as u32))
            .when(Is(High(COOKIE), (cookie >> 32) as u32)),
        prlimit(Refuse),
    ]
}

#[cfg(test)]
mod tests;
