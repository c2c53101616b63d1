//! A conversation with `fixtures/talking_agent.py`, on a host with a journal.

use crate::common::{LONG, Place, best_tier, fixture, python};
use agent_socket::{Agent, Conversation, Host, HostBuilder, LocalSandbox, Program, Prompt, Turn};
use serde_json::{Value, json};

pub struct Talk {
    pub conversation: Conversation,
    pub host: Host,
    pub place: Place,
}

pub fn mock() -> Program {
    Program::new(python()).args([fixture("talking_agent.py")])
}

pub fn acp(place: &Place) -> Agent {
    Agent::acp(mock()).state(place.path("state"))
}

pub fn codex(place: &Place) -> Agent {
    Agent::codex(mock().env("CODEX_HOME", place.path("codex"))).state(place.path("ours"))
}

impl Talk {
    pub fn with(agent: impl FnOnce(&Place) -> Agent) -> Self {
        Self::on_host(agent, |builder| builder)
    }

    pub fn on_host(
        agent: impl FnOnce(&Place) -> Agent,
        adjust: impl FnOnce(HostBuilder) -> HostBuilder,
    ) -> Self {
        let place = Place::new();
        let agent = agent(&place);
        let sandbox = LocalSandbox::builder(place.workspace()).isolation(best_tier());
        let builder = Host::builder().sandbox(sandbox.agent(&agent).start().unwrap());
        let host = adjust(builder.journal(place.path("journal")))
            .build()
            .unwrap();

        let conversation = Conversation::start(&host, agent).unwrap();
        Self {
            conversation,
            host,
            place,
        }
    }

    #[track_caller]
    pub fn say(&self, text: &str) -> Turn {
        self.conversation.prompt(Prompt::new(text)).unwrap()
    }

    /// Returns once the agent is at work on a turn that says something and then waits.
    #[track_caller]
    pub fn begin(&self, text: &str) -> Turn {
        let turn = self.say(text);
        self.event(|record| record["type"] == "text" && record["turn"] == turn.number());
        turn
    }

    /// Waits for the first record that fits.
    #[track_caller]
    pub fn event(&self, fits: impl Fn(&Value) -> bool) -> Value {
        let mut cursor = 0;
        loop {
            let events = self.conversation.events(cursor, LONG).unwrap();
            assert!(!events.records().is_empty(), "the record did not come");
            if let Some(found) = events.records().iter().find(|record| fits(record.json())) {
                return found.json().clone();
            }
            cursor = events.cursor();
        }
    }

    /// The `turn` of each record of this type in the journal's file.
    pub fn turns_of(&self, kind: &str) -> Vec<Value> {
        let records = self.place.records(kind);
        records
            .iter()
            .map(|record| record["turn"].clone())
            .collect()
    }

    pub fn status(&self) -> Value {
        json!(self.host.status())["conversation"].take()
    }
}
