//! Times a model through the `ort` crate, on the library that `ORT_DYLIB_PATH` names.
//! bench/suites/migrating.py describes its input and its output.

use std::error::Error;
use std::str::{FromStr, SplitWhitespace};
use std::time::Instant;

use ort::session::Session;
use ort::value::Tensor;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Words<'a>(SplitWhitespace<'a>);

impl Words<'_> {
    fn next<T: FromStr<Err: Error + 'static>>(&mut self) -> Result<T> {
        Ok(self.0.next().ok_or("the input is too short")?.parse()?)
    }

    fn list<T: FromStr<Err: Error + 'static>>(&mut self) -> Result<Vec<T>> {
        (0..self.next::<usize>()?).map(|_| self.next()).collect()
    }
}

fn main() -> Result<()> {
    let text = std::io::read_to_string(std::io::stdin())?;
    let (model, rest) = text.split_once('\n').ok_or("the input has no model")?;
    let mut words = Words(rest.split_whitespace());
    let (threads, seconds, output): (usize, f64, String) = (words.next()?, words.next()?, words.next()?);
    let mut inputs = Vec::new();
    while let Some((name, dtype)) = words.0.next().zip(words.0.next()) {
        let dims = words.list::<i64>()?;
        let tensor = match dtype {
            "int64" => Tensor::from_array((dims, words.list::<i64>()?))?.into_dyn(),
            _ => Tensor::from_array((dims, words.list::<f32>()?))?.into_dyn(),
        };
        inputs.push((name, tensor));
    }

    let environment = ort::init().build()?;
    let mut session = Session::builder(&environment)?.with_intra_threads(threads)?.commit_from_file(model)?;
    let mut run = |read: &mut dyn FnMut(&[f32])| -> Result<()> {
        let outputs = session.run(inputs.iter().map(|(name, tensor)| (*name, tensor.view())).collect::<Vec<_>>())?;
        read(outputs[&*output].try_extract_tensor()?.1);
        Ok(())
    };

    let (mut result, mut times) = (Vec::new(), Vec::new());
    run(&mut |elements| result = elements.iter().map(f32::to_string).collect())?;
    let mut total = 0.0;
    while total < seconds {
        let start = Instant::now();
        run(&mut |_| ())?;
        let time = start.elapsed().as_secs_f64();
        total += time;
        times.push(time.to_string());
    }
    println!("{}\n{}", times.join(" "), result.join(" "));
    Ok(())
}
