//! Enums of the operators that decompositions and passes add to a graph, so that the compiler checks their names.

macro_rules! names {
    ($(#[$attribute:meta])* $type:ident { $($(#[$only:meta])? $name:ident)* }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $type {
            $($(#[$only])? $name,)*
        }

        impl $type {
            #[cfg(test)]
            pub const ALL: &[$type] = &[$($type::$name,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $($(#[$only])? $type::$name => stringify!($name),)*
                }
            }
        }
    };
}

names! {
    /// An operator that is added by name, with attributes. It refers to the newest opset, in the standard domain if
    /// that has the name and otherwise in another domain.
    OpType {
        Abs Add And ArgMax AsString AveragePool BatchedMatMul Cast ChannelsLastGridSample ChannelsLastPool
        ChannelsLastRoiPool Clip CommonLength ComplexFft Concat ConstantOfShape Conv Cos CumLogSumExp CumSum DecodeBlocks
        Dequantize DequantizeLinear DequantizePerAxis Div Dropout DropoutMask DynamicQuantizeLinear Elu
        EmbedLayerNormalization Equal EvictedTokens Exp Expand ExpectDims ExpectFeatureCount ExpertMatMul
        Flatten FlexOutput FlexScores Fold Forest Gather GatherElements GatherND Gelu Gemm GlobalAveragePool Greater
        GroupMoments HardSigmoid HardSwish Identity ImplicitCast IsInf InterleavePhases IsNaN IsNaNNative LayerNormalization
        LeakyRelu Less LessOrEqual LinearRecurrence Log LogSoftmax Lookup MapEntries MatMul MatMulIntegerToFloat
        Max MaxPool Maximum MeanVarianceNormalization MelFilterBank Min Minimum Mod Mul Neg NonZero Not OneVsOne Or PRelu Pad Pow
        Power Quantize QuantizeLinear QuantizePerAxis RMSNormalization Random Range Reciprocal Recurrence ReduceL1
        ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize Rotate RotateHalf
        RoundedLSTM ScatterElements ScatterND Selu SequenceAt SequenceLength Shape Sigmoid Sign Size Slice Softmax Softplus Softsign Split
        Sqrt SquaredDistances Squeeze Sub Swish Tanh TensorScatter ThresholdedRelu Tile TopK Transpose Trilu TrimCache
        UniqueIndices Unpack Unsqueeze Upsample Where Xor

        #[cfg(test)] BatchNormalization #[cfg(test)] Erf #[cfg(test)] GroupNormalization
        #[cfg(test)] MatMulInteger #[cfg(test)] Sin
    }
}

names! {
    /// One of Cameo's private operators that is constructed directly: see [`Buildable`](super::Buildable).
    PrivateOp {
        Append BroadcastGatherElements BroadcastScatterElements ChannelsLastConv ChannelsLastReshape ConvChain ExtendCache
        FusedElementwise GatherDims GenericMatMulNBits Int8Conv Int8Linear Int8Table KeptTokens LayerNorm Linear PackedMatMulNBits
        PagedAttention QuantizeRows QuantizedAveragePool QuantizedConv QuantizedElementwise QuantizedExpertMatMul
        QuantizedGemm RaggedSdpa Sdpa Unary
    }
}
