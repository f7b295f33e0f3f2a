//! The usual operations on one slice, on the CPU.

use crate::{Context, Element, Index, KeyOptions, Result, SortOptions, TopkOptions};

/// Sorts a slice.
pub fn sort<T: Element>(x: &mut [T], options: SortOptions) -> Result<()> {
    Context::new().sort_in_place(x, options)
}

/// Returns the indices that sort a slice.
pub fn argsort<I: Index, T: Element>(x: &[T], options: SortOptions) -> Result<Vec<I>> {
    let mut indices = vec![I::default(); x.len()];
    Context::new().argsort(x, &mut indices, options)?;
    Ok(indices)
}

/// Returns the sorted values, and where each one was.
pub fn sort_with_indices<I: Index, T: Element>(x: &[T], options: SortOptions) -> Result<(Vec<T>, Vec<I>)> {
    let (mut values, mut indices) = (vec![T::default(); x.len()], vec![I::default(); x.len()]);
    Context::new().sort_with_indices(x, &mut values, &mut indices, options)?;
    Ok((values, indices))
}

/// Sorts the keys, and moves each value with its key.
pub fn sort_pairs<K: Element, V: Element>(
    keys: &mut [K],
    values: &mut [V],
    options: KeyOptions,
) -> Result<()> {
    Context::new().sort_pairs_in_place(keys, values, options)
}

/// Returns the `k` largest values, or the smallest, and where each one was.
pub fn topk<I: Index, T: Element>(x: &[T], k: usize, options: TopkOptions) -> Result<(Vec<T>, Vec<I>)> {
    // A k out of range is for the library to name.
    let room = k.min(x.len());
    let (mut values, mut indices) = (vec![T::default(); room], vec![I::default(); room]);
    Context::new().topk(x, k, &mut values, &mut indices, options)?;
    Ok((values, indices))
}
