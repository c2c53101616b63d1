//! Clients that prompt, repeat, interrupt, take leases and die, all at once, until the
//! conversation ends in one of its ways. Then their replies, the journal and the agent's own tally
//! must tell one story.
//!
//! `AGENT_SOCKET_TURNS_ROUNDS` and `AGENT_SOCKET_TURNS_SEED` set a long run. The seed fixes what
//! each client does, and the scheduler how they interleave.

use super::kept::{Kept, reply_on};
use crate::common::{kill, until};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::thread;

const CLIENTS: u64 = 3;
const STEPS: u64 = 80;
/// The clients share these, so each repeats the others' prompts too.
const KEYS: u64 = 40;
const MANNERS: [&str; 8] = [
    "quick", "quick", "quick", "slow", "slow", "slow", "fail", "hold",
];

struct Dice(TestRng);

impl Dice {
    fn new(seed: u64, stream: u64) -> Self {
        let seed = [seed, stream, 0, 0].map(u64::to_le_bytes).concat();
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &seed))
    }

    fn below(&mut self, bound: u64) -> u64 {
        self.0.next_u64() % bound
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    Close,
    KilledAgent,
    Abort,
    Signal,
}

/// A request, and its reply if the client stayed for one and got it.
type Exchange = (Value, Option<Value>);

struct Client<'a> {
    kept: &'a Kept,
    number: u64,
    dice: Dice,
    lease: Value,
    latest_turn: u64,
    exchanges: Vec<Exchange>,
}

impl Client<'_> {
    fn step(&mut self) {
        let mut request = self.choose_request();
        request["lease"] = self.lease.clone();
        let Some(stream) = self.kept.try_send(&request) else {
            return;
        };

        // To the host, a client that is killed is a connection that closes.
        let dies = self.dice.below(6) == 0;
        let reply = if dies { None } else { reply_on(&stream) };

        if let Some(reply) = &reply {
            let turn = reply["result"]["turn"].as_u64();
            self.latest_turn = self.latest_turn.max(turn.unwrap_or(0));
            if request["command"] == "lease" || reply["code"] == "stale" {
                self.lease = reply["result"]["lease"].clone();
            }
        }
        self.exchanges.push((request, reply));
    }

    fn choose_request(&mut self) -> Value {
        let recent_turn = self.latest_turn.saturating_sub(self.dice.below(4)).max(1);

        match self.dice.below(20) {
            0..5 => {
                let key = self.dice.below(KEYS);
                let text = format!("k{key} {}", MANNERS[key as usize % MANNERS.len()]);
                json!({"command": "prompt", "text": text, "key": format!("k{key}"), "seconds": 0.03})
            }
            5..8 => {
                let manner = MANNERS[self.dice.below(MANNERS.len() as u64) as usize];
                let text = format!("c{}-{} {manner}", self.number, self.exchanges.len());
                json!({"command": "prompt", "text": text, "seconds": 0.03})
            }
            8..10 => json!({"command": "interrupt"}),
            10 => json!({"command": "interrupt", "turn": recent_turn}),
            11 => json!({"command": "lease", "seconds": 0.01, "force": self.dice.below(2) == 0}),
            12 => json!({"command": "lease", "seconds": 0}),
            _ => json!({"command": "wait", "turn": recent_turn, "seconds": 0.02}),
        }
    }
}

/// Every record, by cursor, from a client that often dies before it has read a reply.
fn follow(kept: &Kept, mut dice: Dice) -> Vec<Value> {
    let mut records: Vec<Value> = Vec::new();
    let mut cursor = json!(0);

    while records.last().is_none_or(|last| last["type"] != "stop") {
        let request = json!({"command": "events", "after": cursor, "seconds": 60});
        let stream = kept
            .try_send(&request)
            .expect("the host has left its follower");
        // The host stays for a follower that has had its reply, and cannot for one that is dead.
        let is_ending = records.iter().any(|record| record["type"] == "note");
        if !is_ending && dice.below(4) == 0 {
            continue;
        }

        let reply = reply_on(&stream).expect("a wait had no answer");
        if reply["code"] == "full" {
            continue;
        }
        assert_eq!(reply["result"]["missed"], false, "{reply}");
        records.extend(reply["result"]["records"].as_array().unwrap().clone());
        cursor = reply["result"]["cursor"].clone();
        if records.iter().any(|record| record["type"] == "note") {
            kept.place.write("follower-stays", "");
        }
    }
    records
}

