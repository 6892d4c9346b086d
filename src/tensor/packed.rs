//! Packing and unpacking of sub-byte elements, which form one bit stream, lowest bits first.

/// Unpacks elements of `bits` bits into one byte each.
pub fn unpack_bits(bits: usize, packed: &[u8], elements: &mut [u8]) {
    for (index, element) in elements.iter_mut().enumerate() {
        let (byte, shift) = (index * bits / 8, index * bits % 8);
        let pair = u16::from_le_bytes([packed[byte], packed.get(byte + 1).copied().unwrap_or(0)]);
        *element = (pair >> shift & ((1 << bits) - 1)) as u8;
    }
}

/// Packs the low `bits` bits of each element. Unused bits of the last byte are zero.
pub fn pack_bits(bits: usize, elements: &[u8], packed: &mut [u8]) {
    packed.fill(0);
    for (index, &element) in elements.iter().enumerate() {
        let (byte, shift) = (index * bits / 8, index * bits % 8);
        let [low, high] = ((u16::from(element) & ((1 << bits) - 1)) << shift).to_le_bytes();
        packed[byte] |= low;
        if high != 0 {
            packed[byte + 1] |= high;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packing_follows_the_onnx_layout() {
        let cases: [(usize, &[u8], &[u8]); 3] = [
            (4, &[1, 2, 15], &[0x21, 0x0f]),
            (2, &[1, 0, 2, 3, 1], &[0xe1, 0x01]),
            (6, &[63, 1, 0x30, 2], &[0x7f, 0x00, 0x0b]),
        ];
        for (bits, elements, packed) in cases {
            let (mut bytes, mut back) = (vec![0xff; packed.len()], vec![0xff; elements.len()]);
            pack_bits(bits, elements, &mut bytes);
            unpack_bits(bits, packed, &mut back);
            assert_eq!((&bytes[..], &back[..]), (packed, elements));
        }
    }
}
