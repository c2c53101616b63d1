//! Timing entrants in turns, so that a change in the machine's load falls on all of them.

use std::thread::sleep;
use std::time::{Duration, Instant};

pub struct Entrant<'a> {
    name: &'static str,
    work: Box<dyn Fn() + 'a>,
    samples: Vec<f64>,
}

impl<'a> Entrant<'a> {
    pub fn new(name: &'static str, work: impl Fn() + 'a) -> Self {
        Self {
            name,
            work: Box::new(work),
            samples: Vec::new(),
        }
    }
}

pub struct Race {
    pub title: &'static str,
    pub rounds: usize,
    /// Before each sample. It keeps one entrant's tidying up out of the next one's time.
    pub rest: Duration,
}

impl Race {
    /// Times each entrant in every round, in a new order each time, and prints the medians.
    /// Ratios are to the first entrant.
    pub fn run(&self, mut entrants: Vec<Entrant>) {
        let mut order: Vec<usize> = (0..entrants.len()).collect();
        let mut shuffler = Shuffler { state: 1 };
        for _ in 0..self.rounds {
            shuffler.shuffle(&mut order);
            for &index in &order {
                let entrant = &mut entrants[index];
                sleep(self.rest);
                entrant.samples.push(millis(&entrant.work));
            }
        }

        println!("\n{} (median of {})", self.title, self.rounds);
        let first_time = median(&entrants[0].samples);
        for Entrant { name, samples, .. } in &entrants {
            let time = median(samples);
            println!("  {name:24}{time:9.3} ms {:7.2} x", time / first_time);
        }
    }
}

/// A linear congruential generator, which gives the same orders in every run.
struct Shuffler {
    state: u64,
}

impl Shuffler {
    const MULTIPLIER: u64 = 6_364_136_223_846_793_005;

    fn shuffle(&mut self, items: &mut [usize]) {
        for last in 1..items.len() {
            self.state = self.state.wrapping_mul(Self::MULTIPLIER).wrapping_add(1);
            // The low bits of such a generator repeat soon.
            let random = (self.state >> 33) as usize;
            items.swap(last, random % (last + 1));
        }
    }
}

/// How long `work` takes.
pub fn millis(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1000.0
}

pub fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}

/// The median time of `work`, which has no rival to take turns with.
pub fn median_millis(rounds: usize, work: impl Fn()) -> f64 {
    let mut samples = Vec::new();
    for _ in 0..rounds {
        samples.push(millis(&work));
    }
    median(&samples)
}
