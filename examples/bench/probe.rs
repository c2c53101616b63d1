//! What `/proc` says of a process and its descendants.

use std::fs;

/// The process and all below it.
pub fn family(pid: u32) -> Vec<u32> {
    let lists = tasks(pid).into_iter().map(|task| {
        fs::read_to_string(format!("/proc/{pid}/task/{task}/children")).unwrap_or_default()
    });
    let children: Vec<u32> = lists
        .flat_map(|list| {
            list.split_whitespace()
                .flat_map(str::parse)
                .collect::<Vec<_>>()
        })
        .collect();
    [pid]
        .into_iter()
        .chain(children.into_iter().flat_map(family))
        .collect()
}

fn entries(folder: String) -> Vec<u32> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

pub fn tasks(pid: u32) -> Vec<u32> {
    entries(format!("/proc/{pid}/task"))
}

pub fn descriptors(pid: u32) -> usize {
    entries(format!("/proc/{pid}/fd")).len()
}

/// A number in a file such as `status`, where memory is in KiB.
pub fn figure(pid: u32, file: &str, name: &str) -> f64 {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    text.lines()
        .find_map(|line| {
            line.strip_prefix(name)?
                .strip_prefix(':')?
                .split_whitespace()
                .next()?
                .parse()
                .ok()
        })
        .unwrap_or(0.0)
}

pub fn resident_mib(pid: u32) -> f64 {
    family(pid)
        .into_iter()
        .map(|pid| figure(pid, "status", "VmRSS"))
        .sum::<f64>()
        / 1024.0
}
