//! Parses the flags that take `KEY=VALUE`.

/// One of the library's options, with its value.
#[derive(Clone)]
pub struct Setting {
    pub key: String,
    pub value: String,
}

impl std::str::FromStr for Setting {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, value) = text.split_once('=').ok_or("it must be KEY=VALUE")?;
        Ok(Setting { key: key.into(), value: value.into() })
    }
}
