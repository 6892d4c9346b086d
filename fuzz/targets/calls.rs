//! See `harness/calls`.
#![no_main]

cameo_fuzz::libfuzzer_target!(calls);
