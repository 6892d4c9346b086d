//! The operators that decompositions and passes add to a graph, so that the compiler checks their names.

macro_rules! op_types {
    ($($(#[$only:meta])? $name:ident)*) => {
        /// It stands for the newest version of the operator: the standard's, or else Cameo's own, or a contrib one.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[expect(clippy::upper_case_acronyms, reason = "these are ONNX's names")]
        pub enum OpType {
            $($(#[$only])? $name,)*
        }

        impl OpType {
            #[cfg(test)]
            pub const ALL: &[OpType] = &[$(OpType::$name,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $($(#[$only])? OpType::$name => stringify!($name),)*
                }
            }
        }
    };
}

op_types! {
    Abs Add And Append ArgMax AsString AveragePool BatchedMatMul BroadcastGatherElements BroadcastScatterElements
    Cast ChannelsLastConv ChannelsLastPool ChannelsLastRegions ChannelsLastReshape ChannelsLastSample Clip
    CommonLength ComplexFourier Concat ConstantOfShape Conv ConvChain Cos DecodeBlocks Dequantize DequantizeLinear
    DequantizePerAxis Div Dropout DropoutMask DynamicQuantizeLinear Elu EmbedLayerNormalization Equal EvictedTokens
    Exp Expand ExpectDims ExpertProducts ExtendCache Flatten FlexOutput FlexScores Fold Forest FusedElementwise
    Gather GatherDims GatherElements GatherND Gelu Gemm GenericMatMulNBits GlobalAveragePool Greater GroupEqual
    GroupMoments HardSigmoid HardSwish Identity Im2col ImplicitCast IsInf IsNaN IsNaNNative LSTM LayerNorm
    LayerNormalization LeakyRelu Less LessOrEqual Linear LinearRecurrence Log LogSoftmax Lookup MapEntries MatMul
    MatMulInteger Max MaxPool Maximum MeanVarianceNormalization MelTriangles Min Minimum Mod Mul Neg Noise NonZero
    OneAgainstOne OneForEachFeature Or PRelu PackedMatMulNBits Pad Pow Power Quantize QuantizeLinear QuantizePerAxis
    QuantizedGemm RMSNormalization Range Reciprocal Recurrence ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceProd
    ReduceSum ReduceSumSquare Relu Reshape Resize Rotate RotateHalf RunningLogSum ScatterElements Sdpa Selu
    SequenceAt SequenceLength Shape Sigmoid Sign Size Slice Softmax Softplus Softsign Split Sqrt SquaredDistances
    Squeeze Sub Swish Tanh TensorScatter ThresholdedRelu Tile Transpose Trilu TrimCache Unary Unpack Unsqueeze
    Upsample Where Xor

    #[cfg(test)] BatchNormalization #[cfg(test)] Erf #[cfg(test)] GroupNormalization #[cfg(test)] Sin
}
