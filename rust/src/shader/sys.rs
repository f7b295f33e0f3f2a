//! What `shader.h` declares.

use std::ffi::c_void;
use std::os::raw::c_char;

use crate::sys::Status;
use crate::Device;

#[repr(C)]
pub struct Limits {
    pub size: usize,
    pub binding_bytes: u64,
    pub binding_alignment: u32,
    pub shared_bytes: u32,
    pub workgroup_size: u32,
    pub workgroup_count: u32,
    pub subgroup_size: u32,
    pub generic: u32,
}

#[repr(C)]
pub struct Attachment<'a> {
    pub size: usize,
    pub device_type: i32,
    pub stream_kind: i32,
    pub device: *mut c_void,
    pub instance: *mut c_void,
    pub physical_device: *mut c_void,
    pub loader: *const c_void,
    pub limits: Option<&'a Limits>,
    pub pipeline_cache: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Binding {
    pub buffer: usize,
    pub offset: u64,
    pub bytes: u64,
}

#[repr(C)]
pub struct Dispatch {
    pub kernel: *const c_char,
    pub code: *const u8,
    pub code_bytes: usize,
    pub workgroup_size: u32,
    pub workgroups: u32,
    pub constants: [u32; 32],
    pub specialization: [u32; 2],
    pub bindings: [Binding; 5],
    pub kind: u32,
    pub indirect_offset: u32,
}

extern "C" {
    pub fn ts_attach(attachment: &Attachment, device: &mut Device) -> Status;
    pub fn ts_detach(device: Device) -> Status;
    pub fn ts_import_buffer(
        device: Device,
        buffer: *mut c_void,
        bytes: usize,
        address: &mut *mut c_void,
    ) -> Status;
    pub fn ts_plan_create(plan: &mut *mut c_void) -> Status;
    pub fn ts_plan_destroy(plan: *mut c_void);
    pub fn ts_plan_dispatch(plan: *const c_void, index: usize) -> *const Dispatch;
    pub fn ts_kernel(
        device_type: i32,
        index: usize,
        name: &mut *const c_char,
        code: &mut *const u8,
        code_bytes: &mut usize,
    ) -> Status;
}
