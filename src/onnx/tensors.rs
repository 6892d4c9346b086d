//! Reads tensors in each of ONNX's storage forms: inline, raw, external and sparse.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use cameo_kernels::threads::ParallelContext;
use prost::Message;
use prost::bytes::Bytes;

use super::external::Folder;
use super::{Store, layout, measure, proto};
use crate::error::{Error, Reason, Result, bail, check_cancellation, ensure, error};
use crate::graph::{Constant, Load};
use crate::limits::SMALL_TENSOR_BYTES;
use crate::tensor::{
    Budget, Counted, DType, Shape, Tensor, Text, check_headroom, pack_bits, row_major, shape_from_signed, with_stored,
};

/// Turns tensor protos into constants, whose data may be in the proto, the model's file or an external file.
#[derive(Default)]
pub struct TensorReader {
    model: Option<Arc<Store>>,
    folder: Option<Folder>,
}

/// Turns a bad-argument error into `InvalidModel`, because here the arguments came from a file.
fn as_invalid_model(error: Error) -> Error {
    match error.reason() {
        Reason::InvalidArgument | Reason::SizeMismatch => error!(InvalidModel, "{error}"),
        _ => error,
    }
}

impl TensorReader {
    pub(super) fn new(model: Option<Arc<Store>>, folder: Option<Folder>) -> Self {
        TensorReader { model, folder }
    }

    pub(super) fn dense(&self, proto: &proto::Tensor) -> Result<Constant> {
        let is_unknown_type = proto.data_type > DType::ALL.len() as i32;
        ensure!(
            !is_unknown_type && proto.segment.is_none(),
            Unsupported,
            "it is split into segments, or of the unknown type {}",
            proto.data_type
        );
        let dtype = DType::from_number(proto.data_type.into()).map_err(as_invalid_model)?;
        let dims = shape_from_signed(&proto.dims).map_err(as_invalid_model)?;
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
            _ => return inline(proto, dtype, &dims).map(Constant::from).map_err(as_invalid_model),
        };
        ensure!(dtype != DType::String, InvalidModel, "its strings are stored as raw bytes");
        ensure!(span.len == needed, InvalidModel, "{dtype} of dims {dims:?} takes {needed} bytes, not {}", span.len);
        ensure!(
            span.offset.saturating_add(span.len) <= store.len(),
            InvalidModel,
            "its data lies past the end of the file"
        );
        defer_if_large(dtype, &dims, StoredTensor { store, offset: span.offset, dtype, dims: dims.clone() })
    }

    pub(super) fn sparse(&self, proto: &proto::SparseTensor) -> Result<Constant> {
        let dims = shape_from_signed(&proto.dims).map_err(as_invalid_model)?;
        let load = |proto| self.dense(proto)?.load(&Budget::default());
        let (values, indices) = (load(&proto.values)?, load(&proto.indices)?);
        // Each index is either a linear index or one coordinate for each axis.
        let sizes: Shape = match *indices.dims() {
            [count] if count == values.len() => [dims.iter().product()].into_iter().collect(),
            [count, rank] if count == values.len() && rank == dims.len() && rank > 0 => dims.clone(),
            _ => bail!(InvalidModel, "the sparse tensor has values {values:?} and indices {indices:?}"),
        };
        let strides = row_major(&sizes);
        let offset_of = |index: &[i64]| {
            let inside = index.iter().zip(&sizes).all(|(&i, &size)| (0..size as i64).contains(&i));
            ensure!(inside, InvalidModel, "the sparse index {index:?} lies outside the dims {dims:?}");
            Ok(index.iter().zip(&strides).map(|(&i, &stride)| i as usize * stride as usize).sum())
        };
        let mut offsets = Budget::default().vector(values.len(), 0)?;
        for (offset, index) in offsets.iter_mut().zip(indices.dense().ints()?.chunks(sizes.len())) {
            *offset = offset_of(index)?;
        }
        defer_if_large(values.dtype(), &dims, Sparse { values, offsets, dims: dims.clone() })
    }
}

fn defer_if_large(dtype: DType, dims: &[usize], loader: impl Load + 'static) -> Result<Constant> {
    if dtype.memory_for(dims.iter().product()) > SMALL_TENSOR_BYTES {
        Ok(Constant::deferred(dtype, dims, loader))
    } else {
        loader.load(ParallelContext::default(), &Budget::default()).map(Constant::from)
    }
}

/// A tensor whose raw bytes are in a file, or in the copy of a model that was loaded from memory.
struct StoredTensor {
    store: Arc<Store>,
    offset: u64,
    dtype: DType,
    dims: Shape,
}

