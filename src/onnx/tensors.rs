//! Tensors in each of the ways that ONNX stores them.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use cameo_kernels::threads::ParallelContext;
use prost::Message;
use prost::bytes::Bytes;

use super::external::Folder;
use super::{Store, census, layout, proto};
use crate::error::{Error, Reason, Result, bail, check_cancellation, ensure, error};
use crate::graph::{Constant, Load};
use crate::limits::SMALL_TENSOR_BYTES;
use crate::tensor::{
    Budget, Counted, DType, Shape, Tensor, Text, expect_room, pack_codes, row_major, shape_from_signed, with_stored,
};

/// Where the data of a model's tensors may lie, other than in their protos.
#[derive(Default)]
pub struct Weights {
    model: Option<Arc<Store>>,
    folder: Option<Folder>,
}

/// What is a caller's mistake elsewhere is damage in a file.
fn as_damage(error: Error) -> Error {
    match error.reason() {
        Reason::InvalidArgument | Reason::SizeMismatch => error!(InvalidModel, "{error}"),
        _ => error,
    }
}

impl Weights {
    pub(super) fn new(model: Option<Arc<Store>>, folder: Option<Folder>) -> Self {
        Weights { model, folder }
    }

    pub(super) fn dense(&self, proto: &proto::Tensor) -> Result<Constant> {
        let newer = proto.data_type > DType::ALL.len() as i32;
        ensure!(
            !newer && proto.segment.is_none(),
            Unsupported,
            "it is split into segments, or of the unknown type {}",
            proto.data_type
        );
        let dtype = DType::from_number(proto.data_type.into()).map_err(as_damage)?;
        let dims = shape_from_signed(&proto.dims).map_err(as_damage)?;
        let needed = dtype.bytes_for(dims.iter().product()) as u64;
        let takes_floats = matches!(dtype, DType::F32 | DType::Complex64) && proto.raw_data.is_empty();
        let skipped = proto.skipped.or(proto.skipped_floats.filter(|_| takes_floats));
        let (store, span) = match (&self.folder, self.model.as_ref().zip(skipped)) {
            (Some(folder), _) if proto.data_location == 1 => folder.locate(&proto.external_data, needed)?,
            (None, _) if proto.data_location == 1 => {
                bail!(
                    FileNotFound,
                    "it has external data, and no folder was given for that; give one, or load the model from its file"
                )
            }
            (_, Some((store, span))) => (store.clone(), span),
            _ => return inline(proto, dtype, &dims).map(Constant::from).map_err(as_damage),
        };
        ensure!(dtype != DType::String, InvalidModel, "its strings are stored as raw bytes");
        ensure!(span.len == needed, InvalidModel, "{dtype} of dims {dims:?} takes {needed} bytes, not {}", span.len);
        ensure!(
            span.offset.saturating_add(span.len) <= store.len(),
            InvalidModel,
            "its data lies past the end of the file"
        );
        defer_if_large(dtype, &dims, Stored { store, offset: span.offset, dtype, dims: dims.clone() })
    }

    pub(super) fn sparse(&self, proto: &proto::SparseTensor) -> Result<Constant> {
        let dims = shape_from_signed(&proto.dims).map_err(as_damage)?;
        let load = |proto| self.dense(proto)?.load(&Budget::default());
        let (values, indices) = (load(&proto.values)?, load(&proto.indices)?);
        // An index is either one number for the whole tensor, or one for each axis.
        let sizes: Shape = match *indices.dims() {
            [count] if count == values.len() => [dims.iter().product()].into_iter().collect(),
            [count, rank] if count == values.len() && rank == dims.len() && rank > 0 => dims.clone(),
            _ => bail!(InvalidModel, "the sparse tensor has values {values:?} and indices {indices:?}"),
        };
        let strides = row_major(&sizes);
        let place = |index: &[i64]| {
            let inside = index.iter().zip(&sizes).all(|(&at, &size)| (0..size as i64).contains(&at));
            ensure!(inside, InvalidModel, "the sparse index {index:?} lies outside the dims {dims:?}");
            Ok(index.iter().zip(&strides).map(|(&at, &stride)| at as usize * stride as usize).sum())
        };
        let mut places = Budget::default().vector(values.len(), 0)?;
        for (at, index) in places.iter_mut().zip(indices.dense().ints()?.chunks(sizes.len())) {
            *at = place(index)?;
        }
        defer_if_large(values.dtype(), &dims, Sparse { values, places, dims: dims.clone() })
    }
}

fn defer_if_large(dtype: DType, dims: &[usize], loader: impl Load + 'static) -> Result<Constant> {
    if dtype.memory_for(dims.iter().product()) > SMALL_TENSOR_BYTES {
        Ok(Constant::deferred(dtype, dims, loader))
    } else {
        loader.load(ParallelContext::default(), &Budget::default()).map(Constant::from)
    }
}

struct Stored {
    store: Arc<Store>,
    offset: u64,
    dtype: DType,
    dims: Shape,
}

