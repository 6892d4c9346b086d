//! The library's error type, and the macros that build it.

use std::ffi::CStr;
use std::fmt::{self, Display, Write};
use std::io;
use std::path::Path;

use cameo_kernels::threads::ParallelContext;

use crate::limits::{MAX_MESSAGE_BYTES, MAX_NAMES_IN_MESSAGE};

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure: a message for people, and a [`Reason`] and its [`Code`] for programs.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    code: Code,
    reason: Reason,
    message: Box<str>,
}

/// The kind of a failure, numbered as in the canonical status set of gRPC and Abseil.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Code {
    Cancelled = 1,
    InvalidArgument = 3,
    DeadlineExceeded = 4,
    NotFound = 5,
    AlreadyExists = 6,
    PermissionDenied = 7,
    ResourceExhausted = 8,
    FailedPrecondition = 9,
    OutOfRange = 11,
    Unimplemented = 12,
    Internal = 13,
    Unavailable = 14,
    DataLoss = 15,
}

macro_rules! reasons {
    ($($(#[$doc:meta])* $name:ident = $code:ident $text:literal,)*) => {
        /// The specific cause of a failure, which is finer than its [`Code`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Reason {
            $($(#[$doc])* $name,)*
        }

        impl Reason {
            /// The code that this reason falls under.
            pub fn code(self) -> Code {
                match self {
                    $(Reason::$name => Code::$code,)*
                }
            }

            /// The reason's stable name, such as `"not_onnx"`.
            pub fn name(self) -> &'static str {
                self.c_name().to_str().unwrap_or_default()
            }

            pub(crate) fn c_name(self) -> &'static CStr {
                match self {
                    $(Reason::$name => $text,)*
                }
            }
        }
    };
}

reasons! {
    /// The run was cancelled.
    Cancelled = Cancelled c"cancelled",
    /// A required pointer is NULL.
    NullArgument = InvalidArgument c"null_argument",
    /// An argument is wrong in a way that no other reason covers.
    InvalidArgument = InvalidArgument c"invalid_argument",
    /// No option has that key.
    UnknownOption = InvalidArgument c"unknown_option",
    /// The option does not take that value.
    InvalidOptionValue = InvalidArgument c"invalid_option_value",
    /// The file is something other than an ONNX model.
    NotOnnx = InvalidArgument c"not_onnx",
    /// The model is damaged, or breaks the standard.
    InvalidModel = InvalidArgument c"invalid_model",
    /// The file is something other than a tokenizer.
    NotTokenizer = InvalidArgument c"not_tokenizer",
    /// The tokenizer's file is damaged.
    InvalidTokenizer = InvalidArgument c"invalid_tokenizer",
    /// A configuration file or a chat template in a model's folder is damaged, or lacks something.
    InvalidFolder = InvalidArgument c"invalid_folder",
    /// An element type is not the one required.
    TypeMismatch = InvalidArgument c"type_mismatch",
    /// A rank or a dim is not the one required.
    ShapeMismatch = InvalidArgument c"shape_mismatch",
    /// A buffer's size is not the one that its type and dims require.
    SizeMismatch = InvalidArgument c"size_mismatch",
    /// A buffer is not aligned for its elements.
    Misaligned = InvalidArgument c"misaligned",
    /// An output's memory overlaps another buffer, or itself.
    Overlap = InvalidArgument c"overlap",
    /// A writable view is required, and the tensor is not one.
    NotWritable = InvalidArgument c"not_writable",
    /// The profile table was built from other model data.
    WrongModelData = InvalidArgument c"wrong_model_data",
    /// An operator met a value that it is not defined for, such as an integer divisor of zero.
    InvalidValue = InvalidArgument c"invalid_value",
    /// A custom operator failed. Its error has a code of its own choosing.
    CustomOperator = InvalidArgument c"custom_operator",
    /// The run took longer than its timeout.
    Timeout = DeadlineExceeded c"timeout",
    /// There is no such file.
    FileNotFound = NotFound c"file_not_found",
    /// The model has no input of that name.
    InputNotFound = NotFound c"input_not_found",
    /// The model has no output of that name.
    OutputNotFound = NotFound c"output_not_found",
    /// The model has no variable of that name.
    VariableNotFound = NotFound c"variable_not_found",
    /// The vocabulary has no such piece.
    PieceNotFound = NotFound c"piece_not_found",
    /// A name was given twice.
    DuplicateName = AlreadyExists c"duplicate_name",
    /// The file may not be read.
    PermissionDenied = PermissionDenied c"permission_denied",
    /// The system refused memory or threads.
    OutOfMemory = ResourceExhausted c"out_of_memory",
    /// The model needs more than its `memory_limit`.
    MemoryLimit = ResourceExhausted c"memory_limit",
    /// A size or a depth is past one of the library's limits.
    LimitExceeded = ResourceExhausted c"limit_exceeded",
    /// An input was not set before the run.
    InputNotSet = FailedPrecondition c"input_not_set",
    /// There is no output, since the model has not run or its last run failed.
    NoResult = FailedPrecondition c"no_result",
    /// The variable's rank is known only in a run.
    UnknownRank = FailedPrecondition c"unknown_rank",
    /// The view's elements are not laid out in row-major order.
    NotRowMajor = FailedPrecondition c"not_row_major",
    /// The variable has an attached buffer.
    BufferAttached = FailedPrecondition c"buffer_attached",
    /// An attribute was given before any node.
    NoNode = FailedPrecondition c"no_node",
    /// The process was forked while another thread was using the handle.
    Forked = FailedPrecondition c"forked",
    /// A text has more tokens than the model takes.
    TooLong = OutOfRange c"too_long",
    /// An index is out of range, in a call or in a model's data.
    IndexOutOfRange = OutOfRange c"index_out_of_range",
    /// The model is valid, but uses an operator, attribute or element type that Cameo lacks.
    Unsupported = Unimplemented c"unsupported",
    /// A panic was caught. It is always a bug in Cameo.
    Panic = Internal c"panic",
    /// The backend is not part of this build.
    BackendUnavailable = Unavailable c"backend_unavailable",
    /// The system could not read the file.
    ReadFailed = Unavailable c"read_failed",
    /// The file has changed since it was opened.
    FileChanged = DataLoss c"file_changed",
}

impl Error {
    pub(crate) fn new(reason: Reason, message: impl Display) -> Self {
        Error { code: reason.code(), reason, message: abridged(&message, MAX_MESSAGE_BYTES).into() }
    }

    /// A failure of a custom operator.
    pub fn custom(code: Code, message: &str) -> Self {
        Error { code, reason: Reason::CustomOperator, message: message.into() }
    }

    /// The kind of failure.
    pub fn code(&self) -> Code {
        self.code
    }

    /// The cause of the failure.
    pub fn reason(&self) -> Reason {
        self.reason
    }

    /// What went wrong, and where.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Prefixes the message with where the failure happened.
    pub(crate) fn context(self, location: impl Display) -> Self {
        Error { message: format!("{}: {}", abridged(&location, MAX_MESSAGE_BYTES / 16), self.message).into(), ..self }
    }

    pub(crate) fn from_io(error: &io::Error) -> Self {
        let reason = match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Reason::FileNotFound,
            io::ErrorKind::PermissionDenied => Reason::PermissionDenied,
            io::ErrorKind::InvalidInput | io::ErrorKind::InvalidFilename => Reason::InvalidArgument,
            _ => Reason::ReadFailed,
        };
        Error::new(reason, error)
    }

    pub(crate) fn in_file(self, path: &Path) -> Self {
        self.context(format_args!("\"{}\"", path.display()))
    }

    /// The error for an unknown name, which lists the `known` names and suggests the nearest.
    pub(crate) fn no_such<'a>(
        reason: Reason,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let known = Vec::from_iter(known);
        let suggestion = nearest(name, &known).map(|near| format!(" (did you mean {near:?}?)")).unwrap_or_default();
        Error::new(reason, format_args!("there is no {what} {name:?}{suggestion}; there are: {}", list_names(known)))
    }
}