impl Load for StoredTensor {
    fn load(&self, parallel: ParallelContext, budget: &Budget) -> Result<Tensor> {
        const READ_CHUNK_BYTES: usize = 1 << 20;

        let mut tensor = Tensor::blank(self.dtype, &self.dims, budget)?;
        let failure = OnceLock::new();
        parallel.for_each_chunk(tensor.dense_mut().stored(), READ_CHUNK_BYTES, &|start, part| {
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
        let dtype = self.dtype;
        let mut dims = self.dims.clone();
        let skipped = rows.start * dims[1..].iter().product::<usize>();
        dims[0] = rows.len();
        let offset = self.offset + dtype.bytes_for(skipped) as u64;
        let part = StoredTensor { store: self.store.clone(), offset, dtype, dims: dims.clone() };
        (skipped * dtype.bits()).is_multiple_of(8).then(|| Constant::deferred(dtype, &dims, part))
    }
}

struct Sparse {
    values: Tensor,
    /// The row-major offset of each value.
    offsets: Counted<usize>,
    dims: Shape,
}

impl Load for Sparse {
    fn load(&self, _parallel: ParallelContext, budget: &Budget) -> Result<Tensor> {
        let mut tensor = Tensor::zeros(self.values.dtype(), &self.dims, budget)?;
        with_stored!(self.values.dtype(), T => {
            let dense = tensor.dense_mut().stored::<T>();
            for (&offset, value) in self.offsets.iter().zip(self.values.dense().stored::<T>()) {
                dense[offset].clone_from(value);
            }
        });
        Ok(tensor)
    }

    fn memory(&self) -> usize {
        Constant::from(self.values.clone()).memory() + size_of_val(&*self.offsets)
    }
}

/// Reads a tensor whose elements are in the proto itself.
fn inline(proto: &proto::Tensor, dtype: DType, dims: &[usize]) -> Result<Tensor> {
    use bytemuck::cast_slice as bytes_of;
    let from_bytes = |bytes: &[u8]| Tensor::from_bytes(dtype, dims, bytes);
    let low_bytes = || proto.int32_data.iter().map(|&value| value as u8).collect::<Vec<_>>();
    // Covers the temporary copy that narrows the elements.
    check_headroom(size_of_val(&*proto.int32_data) / 2 + size_of_val(&*proto.uint64_data) / 2)?;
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
        // Unlike the other packed types, 6-bit types store one element in each int32.
        _ if dtype.bits() == 6 => {
            let mut packed = vec![0; dtype.bytes_for(proto.int32_data.len())];
            pack_bits(6, &low_bytes(), &mut packed);
            from_bytes(&packed)
        }
        _ => from_bytes(&low_bytes()),
    }
}

impl Tensor {
    /// Decodes an ONNX `TensorProto`, such as a `.pb` file, and returns its name and the tensor.
    pub fn from_proto(bytes: &[u8]) -> Result<(String, Tensor)> {
        measure::check_decodable(layout::Message::Tensor, bytes).and_then(|()| check_headroom(bytes.len()))?;
        let proto = proto::Tensor::decode(bytes)
            .map_err(|cause| error!(InvalidArgument, "this is not an ONNX tensor: {cause}"))?;
        Ok((proto::text(&proto.name), TensorReader::default().dense(&proto)?.load(&Budget::default())?))
    }

    /// Encodes the tensor as an ONNX `TensorProto` called `name`.
    pub fn to_proto(&self, name: &str) -> Result<Vec<u8>> {
        let proto = tensor_to_proto(name, self)?;
        check_headroom(proto.encoded_len()).map(|()| proto.encode_to_vec())
    }
}

pub fn tensor_to_proto(name: &str, tensor: &Tensor) -> Result<proto::Tensor> {
    let tensor = tensor.owned(&Budget::default())?;
    let (bytes, texts) = (tensor.dense().stored::<u8>(), tensor.dense().stored::<Text>());
    check_headroom((bytes.len() + texts.len() * 4 * size_of::<Bytes>()).saturating_add(Text::total_bytes(texts)))?;
    Ok(proto::Tensor {
        name: name.to_owned().into(),
        dims: tensor.dims().iter().map(|&dim| dim as i64).collect(),
        data_type: tensor.dtype() as i32,
        raw_data: bytes.to_vec().into(),
        string_data: texts.iter().map(|text| text.as_bytes().to_vec().into()).collect(),
        ..Default::default()
    })
}
