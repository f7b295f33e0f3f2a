//! Stable, fast sorting of tensors on CPU and GPU, with the same bits on every back end.
//!
//! The functions take slices and return vectors:
//!
//! ```
//! use tensorsort::SortOptions;
//!
//! let scores = [0.1_f32, 0.9, 0.4, 0.9];
//! assert_eq!(tensorsort::argsort::<u32, _>(&scores, SortOptions::new().descending(true))?, [1, 3, 2, 0]);
//! # Ok::<(), tensorsort::Error>(())
//! ```
//!
//! A [`Context`] has every operation, on [`View`]s of any shape, in host or device memory:
//!
//! ```
//! use tensorsort::{Context, SortOptions, View, ViewMut};
//!
//! let (matrix, mut sorted) = ([3, 1, 2, 0, 5, 4], [0; 6]);
//! let (x, out) = (View::new(&matrix, &[2, 3])?, ViewMut::new(&mut sorted, &[2, 3])?);
//! Context::new().sort(x, out, SortOptions::new().axis(0))?;
//! assert_eq!(sorted, [0, 1, 2, 3, 5, 4]);
//! # Ok::<(), tensorsort::Error>(())
//! ```

#![deny(missing_docs, unsafe_op_in_unsafe_fn)]

mod buffer;
mod context;
mod element;
mod error;
mod operations;
mod options;
mod serving;
mod settings;
pub mod shader;
mod slices;
mod statistics;
mod sys;
mod view;

#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct Manual;

pub use buffer::DeviceBuffer;
pub use context::Context;
pub use element::{Bf16, DType, Element, F8E4m3fn, F8E5m2, Index, F16};
pub use error::{Error, ErrorKind, Result};
pub use operations::{UniqueResults, Windows};
pub use options::{By, KeyOptions, Nan, ScanOp, ScanOptions, SearchOptions, Side, SortOptions, TopkOptions};
pub use serving::{
    GroupScore, LogprobResults, PenaltyOptions, PerRow, RoutingOptions, SamplingOptions, Score,
};
pub use settings::{backends, choose_device, describe_backend, num_threads, set_num_threads, version};
pub use slices::{argsort, sort, sort_pairs, sort_with_indices, topk};
pub use statistics::{QuantileMethod, QuantileOptions, RankOptions, Ties};
pub use view::{Device, View, ViewMut};
