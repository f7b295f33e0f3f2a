use std::ffi::c_void;
use std::os::raw::c_char;
use std::ptr::{null, null_mut};
use std::{slice, str};

use super::attachment::Attachment;
use super::{sys, Api, Buffer, Handles, Limits, Scratch, StreamKind};
use crate::error::check;
use crate::settings::lasting;
use crate::{Context, Result};

/// A kernel's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// SPIR-V 1.3, with the entry point `main`.
    SpirV(&'static [u32]),
    /// With the entry point `run`.
    Wgsl(&'static str),
    /// With the entry point `run`. Compile it with fast math off, and make the function with constant values.
    Msl(&'static str),
}

/// A compute shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// Unique within one API and one version of the library, so it can key a cache of shader modules.
    pub name: &'static str,
    /// Its bindings are writable storage buffers at 0 to 4 of group 0, and [`Dispatch::constants`].
    pub code: Code,
}

impl Kernel {
    /// # Safety
    /// The arguments come from the library, whose code lasts as long as the process and is aligned to 4 bytes.
    unsafe fn new(api: Api, name: *const c_char, code: *const u8, bytes: usize) -> Self {
        let text =
            || str::from_utf8(unsafe { slice::from_raw_parts(code, bytes) }).expect("shaders are ASCII");
        let code = match api {
            Api::Vulkan => Code::SpirV(unsafe { slice::from_raw_parts(code.cast(), bytes / 4) }),
            Api::WebGpu => Code::Wgsl(text()),
            Api::Metal => Code::Msl(text()),
        };
        Self { name: unsafe { lasting(name) }, code }
    }
}

/// Every kernel that a plan may hold, for compiling them ahead of time.
pub fn kernels(api: Api) -> Result<Vec<Kernel>> {
    let mut all = Vec::new();
    loop {
        let (mut name, mut code, mut bytes) = (null(), null(), 0);
        check(unsafe { sys::ts_kernel(api as i32, all.len(), &mut name, &mut code, &mut bytes) })?;
        if name.is_null() {
            return Ok(all);
        }
        all.push(unsafe { Kernel::new(api, name, code, bytes) });
    }
}

/// A range of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binding {
    /// The number that [`Planner::buffer`] was given.
    pub buffer: u32,
    /// Where the range starts, in bytes.
    pub offset: u64,
    /// The range's length.
    pub bytes: u64,
}

/// How a dispatch gets its number of workgroups. A sort with a count needs an indirect buffer of the caller's: one
/// of [`Launch::INDIRECT_BYTES`], for storage and for indirect dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launch {
    /// From [`Dispatch::workgroups`].
    Direct,
    /// The same, with all of the indirect buffer at [`Launch::INDIRECT_BINDING`].
    Sizing,
    /// From three words of the indirect buffer.
    Indirect {
        /// In bytes.
        offset: u32,
    },
}

impl Launch {
    /// The size of the indirect buffer.
    pub const INDIRECT_BYTES: u64 = 2048;
    /// Where a sizing dispatch writes it.
    pub const INDIRECT_BINDING: usize = 2;
}

/// One step of a plan. It must see the writes of those before it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dispatch {
    /// What runs.
    pub kernel: Kernel,
    /// The threads of each workgroup, along x.
    pub workgroup_size: u32,
    /// The number of workgroups, along x; for an indirect dispatch, the most that it may get.
    pub workgroups: u32,
    /// Whether it is direct.
    pub launch: Launch,
    /// Push constants in SPIR-V; otherwise a uniform buffer at binding 5.
    pub constants: [u32; 32],
    /// Values for the code's constants with ids 0 and 1. They make a faster pipeline, and may be ignored.
    pub specialization: [u32; 2],
    /// The kernel never touches one that is `None`: bind any memory that overlaps none of the other four.
    pub bindings: [Option<Binding>; 5],
}

/// Makes plans for a device with given limits.
#[derive(Debug)]
pub struct Planner {
    api: Api,
    attachment: Attachment,
}

struct Plan(*mut c_void);

impl Drop for Plan {
    fn drop(&mut self) {
        unsafe { sys::ts_plan_destroy(self.0) };
    }
}

impl Planner {
    /// It opens no driver, so any API can be planned for on any system.
    pub fn new(api: Api, limits: Limits) -> Result<Self> {
        // SAFETY: there are no handles.
        let attachment =
            unsafe { Attachment::new(api, Handles::device(null_mut()), StreamKind::Commands, Some(limits)) }?;
        Ok(Self { api, attachment })
    }

    /// Names one of the caller's buffers by a number of the caller's choice. Shaders work on 32-bit words, so
    /// the buffer must have `bytes` rounded up to a positive multiple of 4.
    pub fn buffer(&self, number: u32, bytes: usize) -> Result<Buffer<'_>> {
        // The library keeps null for an unused binding.
        let handle = number as usize + 1;
        // SAFETY: without a device, the handle only comes back in plans.
        unsafe {
            Buffer::import(&self.attachment, handle as *mut c_void, bytes.max(1).saturating_add(3) & !3)
        }
    }

    /// Returns the dispatches of `calls`, whose tensors lie in this planner's buffers.
    pub fn plan(
        &self,
        scratch: Scratch,
        calls: impl FnOnce(&Context) -> Result<()>,
    ) -> Result<Vec<Dispatch>> {
        let mut plan = Plan(null_mut());
        check(unsafe { sys::ts_plan_create(&mut plan.0) })?;
        // SAFETY: a device without handles records into a plan, and this one is not shared.
        unsafe { self.attachment.record(plan.0, scratch, calls) }?;
        let listed = (0..).map_while(|index| unsafe { sys::ts_plan_dispatch(plan.0, index).as_ref() });
        let dispatches = listed.map(|dispatch| Dispatch {
            kernel: unsafe { Kernel::new(self.api, dispatch.kernel, dispatch.code, dispatch.code_bytes) },
            workgroup_size: dispatch.workgroup_size,
            workgroups: dispatch.workgroups,
            launch: match dispatch.kind {
                0 => Launch::Direct,
                1 => Launch::Sizing,
                _ => Launch::Indirect { offset: dispatch.indirect_offset },
            },
            constants: dispatch.constants,
            specialization: dispatch.specialization,
            bindings: dispatch.bindings.map(|sys::Binding { buffer, offset, bytes }| {
                Some(Binding { buffer: buffer.checked_sub(1)? as u32, offset, bytes })
            }),
        });
        Ok(dispatches.collect())
    }
}
