//! The operators that decompositions and passes add to a graph, so that the compiler checks their names.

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
    /// An operator that is added with attributes. It is the newest of its name: the standard's, or else another domain's.
    #[expect(clippy::upper_case_acronyms, reason = "these are ONNX's names")]
    OpType {
        Abs Add And ArgMax AsString AveragePool BatchedMatMul Cast ChannelsLastPool ChannelsLastRegions
        ChannelsLastSample Clip CommonLength ComplexFourier Concat ConstantOfShape Conv Cos DecodeBlocks Dequantize
        DequantizeLinear DequantizePerAxis Div Dropout DropoutMask DynamicQuantizeLinear Elu EmbedLayerNormalization
        Equal EvictedTokens Exp Expand ExpectDims ExpertProducts ExtendCache Flatten FlexOutput FlexScores Fold
        Forest Gather GatherElements GatherND Gelu Gemm GlobalAveragePool Greater GroupEqual GroupMoments
        HardSigmoid HardSwish Identity ImplicitCast IsInf IsNaN IsNaNNative LSTM LayerNormalization LeakyRelu Less
        LessOrEqual LinearRecurrence Log LogSoftmax Lookup MapEntries MatMul MatMulInteger Max MaxPool Maximum
        MeanVarianceNormalization MelTriangles Min Minimum Mod Mul Neg Noise NonZero OneAgainstOne OneForEachFeature
        Or PRelu Pad Pow Power Quantize QuantizeLinear QuantizePerAxis RMSNormalization Range Reciprocal Recurrence
        ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize Rotate
        RotateHalf RunningLogSum ScatterElements Selu SequenceAt SequenceLength Shape Sigmoid Sign Size Slice
        Softmax Softplus Softsign Split Sqrt SquaredDistances Squeeze Sub Swish Tanh TensorScatter ThresholdedRelu
        Tile Transpose Trilu TrimCache Unpack Unsqueeze Upsample Where Xor

        #[cfg(test)] BatchNormalization #[cfg(test)] Erf #[cfg(test)] GroupNormalization #[cfg(test)] Sin
    }
}

names! {
    /// One of Cameo's own operators that is added as a value: see [`Buildable`](super::Buildable).
    PrivateOp {
        Append BroadcastGatherElements BroadcastScatterElements ChannelsLastConv ChannelsLastReshape ConvChain
        FusedElementwise GatherDims GenericMatMulNBits Im2col LayerNorm Linear PackedMatMulNBits QuantizedGemm Sdpa
        Unary
    }
}
