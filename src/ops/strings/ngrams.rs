//! TfIdfVectorizer, which counts n-grams in rows of tokens.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use crate::ops::ml::{Index, typed_list};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::native("TfIdfVectorizer", 9, Vectorizer::read).types(Types::of(&[
    DType::String,
    DType::I32,
    DType::I64,
]))];

/// The column that an n-gram counts towards, and by how much.
#[derive(Clone, Copy)]
struct Ngram {
    column: usize,
    weight: f32,
}

/// The n-grams to count, as a trie over their tokens. Node 0 is the root.
struct Trie {
    children: HashMap<(usize, i64), usize>,
    /// For each node, the n-gram that ends there.
    ends: Vec<Option<Ngram>>,
}

impl Trie {
    fn insert(&mut self, tokens: &[i64], ngram: Ngram) -> Result<()> {
        let mut node = 0;
        for &token in tokens {
            node = *self.children.entry((node, token)).or_insert_with(|| {
                self.ends.push(None);
                self.ends.len() - 1
            });
        }
        ensure!(self.ends[node].replace(ngram).is_none(), InvalidModel, "its pool has an n-gram twice");
        Ok(())
    }

    /// The nodes visited by following `tokens` from the root, for as long as they match.
    fn path(&self, tokens: impl Iterator<Item = i64>) -> impl Iterator<Item = usize> {
        tokens.take_while(|&token| token != Index::ABSENT).scan(0, |node, token| {
            *node = *self.children.get(&(*node, token))?;
            Some(*node)
        })
    }
}

struct Vectorizer {
    /// Maps each token to its index in the pool, which serves as its ID.
    pool: Index,
    ngrams: Trie,
    max_skip_count: usize,
    columns: usize,
    /// False in IDF mode, where an n-gram counts once however often it occurs.
    counts_repeats: bool,
}

impl Vectorizer {
    fn read(reader: &AttributeReader) -> Built {
        let pool = typed_list(reader, &["pool_strings", "pool_int64s"])?;
        let (index, mut tokens) = (Index::new(pool.dense())?, vec![0; pool.len()]);
        index.find(pool.dense(), &mut tokens)?;
        let index_list = |name: &str| -> Result<Vec<usize>> {
            let to_index =
                |value| usize::try_from(value).map_err(|_| error!(InvalidModel, "{name:?} cannot have {value}"));
            reader.required::<Vec<i64>>(name)?.into_iter().map(to_index).collect()
        };
        let min_length = reader.positive("min_gram_length", None)?;
        let max_length = reader.positive("max_gram_length", None)?;
        ensure!(
            min_length <= max_length,
            InvalidModel,
            "its min_gram_length, {min_length}, is over its max_gram_length, {max_length}"
        );
        let ngram_columns = index_list("ngram_indexes")?;
        let columns = ngram_columns.iter().max().map_or(0, |last| last + 1);
        crate::tensor::checked_count(&[columns])?;

        let modes = [("TF", (true, false)), ("IDF", (false, true)), ("TFIDF", (true, true))];
        let (counts_repeats, weighted) = reader.choice("mode", &modes)?;
        let (mut weights, count) = (reader.list::<f32>("weights")?, ngram_columns.len());
        if !weighted || weights.is_empty() {
            weights = vec![1.0; count];
        }
        ensure!(weights.len() >= count, InvalidModel, "it has {} weights for {count} n-grams", weights.len());
        let ngrams: Vec<_> =
            ngram_columns.into_iter().zip(weights).map(|(column, weight)| Ngram { column, weight }).collect();
        let ngrams = Vectorizer::ngrams(&tokens, &index_list("ngram_counts")?, &ngrams, min_length..=max_length)?;
        built(Vectorizer {
            pool: index,
            ngrams,
            max_skip_count: reader.required("max_skip_count")?,
            columns,
            counts_repeats,
        })
    }

    /// `starts[n - 1]` is the offset in `tokens` where the n-grams of length n begin.
    fn ngrams(tokens: &[i64], starts: &[usize], ngrams: &[Ngram], lengths: RangeInclusive<usize>) -> Result<Trie> {
        let (mut trie, mut ngrams) = (Trie { children: HashMap::new(), ends: vec![None] }, ngrams.iter());
        for (length, &start) in (1..).zip(starts) {
            let end = starts.get(length).copied().unwrap_or(tokens.len());
            let level = tokens.get(start..end).filter(|level| level.len().is_multiple_of(length));
            let level = level.ok_or_else(|| error!(InvalidModel, "its ngram_counts do not fit its pool"))?;
            for tokens in level.chunks(length) {
                let &ngram = ngrams.next().ok_or_else(|| error!(InvalidModel, "it has too few ngram_indexes"))?;
                if lengths.contains(&length) {
                    trie.insert(tokens, ngram)?;
                }
            }
        }
        Ok(trie)
    }

    fn count(&self, tokens: &[i64], counts: &mut [f32], resources: Resources) -> Result<()> {
        for skipped in (0..tokens.len()).take(self.max_skip_count + 1) {
            resources.check_cancellation()?;
            let mut check = resources.parallel.cancellation_check();
            for start in 0..tokens.len() {
                if !check.should_continue(1) {
                    break;
                }
                let steps = tokens[start..].iter().copied().step_by(skipped + 1);
                let path = self.ngrams.path(steps.take_while(|_| check.should_continue(1)));
                // A single token is the same with any skip, and counts once.
                for Ngram { column, weight } in path.skip(skipped.min(1)).filter_map(|node| self.ngrams.ends[node]) {
                    counts[column] = if self.counts_repeats { counts[column] + weight } else { weight };
                }
            }
        }
        Ok(())
    }
}

impl Operator for Vectorizer {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        self.pool.check_type(inputs.dtype(0)).map(|()| DType::F32.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        match inputs.dims(0)? {
            [] | [_] => output_dims([self.columns.into()]),
            [rows, _] => output_dims([rows.clone(), self.columns.into()]),
            dims => {
                Err(error!(ShapeMismatch, "its input has the dims {}, not [C] or [N, C]", DisplayDims(dims)).into())
            }
        }
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (input, width) = (cx.input(0), cx.dims(0).last().copied().unwrap_or(1));
        let tokens = cx.scratch::<i64>(input.len())?;
        self.pool.find(input, tokens)?;
        for (row, counts) in cx.output_values::<f32>(0)?.chunks_mut(self.columns).enumerate() {
            counts.fill(0.0);
            self.count(&tokens[row * width..][..width], counts, cx.resources)?;
        }
        Ok(())
    }
}
