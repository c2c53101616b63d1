//! The files that send commands' look-ups to the sandbox's own resolver, and nowhere else.

use super::machine::Machine;
use super::mounts::MountTable;
use super::options::Options;
use super::{disk, grants};
use crate::plan::{Guard, Plan, PlannedFile};
use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Without a `search` line, the C library would append the domain of the machine's name. A wildcard
/// might then cover any name at all.
const RESOLV_CONF: &str = "nameserver 127.0.0.1\nsearch .\n";
const HOSTS_RULE: &str = "hosts: files dns";
/// The C library asks this daemon first, whatever the files say, and it would ask the host's DNS.
const NSCD_FOLDER: &str = "/var/run/nscd";

/// Debian's choice for a machine's own name.
const OWN_IPV4: Ipv4Addr = Ipv4Addr::new(127, 0, 1, 1);
/// From a private range with a random prefix (RFC 4193).
const OWN_IPV6: Ipv6Addr = Ipv6Addr::new(0xfd9c, 0x41e7, 0x6b02, 0, 0, 0, 0, 1);

/// Adds to a plan that has a private network. `is_allowed` says which names lead out of it.
pub(crate) fn plan_name_files(
    asked: &Options,
    machine: &Machine,
    mounts: &MountTable,
    is_allowed: impl Fn(&str) -> bool,
    plan: &mut Plan,
) {
    let Some(view) = &mut plan.view else {
        return;
    };

    // Many programs look a name up only in those families in which the machine has an address. The
    // C library counts neither 127.0.0.1 nor ::1.
    view.loopback.addresses.push(OWN_IPV4.into());
    view.loopback.addresses.push(OWN_IPV6.into());

    if let Ok(folder) = machine.system_path(NSCD_FOLDER).canonicalize()
        && mounts.is_shown(&folder)
        && !asked.names_part_of(&folder)
    {
        view.guards.push(Guard::Mask(folder));
    }

    let file = |path, text| PlannedFile {
        path: machine.system_path(path),
        text,
    };
    let files = [
        file("/etc/resolv.conf", RESOLV_CONF.into()),
        file("/etc/hosts", hosts(machine, is_allowed)),
        file("/etc/nsswitch.conf", nsswitch(machine)),
    ];
    plan.grants.extend(grants::for_own_files(&files));
    plan.stand_ins.extend(files);
}

/// Any other address is out of reach, and its line would keep the resolver from being asked.
fn hosts(machine: &Machine, is_allowed: impl Fn(&str) -> bool) -> String {
    let mut lines = settings(machine, "/etc/hosts");

    // Java and others look up the machine's own name. This comes last, so an earlier line wins.
    let own_name = fs::read_to_string(machine.system_path("/proc/sys/kernel/hostname"));
    lines.push(format!("{OWN_IPV4} {}", own_name.unwrap_or_default()));

    let mut text = String::new();
    for line in lines {
        let mut words = line.split_whitespace();
        let address = words.next().and_then(|word| word.parse::<IpAddr>().ok());
        let names: Vec<&str> = words.filter(|name| !is_allowed(name)).collect();

        if let Some(address) = address.filter(IpAddr::is_loopback)
            && !names.is_empty()
        {
            text.push_str(&format!("{address} {}\n", names.join(" ")));
        }
    }
    text
}

/// The host may leave names to a daemon, such as systemd-resolved, and never ask DNS itself.
fn nsswitch(machine: &Machine) -> String {
    let mut lines = settings(machine, "/etc/nsswitch.conf");
    lines.retain(|line| line.split([':', ' ', '\t']).next() != Some("hosts"));
    lines.push(HOSTS_RULE.into());
    lines.join("\n") + "\n"
}

/// The lines of one of the system's files, without comments.
fn settings(machine: &Machine, path: &str) -> Vec<String> {
    let mut settings = Vec::new();
    for line in disk::first_lines(&machine.system_path(path)) {
        let line = String::from_utf8_lossy(&line);
        let setting = line.split('#').next().unwrap_or_default().trim();
        if !setting.is_empty() {
            settings.push(setting.to_owned());
        }
    }
    settings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::Isolation;
    use crate::view::sample::Sample;

    #[test]
    fn hosts_keeps_loopback_lines_without_allowed_names_and_gains_the_machines_name() {
        let sample = Sample::new();
        sample.file("proc/sys/kernel/hostname", "desk\n");
        sample.file(
            "etc/hosts",
            "127.0.0.1\tlocalhost allowed # note\n10.9.8.7 db desk\n::1 localhost\n\
             127.0.0.2 allowed\nff02::1 ip6-allnodes\n0.0.0.0 ads\n#127.0.0.3 old\nnonsense",
        );

        assert_eq!(
            hosts(&sample.machine, |name| name == "allowed"),
            "127.0.0.1 localhost\n::1 localhost\n127.0.1.1 desk\n"
        );
    }

    #[test]
    fn only_the_rule_for_hosts_is_replaced() {
        let sample = Sample::new();
        let rules = "passwd: files sss\n hosts : resolve [!UNAVAIL=return]\nnetworks: files";
        sample.file("etc/nsswitch.conf", rules);

        assert_eq!(
            nsswitch(&sample.machine),
            "passwd: files sss\nnetworks: files\nhosts: files dns\n"
        );
    }

    #[test]
    fn nscd_is_hidden_unless_the_owner_has_named_it() {
        let mut sample = Sample::new();
        let folder = sample.folder("var/run/nscd");
        let mut is_hidden_when_reading = |shown| {
            sample.asked.read = vec![sample.path(shown)];
            let (mut plan, decision) = sample.decide(Isolation::Full).unwrap();
            let Sample { asked, machine, .. } = &sample;
            plan_name_files(asked, machine, &decision.mounts, |_| false, &mut plan);

            let guards = plan.view.unwrap().guards;
            guards.contains(&Guard::Mask(folder.clone()))
        };

        assert!(is_hidden_when_reading("var/run"));
        assert!(!is_hidden_when_reading("var/run/nscd"));
    }
}
