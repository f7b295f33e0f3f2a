use std::ffi::c_void;
use std::ptr::{null, null_mut};

use super::attachment::Attachment;
use super::{Api, Buffer, Limits, Scratch};
use crate::{Context, Error, Result};

/// A device's raw handles.
#[derive(Clone, Copy, Debug)]
pub struct Handles {
    /// A `VkDevice`, `WGPUDevice` or `id<MTLDevice>`.
    pub device: *mut c_void,
    /// Vulkan only: the `VkInstance`, of version 1.1 or later.
    pub instance: *mut c_void,
    /// Vulkan only.
    pub physical_device: *mut c_void,
    /// The caller's `vkGetInstanceProcAddr` or `wgpuGetProcAddress`; null to find one.
    pub loader: *const c_void,
    /// Vulkan only: 0, or a `VkPipelineCache` that outlives the recorder.
    pub pipeline_cache: u64,
}

impl Handles {
    /// With the others null.
    pub fn device(device: *mut c_void) -> Self {
        Self { device, instance: null_mut(), physical_device: null_mut(), loader: null(), pipeline_cache: 0 }
    }
}

/// What [`Recorder::record`] is given. On Vulkan, both are a `VkCommandBuffer`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamKind {
    /// A `WGPUCommandEncoder` or an `id<MTLCommandBuffer>`, with nothing open. Metal's buffers must be tracked.
    Commands = 0,
    /// An open `WGPUComputePassEncoder` or `id<MTLComputeCommandEncoder>`, which stays open. A call replaces its
    /// pipeline and its bindings.
    ComputePass = 1,
}

/// Records operations into the commands of the caller's device, and keeps their pipelines.
#[derive(Debug)]
pub struct Recorder(Attachment);

impl Recorder {
    /// `limits` lowers the device's own.
    ///
    /// # Safety
    /// The handles must be those of a live device of `api`, which outlives the recorder.
    pub unsafe fn new(
        api: Api,
        handles: Handles,
        stream_kind: StreamKind,
        limits: Option<Limits>,
    ) -> Result<Self> {
        if handles.device.is_null() {
            return Err(Error::value("device is null; a Planner needs none".to_owned()));
        }
        unsafe { Attachment::new(api, handles, stream_kind, limits) }.map(Self)
    }

    /// Takes a `VkBuffer`, `WGPUBuffer` or `id<MTLBuffer>`, which stays the caller's.
    ///
    /// # Safety
    /// It must be a storage buffer of this device with that many bytes, and outlive the result.
    pub unsafe fn buffer(&self, handle: *mut c_void, bytes: usize) -> Result<Buffer<'_>> {
        unsafe { Buffer::import(&self.0, handle, bytes) }
    }

    /// Adds the commands of `calls`, whose tensors lie in this recorder's buffers. It never submits or waits.
    ///
    /// # Safety
    /// `stream` must be this device's, of the kind that `new` was told, and used by nothing else meanwhile. The
    /// recorder and its buffers must not be dropped until the commands have finished.
    pub unsafe fn record<T>(
        &self,
        stream: *mut c_void,
        scratch: Scratch,
        calls: impl FnOnce(&Context) -> Result<T>,
    ) -> Result<T> {
        unsafe { self.0.record(stream, scratch, calls) }
    }
}
