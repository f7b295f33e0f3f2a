//! What planning and recording share: a device that the library knows, and the context that writes to it.

use std::ffi::c_void;
use std::mem::size_of;
use std::ptr::null_mut;

use super::{sys, Buffer, Handles, StreamKind};
use crate::error::check;
use crate::{Context, Device, Result};

/// A graphics API, and with it the language of the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    /// With SPIR-V.
    Vulkan = 7,
    /// With MSL.
    Metal = 8,
    /// With WGSL.
    WebGpu = 15,
}

/// What a device allows. The default is WebGPU's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// In one storage binding; at least 16,384.
    pub binding_bytes: u64,
    /// Of a binding's offset; a power of two, at most 256.
    pub binding_alignment: u32,
    /// In one workgroup; at least 16,384.
    pub shared_bytes: u32,
    /// At least 128.
    pub workgroup_size: u32,
    /// In one dispatch.
    pub workgroup_count: u32,
    /// 4 to 128 if neighbouring threads always fill subgroups of this size, else 0.
    pub subgroup_size: u32,
    /// Keeps to far fewer pipelines, which are slower.
    pub generic: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            binding_bytes: 128 << 20,
            binding_alignment: 256,
            shared_bytes: 16_384,
            workgroup_size: 256,
            workgroup_count: 65_535,
            subgroup_size: 0,
            generic: false,
        }
    }
}

/// The buffers that calls use besides their tensors.
#[derive(Debug, Default)]
pub struct Scratch<'a> {
    workspace: Option<&'a Buffer<'a>>,
    status: Option<&'a Buffer<'a>>,
}

impl<'a> Scratch<'a> {
    /// None, which does for short rows.
    pub fn new() -> Self {
        Self::default()
    }

    /// [`Context::workspace_for`] gives its size.
    #[must_use]
    pub fn workspace(self, buffer: &'a mut Buffer) -> Self {
        Self { workspace: Some(buffer), ..self }
    }

    /// A call sets its first word if an index, an offset, a length or a count is bad. One that takes those
    /// needs this, or [`Context::check`] with `false`, since it cannot wait to raise an error.
    #[must_use]
    pub fn status(self, buffer: &'a mut Buffer) -> Self {
        Self { status: Some(buffer), ..self }
    }
}

#[derive(Debug)]
pub(super) struct Attachment(pub Device);

impl Attachment {
    /// # Safety
    /// The handles are null, or as [`Recorder::new`](super::Recorder::new) requires.
    pub unsafe fn new(
        api: Api,
        handles: Handles,
        stream_kind: StreamKind,
        limits: Option<Limits>,
    ) -> Result<Self> {
        let limits = limits.map(|limits| sys::Limits {
            size: size_of::<sys::Limits>(),
            binding_bytes: limits.binding_bytes,
            binding_alignment: limits.binding_alignment,
            shared_bytes: limits.shared_bytes,
            workgroup_size: limits.workgroup_size,
            workgroup_count: limits.workgroup_count,
            subgroup_size: limits.subgroup_size,
            generic: limits.generic.into(),
        });
        let attachment = sys::Attachment {
            size: size_of::<sys::Attachment>(),
            device_type: api as i32,
            stream_kind: stream_kind as i32,
            device: handles.device,
            instance: handles.instance,
            physical_device: handles.physical_device,
            loader: handles.loader,
            limits: limits.as_ref(),
            pipeline_cache: handles.pipeline_cache,
        };
        let mut device = Device::CPU;
        check(unsafe { sys::ts_attach(&attachment, &mut device) })?;
        Ok(Self(device))
    }

    /// # Safety
    /// `stream` is what this device records into, and nothing else uses it until this returns.
    pub unsafe fn record<T>(
        &self,
        stream: *mut c_void,
        scratch: Scratch,
        calls: impl FnOnce(&Context) -> Result<T>,
    ) -> Result<T> {
        let (memory, bytes) =
            scratch.workspace.map_or((null_mut(), 0), |buffer| (buffer.address, buffer.bytes));
        let status = scratch.status.map_or(null_mut(), |buffer| buffer.address);
        // SAFETY: the library never reads through these addresses, and refuses those of another device.
        let context = unsafe { Context::new().workspace(memory, bytes).status(status.cast()) };
        unsafe { context.recording(self.0, stream, calls) }
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        // SAFETY: no buffer is left, and a recorder's commands have finished by its contract.
        unsafe { sys::ts_detach(self.0) };
    }
}
