//! See `harness/graphs`.
#![no_main]

cameo_fuzz::libfuzzer_target!(graphs);
