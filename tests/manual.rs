//! The code that docs/rust.md shows.

use cameo::{Model, ModelBuilder, ModelData, ProfileTableBuilder, Result, Tensor};

#[test]
fn a_model_gives_probabilities() -> Result<()> {
    let pixels = [0.0f32; 28 * 28];
    let mut model = Model::open("examples-c/digits.onnx")?;
    model.set_input("pixels", Tensor::from_slice(&[1, 1, 28, 28], &pixels)?)?;
    model.run()?;
    let output = model.output("probabilities")?;
    let probabilities: &[f32] = output.as_slice()?;
    assert!((probabilities.iter().sum::<f32>() - 1.0).abs() < 1e-5);
    Ok(())
}

#[test]
fn a_model_takes_options() -> Result<()> {
    let data = ModelData::open("examples-c/digits.onnx")?;
    let table = ProfileTableBuilder::default().build(&data)?;
    let model = ModelBuilder::new(&table).set_option("threads", "2")?.build(&data)?;
    assert_eq!(model.clone().inputs()[0].name, "pixels");
    Ok(())
}

#[test]
#[cfg(feature = "chat")]
fn a_generator_answers() -> Result<()> {
    use cameo::Generator;

    let (folder, mut answer) = ("tests/folders/chat", String::new());
    let generator = Generator::open(folder)?;
    let mut request = generator.request();
    request.add_message("user", "Why is the sky blue?").set_option("max_tokens", "200")?;
    for token in generator.generate(&request)? {
        answer += &token?.text;
    }
    assert_eq!(answer, "Hi, é!");
    Ok(())
}
