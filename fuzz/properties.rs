//! The fuzz targets as seeded property tests: no coverage, and the same inputs every time.
//!
//! `properties [TARGET [ROUNDS [FIRST]]]` changes a seed in each round, and `properties TARGET FILE...` repeats findings.

mod harness;

use std::process::ExitCode;

use harness::{Chance, Target, calls, files, folders, graphs, tokenizers};

/// With the rounds that take a few seconds.
const TARGETS: [(&Target, u64); 5] = [
    (&files::TARGET, 20_000),
    (&graphs::TARGET, 20_000),
    (&tokenizers::TARGET, 2_000),
    (&folders::TARGET, 1_000),
    (&calls::TARGET, 5_000),
];

fn passes(target: &Target, first: u64, rounds: u64) -> bool {
    let fails = |&round: &u64| {
        let mut chance = Chance::new(round);
        let seed = chance.one_of(target.seeds());
        !target.attempt(&target.mutated(seed, &mut chance))
    };
    let failures = (first..first + rounds).filter(fails).count();
    println!("{}: {failures} of {rounds} rounds failed", target.name);
    failures == 0
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let passed = match arguments.split_first() {
        None => {
            graphs::expect_a_seed_for_each_operator();
            calls::expect_the_seeds_to_succeed();
            TARGETS.iter().filter(|&&(target, rounds)| !passes(target, 0, rounds)).count() == 0
        }
        Some((name, rest)) => {
            let (target, rounds) = *TARGETS.iter().find(|(target, _)| target.name == name).expect("no such target");
            match rest.iter().map(|word| word.parse()).collect::<Result<Vec<u64>, _>>() {
                Ok(numbers) => passes(target, *numbers.get(1).unwrap_or(&0), *numbers.first().unwrap_or(&rounds)),
                Err(_) => rest.iter().filter(|path| !target.attempt(&harness::read(path))).count() == 0,
            }
        }
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