fn end(kept: &Kept, ending: Ending) {
    kept.ask(json!({"command": "note", "message": "the end is near"}));
    until("the follower knows", || {
        kept.place.path("follower-stays").exists()
    });

    match ending {
        Ending::Close => until("a close is taken", || {
            reply_on(&kept.send(json!({"command": "close"}))).unwrap()["ok"] == true
        }),
        Ending::KilledAgent => kill(kept.agent_pid(), "KILL"),
        Ending::Abort => drop(kept.ask(json!({"command": "abort"}))),
        Ending::Signal => kill(kept.child.id(), "TERM"),
    }
}

/// What the three witnesses have seen.
struct Story {
    ending: Ending,
    records: Vec<Value>,
    exchanges: Vec<Exchange>,
    tally: Vec<String>,
}

fn play(seed: u64) -> Story {
    let endings = [
        Ending::Close,
        Ending::KilledAgent,
        Ending::Abort,
        Ending::Signal,
    ];
    let ending = endings[seed as usize % endings.len()];
    let ends_at = STEPS / 2 + Dice::new(seed, CLIENTS + 1).below(STEPS / 2);
    let mut kept = Kept::acp_with("tallying_agent.py", json!({}), &[]);

    until("the agent has opened", || {
        !kept.place.records("conversation").is_empty()
    });

    let act = |number| {
        let mut client = Client {
            kept: &kept,
            number,
            dice: Dice::new(seed, number),
            lease: Value::Null,
            latest_turn: 0,
            exchanges: Vec::new(),
        };
        thread::scope(|scope| {
            for step in 0..STEPS {
                if (number, step) == (0, ends_at) {
                    scope.spawn(|| end(&kept, ending));
                }
                client.step();
            }
        });
        client.exchanges
    };
    let (records, exchanges) = thread::scope(|scope| {
        let follower = scope.spawn(|| follow(&kept, Dice::new(seed, CLIENTS)));
        let clients: Vec<_> = (0..CLIENTS)
            .map(|number| scope.spawn(move || act(number)))
            .collect();
        let exchanges = clients
            .into_iter()
            .flat_map(|client| client.join().unwrap())
            .collect();
        (follower.join().unwrap(), exchanges)
    });

    let code = match ending {
        Ending::Close => 0,
        Ending::KilledAgent => 2,
        Ending::Signal => 3,
        Ending::Abort => 4,
    };
    assert_eq!(
        kept.exit_code(),
        Some(code),
        "{}",
        kept.place.read("stderr")
    );

    let outline = |record: &Value| (record["seq"].clone(), record["type"].clone());
    let stored: Vec<_> = kept.place.records("").iter().map(outline).collect();
    assert_eq!(records.iter().map(outline).collect::<Vec<_>>(), stored);

    let tally = kept.place.read_if_present("ws/ran").unwrap_or_default();
    let tally = tally.lines().map(str::to_owned).collect();
    Story {
        ending,
        records,
        exchanges,
        tally,
    }
}

