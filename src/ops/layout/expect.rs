//! Shape assertions for decompositions, where broadcasting would otherwise hide invalid dims.

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] =
    &[Schema::native("ExpectDims", 1, |reader| built(ExpectDims { name: reader.required("name")? }))
        .role(Role::Views)
        .inputs(2, 2)
        .same_type_inputs(1)
        .domain(PRIVATE)];

/// A wildcard in the expected dims, which matches any size.
pub const ANY: i64 = -1;

/// Returns `x` after asserting that its dims equal the concatenation of the 1-D tensors `parts`. `name` appears in the
/// error. No node is added if the assertion can be proven at build time.
pub fn expect<'a>(x: Wire<'a>, name: &str, parts: &[Wire<'a>]) -> Wire<'a> {
    let expected = x.body.concat(parts, 0);
    let expected_dims = Facts::new(&[Some(&expected.fact())], 0).list(0).ok();
    let proven = x.fact().dims.zip(expected_dims).is_some_and(|(dims, list)| {
        dims.len() == list.len() && dims.iter().zip(&list).all(|(dim, expected)| expected.is(ANY) || dim == expected)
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
        let Ok(dims) = inputs.dims(0) else { return output_dims(expected) };
        let unified: Option<Dims> = dims.iter().zip(&expected).map(|(dim, expected)| dim.unify(expected)).collect();
        match unified.filter(|_| dims.len() == expected.len()) {
            Some(unified) => output_dims(unified),
            None => {
                bail!(ShapeMismatch, "{} has the dims {}, not {}", self.name, DisplayDims(dims), DisplayDims(&expected))
            }
        }
    }

    fn run(&self, _cx: &mut Context) -> Result<()> {
        unreachable!("a view shares its input's memory")
    }
}
