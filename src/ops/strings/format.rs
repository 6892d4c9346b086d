//! `AsString`: formats numbers as C's `printf` does in the C locale.

use num_complex::Complex;

use super::reserve_text;
use crate::ops::domains::{CAMEO, TENSORFLOW};
use crate::ops::prelude::*;

const AS_STRING: Schema =
    Schema::native("AsString", 1, Format::read).types(Types::NUMBERS.and(Types::COMPLEX).and(Types::BOOL));

pub const SCHEMAS: &[Schema] = &[AS_STRING.domain(CAMEO), AS_STRING.domain(TENSORFLOW)];

/// A double has at most this many non-zero digits, before and after the decimal point together.
const EXACT_DIGITS: usize = 1100;

#[derive(Clone, Copy, PartialEq)]
enum Notation {
    /// `%f`, `%d` or `%s`.
    Plain,
    /// `%e`.
    Scientific,
    /// `%g`.
    Shortest,
}

struct Format {
    flag: Option<u8>,
    width: usize,
    precision: Option<usize>,
    notation: Notation,
}

impl Format {
    fn read(reader: &AttributeReader) -> Built {
        let count = |name: &str| match reader.get_or(name, -1i64)? {
            -1 => Ok(None),
            count => usize::try_from(count).map(Some).map_err(|_| error!(InvalidModel, "its {name} cannot be {count}")),
        };
        let fill = reader.get_or("fill", Text::default())?;
        let flag = match *fill.as_bytes() {
            [] => None,
            [flag] if b" 0+-#".contains(&flag) => Some(flag),
            _ => bail!(InvalidModel, "its fill must be one of the characters \" 0+-#\", not {fill:?}"),
        };
        let notation = match (reader.get_or("scientific", false)?, reader.get_or("shortest", false)?) {
            (false, false) => Notation::Plain,
            (true, false) => Notation::Scientific,
            (false, true) => Notation::Shortest,
            (true, true) => bail!(InvalidModel, "it cannot be both scientific and shortest"),
        };
        built(Format { flag, width: count("width")?.unwrap_or(0), precision: count("precision")?, notation })
    }

    fn sign(&self, negative: bool) -> &'static str {
        match self.flag {
            _ if negative => "-",
            Some(b'+') => "+",
            Some(b' ') => " ",
            _ => "",
        }
    }

    fn padded(&self, sign: &str, body: &str, takes_zeros: bool) -> String {
        let missing = self.width.saturating_sub(sign.len() + body.len());
        match self.flag {
            Some(b'-') => [sign, body, &" ".repeat(missing)].concat(),
            Some(b'0') if takes_zeros => [sign, &"0".repeat(missing), body].concat(),
            _ => [&" ".repeat(missing), sign, body].concat(),
        }
    }

    fn boolean(&self, value: Bool) -> String {
        let word = if value.get() { "true" } else { "false" };
        self.padded("", self.precision.and_then(|max_len| word.get(..max_len)).unwrap_or(word), false)
    }

    fn integer(&self, value: i128, signed: bool) -> String {
        let digits = if value == 0 { String::new() } else { value.unsigned_abs().to_string() };
        let body = "0".repeat(self.precision.unwrap_or(1).saturating_sub(digits.len())) + &digits;
        self.padded(if signed { self.sign(value < 0) } else { "" }, &body, self.precision.is_none())
    }

    fn float(&self, value: f64) -> String {
        let sign = self.sign(value.is_sign_negative());
        if !value.is_finite() {
            return self.padded(sign, if value.is_nan() { "nan" } else { "inf" }, false);
        }
        let (magnitude, precision, alternate) = (value.abs(), self.precision.unwrap_or(6), self.flag == Some(b'#'));
        let (mut body, exponent) = match self.notation {
            Notation::Plain => fixed(magnitude, precision),
            Notation::Scientific => scientific(magnitude, precision),
            Notation::Shortest if alternate => general(magnitude, precision),
            Notation::Shortest => {
                let (body, exponent) = general(magnitude, precision.min(EXACT_DIGITS));
                let trimmed = if body.contains('.') { body.trim_end_matches('0').trim_end_matches('.') } else { &body };
                (trimmed.into(), exponent)
            }
        };
        body.extend((alternate && !body.contains('.')).then_some('.'));
        body.extend(exponent.map(|exponent| format!("e{exponent:+03}")));
        self.padded(sign, &body, true)
    }

    fn complex<T: Number>(&self, value: Complex<T>) -> String {
        format!("({},{})", self.float(value.re.to_f64()), self.float(value.im.to_f64()))
    }

    /// The most bytes that the width and precision can add to one element.
    fn added_bytes(&self, dtype: DType) -> usize {
        let trimmed = dtype == DType::Bool || (self.notation == Notation::Shortest && self.flag != Some(b'#'));
        let digits = self.precision.filter(|_| !trimmed).unwrap_or(0);
        self.width.max(digits).saturating_mul(if Types::COMPLEX.has(dtype) { 2 } else { 1 })
    }
}

/// The digits, and the exponent if the notation has one.
type Decimal = (String, Option<i32>);

fn fixed(magnitude: f64, decimals: usize) -> Decimal {
    let exact = decimals.min(EXACT_DIGITS);
    (format!("{magnitude:.exact$}") + &"0".repeat(decimals - exact), None)
}

fn scientific(magnitude: f64, decimals: usize) -> Decimal {
    let exact = decimals.min(EXACT_DIGITS);
    let text = format!("{magnitude:.exact$e}");
    let (digits, exponent) = text.split_once('e').expect("the notation has an exponent");
    ([digits, &"0".repeat(decimals - exact)].concat(), exponent.parse().ok())
}

fn general(magnitude: f64, significant: usize) -> Decimal {
    let decimals = significant.max(1) - 1;
    let rounded = scientific(magnitude, decimals);
    let plain = rounded.1.filter(|&exponent| exponent >= -4);
    let plain = plain.and_then(|exponent| decimals.checked_add_signed(-exponent as isize));
    plain.map_or(rounded, |decimals| fixed(magnitude, decimals))
}

fn print_each<T: Element + Copy>(cx: &mut Context, print: impl Fn(T) -> String) -> Result<()> {
    for (text, &value) in cx.output_values::<Text>(0)?.iter_mut().zip(cx.values::<T>(0)?) {
        cx.resources.check_cancellation()?;
        *text = Text::copied(print(value), cx.budget())?;
    }
    Ok(())
}

impl Operator for Format {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        let fits = self.notation == Notation::Plain || Types::FLOATS.and(Types::COMPLEX).has(inputs.dtype(0));
        ensure!(fits, InvalidModel, "scientific and shortest are for floats, not for {}", inputs.dtype(0));
        Ok(DType::String.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        // The string being formatted exists in three copies at once.
        reserve_text(cx, self.added_bytes(cx.dtype(0)).saturating_mul(cx.input(0).len() + 2))?;
        match cx.dtype(0) {
            DType::Bool => print_each(cx, |value| self.boolean(value)),
            DType::F32 => print_each(cx, |value: f32| self.float(value.into())),
            DType::F64 => print_each(cx, |value| self.float(value)),
            DType::Complex64 => print_each(cx, |value| self.complex::<f32>(value)),
            DType::Complex128 => print_each(cx, |value| self.complex::<f64>(value)),
            dtype => with_type!(dtype, T in integers => {
                print_each(cx, |value: T| self.integer(value.into(), Types::SIGNED.has(dtype)))
            }),
        }
    }
}
