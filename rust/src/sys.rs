//! What `tensorsort.h` declares.

use std::ffi::c_void;
use std::os::raw::c_char;

use crate::{
    By, DType, Device, GroupScore, Nan, QuantileOptions, RankOptions, ScanOptions, Score, SearchOptions,
    SortOptions,
};

pub type Status = i32;
/// As an axis, none; as an end bit, the key's width.
pub const UNSET: i32 = i32::MIN;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tensor {
    pub data: *mut c_void,
    pub device: Device,
    pub ndim: i32,
    pub dtype: DType,
    pub shape: *const i64,
    pub strides: *const i64,
    pub byte_offset: u64,
}

#[repr(C)]
pub struct SamplingOptions<'a> {
    pub size: usize,
    pub temperature: f64,
    pub top_k: i64,
    pub top_p: f64,
    pub min_p: f64,
    pub per_row: [Option<&'a Tensor>; 4],
    pub allowed: Option<&'a Tensor>,
    pub n: i32,
    pub has_seed: i32,
    pub seed: u64,
    pub step: i64,
    pub row_seed: Option<&'a Tensor>,
    pub row_step: Option<&'a Tensor>,
}

#[repr(C)]
pub struct PenaltyOptions<'a> {
    pub size: usize,
    pub shared: [f64; 3],
    pub per_row: [Option<&'a Tensor>; 3],
}

#[repr(C)]
pub struct RoutingOptions<'a> {
    pub size: usize,
    pub score: Score,
    pub groups: i32,
    pub top_groups: i32,
    pub group_score: GroupScore,
    pub renormalize: i32,
    pub reserved: i32,
    pub scale: f64,
    pub bias: Option<&'a Tensor>,
}

/// All of `ts_topk_options`. The public struct has only the fields that borrow nothing.
#[repr(C)]
pub struct WholeTopkOptions<'a> {
    pub size: usize,
    pub axis: i32,
    pub largest: i32,
    pub sorted: i32,
    pub nan: Nan,
    pub starts: Option<&'a Tensor>,
    pub mask: Option<&'a Tensor>,
    pub by: By,
    pub reserved: i32,
}

/// The leading fields of `ts_context`; its size tells the library that the rest keep their defaults.
#[repr(C)]
pub struct Context {
    pub size: usize,
    pub backend: *const c_char,
    pub stream: *mut c_void,
    pub workspace: *mut c_void,
    pub workspace_bytes: usize,
    pub workspace_query: *mut usize,
    pub threads: i32,
    pub check: i32,
    pub status: *mut c_void,
    /// Three callbacks with their arguments, and the method.
    pub unused: [usize; 7],
    pub prepare_from: i64,
}

#[repr(C)]
pub struct WholeKeyOptions<'a> {
    pub size: usize,
    pub begin_bit: i32,
    pub end_bit: i32,
    pub descending: i32,
    pub nan: Nan,
    pub count: Option<&'a Tensor>,
}

