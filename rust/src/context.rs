use std::ffi::c_void;
use std::mem::size_of;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use crate::error::{backend_name, check, narrowed};
use crate::{sys, Device, Error, Result};

/// A plan or a command buffer that a context adds to. A clone of the context may outlive it, or go to another thread.
#[derive(Debug)]
struct Recording {
    device: Device,
    /// An address, until the recording ends.
    stream: Mutex<Option<usize>>,
}

struct EndsOnDrop<'a>(&'a Recording);

impl Drop for EndsOnDrop<'_> {
    fn drop(&mut self) {
        *self.0.stream.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

/// Where and with what operations run. On a GPU they are queued, and wait only as [`Context::check`] says.
#[derive(Clone, Debug)]
pub struct Context {
    backend: Option<String>,
    pub(crate) stream: *mut c_void,
    workspace: (*mut c_void, usize),
    /// While sizing, the most that a call has needed.
    needed: Option<Arc<AtomicUsize>>,
    threads: usize,
    check: Option<bool>,
    status: *mut c_void,
    prepare_from: usize,
    recording: Option<Arc<Recording>>,
}

// SAFETY: a stream and device memory may be used from any thread.
unsafe impl Send for Context {}
unsafe impl Sync for Context {}

impl Context {
    /// Runs where the data lives: on the default number of threads, or the default stream.
    pub const fn new() -> Self {
        Self {
            backend: None,
            stream: null_mut(),
            workspace: (null_mut(), 0),
            needed: None,
            threads: 0,
            check: None,
            status: null_mut(),
            prepare_from: 0,
            recording: None,
        }
    }

    /// Runs on "cpu", "cuda", "vulkan", ... Host data is copied to a GPU and back, and the call waits.
    #[must_use]
    pub fn backend(self, name: &str) -> Self {
        Self { backend: Some(name.to_owned()), ..self }
    }

    /// Runs on up to this many CPU threads. 0 is [`num_threads`](crate::num_threads).
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// By default, a call waits for a GPU to report a bad index, offset or length. With `true` it also waits for
    /// bad sampling parameters. With `false` it never waits, and a bad number gives the documented fill.
    #[must_use]
    pub fn check(self, check: bool) -> Self {
        Self { check: Some(check), ..self }
    }

    /// Never waits. A call stores 1, 2 or 3 in this word if an index, an offset or a length is bad.
    ///
    /// # Safety
    /// The word must lie on the data's device, and last until the queued work is done.
    #[must_use]
    pub unsafe fn status(self, word: *mut u32) -> Self {
        Self { status: word.cast(), ..self }
    }

    /// Queues on this `cudaStream_t` or `hipStream_t`.
    ///
    /// # Safety
    /// The stream must belong to the data's device, and outlive this context and its clones. The caller
    /// orders its work with that of other streams on the same memory.
    #[must_use]
    pub unsafe fn stream(self, stream: *mut c_void) -> Self {
        Self { stream, ..self }
    }

    /// Uses this memory, not the library's pool. [`Context::workspace_for`] gives the size.
    ///
    /// # Safety
    /// It must lie on the data's device, and be used by nothing else, not even through a clone of this context on
    /// another thread, until the queued work is done.
    #[must_use]
    pub unsafe fn workspace(self, memory: *mut c_void, bytes: usize) -> Self {
        Self { workspace: (memory, bytes), ..self }
    }

    /// Calls then only compile their pipelines: for their own length, and for each shorter one down to `shortest`.
    /// Their tensors must lie in the buffers of a recorder or a planner, whose plan then has one dispatch for each
    /// pipeline. [`Context::workspace_for`] then gives a size that serves all those lengths.
    #[must_use]
    pub fn prepare_from(self, shortest: usize) -> Self {
        Self { prepare_from: shortest.max(1), ..self }
    }

    /// Returns the most bytes of workspace that any call in `calls` needs. Those calls only check their arguments.
    pub fn workspace_for<T>(&self, calls: impl FnOnce(&Context) -> Result<T>) -> Result<usize> {
        let needed = Arc::new(AtomicUsize::new(0));
        calls(&Self { needed: Some(needed.clone()), ..self.clone() })?;
        Ok(needed.load(Ordering::Relaxed))
    }

    /// Gives `calls` a context that adds to `stream`, and refuses any use of it afterwards.
    ///
    /// # Safety
    /// `stream` is what `device` records into, and nothing else uses it until this returns.
    pub(crate) unsafe fn recording<T>(
        self,
        device: Device,
        stream: *mut c_void,
        calls: impl FnOnce(&Context) -> T,
    ) -> T {
        let recording = Arc::new(Recording { device, stream: Mutex::new(Some(stream as usize)) });
        let _guard = EndsOnDrop(&recording);
        calls(&Self { recording: Some(recording.clone()), ..self })
    }

    /// `device` is that of one of the call's tensors. The library checks that the others are there too.
    pub(crate) fn run(
        &self,
        device: Device,
        operation: impl FnOnce(&sys::Context) -> sys::Status,
    ) -> Result<()> {
        let recording = match &self.recording {
            Some(recording) => recording,
            None => return self.run_on(self.stream, operation),
        };
        // Another device would take the stream for one of its own kind.
        if device != recording.device {
            return Err(Error::value(
                "a planner or a recorder takes only tensors in its own buffers".to_owned(),
            ));
        }
        let stream = recording.stream.lock().unwrap_or_else(PoisonError::into_inner);
        let address =
            stream.ok_or_else(|| Error::value("this context's plan or recording has ended".to_owned()))?;
        self.run_on(address as *mut c_void, operation)
    }

    fn run_on(
        &self,
        stream: *mut c_void,
        operation: impl FnOnce(&sys::Context) -> sys::Status,
    ) -> Result<()> {
        let backend = self.backend.as_deref().map(backend_name).transpose()?;
        let mut bytes = 0;
        check(operation(&sys::Context {
            size: size_of::<sys::Context>(),
            backend: backend.as_ref().map_or(null(), |name| name.as_ptr()),
            stream,
            workspace: self.workspace.0,
            workspace_bytes: self.workspace.1,
            workspace_query: if self.needed.is_some() { &mut bytes } else { null_mut() },
            threads: narrowed("threads", self.threads)?,
            check: self.check.map_or(0, |check| if check { 1 } else { -1 }),
            status: self.status,
            unused: [0; 7],
            prepare_from: narrowed("shortest", self.prepare_from)?,
        }))?;
        if let Some(needed) = &self.needed {
            needed.fetch_max(bytes, Ordering::Relaxed);
        }
        Ok(())
    }
}

impl Default for Context {
    fn default() -> Self {
        Self::new()
    }
}
