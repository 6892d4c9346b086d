//! The floats of eight bits and fewer.

use super::DType;

/// What a conversion does with values that the target cannot hold.
#[derive(Clone, Copy, Debug)]
pub struct Overflow {
    /// Whether they become the largest finite value, rather than infinity or NaN.
    pub saturate: bool,
    /// How `float8e8m0`, which has only powers of two, rounds.
    pub power_rounding: PowerRounding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PowerRounding {
    Up,
    Down,
    Nearest,
}

impl Default for Overflow {
    fn default() -> Self {
        Overflow { saturate: true, power_rounding: PowerRounding::Up }
    }
}

/// What a format's highest codes mean.
#[derive(Clone, Copy, PartialEq)]
enum Specials {
    /// Infinity and NaN, as in IEEE 754.
    Ieee,
    /// The highest code of either sign is NaN.
    HighestIsNan,
    /// The code of -0 is NaN.
    NegativeZeroIsNan,
    /// Every code is a number.
    None,
}

/// A sign, an exponent and a mantissa.
#[derive(Clone, Copy)]
struct Format {
    sign: u8,
    mantissa_bits: i32,
    bias: i32,
    specials: Specials,
}

impl Format {
    fn of(dtype: DType) -> Format {
        let (mantissa_bits, bias, specials) = match dtype {
            DType::F8E4M3FN => (3, 7, Specials::HighestIsNan),
            DType::F8E4M3FNUZ => (3, 8, Specials::NegativeZeroIsNan),
            DType::F8E5M2 => (2, 15, Specials::Ieee),
            DType::F8E5M2FNUZ => (2, 16, Specials::NegativeZeroIsNan),
            DType::F6E2M3 => (3, 1, Specials::None),
            DType::F6E3M2 => (2, 3, Specials::None),
            DType::F4E2M1 => (1, 1, Specials::None),
            _ => unreachable!("{dtype} is no small float"),
        };
        Format { sign: 1 << (dtype.bits() - 1), mantissa_bits, bias, specials }
    }

    /// The code of the largest finite value.
    fn largest(self) -> u8 {
        match self.specials {
            Specials::Ieee => self.sign - 1 - (1 << self.mantissa_bits),
            Specials::HighestIsNan => self.sign - 2,
            Specials::NegativeZeroIsNan | Specials::None => self.sign - 1,
        }
    }
}

pub(super) fn decode(dtype: DType, code: u8) -> f64 {
    if dtype == DType::F8E8M0 {
        return if code == u8::MAX { f64::NAN } else { libm::ldexp(1.0, i32::from(code) - 127) };
    }
    let format = Format::of(dtype);
    let size = code & (format.sign - 1);
    let (exponent, mantissa) =
        (i32::from(size) >> format.mantissa_bits, i32::from(size) & ((1 << format.mantissa_bits) - 1));
    let magnitude = match format.specials {
        Specials::NegativeZeroIsNan if code == format.sign => f64::NAN,
        Specials::Ieee if size == format.largest() + 1 => f64::INFINITY,
        _ if size > format.largest() => f64::NAN,
        _ => {
            let leading = if exponent == 0 { 0 } else { 1 << format.mantissa_bits };
            libm::ldexp((leading + mantissa).into(), exponent.max(1) - format.bias - format.mantissa_bits)
        }
    };
    if code & format.sign == 0 { magnitude } else { -magnitude }
}

/// Rounds to the nearest value, and to the even one of two.
pub(super) fn encode(dtype: DType, value: f64, overflow: Overflow) -> u8 {
    if dtype == DType::F8E8M0 {
        return encode_power(value, overflow);
    }
    let format = Format::of(dtype);
    let sign = if value.is_sign_negative() { format.sign } else { 0 };
    let nan = match format.specials {
        Specials::Ieee | Specials::HighestIsNan => sign | (format.sign - 1),
        Specials::NegativeZeroIsNan | Specials::None => format.sign,
    };
    if value.is_nan() {
        return nan;
    }
    let magnitude = value.abs().min(1e30);
    let exponent = if magnitude == 0.0 { i32::MIN } else { libm::ilogb(magnitude) }.max(1 - format.bias);
    let steps = libm::ldexp(magnitude, format.mantissa_bits - exponent).round_ties_even() as i32;
    // A mantissa that rounds up to 2 carries into the exponent by itself.
    let size = ((exponent + format.bias - 1) << format.mantissa_bits) + steps;
    match format.specials {
        Specials::NegativeZeroIsNan if size == 0 => 0,
        _ if size <= format.largest().into() => sign | size as u8,
        specials if overflow.saturate || specials == Specials::None => sign | format.largest(),
        Specials::Ieee => sign | (format.largest() + 1),
        _ => nan,
    }
}

fn encode_power(value: f64, overflow: Overflow) -> u8 {
    if value.is_nan() {
        return u8::MAX;
    }
    let (half_mantissa, exponent) = libm::frexp(value.abs().clamp(1e-300, 1e300));
    let up = match overflow.power_rounding {
        PowerRounding::Up => half_mantissa > 0.5,
        PowerRounding::Down => false,
        PowerRounding::Nearest => half_mantissa >= 0.75,
    };
    match exponent + 126 + i32::from(up) {
        code @ 0..=254 => code as u8,
        code if overflow.saturate => code.clamp(0, 254) as u8,
        _ => u8::MAX,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LARGEST: [(DType, f64); 8] = [
        (DType::F8E4M3FN, 448.0),
        (DType::F8E4M3FNUZ, 240.0),
        (DType::F8E5M2, 57344.0),
        (DType::F8E5M2FNUZ, 57344.0),
        (DType::F6E2M3, 7.5),
        (DType::F6E3M2, 28.0),
        (DType::F4E2M1, 6.0),
        (DType::F8E8M0, 1.7014118346046923e38),
    ];

    #[test]
    fn every_finite_code_comes_back_and_overflow_saturates() {
        for (dtype, largest) in LARGEST {
            for code in (0..1u32 << dtype.bits()).map(|code| code as u8).filter(|&code| decode(dtype, code).is_finite())
            {
                assert_eq!(encode(dtype, decode(dtype, code), Overflow::default()), code, "{dtype}");
            }
            assert_eq!(decode(dtype, encode(dtype, f64::INFINITY, Overflow::default())), largest, "{dtype}");
        }
    }

    #[test]
    fn ties_go_to_even_and_unsaturated_overflow_is_not_finite() {
        let round =
            |dtype, value, saturate| decode(dtype, encode(dtype, value, Overflow { saturate, ..Overflow::default() }));
        assert_eq!([0.25, 0.75, 2.5, 3.5, 5.0].map(|x| round(DType::F4E2M1, x, true)), [0.0, 1.0, 2.0, 4.0, 4.0]);
        assert_eq!(round(DType::F8E5M2, -1e6, false), f64::NEG_INFINITY);
        assert!(round(DType::F8E4M3FN, 1e6, false).is_nan());
    }
}
