//! Counting the n-grams of rows of tokens.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use crate::ops::ml::{Index, typed_list};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] =
    &[Schema::native("TfIdfVectorizer", 9, Vectorizer::read).of(Types::of(&[DType::String, DType::I32, DType::I64]))];

/// The n-grams that are counted, by their tokens one after another. Node 0 is the root.
struct Trie {
    children: HashMap<(usize, i64), usize>,
    /// For each node, the column of the n-gram that ends there.
    columns: Vec<Option<usize>>,
}

impl Trie {
    fn insert(&mut self, tokens: &[i64], column: usize) -> Result<()> {
        let mut node = 0;
        for &token in tokens {
            node = *self.children.entry((node, token)).or_insert_with(|| {
                self.columns.push(None);
                self.columns.len() - 1
            });
        }
        ensure!(self.columns[node].replace(column).is_none(), InvalidModel, "its pool has an n-gram twice");
        Ok(())
    }

    /// The nodes that tokens lead through.
    fn path(&self, tokens: impl Iterator<Item = i64>) -> impl Iterator<Item = usize> {
        tokens.take_while(|&token| token != Index::ABSENT).scan(0, |node, token| {
            *node = *self.children.get(&(*node, token))?;
            Some(*node)
        })
    }
}

struct Vectorizer {
    /// A token is known by its place in the pool.
    pool: Index,
    ngrams: Trie,
    most_skipped: usize,
    columns: usize,
    /// The most that a count can be.
    ceiling: f32,
    /// Of each column, or none. The standard's evaluator has them so, though its text says of each n-gram.
    weights: Vec<f32>,
}

impl Vectorizer {
    fn read(reader: &AttributeReader) -> Built {
        let pool = typed_list(reader, &["pool_strings", "pool_int64s"])?;
        let (index, mut tokens) = (Index::new(pool.dense())?, vec![0; pool.len()]);
        index.find(pool.dense(), &mut tokens)?;
        let places = |name: &str| -> Result<Vec<usize>> {
            let place =
                |place| usize::try_from(place).map_err(|_| error!(InvalidModel, "{name:?} cannot have {place}"));
            reader.required::<Vec<i64>>(name)?.into_iter().map(place).collect()
        };
        let (least, most) = (reader.positive("min_gram_length", None)?, reader.positive("max_gram_length", None)?);
        ensure!(least <= most, InvalidModel, "its min_gram_length, {least}, is over its max_gram_length, {most}");
        let column_of_each = places("ngram_indexes")?;
        let ngrams = Vectorizer::ngrams(&tokens, &places("ngram_counts")?, &column_of_each, least..=most)?;
        let columns = column_of_each.iter().max().map_or(0, |last| last + 1);
        crate::tensor::checked_count(&[columns])?;

        let modes = [("TF", (f32::INFINITY, false)), ("IDF", (1.0, true)), ("TFIDF", (f32::INFINITY, true))];
        let ((ceiling, weighted), mut weights) = (reader.choice("mode", &modes)?, reader.list::<f32>("weights")?);
        weights.retain(|_| weighted);
        let enough = weights.is_empty() || weights.len() >= columns;
        ensure!(enough, InvalidModel, "it has {} weights for {columns} columns", weights.len());
        built(Vectorizer {
            pool: index,
            ngrams,
            most_skipped: reader.required("max_skip_count")?,
            columns,
            ceiling,
            weights,
        })
    }

    /// `starts` has where in `tokens` the n-grams of each length start.
    fn ngrams(tokens: &[i64], starts: &[usize], columns: &[usize], lengths: RangeInclusive<usize>) -> Result<Trie> {
        let (mut trie, mut columns) = (Trie { children: HashMap::new(), columns: vec![None] }, columns.iter());
        for (length, &start) in (1..).zip(starts) {
            let end = starts.get(length).copied().unwrap_or(tokens.len());
            let level = tokens.get(start..end).filter(|level| level.len().is_multiple_of(length));
            let level = level.ok_or_else(|| error!(InvalidModel, "its ngram_counts do not fit its pool"))?;
            for ngram in level.chunks(length) {
                let &column = columns.next().ok_or_else(|| error!(InvalidModel, "it has too few ngram_indexes"))?;
                if lengths.contains(&length) {
                    trie.insert(ngram, column)?;
                }
            }
        }
        Ok(trie)
    }

    fn count(&self, tokens: &[i64], counts: &mut [f32], resources: Resources) -> Result<()> {
        for skipped in (0..tokens.len()).take(self.most_skipped + 1) {
            resources.check_cancellation()?;
            let mut check = resources.parallel.cancellation_check();
            for start in 0..tokens.len() {
                if !check.should_continue(1) {
                    break;
                }
                let steps = tokens[start..].iter().copied().step_by(skipped + 1);
                let path = self.ngrams.path(steps.take_while(|_| check.should_continue(1)));
                // A single token is the same with any skip, and counts once.
                let found = path.skip(skipped.min(1)).filter_map(|node| self.ngrams.columns[node]);
                found.for_each(|column| counts[column] = (counts[column] + 1.0).min(self.ceiling));
            }
        }
        Ok(())
    }
}

impl Operator for Vectorizer {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        self.pool.expect_type(inputs.dtype(0)).map(|()| DType::F32.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        match inputs.dims(0)? {
            [] | [_] => one([self.columns.into()]),
            [rows, _] => one([rows.clone(), self.columns.into()]),
            dims => Err(error!(ShapeMismatch, "its input has the dims {}, not [C] or [N, C]", Shown(dims)).into()),
        }
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (input, width) = (cx.input(0), cx.dims(0).last().copied().unwrap_or(1));
        let tokens = cx.scratch::<i64>(input.len())?;
        self.pool.find(input, tokens)?;
        for (row, counts) in cx.results::<f32>(0)?.chunks_mut(self.columns).enumerate() {
            counts.fill(0.0);
            self.count(&tokens[row * width..][..width], counts, cx.resources)?;
            counts.iter_mut().zip(&self.weights).for_each(|(count, weight)| *count *= weight);
        }
        Ok(())
    }
}
