//! Seeded edits of a small tree. There are few names, so that the edits meet.

use crate::common::Dice;

const NAMES: [&str; 3] = ["a", "a.b", "c"];
const MAX_DEPTH: usize = 3;

/// Each may fail, and then does so alike on a stage and off it. No link leads upwards, so nothing
/// is written outside the tree.
const EDITS: [&str; 16] = [
    "echo $text >$path",
    "echo $text >$path",
    "echo $text >>$path",
    ": >$path",
    "echo same >$path",
    "touch -c $path",
    "mkdir -p $path",
    "mkdir -p $path && echo $text >$path/a",
    "rm -rf $path",
    "rm -rf $path && mkdir $path",
    "rm -rf $path && mkdir -p $path/c && echo same >$path/c/a",
    "rm -rf $path && echo $text >$path",
    "rm -rf $path && ln -s $other $path",
    "chmod 755 $path",
    "chmod 700 $path",
    "test ! -e $other && mv -T $path $other",
];

pub fn path(dice: &mut Dice) -> String {
    let depth = 1 + dice.below(MAX_DEPTH);
    let names: Vec<_> = (0..depth).map(|_| dice.pick(&NAMES)).collect();
    names.join("/")
}

/// A script of this many edits, which succeeds.
pub fn script(dice: &mut Dice, count: usize) -> String {
    let mut script = String::from("umask 022\n");
    for _ in 0..count {
        let edit = dice
            .pick(&EDITS)
            .replace("$path", &path(dice))
            .replace("$other", &path(dice))
            .replace("$text", &dice.below(1_000_000).to_string());
        script += &format!("({edit}) 2>/dev/null || true\n");
    }
    script
}
