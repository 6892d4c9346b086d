//! Checking an operand's dims in a formula, where broadcasting would hide a mistake.

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] =
    &[Schema::native("ExpectDims", 1, |reader| built(ExpectDims { name: reader.required("name")? }))
        .role(Role::Views)
        .inputs(2, 2)
        .alike(1)
        .within(PRIVATE)];

/// In the dims that are expected, a size that may be any.
pub const ANY: i64 = -1;

/// `x`, which must have the dims that are the lists `parts` joined. It costs a run nothing if that is plain before.
pub fn expect<'a>(x: Wire<'a>, name: &str, parts: &[Wire<'a>]) -> Wire<'a> {
    let expected = x.body.concat(parts, 0);
    let proven =
        x.fact().dims.zip(Facts::new(&[Some(&expected.fact())], 0).list(0).ok()).is_some_and(|(dims, list)| {
            dims.len() == list.len()
                && dims.iter().zip(&list).all(|(dim, expected)| expected.is(ANY) || dim == expected)
        });
    if proven { x } else { call!(ExpectDims(x, expected), name = name) }
}

pub fn expect_rank<'a>(x: Wire<'a>, name: &str, rank: usize) -> Wire<'a> {
    expect(x, name, &[x.body.list(&vec![ANY; rank])])
}

pub struct ExpectDims {
    name: String,
}

impl Operator for ExpectDims {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let expected: Dims =
            inputs.list(1)?.into_iter().map(|dim| if dim.is(ANY) { Dim::Unknown } else { dim }).collect();
        let Ok(dims) = inputs.dims(0) else { return one(expected) };
        let unified: Option<Dims> = dims.iter().zip(&expected).map(|(dim, expected)| dim.unify(expected)).collect();
        match unified.filter(|_| dims.len() == expected.len()) {
            Some(unified) => one(unified),
            None => bail!(ShapeMismatch, "{} has the dims {}, not {}", self.name, Shown(dims), Shown(&expected)),
        }
    }

    fn run(&self, _cx: &mut Context) -> Result<()> {
        unreachable!("a view shares its input's memory")
    }
}
