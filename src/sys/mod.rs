//! Every `unsafe` block and every use of `libc`, behind safe wrappers.
//!
//! Callers decide what to ask of the kernel, with two exceptions that are written in the kernel's
//! own numbers: `seccomp` lists the system calls that commands may not make, and `landlock` says
//! which rights make up reading and writing.

mod bpf;
pub(crate) mod cgroup;
mod entropy;
pub(crate) mod entry;
pub(crate) mod exec;
pub(crate) mod fd;
mod ffi;
pub(crate) mod landlock;
pub(crate) mod mount;
mod pid;
pub(crate) mod process;
pub(crate) mod pty;
pub(crate) mod referral;
mod remove;
pub(crate) mod rename;
pub(crate) mod rights;
pub(crate) mod seccomp;
pub(crate) mod signal;
pub(crate) mod socket;
mod threads;
#[cfg(feature = "cli")]
pub(crate) mod tty;

pub(crate) use entropy::random;
pub(crate) use pid::Pid;
pub(crate) use remove::remove_tree;
pub(crate) use threads::{lock, thread};

#[cfg(test)]
mod tests;
