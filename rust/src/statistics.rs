//! Quantiles, ranks and membership. Each `unsafe` call rests on the same facts: views describe memory that they
//! borrow, and the library checks all the rest.

use std::mem::size_of;

use crate::options::{axis_number, options};
use crate::sys::{self, UNSET};
use crate::{Context, Nan, Result, SortOptions, View, ViewMut};

/// NumPy's methods for a quantile that lies between two elements.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum QuantileMethod {
    /// Interpolates between the two. This is the default.
    Linear,
    /// The lower one.
    Lower,
    /// The higher one.
    Higher,
    /// The nearer one; of two as near, that of even rank.
    Nearest,
    /// Their mean.
    Midpoint,
    /// The first element that has at least this share of the row up to it.
    InvertedCdf,
}

/// What equal elements get from [`Context::rank`].
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ties {
    /// The mean of their places. This is the default.
    Average,
    /// The least of them.
    Min,
    /// The greatest of them.
    Max,
    /// One more than the elements before them have.
    Dense,
    /// Each its own place.
    Ordinal,
}

/// A bit for each axis. One that is not negative, or is too far from the end, sets all, which the library refuses.
fn axis_bits(axes: &[i32]) -> u64 {
    axes.iter()
        .fold(0, |bits, &axis| bits | if (-64..0).contains(&axis) { 1 << (-1 - axis) } else { u64::MAX })
}

options! {
    /// For quantiles and medians.
    QuantileOptions {
        /// By default `None`, which takes the whole tensor.
        axis: impl Into<Option<i32>> as i32 = UNSET, axis_number;
        /// What a quantile between two elements is.
        method: QuantileMethod as QuantileMethod = QuantileMethod::Linear, QuantileMethod::from;
        /// Whether to leave NaNs out. Otherwise a row with one gives NaN.
        omit_nans: bool as i32 = 0, i32::from;
        /// Whether the reduced axes stay in the result, with a size of 1.
        keepdims: bool as i32 = 0, i32::from;
        /// Several axes in place of `axis`, counted from the end: -1 is the last.
        axes: &[i32] as u64 = 0, axis_bits;
    }
}

options! {
    /// For [`Context::rank`].
    RankOptions {
        /// By default the last, -1. `None` takes the whole tensor in C order.
        axis: impl Into<Option<i32>> as i32 = -1, axis_number;
        /// What equal elements get.
        method: Ties as Ties = Ties::Average, Ties::from;
        /// Whether the largest has rank 1.
        descending: bool as i32 = 0, i32::from;
        /// Where NaNs go.
        nan: Nan as Nan = Nan::Largest, Nan::from;
    }
}

impl Context {
    /// Gives quantile `q`, from 0 to 1. `out` has the axes that are not reduced, and any float type; or, for a
    /// method that picks an element, the type of `x`.
    pub fn quantile<'a>(
        &self,
        x: impl Into<View<'a>>,
        q: f64,
        out: impl Into<ViewMut<'a>>,
        options: QuantileOptions,
    ) -> Result<()> {
        let (x, out) = (x.into().0, out.into().0);
        self.run(x.device, |context| unsafe {
            sys::ts_quantile(&x.tensor(), q, &out.tensor(), &options, context)
        })
    }

    /// The same for each of `q`, which holds `f32` or `f64`, and whose axes come first in `out`.
    pub fn quantiles<'a>(
        &self,
        x: impl Into<View<'a>>,
        q: impl Into<View<'a>>,
        out: impl Into<ViewMut<'a>>,
        options: QuantileOptions,
    ) -> Result<()> {
        let (x, q, out) = (x.into().0, q.into().0, out.into().0);
        self.run(x.device, |context| unsafe {
            sys::ts_quantiles(&x.tensor(), &q.tensor(), &out.tensor(), &options, context)
        })
    }

    /// Gives quantile 0.5.
    pub fn median<'a>(
        &self,
        x: impl Into<View<'a>>,
        out: impl Into<ViewMut<'a>>,
        options: QuantileOptions,
    ) -> Result<()> {
        self.quantile(x, 0.5, out, options)
    }

    /// As [`Context::kthvalue`], for each of the integers in `k`. They take the place of the axis in the results.
    pub fn kthvalues<'a>(
        &self,
        x: impl Into<View<'a>>,
        k: impl Into<View<'a>>,
        values: impl Into<ViewMut<'a>>,
        indices: impl Into<ViewMut<'a>>,
        options: SortOptions,
    ) -> Result<()> {
        let (x, k, values, indices) = (x.into().0, k.into().0, values.into().0, indices.into().0);
        self.run(x.device, |context| unsafe {
            sys::ts_kthvalues(
                &x.tensor(),
                &k.tensor(),
                &values.tensor(),
                &indices.tensor(),
                &options,
                context,
            )
        })
    }

    /// Gives each element's place in its row's order, from 1: `f64` or `f32` for averages, and else `i64` or `i32`.
    pub fn rank<'a>(
        &self,
        x: impl Into<View<'a>>,
        out: impl Into<ViewMut<'a>>,
        options: RankOptions,
    ) -> Result<()> {
        let (x, out) = (x.into().0, out.into().0);
        self.run(x.device, |context| unsafe { sys::ts_rank(&x.tensor(), &out.tensor(), &options, context) })
    }

    /// Gives a `bool` for each element: whether it equals one of `values`, which may have any shape and key type.
    pub fn isin<'a>(
        &self,
        x: impl Into<View<'a>>,
        values: impl Into<View<'a>>,
        out: impl Into<ViewMut<'a>>,
    ) -> Result<()> {
        let (x, values, out) = (x.into().0, values.into().0, out.into().0);
        self.run(x.device, |context| unsafe {
            sys::ts_isin(&x.tensor(), &values.tensor(), &out.tensor(), context)
        })
    }

    /// As [`Context::unique`], for the slices along an axis, in lexicographic order. `index` gets where each first
    /// is, from which [`Context::take_along_axis`] gives the slices.
    pub fn unique_slices<'a>(
        &self,
        x: impl Into<View<'a>>,
        axis: i32,
        index: impl Into<ViewMut<'a>>,
        inverse: Option<ViewMut>,
        counts: Option<ViewMut>,
    ) -> Result<usize> {
        let (x, index) = (x.into().0, index.into().0);
        let [inverse, counts] = [&inverse, &counts].map(|view| view.as_ref().map(|view| view.0.tensor()));
        let mut count = 0;
        self.run(x.device, |context| unsafe {
            sys::ts_unique_slices(
                &x.tensor(),
                axis_number(axis),
                &index.tensor(),
                inverse.as_ref(),
                counts.as_ref(),
                &mut count,
                context,
            )
        })?;
        Ok(count as usize)
    }
}
