//! Vulkan, WebGPU and Metal on the caller's own device. Each needs its Cargo feature.
//!
//! A [`Planner`] opens no driver. It lists the dispatches of a call, with their code, for a program to replay
//! through `wgpu` or any other binding. A [`Recorder`] takes the API's raw handles, and adds the commands itself.
//!
//! ```no_run
//! use tensorsort::shader::{Api, Limits, Planner, Scratch};
//! use tensorsort::{Context, DType, SortOptions};
//!
//! let planner = Planner::new(Api::WebGpu, Limits::default())?;
//! let (keys, mut order) = (planner.buffer(0, 400_000)?, planner.buffer(1, 400_000)?);
//! let mut argsort = |context: &Context| {
//!     let (x, out) = (keys.view(DType::F32, &[100_000])?, order.view_mut(DType::U32, &[100_000])?);
//!     context.argsort(x, out, SortOptions::new())
//! };
//! let mut workspace = planner.buffer(2, Context::new().workspace_for(&mut argsort)?)?;
//! for dispatch in planner.plan(Scratch::new().workspace(&mut workspace), argsort)? {
//!     println!("{} workgroups of {}", dispatch.workgroups, dispatch.kernel.name);
//! }
//! # Ok::<(), tensorsort::Error>(())
//! ```

mod attachment;
mod buffer;
mod planner;
mod recorder;
mod sys;

pub use attachment::{Api, Limits, Scratch};
pub use buffer::Buffer;
pub use planner::{kernels, Binding, Code, Dispatch, Kernel, Launch, Planner};
pub use recorder::{Handles, Recorder, StreamKind};