impl Load for Stored {
    fn load(&self, parallel: ParallelContext, budget: &Budget) -> Result<Tensor> {
        const READ_AT_ONCE: usize = 1 << 20;

        let (mut tensor, failure) = (Tensor::blank(self.dtype, &self.dims, budget)?, OnceLock::new());
        parallel.for_each_chunk(tensor.dense_mut().stored(), READ_AT_ONCE, &|start, part| {
            if let Err(error) = self.store.read(self.offset + start as u64, part) {
                _ = failure.set(error);
            }
        });
        check_cancellation(parallel)?;
        failure.into_inner().map_or(Ok(tensor), Err)
    }

    fn is_in_file(&self) -> bool {
        true
    }

    fn rows(&self, rows: Range<usize>) -> Option<Constant> {
        let (dtype, mut dims) = (self.dtype, self.dims.clone());
        let skipped = rows.start * dims[1..].iter().product::<usize>();
        dims[0] = rows.len();
        let offset = self.offset + dtype.bytes_for(skipped) as u64;
        let part = Stored { store: self.store.clone(), offset, dtype, dims: dims.clone() };
        (skipped * dtype.bits()).is_multiple_of(8).then(|| Constant::deferred(dtype, &dims, part))
    }
}

struct Sparse {
    values: Tensor,
    places: Counted<usize>,
    dims: Shape,
}

impl Load for Sparse {
    fn load(&self, _team: ParallelContext, budget: &Budget) -> Result<Tensor> {
        let mut tensor = Tensor::zeros(self.values.dtype(), &self.dims, budget)?;
        with_stored!(self.values.dtype(), T => {
            let dense = tensor.dense_mut().stored::<T>();
            self.places.iter().zip(self.values.dense().stored::<T>()).for_each(|(&place, value)| dense[place].clone_from(value));
        });
        Ok(tensor)
    }

    fn memory(&self) -> usize {
        Constant::from(self.values.clone()).memory() + size_of_val(&*self.places)
    }
}

/// A tensor whose elements are in its proto.
fn inline(proto: &proto::Tensor, dtype: DType, dims: &[usize]) -> Result<Tensor> {
    use bytemuck::cast_slice as bytes_of;
    let from_bytes = |bytes: &[u8]| Tensor::from_bytes(dtype, dims, bytes);
    let low_bytes = || proto.int32_data.iter().map(|&value| value as u8).collect::<Vec<_>>();
    // For the copy in a narrower type.
    expect_room(size_of_val(&*proto.int32_data) / 2 + size_of_val(&*proto.uint64_data) / 2)?;
    match dtype {
        DType::String => Tensor::from_strings(dims, &proto.string_data),
        _ if !proto.raw_data.is_empty() => from_bytes(&proto.raw_data),
        DType::F32 | DType::Complex64 => from_bytes(bytes_of(&proto.float_data)),
        DType::F64 | DType::Complex128 => from_bytes(bytes_of(&proto.double_data)),
        DType::I64 => from_bytes(bytes_of(&proto.int64_data)),
        DType::U64 => from_bytes(bytes_of(&proto.uint64_data)),
        DType::U32 => from_bytes(bytes_of(&proto.uint64_data.iter().map(|&value| value as u32).collect::<Vec<_>>())),
        DType::I32 => from_bytes(bytes_of(&proto.int32_data)),
        _ if dtype.bits() == 16 => {
            from_bytes(bytes_of(&proto.int32_data.iter().map(|&value| value as u16).collect::<Vec<_>>()))
        }
        // Unlike the other packed types, these have one element in each number.
        _ if dtype.bits() == 6 => {
            let mut packed = vec![0; dtype.bytes_for(proto.int32_data.len())];
            pack_codes(6, &low_bytes(), &mut packed);
            from_bytes(&packed)
        }
        _ => from_bytes(&low_bytes()),
    }
}

impl Tensor {
    /// Decodes an ONNX `TensorProto`, as in a `.pb` file, to its name and its tensor.
    pub fn from_proto(bytes: &[u8]) -> Result<(String, Tensor)> {
        census::expect_decodable(layout::Message::Tensor, bytes).and_then(|()| expect_room(bytes.len()))?;
        let proto = proto::Tensor::decode(bytes)
            .map_err(|cause| error!(InvalidArgument, "this is not an ONNX tensor: {cause}"))?;
        Ok((proto::text(&proto.name), Weights::default().dense(&proto)?.load(&Budget::default())?))
    }

    /// Encodes it as an ONNX `TensorProto` of this name.
    pub fn to_proto(&self, name: &str) -> Result<Vec<u8>> {
        let proto = tensor_to_proto(name, self)?;
        expect_room(proto.encoded_len()).map(|()| proto.encode_to_vec())
    }
}

pub fn tensor_to_proto(name: &str, tensor: &Tensor) -> Result<proto::Tensor> {
    let tensor = tensor.owned(&Budget::default())?;
    let (bytes, texts) = (tensor.dense().stored::<u8>(), tensor.dense().stored::<Text>());
    expect_room((bytes.len() + texts.len() * 4 * size_of::<Bytes>()).saturating_add(Text::total_bytes(texts)))?;
    Ok(proto::Tensor {
        name: name.to_owned().into(),
        dims: tensor.dims().iter().map(|&dim| dim as i64).collect(),
        data_type: tensor.dtype() as i32,
        raw_data: bytes.to_vec().into(),
        string_data: texts.iter().map(|text| text.as_bytes().to_vec().into()).collect(),
        ..Default::default()
    })
}
