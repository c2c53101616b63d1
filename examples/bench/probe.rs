//! What `/proc` says of a process and its descendants.
//!
//! A process can end at any moment, so what cannot be read counts as nothing.

use std::fs;

/// The process and all below it.
pub fn family(pid: u32) -> Vec<u32> {
    let mut members = vec![pid];
    for child in children(pid) {
        members.extend(family(child));
    }
    members
}

fn children(pid: u32) -> Vec<u32> {
    let mut children = Vec::new();
    // The kernel lists a child under the thread that made it.
    for thread in threads(pid) {
        let list = read(pid, &format!("task/{thread}/children"));
        children.extend(list.split_whitespace().flat_map(str::parse::<u32>));
    }
    children
}

pub fn threads(pid: u32) -> Vec<u32> {
    numbered_entries(pid, "task")
}

pub fn descriptors(pid: u32) -> usize {
    numbered_entries(pid, "fd").len()
}

/// The number in the line `NAME: NUMBER` of a file such as `status`. Memory is in KiB.
pub fn figure(pid: u32, file: &str, name: &str) -> f64 {
    let label = format!("{name}:");
    for line in read(pid, file).lines() {
        if let Some(value) = line.strip_prefix(&label) {
            let number = value.trim_end_matches("kB").trim();
            return number.parse().unwrap_or(0.0);
        }
    }
    0.0
}

/// The sum of a figure of memory over the process and all below it.
pub fn family_mib(pid: u32, file: &str, name: &str) -> f64 {
    let mut kib = 0.0;
    for member in family(pid) {
        kib += figure(member, file, name);
    }
    kib / 1024.0
}

/// Of the process and all below it. A shared page counts once for each of them.
pub fn resident_mib(pid: u32) -> f64 {
    family_mib(pid, "status", "VmRSS")
}

fn read(pid: u32, file: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default()
}

fn numbered_entries(pid: u32, folder: &str) -> Vec<u32> {
    let Ok(entries) = fs::read_dir(format!("/proc/{pid}/{folder}")) else {
        return Vec::new();
    };
    entries
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}
