//! Turns a table of rules about system calls into the BPF program that seccomp runs.

use libc::{seccomp_data, sock_filter};
use std::mem::offset_of;

/// A test is a load and a jump.
const INSTRUCTIONS_PER_TEST: usize = 2;

/// What the kernel does with a call.
#[derive(Clone, Copy)]
pub(super) enum Verdict {
    Allow,
    /// It fails with `EPERM`.
    Refuse,
    /// It fails with `ENOSYS`, as if the kernel lacked it.
    Absent,
    /// It waits for the answer of whoever holds the filter's listener.
    Refer,
    KillProcess,
}

/// Thirty-two bits of what the kernel tells a filter, which is all that BPF can load at once.
#[derive(Clone, Copy)]
pub(super) enum Word {
    Architecture,
    CallNumber,
    /// The low half of the argument at this index. That is all of an `int`: the kernel ignores the
    /// high half of one, so a test that looked at it could be dodged.
    Low(usize),
    High(usize),
}

#[derive(Clone, Copy)]
pub(super) enum Test {
    Is(Word, u32),
    IsNot(Word, u32),
    AtLeast(Word, u32),
    HasAnyBit(Word, u32),
}

/// Gives its verdict if all of its tests pass. Otherwise the next rule is tried.
pub(super) struct Rule {
    verdict: Verdict,
    tests: Vec<Test>,
}

impl Rule {
    pub(super) fn for_any_call(verdict: Verdict) -> Self {
        Self {
            verdict,
            tests: Vec::new(),
        }
    }

    pub(super) fn for_call(number: i64, verdict: Verdict) -> Self {
        Self::for_any_call(verdict).when(Test::Is(Word::CallNumber, number as u32))
    }

    pub(super) fn when(mut self, test: Test) -> Self {
        self.tests.push(test);
        self
    }
}

/// The last rule must have no tests, or the kernel refuses the program.
pub(super) fn compile(rules: &[Rule]) -> Vec<sock_filter> {
    let mut program = Vec::new();
    for rule in rules {
        for (index, &test) in rule.tests.iter().enumerate() {
            // A test that fails skips the rule's later tests and its verdict.
            let later_tests = rule.tests.len() - (index + 1);
            let rest_of_rule = later_tests * INSTRUCTIONS_PER_TEST + 1;
            program.extend(skip_unless(test, rest_of_rule as u8));
        }
        program.push(give(rule.verdict));
    }
    program
}

fn skip_unless(test: Test, count: u8) -> [sock_filter; INSTRUCTIONS_PER_TEST] {
    match test {
        Test::Is(word, value) => [load(word), skip_if_false(libc::BPF_JEQ, value, count)],
        Test::IsNot(word, value) => [load(word), skip_if_true(libc::BPF_JEQ, value, count)],
        Test::AtLeast(word, value) => [load(word), skip_if_false(libc::BPF_JGE, value, count)],
        Test::HasAnyBit(word, bits) => [load(word), skip_if_false(libc::BPF_JSET, bits, count)],
    }
}

fn load(word: Word) -> sock_filter {
    let argument = |index: usize| offset_of!(seccomp_data, args) + index * size_of::<u64>();
    let offset = match word {
        Word::Architecture => offset_of!(seccomp_data, arch),
        Word::CallNumber => offset_of!(seccomp_data, nr),
        // Both of our architectures put the low half first.
        Word::Low(index) => argument(index),
        Word::High(index) => argument(index) + size_of::<u32>(),
    };
    instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32)
}

fn skip_if_true(comparison: u32, value: u32, count: u8) -> sock_filter {
    sock_filter {
        jt: count,
        ..compare(comparison, value)
    }
}

fn skip_if_false(comparison: u32, value: u32, count: u8) -> sock_filter {
    sock_filter {
        jf: count,
        ..compare(comparison, value)
    }
}

/// Compares the loaded word with a constant.
fn compare(comparison: u32, value: u32) -> sock_filter {
    instruction(libc::BPF_JMP | comparison | libc::BPF_K, value)
}

fn give(verdict: Verdict) -> sock_filter {
    let action = match verdict {
        Verdict::Allow => libc::SECCOMP_RET_ALLOW,
        Verdict::Refuse => libc::SECCOMP_RET_ERRNO | libc::EPERM as u32,
        Verdict::Absent => libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32,
        Verdict::Refer => libc::SECCOMP_RET_USER_NOTIF,
        Verdict::KillProcess => libc::SECCOMP_RET_KILL_PROCESS,
    };
    instruction(libc::BPF_RET | libc::BPF_K, action)
}

fn instruction(code: u32, constant: u32) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k: constant,
    }
}
