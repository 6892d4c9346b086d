//! Prints `cameo.h`: cbindgen's declarations, with the version and the fields of the function table.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::path::Path;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let root = Path::new(&std::env::args().nth(1).ok_or("usage: cameo-header PROJECT_ROOT")?).to_owned();
    let mut config = cbindgen::Config::from_file(root.join("cbindgen.toml"))?;
    config.after_includes = Some(version_macros());
    let mut header = Vec::new();
    cbindgen::Builder::new().with_config(config).with_src(root.join("src/capi/mod.rs")).generate()?.write(&mut header);
    let header = String::from_utf8(header)?;

    let table = function_table(&header, &std::fs::read_to_string(root.join("src/capi/api.rs"))?)?;
    let (declarations, end) = header.split_at(header.rfind("#ifdef __cplusplus").ok_or("the header has no C++ guard")?);
    print!("{declarations}{table}\n{end}");
    Ok(())
}

fn version_macros() -> String {
    let parts = [
        ("MAJOR", env!("CARGO_PKG_VERSION_MAJOR")),
        ("MINOR", env!("CARGO_PKG_VERSION_MINOR")),
        ("PATCH", env!("CARGO_PKG_VERSION_PATCH")),
    ];
    let numbers = parts.map(|(part, number)| format!("\n#define CAMEO_VERSION_{part} {number}")).concat();
    format!("\n#define CAMEO_VERSION \"{}\"{numbers}", env!("CARGO_PKG_VERSION"))
}

/// The result type and the parameters of each function, by its name without the prefix.
fn prototypes(header: &str) -> BTreeMap<String, (String, String)> {
    let code: Vec<&str> = header
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with(['/', '*', '#']) && !line.ends_with('{'))
        .collect();
    let prototype = |statement: &str| {
        let (head, parameters) = statement.trim().split_once('(').filter(|_| !statement.contains("typedef"))?;
        let (result, name) = head.rsplit_once("cameo_")?;
        Some((name.to_owned(), (result.to_owned(), parameters.to_owned())))
    };
    code.join(" ").split(';').filter_map(prototype).collect()
}

/// The definition of `struct cameo_api`, in the order of the list in `source`.
fn function_table(header: &str, source: &str) -> Result<String> {
    let mut prototypes = prototypes(header);
    let mut table = String::from(
        "/**\n * Each field is the function of that name with \"cameo_\" in front.\n */\nstruct cameo_api {\n",
    );
    for name in source.lines().filter_map(|line| line.split_once("::cameo_")?.1.strip_suffix(',')) {
        let (result, parameters) =
            prototypes.remove(name).ok_or(format!("cameo_{name} is listed twice, or not exported"))?;
        writeln!(table, "    {result}(*{name})({parameters};")?;
    }
    match prototypes.into_keys().next() {
        Some(name) => Err(format!("cameo_{name} is missing from the table in src/capi/api.rs").into()),
        None => Ok(table + "};\n"),
    }
}
