//! Cumulative operators: CumSum, CumProd and LogCumSumExp.

use crate::ops::prelude::*;

const fn cumulative(name: &'static str, since: i64, build: fn(&AttributeReader) -> Built) -> Schema {
    Schema::native(name, since, build).linear_time().types(Types::NUMBERS).inputs(2, 2).same_type_inputs(1)
}

pub const SCHEMAS: &[Schema] = &[
    cumulative("CumSum", 11, |reader| Cumulative::read(reader, Accumulation::Sum)),
    cumulative("CumProd", 26, |reader| Cumulative::read(reader, Accumulation::Product)),
    cumulative("CumLogSumExp", 1, |reader| Cumulative::read(reader, Accumulation::LogSumExp)).domain(PRIVATE),
    // In single precision the logarithm of a long sum would stop growing.
    Schema::decomposed("LogCumSumExp", 29, |node| {
        call!(CumLogSumExp(node.input(0).cast(DType::F64), node.get_or::<i64>("axis", 0)?))
            .cast(node.input(0).dtype())
            .done()
    }),
];

#[derive(Clone, Copy)]
enum Accumulation {
    Sum,
    Product,
    LogSumExp,
}

/// ln(eᵃ + eᵇ).
fn log_add_exp(a: f64, b: f64) -> f64 {
    let larger = a.larger(b);
    if larger.is_finite() { larger + (-(a - b).abs()).exp().ln_1p() } else { larger }
}

struct Cumulative {
    accumulation: Accumulation,
    exclusive: bool,
    reverse: bool,
}

impl Cumulative {
    fn read(reader: &AttributeReader, accumulation: Accumulation) -> Built {
        built(Cumulative {
            accumulation,
            exclusive: reader.get_or("exclusive", false)?,
            reverse: reader.get_or("reverse", false)?,
        })
    }

    fn scan<T: Number>(&self, cx: &mut Context, identity: T, step: impl Fn(T, T) -> T + Sync) -> Result<()> {
        let (input, axis) = (cx.values::<T>(0)?, resolve_axis(cx.input(1).int()?, cx.dims(0).len())?);
        let [_, len, inner] = split_at_axis(cx.dims(0), axis);
        let row = |count: usize| inner * if self.reverse { len - 1 - count } else { count };
        let parallel = cx.parallel();
        parallel.for_each_chunk(
            cx.output_values::<T>(0)?,
            TASK_ELEMENTS.next_multiple_of(len * inner),
            &|start, chunk| {
                for (totals, terms) in chunk.chunks_mut(len * inner).zip(input[start..].chunks(len * inner)) {
                    for i in row(0)..row(0) + inner {
                        totals[i] = if self.exclusive { identity } else { terms[i] };
                    }
                    for (previous, current) in
                        parallel.until_cancelled(1..len, inner).map(|count| (row(count - 1), row(count)))
                    {
                        let terms = &terms[if self.exclusive { previous } else { current }..][..inner];
                        let rows = [previous, current].map(|start| start..start + inner);
                        let [before, sums] = totals.get_disjoint_mut(rows).expect("they are different rows");
                        sums.iter_mut()
                            .zip(before)
                            .zip(terms)
                            .for_each(|((sum, total), &term)| *sum = step(*total, term));
                    }
                }
            },
        );
        Ok(())
    }
}

impl Operator for Cumulative {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        if let Some(axis) = inputs.count(1)?.fixed() {
            resolve_axis(axis, inputs.dims(0)?.len())?;
        }
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        match self.accumulation {
            Accumulation::Sum => with_type!(cx.dtype(0), T in numbers => self.scan(cx, T::ZERO, T::plus)),
            Accumulation::Product => with_type!(cx.dtype(0), T in numbers => self.scan(cx, T::ONE, T::times)),
            Accumulation::LogSumExp => self.scan(cx, f64::NEG_INFINITY, log_add_exp),
        }
    }
}
