//! Puts endpoints that are not on the allow list to the owner, and remembers the answers.

use super::endpoint::Endpoint;
use crate::sys::lock;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

/// Commands can think of any number of names, and each is remembered.
const MAX_ENDPOINTS: usize = 256;
/// Each open question holds one of the proxy's connections, and asks for the owner's attention.
const MAX_OPEN_QUESTIONS: usize = 16;

const NO_HOST: &str = "nobody can be asked";
const TOO_MANY_ENDPOINTS: &str = "the owner has been asked about too many hosts";
const TOO_MANY_OPEN: &str = "too many questions are waiting for the owner";

pub(crate) struct Question<'a> {
    /// `host:port`.
    pub(crate) target: &'a str,
    /// It was asked before, and got no answer.
    pub(crate) is_repeat: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Outcome {
    Allowed,
    /// The owner's reason.
    Denied(String),
    /// Why no answer came. The next request asks again.
    Unanswered(String),
}

/// Asks, and waits for a bounded time.
pub(crate) type Asker = Box<dyn Fn(&Question) -> Outcome + Send + Sync>;

/// All the requests that wait for one question share this. The first of them asks.
type SharedOutcome = Arc<OnceLock<Outcome>>;

#[derive(Default)]
pub(crate) struct Questions {
    asker: OnceLock<Asker>,
    by_target: Mutex<HashMap<String, Asked>>,
}

#[derive(Clone)]
struct Asked {
    outcome: SharedOutcome,
    is_repeat: bool,
}

impl Questions {
    /// Only the first call counts.
    pub(crate) fn set_asker(&self, asker: Asker) {
        let _ = self.asker.set(asker);
    }

    /// The owner's answer, which may have been given earlier.
    pub(super) fn ask(&self, endpoint: &Endpoint) -> Outcome {
        let Some(asker) = self.asker.get() else {
            return Outcome::Unanswered(NO_HOST.into());
        };

        let target = endpoint.to_string();
        let Asked { outcome, is_repeat } = match self.find_or_open(&target) {
            Ok(asked) => asked,
            Err(reason) => return Outcome::Unanswered(reason.into()),
        };

        let question = Question {
            target: &target,
            is_repeat,
        };
        outcome.get_or_init(|| asker(&question)).clone()
    }

    /// Whether the owner has said yes to exactly this endpoint.
    pub(super) fn is_allowed(&self, endpoint: &Endpoint) -> bool {
        let by_target = lock(&self.by_target);
        let asked = by_target.get(&endpoint.to_string());
        asked.is_some_and(|asked| asked.outcome.get() == Some(&Outcome::Allowed))
    }

    fn find_or_open(&self, target: &str) -> Result<Asked, &'static str> {
        let mut by_target = lock(&self.by_target);
        let earlier = by_target.get(target);
        if let Some(asked) = earlier
            && !matches!(asked.outcome.get(), Some(Outcome::Unanswered(_)))
        {
            return Ok(asked.clone());
        }

        let is_repeat = earlier.is_some();
        if !is_repeat && by_target.len() >= MAX_ENDPOINTS {
            return Err(TOO_MANY_ENDPOINTS);
        }
        let is_open = |asked: &&Asked| asked.outcome.get().is_none();
        if by_target.values().filter(is_open).count() >= MAX_OPEN_QUESTIONS {
            return Err(TOO_MANY_OPEN);
        }

        let asked = Asked {
            outcome: SharedOutcome::default(),
            is_repeat,
        };
        by_target.insert(target.into(), asked.clone());
        Ok(asked)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    fn numbered(number: usize) -> Endpoint {
        Endpoint::parse(&format!("h{number}.example.org:443")).unwrap()
    }

    #[test]
    fn an_answer_lasts_and_the_want_of_one_does_not() {
        let late = Outcome::Unanswered("Too late.".into());
        let denied = Outcome::Denied("No.".into());

        for (given, asked_times) in [(Outcome::Allowed, 1), (denied, 1), (late, 3)] {
            let count = Arc::new(AtomicUsize::new(0));
            let (counting, answer) = (count.clone(), given.clone());
            let questions = Questions::default();
            questions.set_asker(Box::new(move |question| {
                assert_eq!(question.is_repeat, counting.fetch_add(1, SeqCst) > 0);
                answer.clone()
            }));

            for _ in 0..3 {
                assert_eq!(questions.ask(&numbered(0)), given);
            }
            assert_eq!(count.load(SeqCst), asked_times);
            assert_eq!(
                questions.is_allowed(&numbered(0)),
                given == Outcome::Allowed
            );
            assert!(!questions.is_allowed(&numbered(1)));
        }
    }

    #[test]
    fn beyond_256_endpoints_nothing_is_asked_and_earlier_answers_stand() {
        let questions = Questions::default();
        questions.set_asker(Box::new(|_| Outcome::Allowed));
        for number in 0..256 {
            assert_eq!(questions.ask(&numbered(number)), Outcome::Allowed);
        }

        let refusal = Outcome::Unanswered(TOO_MANY_ENDPOINTS.into());
        assert_eq!(questions.ask(&numbered(256)), refusal);
        assert_eq!(questions.ask(&numbered(0)), Outcome::Allowed);
    }

    #[test]
    fn sixteen_questions_may_be_open_and_no_more() {
        let questions = Questions::default();
        let open = |number: usize| questions.find_or_open(&number.to_string());
        let asked: Vec<Asked> = (0..16).map(|number| open(number).unwrap()).collect();

        assert_eq!(open(16).err(), Some(TOO_MANY_OPEN));
        assert!(Arc::ptr_eq(&open(0).unwrap().outcome, &asked[0].outcome));

        asked[0].outcome.set(Outcome::Allowed).unwrap();
        assert!(open(16).is_ok());
    }
}
