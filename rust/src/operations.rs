//! The operations. Each `unsafe` call rests on the same facts: views describe memory that they borrow, and the
//! library checks all the rest.

use crate::error::narrowed;
use crate::options::axis_number;
use crate::{
    sys, Context, KeyOptions, Result, ScanOptions, SearchOptions, SortOptions, TopkOptions, View, ViewMut,
};

/// The results of [`Context::unique`] that may be left out.
#[derive(Debug, Default)]
pub struct UniqueResults<'a> {
    /// Where each value first is in the flattened input.
    pub index: Option<ViewMut<'a>>,
    /// For each element, the number of its value. It has the input's shape.
    pub inverse: Option<ViewMut<'a>>,
    /// How often each value is there.
    pub counts: Option<ViewMut<'a>>,
}

/// The part of each row that takes part in a top-k. The first two hold one integer for each row.
#[derive(Clone, Debug, Default)]
pub struct Windows<'a> {
    /// The first column. Indices still count from column 0.
    pub starts: Option<View<'a>>,
    /// How many elements. Slots left over get the value that sorts last, and an index of all ones.
    pub lengths: Option<View<'a>>,
    /// Bools that broadcast against the input. False elements take no part.
    pub mask: Option<View<'a>>,
}

impl Context {
    /// Sorts along an axis. `values` has the type and shape of `x`.
    pub fn sort<'a>(
        &self,
        x: impl Into<View<'a>>,
        values: impl Into<ViewMut<'a>>,
        options: SortOptions,
    ) -> Result<()> {
        let (x, values) = (x.into().0, values.into().0);
        self.run(x.device, |context| unsafe {
            sys::ts_sort(&x.tensor(), &values.tensor(), &options, context)
        })
    }

    /// Sorts `x` itself.
    pub fn sort_in_place<'a>(&self, x: impl Into<ViewMut<'a>>, options: SortOptions) -> Result<()> {
        let x = x.into().0;
        self.run(x.device, |context| unsafe { sys::ts_sort(&x.tensor(), &x.tensor(), &options, context) })
    }

    /// Gives the indices that sort along an axis: `i64`, `i32` or `u32`, in the shape of `x`.
    pub fn argsort<'a>(
        &self,
        x: impl Into<View<'a>>,
        indices: impl Into<ViewMut<'a>>,
        options: SortOptions,
    ) -> Result<()> {
        let (x, indices) = (x.into().0, indices.into().0);
        self.run(x.device, |context| unsafe {
            sys::ts_argsort(&x.tensor(), &indices.tensor(), &options, context)
        })
    }

    /// Gives both, from one pass.
    pub fn sort_with_indices<'a>(
        &self,
        x: impl Into<View<'a>>,
        values: impl Into<ViewMut<'a>>,
        indices: impl Into<ViewMut<'a>>,
        options: SortOptions,
    ) -> Result<()> {
        let (x, values, indices) = (x.into().0, values.into().0, indices.into().0);
        self.run(x.device, |context| unsafe {
            sys::ts_sort_with_indices(&x.tensor(), &values.tensor(), &indices.tensor(), &options, context)
        })
    }

    /// Gathers along an axis. The others broadcast, and negative indices count from the end.
    pub fn take_along_axis<'a>(
        &self,
        x: impl Into<View<'a>>,
        indices: impl Into<View<'a>>,
        out: impl Into<ViewMut<'a>>,
        axis: impl Into<Option<i32>>,
    ) -> Result<()> {
        let (x, indices, out) = (x.into().0, indices.into().0, out.into().0);
        self.run(x.device, |context| unsafe {
            sys::ts_take_along_axis(&x.tensor(), &indices.tensor(), &out.tensor(), axis_number(axis), context)
        })
    }

    /// Sorts a whole tensor in C order, as one sequence.
    pub fn sort_keys<'a>(
        &self,
        keys: impl Into<View<'a>>,
        out: impl Into<ViewMut<'a>>,
        options: KeyOptions,
    ) -> Result<()> {
        self.sort_leading(keys.into(), None, out.into(), options)
    }

    /// The same, of only the first `count` keys. That is one integer on their device, which the host need not
    /// know. The rest of `out` is unspecified.
    pub fn sort_keys_with_count<'a>(
        &self,
        keys: impl Into<View<'a>>,
        count: impl Into<View<'a>>,
        out: impl Into<ViewMut<'a>>,
        options: KeyOptions,
    ) -> Result<()> {
        self.sort_leading(keys.into(), Some(count.into()), out.into(), options)
    }

    fn sort_leading(&self, keys: View, count: Option<View>, out: ViewMut, options: KeyOptions) -> Result<()> {
        let count = count.as_ref().map(|view| view.0.tensor());
        self.run(keys.0.device, |context| unsafe {
            sys::ts_sort_keys(&keys.0.tensor(), &out.0.tensor(), &options.with_count(count.as_ref()), context)
        })
    }

    /// Sorts a whole tensor in C order, and moves a value with each key.
    pub fn sort_pairs<'a>(
        &self,
        keys: impl Into<View<'a>>,
        values: impl Into<View<'a>>,
        keys_out: impl Into<ViewMut<'a>>,
        values_out: impl Into<ViewMut<'a>>,
        options: KeyOptions,
    ) -> Result<()> {
        let (keys, values, keys_out, values_out) =
            (keys.into().0, values.into().0, keys_out.into().0, values_out.into().0);
        self.run(keys.device, |context| unsafe {
            sys::ts_sort_pairs(
                &keys.tensor(),
                &values.tensor(),
                &keys_out.tensor(),
                &values_out.tensor(),
                &options.with_count(None),
                context,
            )
        })
    }

    /// The same, in their own memory.
    pub fn sort_pairs_in_place<'a>(
        &self,
        keys: impl Into<ViewMut<'a>>,
        values: impl Into<ViewMut<'a>>,
        options: KeyOptions,
    ) -> Result<()> {
        self.sort_leading_pairs(keys.into(), values.into(), None, options)
    }

    /// The same, of only the first `count` pairs. The others stay as they are.
    pub fn sort_pairs_in_place_with_count<'a>(
        &self,
        keys: impl Into<ViewMut<'a>>,
        values: impl Into<ViewMut<'a>>,
        count: impl Into<View<'a>>,
        options: KeyOptions,
    ) -> Result<()> {
        self.sort_leading_pairs(keys.into(), values.into(), Some(count.into()), options)
    }

    fn sort_leading_pairs(
        &self,
        keys: ViewMut,
        values: ViewMut,
        count: Option<View>,
        options: KeyOptions,
    ) -> Result<()> {
        let (keys, values, count) = (keys.0, values.0, count.as_ref().map(|view| view.0.tensor()));
        self.run(keys.device, |context| unsafe {
            sys::ts_sort_pairs(
                &keys.tensor(),
                &values.tensor(),
                &keys.tensor(),
                &values.tensor(),
                &options.with_count(count.as_ref()),
                context,
            )
        })
    }

    /// Sorts each `x[offsets[i]..offsets[i + 1]]`. The indices count from the start of `x`.
    pub fn segmented_sort<'a>(
        &self,
        x: impl Into<View<'a>>,
        offsets: impl Into<View<'a>>,
        values: impl Into<ViewMut<'a>>,
        indices: impl Into<ViewMut<'a>>,
        options: SortOptions,
    ) -> Result<()> {
        let (x, offsets, values, indices) = (x.into().0, offsets.into().0, values.into().0, indices.into().0);
        self.run(x.device, |context| unsafe {
            sys::ts_segmented_sort(
                &x.tensor(),
                &offsets.tensor(),
                &values.tensor(),
                &indices.tensor(),
                &options,
                context,
            )
        })
    }

    /// Gives the first `k` of the stable sort. The results have the shape of `x`, with `k` on the axis.
    pub fn topk<'a>(
        &self,
        x: impl Into<View<'a>>,
        k: usize,
        values: impl Into<ViewMut<'a>>,
        indices: impl Into<ViewMut<'a>>,
        options: TopkOptions,
    ) -> Result<()> {
        self.topk_within(x, k, Windows::default(), Some(values.into()), indices, options)
    }

    /// The same, of the first `lengths` elements of each row. Slots left over get the value that sorts
    /// last, and an index of all ones.
    pub fn topk_with_lengths<'a>(
        &self,
        x: impl Into<View<'a>>,
        k: usize,
        lengths: impl Into<View<'a>>,
        values: impl Into<ViewMut<'a>>,
        indices: impl Into<ViewMut<'a>>,
        options: TopkOptions,
    ) -> Result<()> {
        let windows = Windows { lengths: Some(lengths.into()), ..Windows::default() };
        self.topk_within(x, k, windows, Some(values.into()), indices, options)
    }

    /// The same, of any part of each row. Without `values`, it gives only the indices.
    pub fn topk_within<'a>(
        &self,
        x: impl Into<View<'a>>,
        k: usize,
        windows: Windows,
        values: Option<ViewMut>,
        indices: impl Into<ViewMut<'a>>,
        options: TopkOptions,
    ) -> Result<()> {
        let (x, indices, k) = (x.into().0, indices.into().0, narrowed("k", k)?);
        let [starts, lengths, mask] = [&windows.starts, &windows.lengths, &windows.mask]
            .map(|view| view.as_ref().map(|view| view.0.tensor()));
        let values = values.as_ref().map(|view| view.0.tensor());
        let options = options.with_tensors(starts.as_ref(), mask.as_ref());
        self.run(x.device, |context| unsafe {
            sys::ts_topk(
                &x.tensor(),
                k,
                lengths.as_ref(),
                values.as_ref(),
                &indices.tensor(),
                &options,
                context,
            )
        })
    }

    /// Gives element `k`, from 1, of the stable sort. The results have the other axes.
    pub fn kthvalue<'a>(
        &self,
        x: impl Into<View<'a>>,
        k: usize,
        values: impl Into<ViewMut<'a>>,
        indices: impl Into<ViewMut<'a>>,
        options: SortOptions,
    ) -> Result<()> {
        let (x, values, indices) = (x.into().0, values.into().0, indices.into().0);
        let k = narrowed("k", k)?;
        self.run(x.device, |context| unsafe {
            sys::ts_kthvalue(&x.tensor(), k, &values.tensor(), &indices.tensor(), &options, context)
        })
    }

    /// Finds where each value would go in the last axis of `sorted`. Different types are compared exactly.
    pub fn searchsorted<'a>(
        &self,
        sorted: impl Into<View<'a>>,
        values: impl Into<View<'a>>,
        out: impl Into<ViewMut<'a>>,
        options: impl Into<SearchOptions>,
    ) -> Result<()> {
        let (sorted, values, out) = (sorted.into().0, values.into().0, out.into().0);
        let options = options.into();
        self.run(sorted.device, |context| unsafe {
            sys::ts_searchsorted(&sorted.tensor(), &values.tensor(), &out.tensor(), &options, context)
        })
    }

    /// Gives the distinct elements, ascending, and returns their number. The results need room for them all.
    /// It waits for the device.
    pub fn unique<'a>(
        &self,
        x: impl Into<View<'a>>,
        values: impl Into<ViewMut<'a>>,
        more: UniqueResults,
    ) -> Result<usize> {
        let (x, values) = (x.into().0, values.into().0);
        let [index, inverse, counts] =
            [&more.index, &more.inverse, &more.counts].map(|view| view.as_ref().map(|view| view.0.tensor()));
        let mut count = 0;
        self.run(x.device, |context| unsafe {
            let (index, inverse, counts) = (index.as_ref(), inverse.as_ref(), counts.as_ref());
            sys::ts_unique(&x.tensor(), &values.tensor(), index, inverse, counts, &mut count, context)
        })?;
        Ok(count as usize)
    }

    /// Gives the stable order by several tensors of one shape. The last one leads.
    pub fn lexsort<'a>(
        &self,
        keys: &[View],
        indices: impl Into<ViewMut<'a>>,
        options: SortOptions,
    ) -> Result<()> {
        self.lexsort_mixed(keys, 0, indices, options)
    }

    /// The same, where key `i` goes against the options' direction if bit `i` of `reversed` is set.
    pub fn lexsort_mixed<'a>(
        &self,
        keys: &[View],
        reversed: u64,
        indices: impl Into<ViewMut<'a>>,
        options: SortOptions,
    ) -> Result<()> {
        let tensors: Vec<_> = keys.iter().map(|key| key.0.tensor()).collect();
        let (count, indices) = (narrowed("the number of keys", keys.len())?, indices.into().0);
        self.run(indices.device, |context| unsafe {
            sys::ts_lexsort_mixed(tensors.as_ptr(), count, reversed, &indices.tensor(), &options, context)
        })
    }

    /// The positions that hold id `g` become `order[offsets[g]..offsets[g + 1]]`, in input order.
    pub fn group_by<'a>(
        &self,
        ids: impl Into<View<'a>>,
        num_groups: usize,
        order: impl Into<ViewMut<'a>>,
        offsets: impl Into<ViewMut<'a>>,
    ) -> Result<()> {
        let (ids, order, offsets) = (ids.into().0, order.into().0, offsets.into().0);
        let num_groups = narrowed("num_groups", num_groups)?;
        self.run(ids.device, |context| unsafe {
            sys::ts_group_by(&ids.tensor(), num_groups, &order.tensor(), &offsets.tensor(), context)
        })
    }

    /// The same, where each group starts at a multiple of `pad_to`. For n ids, `order` has
    /// `n + min(n, num_groups) * (pad_to - 1)` slots, and the unused ones hold n. `inverse` gets each id's slot.
    pub fn group_by_padded<'a>(
        &self,
        ids: impl Into<View<'a>>,
        num_groups: usize,
        pad_to: usize,
        order: impl Into<ViewMut<'a>>,
        offsets: impl Into<ViewMut<'a>>,
        inverse: Option<ViewMut>,
    ) -> Result<()> {
        let (ids, order, offsets) = (ids.into().0, order.into().0, offsets.into().0);
        let (num_groups, pad_to) = (narrowed("num_groups", num_groups)?, narrowed("pad_to", pad_to)?);
        let inverse = inverse.as_ref().map(|view| view.0.tensor());
        self.run(ids.device, |context| unsafe {
            sys::ts_group_by_padded(
                &ids.tensor(),
                num_groups,
                pad_to,
                &order.tensor(),
                &offsets.tensor(),
                inverse.as_ref(),
                context,
            )
        })
    }

    /// Gives running sums, minima or maxima along an axis, in the type of `out`.
    pub fn scan<'a>(
        &self,
        x: impl Into<View<'a>>,
        out: impl Into<ViewMut<'a>>,
        options: ScanOptions,
    ) -> Result<()> {
        let (x, out) = (x.into().0, out.into().0);
        self.run(x.device, |context| unsafe { sys::ts_scan(&x.tensor(), &out.tensor(), &options, context) })
    }

    /// Gives a vector's square matrix, or a matrix's diagonal. `k` > 0 is above the main one.
    pub fn diag<'a>(&self, x: impl Into<View<'a>>, out: impl Into<ViewMut<'a>>, k: i64) -> Result<()> {
        let (x, out) = (x.into().0, out.into().0);
        self.run(x.device, |context| unsafe { sys::ts_diag(&x.tensor(), &out.tensor(), k, context) })
    }

    /// Turns `x[.., n]` into `out[.., n + |k|, n + |k|]`.
    pub fn diag_embed<'a>(&self, x: impl Into<View<'a>>, out: impl Into<ViewMut<'a>>, k: i64) -> Result<()> {
        let (x, out) = (x.into().0, out.into().0);
        self.run(x.device, |context| unsafe { sys::ts_diag_embed(&x.tensor(), &out.tensor(), k, context) })
    }

    /// Drops two axes, and adds their diagonal as the last.
    pub fn diagonal<'a>(
        &self,
        x: impl Into<View<'a>>,
        out: impl Into<ViewMut<'a>>,
        k: i64,
        axes: (i32, i32),
    ) -> Result<()> {
        let (x, out) = (x.into().0, out.into().0);
        self.run(x.device, |context| unsafe {
            sys::ts_diagonal(&x.tensor(), &out.tensor(), k, axes.0, axes.1, context)
        })
    }
}
