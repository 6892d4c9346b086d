//! See `harness/tokenizers`.
#![no_main]

cameo_fuzz::libfuzzer_target!(tokenizers);
