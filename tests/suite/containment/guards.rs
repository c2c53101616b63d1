//! Guards at the start: many of them, and those that a tier cannot enforce.

use super::case::*;
use serde_json::json;

const MANY: usize = 4096;

#[test]
fn thousands_of_files_in_as_many_folders_are_hidden_with_few_descriptors() {
    with_full_isolation(|case| {
        // Landlock plays no part in it, so one ABI will do.
        if case.abi != 0 {
            return;
        }

        let mut hidden = Vec::new();
        for number in 0..MANY {
            hidden.push(format!("{number}/.env"));
            case.place.write(&format!("ws/{number}/.env"), "secret\n");
        }
        case.place.write("ws/open/.env", "open\n");
        case.place.wrapper = Some(r#"ulimit -n 1024; exec "$@""#.into());

        let line = format!(
            "cat */.env 2>&1 | sed 's/.*: //' | sort | uniq -c; mv {} moved 2>&1 || true",
            MANY - 1
        );
        let printed = case.sh_with(&json!({"hide": hidden}), &line);
        let lines: Vec<_> = printed.lines().map(str::trim).collect();
        assert_eq!(lines[..2], [&format!("{MANY} {DENIED}"), "1 open"]);
        assert!(lines[2].ends_with(BUSY), "{printed}");
    });
}

#[test]
fn landlock_alone_refuses_a_read_only_path_directly_in_a_writable_folder() {
    with_landlock_alone(|case| {
        case.place.write("ws/docs/file", "");
        case.place.write("above/ws/file", "");

        for config in [
            json!({"read": ["ws/docs"]}),
            json!({"workspace": "above/ws", "readOnly": true, "write": ["above"]}),
        ] {
            let complaint = case.refused_start(&config);
            assert!(
                complaint.contains("read-only: commands can reach it"),
                "{complaint}"
            );
        }
        case.sh_with(&json!({"read": ["above"]}), "cat ../above/ws/file");
    });
}

#[test]
fn a_read_only_workspace_stays_so_within_a_writable_folder() {
    with_full_isolation(|case| {
        case.place.write("above/ws/file", "");
        let writable = json!({"workspace": "above/ws", "write": ["above"]});
        let mut read_only = writable.clone();
        read_only["readOnly"] = json!(true);

        let refusals = [refusal("touch new", READ_ONLY)];
        case.refuses(&read_only, &refusals, Control::Sandbox(writable));
    });
}
