//! The functions of `cameo.h`, read from its table, so that a new one is fuzzed without a word here.

use std::sync::LazyLock;

unsafe extern "C" {
    fn cameo_get_api(version: u32) -> *const usize;
}

pub struct Function {
    /// Without `cameo_`.
    pub name: &'static str,
    pub result: &'static str,
    pub parameters: Vec<Parameter>,
    address: usize,
}

pub struct Parameter {
    pub name: &'static str,
    pub role: Role,
}

/// What a parameter takes. Handles have the name of their kind, as in `tensor`.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Handle(&'static str),
    Handles(&'static str),
    Number,
    Text,
    Texts,
    Integers,
    Floats,
    Memory,
    /// The length of the arrays since the last such parameter.
    Length,
    /// Those of the texts before it.
    TextLengths,
    Callback(&'static str),
    Context,
    NewHandle(&'static str),
    LentHandle(&'static str),
    Out,
}

impl Role {
    fn of(ty: &'static str, name: &str, after_array: bool) -> Role {
        let handle = ty.split_once("struct cameo_").and_then(|(_, rest)| rest.split_once(' '));
        match (ty, handle) {
            (_, Some((kind, "*"))) => Role::Handle(kind),
            (_, Some((kind, "*const *"))) => Role::Handles(kind),
            (_, Some((kind, _))) if ty.starts_with("const") => Role::LentHandle(kind),
            (_, Some((kind, _))) => Role::NewHandle(kind),
            ("const char *", _) => Role::Text,
            ("const char *const *", _) => Role::Texts,
            ("const int64_t *", _) => Role::Integers,
            ("const float *", _) => Role::Floats,
            ("const size_t *", _) => Role::TextLengths,
            ("void *", _) if name == "context" => Role::Context,
            ("void *" | "const void *", _) => Role::Memory,
            ("size_t ", _)
                if after_array && ["rank", "count", "size", "length"].iter().any(|end| name.ends_with(end)) =>
            {
                Role::Length
            }
            ("cameo_release_callback ", _) => Role::Callback("release"),
            _ if ty.ends_with("_callback ") => Role::Callback(&ty["cameo_".len()..ty.len() - "_callback ".len()]),
            _ if ty.ends_with('*') => Role::Out,
            _ => Role::Number,
        }
    }

    /// Whether a call's line has a word for it.
    pub fn has_word(self) -> bool {
        matches!(self, Role::Handle(_) | Role::Number) || self.is_array()
    }

    fn is_array(self) -> bool {
        matches!(self, Role::Handles(_) | Role::Text | Role::Texts | Role::Integers | Role::Floats | Role::Memory)
    }
}

pub static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(|| {
    let (_, table) = include_str!("../../../include/cameo/cameo.h").split_once("struct cameo_api {\n").unwrap();
    table.lines().take_while(|&line| line != "};").enumerate().map(Function::read).collect()
});

pub fn find(name: &str) -> Option<&'static Function> {
    FUNCTIONS.iter().find(|function| function.name == name)
}

const MAX_PARAMETERS: usize = 12;

impl Function {
    fn read((index, line): (usize, &'static str)) -> Function {
        let (result, rest) = line.trim().split_once("(*").unwrap();
        let (name, list) = rest.trim_end_matches(");").split_once(")(").unwrap();
        let mut parameters: Vec<Parameter> = Vec::new();
        for declaration in list.split(", ").filter(|&declaration| declaration != "void") {
            let (ty, name) = declaration.split_at(declaration.rfind([' ', '*']).unwrap() + 1);
            let after_array =
                parameters.last().is_some_and(|last| last.role.is_array() || last.role == Role::TextLengths);
            parameters.push(Parameter { name, role: Role::of(ty, name, after_array) });
        }
        assert!(parameters.len() <= MAX_PARAMETERS, "{name} has too many parameters");
        // SAFETY: the table has a pointer for each line.
        Function { name, result, parameters, address: unsafe { *cameo_get_api(2).add(index) } }
    }

    /// # Safety
    /// The arguments must be as the header says. A float gets whatever its register holds.
    pub unsafe fn call(&self, arguments: &[usize]) -> usize {
        type Word = usize;
        type Any = unsafe extern "C" fn(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word) -> Word;
        let [a, b, c, d, e, f, g, h, i, j, k, l]: [_; MAX_PARAMETERS] =
            std::array::from_fn(|at| arguments.get(at).copied().unwrap_or(0));
        // SAFETY: on the 64-bit systems that are fuzzed, each integer or pointer takes one register or
        // word of the stack, and a function ignores further ones.
        unsafe { std::mem::transmute::<usize, Any>(self.address)(a, b, c, d, e, f, g, h, i, j, k, l) }
    }
}