impl Story {
    fn of_type<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.records
            .iter()
            .filter(move |record| record["type"] == kind)
    }

    /// The one record of its type that the turn has, if it has any.
    fn record(&self, kind: &str, turn: &Value) -> Option<&Value> {
        let fits = |record: &&Value| record["type"] == kind && record["turn"] == *turn;
        let mut found = self.records.iter().filter(fits);
        found.next().inspect(|_| assert_eq!(found.next(), None))
    }

    fn name_of(&self, turn: &Value) -> &str {
        let input = self.record("prompt", turn).unwrap()["input"].as_str();
        input.unwrap().split(' ').next().unwrap()
    }

    fn check_turns_run_once_alone_and_in_order(&self) {
        let mut names = BTreeSet::new();
        for (prompt, number) in self.of_type("prompt").zip(1..) {
            assert_eq!(prompt["turn"], number);
            assert!(
                names.insert(self.name_of(&prompt["turn"])),
                "twice: {prompt}"
            );
        }

        let begun: Vec<_> = self.of_type("begin").collect();
        for pair in begun.windows(2) {
            let done = self.record("done", &pair[0]["turn"]).unwrap();
            assert!(done["seq"].as_u64() < pair[1]["seq"].as_u64(), "{pair:?}");
            assert!(
                pair[0]["turn"].as_u64() < pair[1]["turn"].as_u64(),
                "{pair:?}"
            );
        }

        // The agent has had some of the turns that began, in their order, and nothing else.
        let mut begun = begun.iter().map(|begin| self.name_of(&begin["turn"]));
        for name in self
            .tally
            .iter()
            .filter_map(|line| line.strip_prefix("began "))
        {
            assert!(begun.any(|other| other == name), "{name} ran out of turn");
        }
    }

    fn check_outcome_is_honest(&self, prompt: &Value) {
        let turn = &prompt["turn"];
        let done = self.record("done", turn).expect("a turn has no end");
        let name = self.name_of(turn);
        let agent_has = |what| self.tally.contains(&format!("{what} {name}"));
        let has_begun = self.record("begin", turn).is_some();

        let is_honest = match (done["outcome"].as_str().unwrap(), done["kind"].as_str()) {
            ("completed", None) => agent_has("finished") && done["output"] == name,
            ("cancelled", None) if has_begun => self.ending == Ending::Abort,
            ("cancelled", None) => self.ending != Ending::Close || self.may_be_interrupted(turn),
            ("interrupted", None) => {
                has_begun && (self.ending == Ending::Signal || self.may_be_interrupted(turn))
            }
            ("failed", Some("deadline")) => has_begun,
            ("failed", Some("provider")) => {
                agent_has("began") && prompt["input"] == format!("{name} fail")
            }
            ("failed", Some("transport")) => has_begun && self.ending == Ending::KilledAgent,
            _ => false,
        };
        assert!(is_honest, "{prompt} ended as {done}");

        let mut text = String::new();
        for part in self.of_type("text").filter(|part| part["turn"] == *turn) {
            assert!(part["seq"].as_u64() < done["seq"].as_u64());
            text.push_str(part["output"].as_str().unwrap());
        }
        assert!(
            done["output"] == text && [name, ""].contains(&text.as_str()),
            "{done}"
        );
    }

    fn may_be_interrupted(&self, turn: &Value) -> bool {
        let mut interrupts = self
            .exchanges
            .iter()
            .filter(|(request, _)| request["command"] == "interrupt");
        interrupts.any(|(request, reply)| match reply {
            Some(reply) => reply["result"]["turn"] == *turn,
            None => request["turn"].is_null() || request["turn"] == *turn,
        })
    }

    fn check_reply_is_true(&self, request: &Value, reply: &Value) {
        let result = &reply["result"];

        match request["command"].as_str().unwrap() {
            "prompt" if reply["ok"] == true => {
                let prompt = self.record("prompt", &result["turn"]).unwrap();
                assert_eq!(prompt["input"], request["text"]);
            }
            "prompt" if request["key"].is_null() => {
                assert!(
                    self.of_type("prompt")
                        .all(|prompt| prompt["input"] != request["text"])
                );
            }
            "wait" if result["state"] == "done" => {
                let done = self.record("done", &result["turn"]).unwrap();
                assert_eq!(
                    (&result["outcome"], &result["text"]),
                    (&done["outcome"], &done["output"])
                );
            }
            _ => {}
        }
    }

    /// A prompt that named a lease must stand where that lease was the latest.
    fn check_leases_fence(&self) {
        let mut holder = &Value::Null;
        let mut highest = 0;

        for record in &self.records {
            if record["type"] == "lease" {
                holder = &record["lease"];
                if !holder.is_null() {
                    highest += 1;
                    assert_eq!(*holder, highest);
                }
            }
            if record["type"] == "prompt" {
                let mut requests = self.exchanges.iter().map(|(request, _)| request);
                assert!(requests.any(|request| {
                    request["text"] == record["input"]
                        && [holder, &Value::Null].contains(&&request["lease"])
                }));
            }
        }
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn whatever_interleaves_each_turn_has_one_honest_outcome() {
    let first = setting("AGENT_SOCKET_TURNS_SEED", 0);
    let mut seen = BTreeMap::<String, u64>::new();
    let mut count = |word: &Value| {
        *seen
            .entry(word.as_str().unwrap_or("other").into())
            .or_default() += 1
    };

    for seed in first..first + setting("AGENT_SOCKET_TURNS_ROUNDS", 4) {
        println!("seed {seed}");
        let story = play(seed);

        story.check_turns_run_once_alone_and_in_order();
        story.check_leases_fence();
        for prompt in story.of_type("prompt") {
            story.check_outcome_is_honest(prompt);
            count(&story.record("done", &prompt["turn"]).unwrap()["outcome"]);
        }
        for (request, reply) in &story.exchanges {
            let Some(reply) = reply else { continue };
            story.check_reply_is_true(request, reply);
            count(&reply["code"]);
            if reply["result"]["repeated"] == true {
                count(&json!("repeated"));
            }
        }
    }

    println!("{seen:?}");
    for word in ["completed", "failed", "cancelled", "repeated"] {
        assert!(seen.contains_key(word), "nothing was {word}: {seen:?}");
    }
}
