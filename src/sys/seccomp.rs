//! The one seccomp filter. It lives here because it is written in the kernel's own numbers.

use super::check;
use libc::sock_filter;
use std::io;

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xC000_003E;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xC000_00B7;
/// Numbers from here up are the x32 ABI.
const FOREIGN_NUMBERS: u32 = 0x4000_0000;

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const REFUSE: u32 = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;
const ABSENT: u32 = libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32;

const SYS_OPEN_TREE_ATTR: i64 = 467;
#[rustfmt::skip]
const REFUSED: &[i64] = {
    use libc::*;
    &[
        SYS_mount, SYS_umount2, SYS_pivot_root, SYS_setns, SYS_open_tree, SYS_OPEN_TREE_ATTR, SYS_move_mount,
        SYS_fsopen, SYS_fsconfig, SYS_fsmount, SYS_fspick, SYS_mount_setattr, SYS_open_by_handle_at,
        SYS_keyctl, SYS_add_key, SYS_request_key, SYS_bpf, SYS_perf_event_open, SYS_userfaultfd, SYS_syslog,
        SYS_kexec_load, SYS_init_module, SYS_finit_module, SYS_delete_module,
    ]
};
/// Programs fall back from these when they seem not to exist. A filter cannot read clone3's flags.
const MISSING: &[i64] = &[
    libc::SYS_clone3,
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
];

fn op(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    }
}

fn load(offset: u32) -> sock_filter {
    op(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0, 0)
}

/// Loads half of an argument: 0 for the low half, which is all of an `int`, and 1 for the high.
fn argument(index: u32, half: u32) -> sock_filter {
    load(16 + 8 * index + 4 * half)
}

/// Skips `yes` instructions if the loaded word passes the test, and `no` if not.
fn jump(test: u32, value: u32, yes: u8, no: u8) -> sock_filter {
    op(libc::BPF_JMP | test | libc::BPF_K, value, yes, no)
}

fn equals(value: u32, yes: u8, no: u8) -> sock_filter {
    jump(libc::BPF_JEQ, value, yes, no)
}

fn answer(action: u32) -> sock_filter {
    op(libc::BPF_RET | libc::BPF_K, action, 0, 0)
}

fn program(cookie: u64) -> Vec<sock_filter> {
    let mut code = vec![
        load(4),
        equals(ARCHITECTURE, 1, 0),
        answer(libc::SECCOMP_RET_KILL_PROCESS),
    ];
    code.extend([
        load(0),
        jump(libc::BPF_JGE, FOREIGN_NUMBERS, 0, 1),
        answer(ABSENT),
    ]);
    let mut on = |number: i64, body: &[sock_filter]| {
        code.push(equals(number as u32, 0, body.len() as u8));
        code.extend(body);
    };
    let (refuse, allow, locks) = (answer(REFUSE), answer(ALLOW), libc::RLIMIT_LOCKS as _);
    let new_user = [
        argument(0, 0),
        jump(libc::BPF_JSET, libc::CLONE_NEWUSER as u32, 0, 1),
        refuse,
        allow,
    ];
    on(libc::SYS_clone, &new_user);
    on(libc::SYS_unshare, &new_user);
    on(
        libc::SYS_ioctl,
        &[
            argument(1, 0),
            equals(libc::TIOCSTI as u32, 1, 0),
            equals(libc::TIOCLINUX as u32, 0, 1),
            refuse,
            allow,
        ],
    );
    on(
        libc::SYS_socket,
        &[
            argument(0, 0),
            equals(libc::AF_VSOCK as u32, 0, 1),
            refuse,
            allow,
        ],
    );
    #[cfg(target_arch = "x86_64")]
    const SYS_SETRLIMIT: i64 = libc::SYS_setrlimit;
    #[cfg(target_arch = "aarch64")]
    const SYS_SETRLIMIT: i64 = 164;
    on(
        SYS_SETRLIMIT,
        &[argument(0, 0), equals(locks, 0, 1), refuse, allow],
    );
    #[rustfmt::skip]
    on(libc::SYS_prlimit64, &[
        argument(2, 0), equals(0, 0, 2), argument(2, 1), equals(0, 9, 0),   // only reading: allow
        argument(0, 0), equals(0, 0, 6),                                    // another process: refuse
        argument(1, 0), equals(locks, 0, 5),                                // not the tag: allow
        argument(4, 0), equals(cookie as u32, 0, 2),                        // the tag needs the cookie
        argument(4, 1), equals((cookie >> 32) as u32, 1, 0),
        refuse, allow,
    ]);
    REFUSED.iter().for_each(|&number| on(number, &[refuse]));
    MISSING
        .iter()
        .for_each(|&number| on(number, &[answer(ABSENT)]));
    code.push(allow);
    code
}

/// Installs the filter for good. Afterwards `RLIMIT_LOCKS` can be set only with `cookie`.
pub(crate) fn install(cookie: u64) -> io::Result<()> {
    let mut code = program(cookie);
    let program = libc::sock_fprog {
        len: code.len() as u16,
        filter: code.as_mut_ptr(),
    };
    // SAFETY: `program` points to `code` with its true length, and the kernel copies both.
    check(unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            0u32,
            &program,
        )
    })
    .map(drop)
}
