//! Most of these are the C interface's own structs, which start with their size.

use std::mem::size_of;

use crate::sys::{self, UNSET};

/// Where NaNs go.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Nan {
    /// Above +inf: last ascending, first descending. This is the default.
    Largest,
    /// Last in both directions.
    Last,
    /// As `total_cmp`, which also puts -0.0 before +0.0.
    Total,
}

/// What elements are ordered by.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum By {
    /// The default.
    Value,
    /// Their magnitude. A signed type's lowest value is the greatest.
    Abs,
}

/// What a scan computes.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ScanOp {
    /// The default. Integers wrap around in the result's type.
    Sum,
    /// A NaN is carried forward.
    Min,
    /// A NaN is carried forward.
    Max,
}

/// Where a sought value goes among the elements that equal it.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Before them.
    Left,
    /// After them.
    Right,
}

/// Declares options whose fields have defaults, and setters of the same names.
macro_rules! options {
    ($(#[$doc:meta])* $name:ident {
        $($(#[$field_doc:meta])* $field:ident: $given:ty as $stored:ty = $default:expr, $convert:expr;)*
        $(@ $padding:ident)?
    }) => {
        $(#[$doc])*
        #[repr(C)]
        #[derive(Clone, Copy, Debug)]
        pub struct $name {
            size: usize,
            $($field: $stored,)*
            $($padding: i32,)?
        }

        impl $name {
            /// The defaults.
            pub const fn new() -> Self {
                Self { size: size_of::<Self>(), $($field: $default,)* $($padding: 0,)? }
            }
            $(
                $(#[$field_doc])*
                #[must_use]
                pub fn $field(self, $field: $given) -> Self {
                    Self { $field: $convert($field), ..self }
                }
            )*
        }

        impl Default for $name {
            fn default() -> Self {
                Self::new()
            }
        }
    };
}

pub(crate) use options;

/// The library takes `UNSET` for no axis, so as a number it becomes its neighbour, which is out of range too.
pub(crate) fn axis_number(axis: impl Into<Option<i32>>) -> i32 {
    axis.into().map_or(UNSET, |axis| axis.max(UNSET + 1))
}

fn bit_number(bit: u32) -> i32 {
    bit.try_into().unwrap_or(i32::MAX)
}

options! {
    /// For the sorts along an axis. Ties keep their input order, in both directions.
    SortOptions {
        /// By default the last, -1. `None` takes the whole tensor in C order.
        axis: impl Into<Option<i32>> as i32 = -1, axis_number;
        /// Whether the largest comes first.
        descending: bool as i32 = 0, i32::from;
        /// Where NaNs go.
        nan: Nan as Nan = Nan::Largest, Nan::from;
        /// For the three sorts along an axis, and for the k-th values.
        by: By as By = By::Value, By::from;
    }
}

options! {
    /// For [`Context::searchsorted`](crate::Context::searchsorted). A [`Side`] alone does as well.
    SearchOptions {
        /// By default the left.
        side: Side as Side = Side::Left, Side::from;
        /// That of the sort which made the array.
        descending: bool as i32 = 0, i32::from;
        /// The same.
        nan: Nan as Nan = Nan::Largest, Nan::from;
        @ reserved
    }
}

impl From<Side> for SearchOptions {
    fn from(side: Side) -> Self {
        Self::new().side(side)
    }
}

options! {
    /// For the sorts of a whole tensor.
    KeyOptions {
        /// The lowest bit of the ordered key that counts.
        begin_bit: u32 as i32 = 0, bit_number;
        /// The bit after the highest that counts. By default, the key's width.
        end_bit: u32 as i32 = UNSET, bit_number;
        /// Whether the largest comes first.
        descending: bool as i32 = 0, i32::from;
        /// Where NaNs go.
        nan: Nan as Nan = Nan::Largest, Nan::from;
    }
}

options! {
    /// For top-k.
    TopkOptions {
        /// By default the last, -1. `None` takes the whole tensor in C order.
        axis: impl Into<Option<i32>> as i32 = -1, axis_number;
        /// Whether to keep the largest, as by default, or else the smallest.
        largest: bool as i32 = 1, i32::from;
        /// Whether the results are in order, as by default, or else in index order.
        sorted: bool as i32 = 1, i32::from;
        /// Where NaNs go.
        nan: Nan as Nan = Nan::Largest, Nan::from;
        /// What the elements are ordered by.
        by: By as By = By::Value, By::from;
    }
}

options! {
    /// For a scan.
    ScanOptions {
        /// By default the last, -1. `None` takes the whole tensor in C order.
        axis: impl Into<Option<i32>> as i32 = -1, axis_number;
        /// What to compute.
        op: ScanOp as ScanOp = ScanOp::Sum, ScanOp::from;
        /// Whether each result leaves out its own element.
        exclusive: bool as i32 = 0, i32::from;
        @ reserved
    }
}

impl KeyOptions {
    pub(crate) fn with_count(self, count: Option<&sys::Tensor>) -> sys::WholeKeyOptions<'_> {
        let Self { begin_bit, end_bit, descending, nan, .. } = self;
        sys::WholeKeyOptions {
            size: size_of::<sys::WholeKeyOptions>(),
            begin_bit,
            end_bit,
            descending,
            nan,
            count,
        }
    }
}

impl TopkOptions {
    pub(crate) fn with_tensors<'a>(
        self,
        starts: Option<&'a sys::Tensor>,
        mask: Option<&'a sys::Tensor>,
    ) -> sys::WholeTopkOptions<'a> {
        let Self { axis, largest, sorted, nan, by, .. } = self;
        sys::WholeTopkOptions {
            size: size_of::<sys::WholeTopkOptions>(),
            axis,
            largest,
            sorted,
            nan,
            starts,
            mask,
            by,
            reserved: 0,
        }
    }
}
