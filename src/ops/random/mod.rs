//! Random operators. Each node has its own generator in each clone of a model. The generator's state carries over from
//! run to run, including runs that fail.

mod dropout;
mod generator;
mod multinomial;
mod noise;

pub use generator::Generator;

use super::prelude::*;
use crate::graph::Attribute;

pub const SCHEMAS: &[&[Schema]] = &[dropout::SCHEMAS, multinomial::SCHEMAS, noise::SCHEMAS];

#[derive(Clone, Copy)]
struct Seed(Option<u32>);

impl Seed {
    /// The seed is an integer in `Dropout`, and a float in the other operators.
    fn read(reader: &AttributeReader) -> Result<Self> {
        if let Some(&Attribute::Int(seed)) = reader.raw("seed") {
            return Ok(Seed(Some(seed as u32)));
        }
        let word = |seed: f32| if seed as u32 as f32 == seed { seed as u32 } else { seed.to_bits() };
        Ok(Seed(reader.get("seed")?.map(word)))
    }

    fn generator<'a>(self, cx: &mut Context<'a>) -> &'a mut Generator {
        let generator = cx.state(|| Generator::new(self.0));
        generator.reseed_after_fork();
        generator
    }

    /// Fills the output with samples from `draw`.
    fn fill<T: Element>(self, cx: &mut Context, draw: impl Fn(&mut Generator) -> T) -> Result<()> {
        let generator = self.generator(cx);
        for chunk in cx.output_values::<T>(0)?.chunks_mut(TASK_ELEMENTS) {
            cx.resources.check_cancellation()?;
            chunk.fill_with(|| draw(generator));
        }
        Ok(())
    }
}
