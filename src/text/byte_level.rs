//! GPT-2's byte-level alphabet: a printable byte stands for itself, and the other bytes are numbered from U+0100.

pub fn byte_to_char(byte: u8) -> char {
    let number = match byte {
        0..=0x20 => byte,
        0x7f..=0xa0 => byte - 0x7f + 0x21,
        0xad => 0x43,
        _ => return byte.into(),
    };
    char::from_u32(0x100 + u32::from(number)).unwrap_or_default()
}

pub fn char_to_byte(c: char) -> Option<u8> {
    let byte = match u32::from(c) {
        0x121..=0x142 => c as u8 - 0x21 + 0x7f,
        0x143 => 0xad,
        _ => c as u8,
    };
    (byte_to_char(byte) == c).then_some(byte)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_maps_to_a_distinct_printable_char() {
        assert!((0..=255).all(|byte| char_to_byte(byte_to_char(byte)) == Some(byte)));
        assert_eq!([b' ', b'\n', b'a', 0xad].map(byte_to_char), ['Ġ', 'Ċ', 'a', 'Ń']);
        assert_eq!([' ', 'ń', '▁'].map(char_to_byte), [None; 3]);
    }
}
