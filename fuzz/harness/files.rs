//! The bytes of a model file, damaged anywhere. What still loads is run.

use std::sync::OnceLock;

use cameo::{ModelData, ProfileTableBuilder, Tensor};

use super::{Chance, Target, asset, running, wire};

/// An input is an ONNX model, or a tensor as in a `.pb` file.
pub static TARGET: Target = Target { name: "files", bytewise_percent: 40, check, mutate, seeds: OnceLock::new() };

fn mutate(input: &[u8], chance: &mut Chance) -> Vec<u8> {
    let donor = chance.one_of(TARGET.seeds());
    wire::mutated(input, donor, chance)
}

fn check(input: &[u8]) {
    if let Ok((name, tensor)) = Tensor::from_proto(input) {
        let (_, again) = Tensor::from_proto(&tensor.to_proto(&name).unwrap()).unwrap();
        assert!(running::same_bits(&tensor.into(), &again.into()), "a tensor changes when it is written and read");
    }
    let Ok(data) = ModelData::from_bytes(input, Some(&asset(""))) else { return };
    std::hint::black_box((data.operators(), Vec::from_iter(data.inputs().iter().map(ToString::to_string))));
    let Ok(table) = ProfileTableBuilder::default().build(&data) else { return };
    let Ok(mut model) = running::build(&table, &data, &[("threads", "1")]) else { return };
    let chance = &mut Chance::new(0);
    let feeds = table.inputs().iter().map(|port| running::made_up(port, chance)).collect::<Option<Vec<_>>>();
    if let Some(feeds) = feeds {
        _ = running::run(&mut model, &feeds);
    }
}
