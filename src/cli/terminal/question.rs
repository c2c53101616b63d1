//! What the owner is shown of a call that waits for approval, on the terminal and by `ctl pending`.

use crate::cli::printing::colour::wants_colour;
use crate::cli::printing::gutter::{Gutter, Layout, Mark};
use crate::cli::printing::inert::field;
use crate::cli::printing::output::{print, say};
use crate::error::Result;
use crate::stage::write_hunks;
use crate::sys::tty;
use serde_json::Value;
use std::io::stdout;

const MAX_WORD_CHARS: usize = 40;

/// For `ctl pending`, which cuts nothing. `one_line` is all of a call that a script reads.
pub(in crate::cli) fn list(calls: &[Value], one_line: fn(&Value) -> String) -> Result<()> {
    for call in calls {
        match tty::size(&stdout()) {
            Some(size) => print_whole(call, size)?,
            None => {
                print(one_line(call))?;
                show(call, &mut Gutter::new(Layout::PLAIN, &mut |row| say(row)));
            }
        }
    }
    Ok(())
}

fn print_whole(call: &Value, (columns, screen_rows): (usize, usize)) -> Result<()> {
    let [id, op, seconds] = ["id", "op", "seconds"].map(|key| word(&call[key]));
    let mut printed = print(format_args!("#{id} {op} ({seconds} s)"));

    let layout = Layout {
        columns,
        has_colour: wants_colour(),
    };
    let mut rows = 0;
    let mut print_row = |row: &str| {
        rows += 1;
        if printed.is_ok() {
            printed = print(row);
        }
    };
    show(call, &mut Gutter::new(layout, &mut print_row));

    if rows + 1 >= screen_rows {
        print(format_args!(
            "#{id} has {rows} rows, so its start is above this screen."
        ))?;
    }
    printed
}

/// `call` is one of the status's `pending`.
pub(in crate::cli) fn show(call: &Value, gutter: &mut Gutter) {
    let question = &call["question"];
    for rule in items(&question["rules"]) {
        gutter.say("rule", &format!("{} {}", word(&rule["on"]), rule["match"]));
        if let Some(part) = rule["part"].as_str() {
            gutter.quote("matches", part);
        }
    }

    if let Some(folder) = question["folder"].as_str() {
        gutter.quote("folder", folder);
    }
    gutter.quote(
        label_of_target(&call["op"], &question["via"]),
        text(&call["target"]),
    );

    let effects = items(&question["effects"]);
    if let (Some(input), []) = (call["input"].as_str(), effects) {
        gutter.quote("input", input);
    }
    for effect in effects {
        show_effect(effect, gutter);
    }
}

pub(in crate::cli) fn label_of_target(op: &Value, via: &Value) -> &'static str {
    match (text(op), text(via)) {
        ("shell", "process write") => "types",
        ("shell", "process start") => "starts",
        ("shell", _) => "command",
        ("read" | "write", _) => "file",
        ("tool", _) => "tool",
        ("network", _) => "server",
        _ => "target",
    }
}

fn show_effect(effect: &Value, gutter: &mut Gutter) {
    match text(&effect["kind"]) {
        "replace" => {
            gutter.explain(match effect["everywhere"].as_bool() {
                Some(true) => "replaces this, everywhere in the file:",
                _ => "replaces this:",
            });
            show_diff(text(&effect["old"]), text(&effect["new"]), gutter);
        }
        "write" if text(&effect["content"]).is_empty() => gutter.explain("leaves the file empty"),
        "write" => {
            gutter.explain("writes the whole file, over whatever it holds:");
            for line in text(&effect["content"]).split_terminator('\n') {
                gutter.quote_marked(Mark::Added, line);
            }
        }
        "remove" if effect["recursive"] == true => {
            gutter.explain("removes it, with all that is in it")
        }
        "remove" => gutter.explain("removes it"),
        "mkdir" => gutter.explain("makes it as a folder"),
        "copy" => gutter.quote("copy of", text(&effect["source"])),
        "input" => gutter.quote("input", text(&effect["json"])),
        _ => gutter.stress("Not all is shown: the rest was not sent, is too long, or is no text."),
    }
}

fn show_diff(old: &str, new: &str, gutter: &mut Gutter) {
    // Most are parts of a file. With a line break more, a last one that differs is a line too.
    let ending = if old.ends_with('\n') && new.ends_with('\n') {
        ""
    } else {
        "\n"
    };
    let [old, new] = [old, new].map(|text| format!("{text}{ending}"));

    let mut hunks = Vec::new();
    // Writing to memory does not fail.
    let _ = write_hunks(old.as_bytes(), new.as_bytes(), &mut hunks);
    if hunks.is_empty() {
        gutter.explain("(the new text is the same as the old)");
    }

    // The headers' numbers count from the start of the part, and would mislead.
    for line in String::from_utf8_lossy(&hunks)
        .split_terminator('\n')
        .skip(1)
    {
        match line.split_at_checked(1) {
            Some((" ", line)) => gutter.quote_marked(Mark::Kept, line),
            Some(("-", line)) => gutter.quote_marked(Mark::Removed, line),
            Some(("+", line)) => gutter.quote_marked(Mark::Added, line),
            _ => gutter.explain("(lines that stay as they are)"),
        }
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn word(value: &Value) -> String {
    field(value, MAX_WORD_CHARS)
}
