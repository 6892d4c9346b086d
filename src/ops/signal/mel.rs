//! MelWeightMatrix: the triangular filter bank that maps a spectrum to the mel scale.

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("MelWeightMatrix", 17, |node| {
        node.body
            .node(OpType::MelFilterBank, &node.inputs, Attributes::default())
            .cast(node.get_or("output_datatype", DType::F32)?)
            .done()
    })
    .role(Role::Converts)
    .types(Types::INTEGERS)
    .inputs(5, 5)
    .same_type_inputs(1),
    Schema::native("MelFilterBank", 1, |_| plain_giving(DType::F64, dims, filter_bank))
        .linear_time()
        .types(Types::INTEGERS)
        .inputs(5, 5)
        .same_type_inputs(1)
        .domain(PRIVATE),
];

fn dims(inputs: &Facts) -> Inferred<Shapes> {
    output_dims([inputs.count(1)?.div_floor(2) + 1, inputs.count(0)?])
}

fn filter_bank(cx: &mut Context) -> Result<()> {
    let length = cx.input(1).float()?;
    let rate = cx.input(2).float()?;
    let (lowest, highest) = (cx.input(3).float()?, cx.input(4).float()?);
    let output = cx.output(0)?;
    let (bins, bands, weights) = (output.dims[0], output.dims[1], output.values::<f64>()?);
    let bin = |hertz: f64| ((length + 1.0) * hertz / rate).floor();
    let within = [lowest, highest].iter().all(|&hertz| (0.0..bins as f64).contains(&bin(hertz)));
    ensure!(
        within && lowest <= highest,
        InvalidValue,
        "the band from {lowest} to {highest} Hz does not fit a sample rate of {rate}"
    );
    let [low, high] = [lowest, highest].map(|hertz| 2595.0 * (1.0 + hertz / 700.0).log10());
    let edge = |point: usize| {
        bin(700.0 * (10f64.powf((low + point as f64 * (high - low) / (bands + 2) as f64) / 2595.0) - 1.0))
            .clamp(0.0, bins as f64 - 1.0) as usize
    };
    weights.fill(0.0);
    for band in 0..bands {
        let [start, peak, end] = [band, band + 1, band + 2].map(edge);
        (start..peak).for_each(|i| weights[i * bands + band] = (i - start) as f64 / (peak - start) as f64);
        (peak..end).for_each(|i| weights[i * bands + band] = (end - i) as f64 / (end - peak) as f64);
        weights[peak * bands + band] = 1.0;
    }
    Ok(())
}