/// The known name that `name` is most likely a misspelling of.
fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    // Comparing is quadratic, and a model can make a name any length.
    const MAX_LEN: usize = 128;
    let folded = |name: &str| (name.len() <= MAX_LEN).then(|| name.to_lowercase());
    let name = folded(name)?;
    let scored = known.iter().rev().filter_map(|&other| Some((strsim::jaro_winkler(&name, &folded(other)?), other)));
    scored.filter(|&(score, _)| score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, other)| other)
}

/// Formats `text`, and leaves out its middle if it has more than `max_len` bytes. A model can make a name or a list any
/// length.
fn abridged(text: &dyn Display, max_len: usize) -> String {
    /// Keeps only the first and last `half` bytes of what is written to it.
    struct HeadAndTail {
        half: usize,
        head: String,
        tail: String,
        len: usize,
    }

    fn suffix(text: &str, len: usize) -> &str {
        &text[text.ceil_char_boundary(text.len().saturating_sub(len))..]
    }

    impl Write for HeadAndTail {
        fn write_str(&mut self, part: &str) -> fmt::Result {
            let (for_head, for_tail) = part.split_at(part.ceil_char_boundary(self.half.saturating_sub(self.len)));
            self.len += part.len();
            self.head += for_head;
            self.tail += suffix(for_tail, self.half);
            if self.tail.len() > 2 * self.half {
                self.tail = suffix(&self.tail, self.half).into();
            }
            Ok(())
        }
    }

    let mut ends = HeadAndTail { half: max_len / 2, head: String::new(), tail: String::new(), len: 0 };
    _ = write!(ends, "{text}");
    ends.head + if ends.len > max_len { " ... " } else { "" } + suffix(&ends.tail, ends.half)
}

/// The first few of `names`, quoted.
pub(crate) fn list_names<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names = names.into_iter();
    let quoted = |name| abridged(&format_args!("{name:?}"), MAX_MESSAGE_BYTES / 16);
    let listed: Vec<String> = names.by_ref().take(MAX_NAMES_IN_MESSAGE).map(quoted).collect();
    match names.count() {
        _ if listed.is_empty() => "none".into(),
        0 => listed.join(", "),
        more => format!("{} and {more} more", listed.join(", ")),
    }
}

/// Fails once the work has been cancelled or has timed out.
pub(crate) fn check_cancellation(parallel: ParallelContext) -> Result<()> {
    if parallel.is_cancelled() { Err(Error::new(Reason::Cancelled, "the run was cancelled")) } else { Ok(()) }
}

/// Makes an [`Error`] from the name of a [`Reason`] and a format string.
macro_rules! error {
    ($reason:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::Reason::$reason, format_args!($($message)+))
    };
}

/// Returns an [`error!`].
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error::error!($($error)+).into())
    };
}

/// Returns an [`error!`] unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            $crate::error::bail!($($error)+);
        }
    };
}

pub(crate) use {bail, ensure, error};
