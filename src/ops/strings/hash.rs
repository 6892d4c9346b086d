//! MurmurHash3: the 32-bit hash of each element, used for feature hashing.

use crate::ops::domains::MICROSOFT;
use crate::ops::prelude::*;

const KEYS: Types = Types::of(&[DType::String, DType::I32, DType::U32, DType::I64, DType::U64, DType::F32, DType::F64]);

pub const SCHEMAS: &[Schema] = &[Schema::native("MurmurHash3", 1, |reader| {
    built(Murmur { seed: reader.get_or("seed", 0i64)? as u32, unsigned: reader.get_or("positive", true)? })
})
.domain(MICROSOFT)
.types(KEYS)];

struct Murmur {
    seed: u32,
    unsigned: bool,
}

impl Murmur {
    fn hash(&self, key: &[u8]) -> u32 {
        let scrambled = |bytes: &[u8]| {
            let word = bytes.iter().rev().fold(0, |word: u32, &byte| word << 8 | u32::from(byte));
            word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593)
        };
        let mix = |hash: u32, word: &[u8; 4]| {
            (hash ^ scrambled(word)).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
        };
        let (words, tail) = key.as_chunks();
        let hash = words.iter().fold(self.seed, mix) ^ scrambled(tail) ^ key.len() as u32;
        let rounds = [(16, 0x85eb_ca6b), (13, 0xc2b2_ae35), (16, 1)];
        rounds.into_iter().fold(hash, |hash, (shift, factor)| (hash ^ hash >> shift).wrapping_mul(factor))
    }
}

impl Operator for Murmur {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(if self.unsigned { DType::U32 } else { DType::I32 }.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (keys, hashes) = (cx.input(0), cx.output(0)?.stored::<u32>().iter_mut());
        if keys.dtype == DType::String {
            hashes.zip(keys.stored::<Text>()).for_each(|(hash, key)| *hash = self.hash(key.as_bytes()));
        } else {
            hashes
                .zip(keys.stored::<u8>().chunks(keys.dtype.bytes_for(1)))
                .for_each(|(hash, key)| *hash = self.hash(key));
        }
        Ok(())
    }
}
