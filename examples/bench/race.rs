//! Timing entrants in turns, so that a change in the machine's load falls on all of them.

use std::thread::sleep;
use std::time::{Duration, Instant};

pub struct Entrant<'a> {
    name: &'static str,
    /// Does the work once, and returns its milliseconds.
    sample: Box<dyn Fn() -> f64 + 'a>,
}

impl<'a> Entrant<'a> {
    /// All of `work` is timed.
    pub fn new(name: &'static str, work: impl Fn() + 'a) -> Self {
        Self::self_timed(name, move || millis(&work))
    }

    /// For work with preparations or checks that must not count.
    pub fn self_timed(name: &'static str, sample: impl Fn() -> f64 + 'a) -> Self {
        Self {
            name,
            sample: Box::new(sample),
        }
    }
}

/// The times of one entrant.
pub struct Samples {
    name: &'static str,
    millis: Vec<f64>,
}

impl Samples {
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            millis: Vec::new(),
        }
    }

    pub fn push(&mut self, millis: f64) {
        self.millis.push(millis);
    }
}

pub struct Race<'a> {
    pub title: &'a str,
    pub rounds: usize,
    /// Before each sample. It keeps one entrant's tidying up out of the next one's time.
    pub rest: Duration,
}

impl Race<'_> {
    /// Times each entrant in every round, in a new order each time, and prints the medians.
    pub fn run(&self, entrants: Vec<Entrant>) {
        let mut table: Vec<Samples> = entrants.iter().map(|one| Samples::new(one.name)).collect();
        let mut order: Vec<usize> = (0..entrants.len()).collect();
        let mut shuffler = Shuffler { state: 1 };
        for _ in 0..self.rounds {
            shuffler.shuffle(&mut order);
            for &index in &order {
                sleep(self.rest);
                table[index].push((entrants[index].sample)());
            }
        }

        print_medians(self.title, &table);
    }
}

/// Ratios are to the first entrant. The range shows whether the machine was quiet enough.
pub fn print_medians(title: &str, table: &[Samples]) {
    let first = &table[0].millis;
    println!("\n{title} (median of {})", first.len());

    for Samples { name, millis } in table {
        let time = median(millis);
        let ratio = time / median(first);
        let least = millis.iter().copied().fold(f64::INFINITY, f64::min);
        let most = millis.iter().copied().fold(0.0, f64::max);
        println!("  {name:24}{time:9.3} ms {ratio:7.2} x   ({least:.1} to {most:.1})");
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