extern "C" {
    pub fn ts_sort(x: &Tensor, values: &Tensor, options: &SortOptions, context: &Context) -> Status;
    pub fn ts_argsort(x: &Tensor, indices: &Tensor, options: &SortOptions, context: &Context) -> Status;
    pub fn ts_sort_with_indices(
        x: &Tensor,
        values: &Tensor,
        indices: &Tensor,
        options: &SortOptions,
        context: &Context,
    ) -> Status;
    pub fn ts_take_along_axis(
        x: &Tensor,
        indices: &Tensor,
        out: &Tensor,
        axis: i32,
        context: &Context,
    ) -> Status;
    pub fn ts_sort_keys(keys: &Tensor, out: &Tensor, options: &WholeKeyOptions, context: &Context) -> Status;
    pub fn ts_sort_pairs(
        keys: &Tensor,
        values: &Tensor,
        keys_out: &Tensor,
        values_out: &Tensor,
        options: &WholeKeyOptions,
        context: &Context,
    ) -> Status;
    pub fn ts_segmented_sort(
        x: &Tensor,
        offsets: &Tensor,
        values: &Tensor,
        indices: &Tensor,
        options: &SortOptions,
        context: &Context,
    ) -> Status;
    pub fn ts_topk(
        x: &Tensor,
        k: i64,
        lengths: Option<&Tensor>,
        values: Option<&Tensor>,
        indices: &Tensor,
        options: &WholeTopkOptions,
        context: &Context,
    ) -> Status;
    pub fn ts_kthvalue(
        x: &Tensor,
        k: i64,
        values: &Tensor,
        indices: &Tensor,
        options: &SortOptions,
        context: &Context,
    ) -> Status;
    pub fn ts_kthvalues(
        x: &Tensor,
        k: &Tensor,
        values: &Tensor,
        indices: &Tensor,
        options: &SortOptions,
        context: &Context,
    ) -> Status;
    pub fn ts_quantile(
        x: &Tensor,
        q: f64,
        out: &Tensor,
        options: &QuantileOptions,
        context: &Context,
    ) -> Status;
    pub fn ts_quantiles(
        x: &Tensor,
        q: &Tensor,
        out: &Tensor,
        options: &QuantileOptions,
        context: &Context,
    ) -> Status;
    pub fn ts_rank(x: &Tensor, out: &Tensor, options: &RankOptions, context: &Context) -> Status;
    pub fn ts_isin(x: &Tensor, values: &Tensor, out: &Tensor, context: &Context) -> Status;
    pub fn ts_filter_logits(
        logits: &Tensor,
        out: &Tensor,
        options: &SamplingOptions,
        context: &Context,
    ) -> Status;
    pub fn ts_sample(
        logits: &Tensor,
        uniform: Option<&Tensor>,
        tokens: &Tensor,
        options: &SamplingOptions,
        context: &Context,
    ) -> Status;
    pub fn ts_sample_with_logprobs(
        logits: &Tensor,
        uniform: Option<&Tensor>,
        top: i64,
        tokens: &Tensor,
        logprobs: &Tensor,
        ranks: &Tensor,
        top_tokens: &Tensor,
        top_logprobs: &Tensor,
        options: &SamplingOptions,
        context: &Context,
    ) -> Status;
    pub fn ts_penalize(
        logits: &Tensor,
        history: &Tensor,
        out: &Tensor,
        options: &PenaltyOptions,
        context: &Context,
    ) -> Status;
    pub fn ts_route_experts(
        logits: &Tensor,
        k: i64,
        weights: &Tensor,
        experts: &Tensor,
        options: &RoutingOptions,
        context: &Context,
    ) -> Status;
    pub fn ts_searchsorted(
        sorted: &Tensor,
        values: &Tensor,
        out: &Tensor,
        options: &SearchOptions,
        context: &Context,
    ) -> Status;
    pub fn ts_unique(
        x: &Tensor,
        values: &Tensor,
        index: Option<&Tensor>,
        inverse: Option<&Tensor>,
        counts: Option<&Tensor>,
        count: &mut i64,
        context: &Context,
    ) -> Status;
    pub fn ts_unique_slices(
        x: &Tensor,
        axis: i32,
        index: &Tensor,
        inverse: Option<&Tensor>,
        counts: Option<&Tensor>,
        count: &mut i64,
        context: &Context,
    ) -> Status;
    pub fn ts_lexsort_mixed(
        keys: *const Tensor,
        key_count: i32,
        reversed: u64,
        indices: &Tensor,
        options: &SortOptions,
        context: &Context,
    ) -> Status;
    pub fn ts_group_by(
        ids: &Tensor,
        num_groups: i64,
        order: &Tensor,
        offsets: &Tensor,
        context: &Context,
    ) -> Status;
    pub fn ts_group_by_padded(
        ids: &Tensor,
        num_groups: i64,
        pad_to: i64,
        order: &Tensor,
        offsets: &Tensor,
        inverse: Option<&Tensor>,
        context: &Context,
    ) -> Status;
    pub fn ts_scan(x: &Tensor, out: &Tensor, options: &ScanOptions, context: &Context) -> Status;
    pub fn ts_diag(x: &Tensor, out: &Tensor, k: i64, context: &Context) -> Status;
    pub fn ts_diag_embed(x: &Tensor, out: &Tensor, k: i64, context: &Context) -> Status;
    pub fn ts_diagonal(x: &Tensor, out: &Tensor, k: i64, axis1: i32, axis2: i32, context: &Context)
        -> Status;

    pub fn ts_last_error() -> *const c_char;
    pub fn ts_version() -> *const c_char;
    pub fn ts_backend_name(index: i32) -> *const c_char;
    pub fn ts_backend_describe(name: *const c_char, description: &mut *const c_char) -> Status;
    pub fn ts_choose_device(backend: *const c_char, device_id: i32) -> Status;
    pub fn ts_set_num_threads(threads: i32) -> Status;
    pub fn ts_get_num_threads() -> i32;

    pub fn ts_allocate(device: Device, bytes: usize, memory: &mut *mut c_void) -> Status;
    pub fn ts_free(device: Device, memory: *mut c_void) -> Status;
    pub fn ts_upload(
        device: Device,
        memory: *mut c_void,
        host: *const c_void,
        bytes: usize,
        stream: *mut c_void,
    ) -> Status;
    pub fn ts_download(
        device: Device,
        host: *mut c_void,
        memory: *const c_void,
        bytes: usize,
        stream: *mut c_void,
    ) -> Status;
}
