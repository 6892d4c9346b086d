//! Tokenizer files of both formats, and then texts made of their own pieces.

use std::sync::OnceLock;

use cameo::{Encoding, Tokenizer};
use serde_json::Value;

use super::{Chance, Target, json, wire};

/// An input is a `tokenizer.json` or a SentencePiece model.
pub static TARGET: Target = Target { name: "tokenizers", bytewise_percent: 10, check, mutate, seeds: OnceLock::new() };

const OPTIONS: &[(&str, &[&str])] = &[
    ("add_special_tokens", &["false"]),
    ("literal_special_tokens", &["true"]),
    ("skip_special_tokens", &["false"]),
    ("first_token", &["<s>", "a"]),
    ("last_token", &["</s>"]),
    ("max_length", &["1", "2", "3", "5", "9"]),
    ("truncation", &["only_first", "only_second"]),
    ("truncation_side", &["left"]),
    ("pad_to", &["1", "40"]),
    ("pad_to_multiple_of", &["1", "7"]),
    ("padding_side", &["left"]),
];

fn mutate(input: &[u8], chance: &mut Chance) -> Vec<u8> {
    let donor = chance.among(TARGET.seeds().iter().filter(|seed| seed.first() == input.first()));
    let donor = donor.map_or(&[][..], Vec::as_slice);
    let Ok(mut file) = serde_json::from_slice::<Value>(input) else { return wire::mutated(input, donor, chance) };
    json::mutate(&mut file, &serde_json::from_slice(donor).unwrap_or_default(), chance);
    file.to_string().into()
}

fn check(input: &[u8]) {
    let Ok(mut tokenizer) = Tokenizer::from_bytes(input) else { return };
    let chance = &mut Chance::of(input);
    for _ in 0..6 {
        let texts = [(); 3].map(|()| some_text(&tokenizer, chance));
        if let Ok(encoding) = tokenizer.encode(&texts[0]) {
            check_decoding(&tokenizer, &column(&encoding, "input_ids"));
            let offsets = column(&encoding, "offsets");
            let is_inside = |span: &[i64]| 0 <= span[0] && span[0] <= span[1] && span[1] <= texts[0].len() as i64;
            assert!(
                offsets.chunks(2).all(is_inside),
                "{:?} has the offsets {offsets:?}",
                texts[0].escape_ascii().to_string()
            );
        }
        if let Ok(encoding) = tokenizer.encode_batch([(&*texts[0], Some(&*texts[1])), (&*texts[2], None)]) {
            let lengths = ["input_ids", "attention_mask", "token_type_ids"].map(|name| column(&encoding, name).len());
            assert!(
                lengths.iter().all(|&len| len == lengths[0] || len == 0),
                "its columns have the lengths {lengths:?}"
            );
        }
        let ids = Vec::from_iter((0..chance.size()).map(|_| chance.below(tokenizer.piece_count()) as i64));
        check_decoding(&tokenizer, &ids);
        let (key, values) = chance.pick(OPTIONS);
        _ = tokenizer.set_option(key, chance.pick(values));
    }
}

/// Empty if it is padded to a length that would only cost time.
fn column(encoding: &Encoding, name: &str) -> Vec<i64> {
    let tensor = encoding.tensor(name).ok().filter(|tensor| tensor.len() < 1 << 16);
    tensor.map_or(Vec::new(), |tensor| tensor.as_slice().unwrap().to_vec())
}

fn some_text(tokenizer: &Tokenizer, chance: &mut Chance) -> Vec<u8> {
    let part = |_| {
        // Added tokens come last.
        let (count, last) = (tokenizer.piece_count(), chance.percent(30));
        let id = if last { count.saturating_sub(1 + chance.below(4)) } else { chance.below(count) };
        let piece = tokenizer.piece(id as i64).unwrap_or_default().replace(['▁', 'Ġ'], " ");
        if chance.percent(50) { piece.into() } else { chance.text(piece.as_bytes()) }
    };
    (0..12).map(part).collect::<Vec<_>>()[..chance.below(13)].concat()
}

fn check_decoding(tokenizer: &Tokenizer, ids: &[i64]) {
    let streamed = || -> cameo::Result<String> {
        let mut decoder = tokenizer.decoder()?;
        let parts = ids.iter().map(|&id| decoder.push(&[id])).collect::<cameo::Result<String>>()?;
        Ok(parts + &decoder.finish()?)
    };
    if let (Ok(whole), Ok(streamed)) = (tokenizer.decode(ids), streamed()) {
        assert_eq!(whole, streamed, "the ids {ids:?} decode otherwise one by one");
    }
}
