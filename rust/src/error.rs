use std::ffi::{CStr, CString};
use std::fmt;

use crate::sys;

/// The result of a call. After an error, nothing has been written.
pub type Result<T> = std::result::Result<T, Error>;

/// What was wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An element type.
    Type,
    /// A shape, device, range or overlap.
    Value,
    /// An axis or an index.
    Index,
    /// An allocation failed.
    Memory,
    /// A back end is missing or failed.
    Backend,
}

/// A failed call. Its text names the argument, its value, and what would be valid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// What was wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn value(message: String) -> Self {
        Self { kind: ErrorKind::Value, message }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

pub(crate) fn check(status: sys::Status) -> Result<()> {
    let kind = match status {
        0 => return Ok(()),
        1 => ErrorKind::Type,
        2 => ErrorKind::Value,
        3 => ErrorKind::Index,
        4 => ErrorKind::Memory,
        _ => ErrorKind::Backend,
    };
    // SAFETY: the message is this thread's, and lasts until its next failed call.
    let message = unsafe { CStr::from_ptr(sys::ts_last_error()) }.to_string_lossy().into_owned();
    Err(Error { kind, message })
}

/// Converts a count to the C interface's type.
pub(crate) fn narrowed<T: TryFrom<usize>>(argument: &str, count: usize) -> Result<T> {
    T::try_from(count).map_err(|_| Error::value(format!("{argument} is {count}, which is out of range")))
}

pub(crate) fn backend_name(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| Error::value(format!("backend is {name:?}; use a name such as \"cuda\"")))
}
