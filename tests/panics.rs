//! The panic hook is the whole process's, so this test has a program to itself.

use std::panic::{catch_unwind, set_hook};
use std::sync::Mutex;

use cameo::{Code, DType, ModelBuilder, ModelDataBuilder, ProfileTableBuilder, Tensor};
use cameo_kernels::threads::{ParallelContext, ThreadPool};

static HEARD: Mutex<Vec<String>> = Mutex::new(Vec::new());

#[test]
fn only_the_hosts_own_panics_reach_its_hook() -> cameo::Result<()> {
    // It stands where Rust's own hook, which prints, does in a C host.
    set_hook(Box::new(|info| HEARD.lock().unwrap().push(info.payload_as_str().unwrap_or_default().into())));
    let data = ModelDataBuilder::new(21)?
        .add_input("x", DType::F32, &[])?
        .add_node("", "Neg", &["x"], &["y"])?
        .add_output("y")
        .build()?;
    let mut profiles = ProfileTableBuilder::default();
    profiles.add_operator("", "Neg", |_, outputs| {
        outputs[0].ty = Some(DType::F32.into());
        Ok(Box::new(|_| panic!("in a run")))
    })?;
    let mut model = ModelBuilder::new(&profiles.build(&data)?).build(&data)?;
    model.set_input("x", Tensor::from_slice(&[], &[1.0f32])?)?;
    let error = model.run().unwrap_err();

    let pool = ThreadPool::new(2).unwrap();
    let task = |_, thread| if thread == 0 { std::thread::yield_now() } else { panic!("in a worker") };
    while catch_unwind(std::panic::AssertUnwindSafe(|| ParallelContext::new(&pool).for_each(100, &task))).is_ok() {}

    _ = catch_unwind(|| panic!("in the host"));
    _ = std::thread::spawn(|| panic!("in a thread of the host")).join();
    drop(std::panic::take_hook());
    assert!(error.code() == Code::Internal && error.message().ends_with("in a run"));
    assert_eq!(*HEARD.lock().unwrap(), ["in the host", "in a thread of the host"]);
    Ok(())
}
