//! The shape of the tables, and short ways to write their rows.

pub(crate) struct Syntax {
    pub(crate) name: &'static str,
    pub(crate) topic: Topic,
    pub(crate) summary: &'static str,
    /// What follows the name in the usage line.
    pub(crate) synopsis: &'static str,
    /// What follows the name in a line that works.
    pub(crate) example: &'static str,
    /// The help's paragraph about it, which may be empty.
    pub(crate) notes: &'static str,
    pub(crate) operands: Operands,
    pub(crate) flag_groups: &'static [Group<Flag>],
    /// Flags of a shared group that would do nothing here, and so are refused.
    pub(crate) refused: &'static [&'static str],
    /// Those that are of no use here, but are accepted so that one set of options fits all.
    pub(crate) unlisted: &'static [&'static str],
}

impl Syntax {
    /// The base of each entry, for the fields that most leave empty.
    pub(super) const PLAIN: Self = Self {
        name: "",
        topic: Topic::SettingUp,
        summary: "",
        synopsis: "",
        example: "",
        notes: "",
        operands: Operands::None,
        flag_groups: &[],
        refused: &[],
        unlisted: &[],
    };

    pub(crate) fn flags(&self) -> Vec<&'static Flag> {
        rows_of(self.flag_groups)
    }

    pub(crate) fn flag(&self, name: &str) -> Option<&'static Flag> {
        self.flags().into_iter().find(|flag| flag.name == name)
    }

    /// Whether the help and the completions show it.
    pub(crate) fn lists(&self, flag: &Flag) -> bool {
        !self.refused.contains(&flag.name) && !self.unlisted.contains(&flag.name)
    }

    pub(crate) fn action_groups(&self) -> &'static [Group<Action>] {
        match self.operands {
            Operands::Action(groups) => groups,
            _ => &[],
        }
    }

    pub(crate) fn actions(&self) -> Vec<&'static Action> {
        rows_of(self.action_groups())
    }

    pub(crate) fn action(&self, name: &str) -> Option<&'static Action> {
        self.actions().into_iter().find(|it| it.name == name)
    }

    /// The actions to which a flag is confined. There are none if it goes with all.
    pub(crate) fn actions_with(&self, flag: &str) -> Vec<&'static str> {
        let mut names = Vec::new();
        for action in self.actions() {
            if action.flags.contains(&flag) {
                names.push(action.name);
            }
        }
        names
    }

    pub(crate) fn goes_with(&self, action: &Action, flag: &str) -> bool {
        action.flags.contains(&flag) || self.actions_with(flag).is_empty()
    }

    pub(crate) fn usage(&self) -> String {
        let line = format!("Usage: agent-socket {} {}", self.name, self.synopsis);
        line.trim_end().into()
    }
}

/// The heading under which the overview lists a subcommand.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Topic {
    Agents,
    ByHand,
    Runs,
    SettingUp,
}

/// Rows of the help that share a heading.
pub(crate) struct Group<Row: 'static> {
    pub(crate) heading: &'static str,
    pub(crate) rows: &'static [Row],
}

pub(super) const fn group<Row>(heading: &'static str, rows: &'static [Row]) -> Group<Row> {
    Group { heading, rows }
}

fn rows_of<Row>(groups: &[Group<Row>]) -> Vec<&'static Row> {
    let mut rows = Vec::new();
    for group in groups {
        rows.extend(group.rows);
    }
    rows
}

/// What a subcommand takes besides its flags.
#[derive(Clone, Copy)]
pub(crate) enum Operands {
    None,
    /// Words that may stand among the flags.
    Words(Kind),
    /// The same, of which the first names one of these.
    Action(&'static [Group<Action>]),
    /// A program and its arguments. What follows a program's name is the program's.
    CommandLine,
}

/// What a value or an operand stands for, as far as that helps to complete it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Text,
    /// A file or a folder.
    Path,
    Folder,
    Program,
    Tier,
    Run,
    LiveRun,
    Stage,
    /// A path that is changed in the stage which the line names.
    StagedPath,
}

pub(crate) struct Action {
    pub(crate) name: &'static str,
    /// What follows the name in the help.
    pub(crate) synopsis: &'static str,
    pub(crate) help: &'static str,
    /// A flag that any action names here is refused with those that do not.
    pub(crate) flags: &'static [&'static str],
    pub(crate) first_operand: Kind,
    pub(crate) further_operands: Kind,
}

pub(super) const fn action(
    name: &'static str,
    synopsis: &'static str,
    help: &'static str,
) -> Action {
    Action {
        name,
        synopsis,
        help,
        flags: &[],
        first_operand: Kind::Text,
        further_operands: Kind::Text,
    }
}

impl Action {
    pub(super) const fn with(self, flags: &'static [&'static str]) -> Self {
        Self { flags, ..self }
    }

    pub(super) const fn on_stage(mut self) -> Self {
        self.first_operand = Kind::Stage;
        self
    }

    pub(super) const fn and_paths(mut self) -> Self {
        self.further_operands = Kind::StagedPath;
        self
    }
}

pub(crate) struct Flag {
    pub(crate) name: &'static str,
    /// What the help calls its value, if it takes one.
    pub(crate) value_name: Option<&'static str>,
    pub(crate) kind: Kind,
    pub(crate) help: &'static str,
    /// Whether every value counts, and not only the last.
    pub(crate) repeats: bool,
    /// Whether its value is a path for which people may type a pattern, which a shell expands.
    pub(crate) invites_patterns: bool,
    /// Whether it only takes something away from a run, so that nothing fails if it is lost.
    pub(crate) restricts: bool,
    /// The config's key that it replaces, or adds to if it repeats.
    pub(crate) key: Option<&'static str>,
}

pub(super) const fn switch(name: &'static str, help: &'static str) -> Flag {
    Flag {
        name,
        value_name: None,
        kind: Kind::Text,
        help,
        repeats: false,
        invites_patterns: false,
        restricts: false,
        key: None,
    }
}

pub(super) const fn option(
    name: &'static str,
    value_name: &'static str,
    help: &'static str,
) -> Flag {
    Flag {
        value_name: Some(value_name),
        ..switch(name, help)
    }
}

pub(super) const fn file(name: &'static str, help: &'static str) -> Flag {
    option(name, "FILE", help).of(Kind::Path)
}

pub(super) const fn paths(
    name: &'static str,
    value_name: &'static str,
    help: &'static str,
) -> Flag {
    Flag {
        invites_patterns: true,
        ..option(name, value_name, help).of(Kind::Path).repeatable()
    }
}

impl Flag {
    pub(super) const fn of(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub(super) const fn sets(mut self, key: &'static str) -> Self {
        self.key = Some(key);
        self
    }

    pub(super) const fn restricting(mut self) -> Self {
        self.restricts = true;
        self
    }

    pub(super) const fn repeatable(mut self) -> Self {
        self.repeats = true;
        self
    }
}
