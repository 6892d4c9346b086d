//! NumPy's `.npy` format.

use crate::{DType, Tensor, Text};
use npyz::{Endianness, NpyHeader, Order, TypeChar};

use super::Result;

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy's type strings, without the byte order prefix.
const TYPES: &[(&str, DType)] = &[
    ("b1", DType::Bool),
    ("i1", DType::I8),
    ("i2", DType::I16),
    ("i4", DType::I32),
    ("i8", DType::I64),
    ("u1", DType::U8),
    ("u2", DType::U16),
    ("u4", DType::U32),
    ("u8", DType::U64),
    ("f2", DType::F16),
    ("f4", DType::F32),
    ("f8", DType::F64),
    ("c8", DType::Complex64),
    ("c16", DType::Complex128),
];

pub fn decode(mut bytes: &[u8]) -> Result<Tensor> {
    let header = NpyHeader::from_reader(&mut bytes).map_err(|cause| format!("its header is damaged: {cause}"))?;
    let npyz::DType::Plain(ty) = header.dtype() else { return Err("it holds records, not plain elements".into()) };
    let width =
        ty.num_bytes().filter(|&width| width > 0).ok_or("it holds Python objects; save strings as dtype=str")?;
    let dims = header.shape().iter().map(|&dim| usize::try_from(dim)).collect::<std::result::Result<Vec<_>, _>>()?;
    let needed = dims.iter().fold(width, |size, &dim| size.saturating_mul(dim));
    let stored = bytes
        .get(..needed)
        .ok_or_else(|| format!("it is truncated: it has {} of {needed} bytes of elements", bytes.len()))?;
    let mut elements =
        if header.order() == Order::Fortran { to_row_major(stored, &dims, width) } else { stored.to_vec() };

    let dtype = TYPES.iter().find(|(name, _)| *name == &ty.to_string()[1..]).map(|&(_, dtype)| dtype);
    if ty.endianness() == Endianness::Big && ty.type_char() != TypeChar::ByteStr {
        elements.chunks_mut(dtype.map_or(size_of::<char>(), DType::alignment)).for_each(<[u8]>::reverse);
    }
    let texts = |read: fn(&[u8]) -> Vec<u8>| {
        let text = |mut bytes: Vec<u8>| {
            bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
            Text::from(bytes)
        };
        Tensor::from_slice(&dims, &elements.chunks(width).map(read).map(text).collect::<Vec<_>>())
    };
    Ok(match (dtype, ty.type_char()) {
        (Some(dtype), _) => Tensor::from_bytes(dtype, &dims, &elements),
        (_, TypeChar::ByteStr) => texts(<[u8]>::to_vec),
        (_, TypeChar::UnicodeStr) => texts(from_utf32),
        _ => return Err(format!("its element type {ty} is not one of ONNX's").into()),
    }?)
}

fn from_utf32(bytes: &[u8]) -> Vec<u8> {
    let character = |&code: &[u8; 4]| char::from_u32(u32::from_le_bytes(code)).unwrap_or(char::REPLACEMENT_CHARACTER);
    bytes.as_chunks().0.iter().map(character).collect::<String>().into()
}

fn to_row_major(column_major: &[u8], dims: &[usize], width: usize) -> Vec<u8> {
    let source_index = |row_major_index: usize| {
        let (mut index, mut rest) = (0, row_major_index);
        for dim in dims.iter().rev() {
            index = index * dim + rest % dim;
            rest /= dim;
        }
        index
    };
    (0..column_major.len() / width)
        .flat_map(|index| &column_major[source_index(index) * width..][..width])
        .copied()
        .collect()
}

pub fn encode(tensor: &Tensor) -> Result<Vec<u8>> {
    let (ty, elements) = match TYPES.iter().find(|&&(_, dtype)| dtype == tensor.dtype()) {
        Some((name, _)) => (name.to_string(), tensor.as_bytes()?.to_vec()),
        None if tensor.dtype() == DType::String => {
            let texts: Vec<Vec<char>> =
                tensor.as_slice::<Text>()?.iter().map(|text| text.to_string_lossy().chars().collect()).collect();
            let width = texts.iter().map(Vec::len).max().unwrap_or(0).max(1);
            let characters = texts
                .iter()
                .flat_map(|text| (0..width).map(|index| text.get(index).map_or(0, |&character| u32::from(character))));
            (format!("U{width}"), characters.flat_map(u32::to_le_bytes).collect())
        }
        None => return Err(format!("NumPy has no {}; use --format pb", tensor.dtype()).into()),
    };
    let dims: String = tensor.dims().iter().map(|dim| format!("{dim}, ")).collect();
    let header = format!("{{'descr': '<{ty}', 'fortran_order': False, 'shape': ({dims}), }}");
    // Pad so that the elements start at a multiple of 64, after the ten-byte preamble, the header and its newline.
    let header = format!("{header:width$}\n", width = (header.len() + 11).next_multiple_of(64) - 11);
    Ok([MAGIC, &[1, 0], &u16::try_from(header.len())?.to_le_bytes(), header.as_bytes(), &elements].concat())
}
