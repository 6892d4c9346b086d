//! 64 threads start, cancel and abandon requests to one generator. `scripts/test-threads requests` runs it for minutes.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cameo::{Generator, GeneratorBuilder, Reason, Request, RunOptions};

const PROMPTS: usize = 24;
const TOKENS: usize = 24;

fn request(generator: &Generator, number: usize) -> Request {
    // Every third shares a long prefix.
    let ids =
        (0..3 + 7 * number).map(|at| (33 + (at * at + if number.is_multiple_of(3) { 0 } else { number }) % 90) as i64);
    let mut request = generator.request();
    request.set_ids(&Vec::from_iter(ids));
    for (key, value) in [("max_tokens", &*TOKENS.to_string()), ("temperature", "0"), ("ignore_eos", "true")] {
        request.set_option(key, value).unwrap();
    }
    request
}

/// 0 where the system does not say.
fn resident_kib() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.trim().strip_suffix(" kB")?.parse().ok()).unwrap_or(0)
}

#[test]
fn each_request_gets_its_own_text_and_memory_stays_flat() {
    let folder = std::env::var("CAMEO_FOLDER").unwrap_or("tests/folders/chat".into());
    let time = Duration::from_secs(std::env::var("CAMEO_SECONDS").map_or(1, |seconds| seconds.parse().unwrap()));
    let generator = GeneratorBuilder::default().set_option("threads", "3").unwrap().build(folder).unwrap();
    let alone = |number| Vec::from_iter(generator.generate(&request(&generator, number)).unwrap().map(Result::unwrap));
    let (expected, started) = (Vec::from_iter((0..PROMPTS).map(alone)), AtomicUsize::new(0));
    let client = |end: Instant| {
        while Instant::now() < end {
            let (number, options) = (started.fetch_add(1, Relaxed), RunOptions::default());
            let mut generation = generator.generate(&request(&generator, number % PROMPTS)).unwrap();
            let expected = &expected[number % PROMPTS][..TOKENS.min(number % 37)];
            expected.iter().for_each(|token| assert_eq!(generation.next_with(&options).unwrap().as_ref(), Some(token)));
            if number.is_multiple_of(5) {
                // The cancellation comes from another thread, at any point of a step.
                let last = std::thread::scope(|scope| {
                    scope.spawn(|| options.cancel());
                    std::iter::from_fn(|| generation.next_with(&options).transpose()).last()
                });
                assert!(last.is_none_or(|last| last.err().is_none_or(|error| error.reason() == Reason::Cancelled)));
            }
        }
    };
    let memory = [(); 4].map(|()| {
        let end = Instant::now() + time / 4;
        std::thread::scope(|scope| (0..64).for_each(|_| _ = scope.spawn(|| client(end))));
        resident_kib()
    });
    println!("{} requests; resident after each quarter: {memory:?} KiB", started.into_inner());
    assert!(memory[3] <= memory[1] + memory[1] / 4 + (32 << 10));
}
