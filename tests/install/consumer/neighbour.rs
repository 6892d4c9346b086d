//! Another Rust library in the same program. Before `main`, it uses its own allocator and unwinds its own panic.

#[unsafe(no_mangle)]
pub extern "C" fn neighbour() {
    let caught = std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(String::from("a panic"))));
    println!("the neighbour caught {}", caught.unwrap_err().downcast::<String>().unwrap());
}

#[used]
#[cfg_attr(unix, unsafe(link_section = ".init_array"))]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
static BEFORE_MAIN: extern "C" fn() = neighbour;
