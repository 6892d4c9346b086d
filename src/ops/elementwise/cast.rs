//! Cast, CastLike and BitCast.

use std::sync::OnceLock;

use crate::ops::prelude::*;
use crate::tensor::{Data, DataMut, Overflow, PowerRounding, convert, convert_with};

const fn conversion(name: &'static str, since: i64, build: fn(&AttributeReader) -> Built) -> Schema {
    Schema::native(name, since, build).role(Role::Converts).elementwise()
}

pub const SCHEMAS: &[Schema] = &[
    conversion("Cast", 6, |reader| Cast::read(reader, false)).types(Types::ALL.without(Types::COMPLEX)),
    conversion("ImplicitCast", 1, |reader| Cast::read(reader, true)).domain(PRIVATE),
    Schema::decomposed("CastLike", 15, |node| {
        node.body.node(OpType::Cast, &node.inputs[..1], node.take_unread().with("to", node.input(1).dtype())).done()
    })
    .role(Role::Converts)
    .inputs(2, 2)
    .same_type_inputs(1),
    conversion("BitCast", 26, |reader| built(BitCast(reader.required("to")?))).types(Types::ALL.without(Types::STRING)),
];

pub struct Cast {
    to: DType,
    overflow: Overflow,
    /// Whether Cameo inserted this cast, to convert from an operator's compute type back to the model's type.
    pub is_implicit: bool,
}

impl Cast {
    fn read(reader: &AttributeReader, is_implicit: bool) -> Built {
        let roundings = [("up", PowerRounding::Up), ("down", PowerRounding::Down), ("nearest", PowerRounding::Nearest)];
        let overflow = Overflow {
            saturate: reader.get_or("saturate", true)?,
            power_rounding: reader.choice("round_mode", &roundings)?,
        };
        let to = reader.required("to")?;
        ensure!(!Types::COMPLEX.has(to), Unsupported, "nothing can be cast to {to}");
        built(Cast { to, overflow, is_implicit })
    }

    fn convert_in_parallel(&self, cx: &Context, input: TensorRef, output: TensorMut) -> Result<()> {
        let (chunk_bytes, failure) = (self.to.bytes_for(TASK_ELEMENTS), OnceLock::new());
        cx.parallel().for_each_chunk(output.stored::<u8>(), chunk_bytes, &|start, bytes| {
            let first = start / chunk_bytes * TASK_ELEMENTS;
            let (dims, dtype) = (&[TASK_ELEMENTS.min(input.len() - first)], input.dtype);
            let source = &input.stored::<u8>()[dtype.bytes_for(first)..][..dtype.bytes_for(dims[0])];
            let target = TensorMut { dtype: self.to, dims, data: DataMut::Bytes(bytes) };
            if let Err(error) =
                convert_with(TensorRef { dtype, dims, data: Data::Bytes(source) }, target, self.overflow)
            {
                _ = failure.set(error);
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }
}

impl Operator for Cast {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(self.to.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        same_dims(inputs)
    }

    fn contents(&self, inputs: &Facts) -> Inferred<Dims> {
        // A symbolic size may not fit in 32 bits.
        let wrapped = |dim: Dim| dim.fixed().map_or(Dim::Unknown, |value| (value as i32).into());
        match self.to {
            DType::I64 => inputs.short_list(0),
            DType::I32 => Ok(inputs.short_list(0)?.into_iter().map(wrapped).collect()),
            _ => Err(InferError::Unknown),
        }
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (input, output) = (cx.input(0), cx.output(0)?);
        match (input.dtype, self.to) {
            (from, to) if from == to => convert(input, output),
            (DType::String, DType::I64) => {
                parse(cx, output.values()?, |text| text.parse().ok().or(Some(parse_f64(text)? as i64)))
            }
            (DType::String, DType::U64) => {
                parse(cx, output.values()?, |text| text.parse().ok().or(Some(parse_f64(text)? as u64)))
            }
            (DType::String, _) => {
                let numbers = cx.scratch::<f64>(input.len())?;
                parse(cx, numbers, parse_f64)?;
                convert_with(TensorRef::of(input.dims, numbers), output, self.overflow)
            }
            (_, DType::String) => format_numbers(cx, output.values()?),
            _ if input.len() > TASK_ELEMENTS => self.convert_in_parallel(cx, input, output),
            _ => convert_with(input, output, self.overflow),
        }
    }
}

fn parse_f64(text: &str) -> Option<f64> {
    text.parse().ok()
}

/// The cost of parsing or formatting one number, in simple element operations.
const TEXT_COST: usize = 64;

fn parse<T>(cx: &Context, numbers: &mut [T], read: impl Fn(&str) -> Option<T>) -> Result<()> {
    for (number, text) in cx.parallel().until_cancelled(numbers.iter_mut().zip(cx.input(0).stored::<Text>()), TEXT_COST)
    {
        *number = read(text.to_string_lossy().trim())
            .ok_or_else(|| error!(InvalidValue, "the string {text:?} is not a number"))?;
    }
    Ok(())
}

/// Floats are written with the fewest digits that round-trip.
fn format_numbers(cx: &Context, texts: &mut [Text]) -> Result<()> {
    let input = cx.input(0);
    let carrier = match input.dtype {
        DType::F64 | DType::U64 => input.dtype,
        DType::Bool | DType::I4 | DType::U4 | DType::I2 | DType::U2 => DType::I64,
        dtype if Types::INTEGERS.has(dtype) => DType::I64,
        _ => DType::F32,
    };
    let numbers = input.to_type(carrier, cx.budget())?;
    with_type!(carrier, T in floats, i64, u64 => {
        for (text, number) in cx.parallel().until_cancelled(texts.iter_mut().zip(numbers.as_slice::<T>()?), TEXT_COST) {
            *text = Text::copied(number.to_string().replace("inf", "INF"), cx.budget())?;
        }
    });
    Ok(())
}

struct BitCast(DType);

impl Operator for BitCast {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        ensure!(
            inputs.dtype(0).bits() == self.0.bits(),
            TypeMismatch,
            "{} and {} differ in width",
            inputs.dtype(0),
            self.0
        );
        Ok(self.0.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        cx.output(0)?.copy_from(cx.input(0));
        Ok(())
    }
}
