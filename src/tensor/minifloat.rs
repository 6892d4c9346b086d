//! Encoding and decoding of the float8, float6 and float4 types.

use super::DType;

/// What a conversion does with values that the target cannot hold.
#[derive(Clone, Copy, Debug)]
pub struct Overflow {
    /// Whether such values become the largest finite value, rather than infinity or NaN.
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

/// How a format encodes infinity and NaN.
#[derive(Clone, Copy, PartialEq)]
enum Specials {
    /// Infinity and NaN, as in IEEE 754.
    Ieee,
    /// The highest bit pattern of either sign is NaN.
    HighestIsNan,
    /// The bit pattern of -0 is NaN.
    NegativeZeroIsNan,
    /// Every bit pattern is a finite number.
    None,
}

/// The layout of a format with a sign, an exponent and a mantissa.
#[derive(Clone, Copy)]
struct Format {
    sign_mask: u8,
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
        Format { sign_mask: 1 << (dtype.bits() - 1), mantissa_bits, bias, specials }
    }

    /// The bit pattern of the largest finite value.
    fn max_finite(self) -> u8 {
        match self.specials {
            Specials::Ieee => self.sign_mask - 1 - (1 << self.mantissa_bits),
            Specials::HighestIsNan => self.sign_mask - 2,
            Specials::NegativeZeroIsNan | Specials::None => self.sign_mask - 1,
        }
    }
}

pub(super) fn decode(dtype: DType, bits: u8) -> f64 {
    if dtype == DType::F8E8M0 {
        return if bits == u8::MAX { f64::NAN } else { libm::ldexp(1.0, i32::from(bits) - 127) };
    }
    let format = Format::of(dtype);
    let abs_bits = bits & (format.sign_mask - 1);
    let exponent = i32::from(abs_bits) >> format.mantissa_bits;
    let mantissa = i32::from(abs_bits) & ((1 << format.mantissa_bits) - 1);
    let magnitude = match format.specials {
        Specials::NegativeZeroIsNan if bits == format.sign_mask => f64::NAN,
        Specials::Ieee if abs_bits == format.max_finite() + 1 => f64::INFINITY,
        _ if abs_bits > format.max_finite() => f64::NAN,
        _ => {
            let implicit_bit = if exponent == 0 { 0 } else { 1 << format.mantissa_bits };
            libm::ldexp((implicit_bit + mantissa).into(), exponent.max(1) - format.bias - format.mantissa_bits)
        }
    };
    if bits & format.sign_mask == 0 { magnitude } else { -magnitude }
}

/// Rounds to nearest, with ties to even.
pub(super) fn encode(dtype: DType, value: f64, overflow: Overflow) -> u8 {
    if dtype == DType::F8E8M0 {
        return encode_e8m0(value, overflow);
    }
    let format = Format::of(dtype);
    let sign = if value.is_sign_negative() { format.sign_mask } else { 0 };
    let nan = match format.specials {
        Specials::Ieee | Specials::HighestIsNan => sign | (format.sign_mask - 1),
        Specials::NegativeZeroIsNan | Specials::None => format.sign_mask,
    };
    if value.is_nan() {
        return nan;
    }
    let magnitude = value.abs().min(1e30);
    let exponent = if magnitude == 0.0 { i32::MIN } else { libm::ilogb(magnitude) }.max(1 - format.bias);
    let significand = libm::ldexp(magnitude, format.mantissa_bits - exponent).round_ties_even() as i32;
    // A mantissa that rounds up to 2 carries into the exponent by itself.
    let abs_bits = ((exponent + format.bias - 1) << format.mantissa_bits) + significand;
    match format.specials {
        Specials::NegativeZeroIsNan if abs_bits == 0 => 0,
        _ if abs_bits <= format.max_finite().into() => sign | abs_bits as u8,
        specials if overflow.saturate || specials == Specials::None => sign | format.max_finite(),
        Specials::Ieee => sign | (format.max_finite() + 1),
        _ => nan,
    }
}

fn encode_e8m0(value: f64, overflow: Overflow) -> u8 {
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
        bits @ 0..=254 => bits as u8,
        bits if overflow.saturate => bits.clamp(0, 254) as u8,
        _ => u8::MAX,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAX_FINITE: [(DType, f64); 8] = [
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
    fn every_finite_value_round_trips_and_overflow_saturates() {
        for (dtype, max_finite) in MAX_FINITE {
            for bits in (0..1u32 << dtype.bits()).map(|bits| bits as u8).filter(|&bits| decode(dtype, bits).is_finite())
            {
                assert_eq!(encode(dtype, decode(dtype, bits), Overflow::default()), bits, "{dtype}");
            }
            assert_eq!(decode(dtype, encode(dtype, f64::INFINITY, Overflow::default())), max_finite, "{dtype}");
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
