//! Drafting by prompt lookup: guessing that the text goes on as it did where its last tokens occurred before.

/// Fewer matching tokens predict too little to pay for checking the guess.
const MIN_MATCH: usize = 3;
/// Matches are not told apart past this length.
const MAX_MATCH: usize = 32;

/// Up to `max_len` tokens that may follow. A longer match predicts further, so it gives more.
pub fn draft(tokens: &[u32], max_len: usize) -> Vec<u32> {
    let matched = |end: usize| {
        tokens[..end].iter().rev().zip(tokens.iter().rev()).take(MAX_MATCH).take_while(|(a, b)| a == b).count()
    };
    let ends = MIN_MATCH..if max_len == 0 { 0 } else { tokens.len() };
    let Some((len, end)) = ends.map(|end| (matched(end), end)).max().filter(|&(len, _)| len >= MIN_MATCH) else {
        return Vec::new();
    };
    // A match that reaches the end of the text is a repetition, and is taken to go on.
    tokens[end..].iter().copied().cycle().take(max_len.min(len - MIN_MATCH + 2)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_match_is_continued() {
        assert_eq!(draft(&[0, 1, 2, 3, 4, 5, 6, 7, 9, 1, 2, 3, 8, 8, 0, 1, 2, 3], 8), [4, 5, 6]);
        assert_eq!(draft(&[1, 2, 1, 2, 1, 2, 1, 2], 4), [1, 2, 1, 2]);
        assert!(draft(&[1, 2, 3, 4, 2, 3], 8).is_empty());
    }
}
