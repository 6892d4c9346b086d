//! See `harness/files`.
#![no_main]

cameo_fuzz::libfuzzer_target!(files);
