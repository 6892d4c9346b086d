//! Encodes nodes as an ONNX model, which is the input that tract takes.

use prost::Message;

use super::proto::{self, kind};
use super::tensors::tensor_to_proto;
use crate::error::{Result, bail};
use crate::graph::{Attribute, Attributes};
use crate::tensor::{Budget, DType, Tensor};

/// A model of standard operators with fixed shapes. Variables are numbered by the caller.
#[derive(Default)]
pub struct Export {
    graph: proto::Graph,
    declared: Declarations,
}

/// Extra `ModelProto` fields, appended to the encoded model; protobuf decoders merge the two. They are not in `proto`
/// because Cameo's own reader skips them.
#[derive(Message)]
struct Declarations {
    #[prost(message, required, tag = "7")]
    graph: DeclaredValues,
}

#[derive(Message)]
struct DeclaredValues {
    #[prost(message, repeated, tag = "13")]
    value_info: Vec<proto::ValueInfo>,
}

fn name(variable: usize) -> prost::bytes::Bytes {
    format!("v{variable}").into()
}

fn value_info(variable: usize, dtype: DType, dims: &[usize]) -> proto::ValueInfo {
    let dim = dims.iter().map(|&dim| proto::Dimension { value: Some(dim as i64), ..Default::default() }).collect();
    let tensor = proto::TensorType { elem_type: dtype as i32, shape: Some(proto::TensorShape { dim }) };
    proto::ValueInfo { name: name(variable), ty: Some(proto::Type { tensor: Some(tensor), ..Default::default() }) }
}

impl Export {
    pub fn input(&mut self, variable: usize, dtype: DType, dims: &[usize]) {
        self.graph.input.push(value_info(variable, dtype, dims));
    }

    /// States the type and dims of a node's output.
    pub fn declare(&mut self, variable: usize, dtype: DType, dims: &[usize]) {
        self.declared.graph.value_info.push(value_info(variable, dtype, dims));
    }

    pub fn constant(&mut self, variable: usize, tensor: &Tensor) -> Result<()> {
        self.graph.initializer.push(proto::Tensor { name: name(variable), ..tensor_to_proto("", tensor)? });
        Ok(())
    }

    pub fn output(&mut self, variable: usize) {
        self.graph.output.push(proto::ValueInfo { name: name(variable), ty: None });
    }

    pub fn node(
        &mut self,
        label: &str,
        op_type: &str,
        attributes: &Attributes,
        inputs: &[Option<usize>],
        outputs: &[usize],
    ) -> Result<()> {
        self.graph.node.push(proto::Node {
            name: label.to_owned().into(),
            op_type: op_type.to_owned().into(),
            input: inputs.iter().map(|input| input.map(name).unwrap_or_default()).collect(),
            output: outputs.iter().copied().map(name).collect(),
            attribute: attributes.iter().map(|(name, value)| attribute(name, value)).collect::<Result<_>>()?,
            ..Default::default()
        });
        Ok(())
    }

    pub fn encode(self, opset: i64) -> Vec<u8> {
        let opset_import = vec![proto::Opset { version: opset, ..Default::default() }];
        let model = proto::Model { ir_version: 8, opset_import, graph: Some(self.graph), ..Default::default() };
        let mut encoded = model.encode_to_vec();
        encoded.extend(self.declared.encode_to_vec());
        encoded
    }
}

fn attribute(name: &str, value: &Attribute) -> Result<proto::Attribute> {
    let of_kind = |kind| proto::Attribute { name: name.to_owned().into(), kind, ..Default::default() };
    Ok(match value {
        Attribute::Float(value) => proto::Attribute { float: Some(*value), ..of_kind(kind::FLOAT) },
        Attribute::Int(value) => proto::Attribute { int: Some(*value), ..of_kind(kind::INT) },
        Attribute::Text(text) => {
            proto::Attribute { string: Some(text.as_bytes().to_vec().into()), ..of_kind(kind::STRING) }
        }
        Attribute::Floats(values) => proto::Attribute { floats: values.to_vec(), ..of_kind(kind::FLOATS) },
        Attribute::Ints(values) => proto::Attribute { ints: values.to_vec(), ..of_kind(kind::INTS) },
        Attribute::Texts(texts) => proto::Attribute {
            strings: texts.iter().map(|text| text.as_bytes().to_vec().into()).collect(),
            ..of_kind(kind::STRINGS)
        },
        Attribute::Tensor(constant) => {
            let tensor = tensor_to_proto("", &constant.load(&Budget::default())?)?;
            proto::Attribute { tensor: Some(Box::new(tensor)), ..of_kind(kind::TENSOR) }
        }
        other => bail!(Unsupported, "tract is not given {}, which the attribute {name:?} is", other.kind()),
    })
}
