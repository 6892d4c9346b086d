//! See `harness/folders`.
#![no_main]

cameo_fuzz::libfuzzer_target!(folders);
