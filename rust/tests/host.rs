use std::fmt::Debug;

use tensorsort::*;

fn refused<T: Debug>(result: Result<T>, kind: ErrorKind, text: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(text), "{error}");
}

fn random_bits(count: usize) -> impl Iterator<Item = u64> {
    (1..=count as u64)
        .map(|number| number.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29).wrapping_mul(number | 1))
}

#[test]
fn total_order_is_that_of_total_cmp() -> Result<()> {
    for count in [0, 1, 77, 600_000] {
        let x: Vec<f32> = random_bits(count).map(|bits| f32::from_bits(bits as u32 & 0xffc0_0003)).collect();
        let mut order: Vec<u32> = (0..count as u32).collect();
        order.sort_by(|&a, &b| x[b as usize].total_cmp(&x[a as usize]));
        let options = SortOptions::new().descending(true).nan(Nan::Total);
        assert_eq!(argsort::<u32, _>(&x, options)?, order);

        let (values, indices) = sort_with_indices::<u32, _>(&x, options)?;
        let mut in_place = x.clone();
        sort(&mut in_place, options)?;
        for found in [values, in_place] {
            assert!(found
                .iter()
                .map(|value| value.to_bits())
                .eq(order.iter().map(|&i| x[i as usize].to_bits())));
        }
        assert_eq!(indices, order);
        assert_eq!(topk::<u32, _>(&x, count / 3, TopkOptions::new().nan(Nan::Total))?.1, order[..count / 3]);
    }
    Ok(())
}

#[test]
fn every_type_is_read_as_itself() -> Result<()> {
    fn ascends<T: Element>(x: [T; 3]) {
        assert_eq!(
            argsort::<i64, _>(&[x[2], x[0], x[1]], SortOptions::new()),
            Ok(vec![1, 2, 0]),
            "{:?}",
            T::DTYPE
        );
    }
    macro_rules! integers {
        ($($integer:ty),*) => {$(ascends([<$integer>::MIN, 1, <$integer>::MAX]);)*};
    }
    integers!(i8, i16, i32, i64, u8, u16, u32, u64);
    ascends([false, false, true]);
    ascends([-2.0_f32, -1.0, -f32::NAN]);
    ascends([-2.0_f64, -1.0, -f64::NAN]);
    // The same bits are NaN in one format of a width, and a negative number in the other.
    ascends([0xc000, 0, 0xfe00].map(F16));
    ascends([0xfe00, 0xc000, 0].map(Bf16));
    ascends([0xc0, 0, 0xfe].map(F8E5m2));
    ascends([0xfe, 0xc0, 0].map(F8E4m3fn));
    refused(sort(&mut [1_u128], SortOptions::new()), ErrorKind::Type, "x has type");

    let (mut keys, mut values) = ([0x21_u8, 0x12, 0x30], [1 << 100, 2, 3_u128]);
    sort_pairs(&mut keys, &mut values, KeyOptions::new().end_bit(4).descending(true))?;
    assert_eq!((keys, values), ([0x12, 0x21, 0x30], [2, 1 << 100, 3]));
    Ok(())
}

#[test]
fn sorts_of_views() -> Result<()> {
    let (context, x) = (Context::new().threads(2), [5, 1, 4, 2, 6, 3]);
    let (mut values, mut indices) = ([0; 6], [0_i64; 6]);
    context.sort(
        View::strided(&x, 5, &[2, 3], &[-1, -2])?,
        ViewMut::strided(&mut values, 0, &[2, 3], &[1, 2])?,
        SortOptions::new(),
    )?;
    assert_eq!(values, [1, 4, 2, 5, 3, 6]);
    context.argsort(View::new(&x, &[2, 3])?, &mut indices, SortOptions::new().axis(None))?;
    assert_eq!(indices, [1, 3, 5, 2, 0, 4]);
    context.take_along_axis(&x, &indices, &mut values, 0)?;
    assert_eq!(values, [1, 2, 3, 4, 5, 6]);
    let mut front = [0; 3];
    context.sort_keys_with_count(&[9, 4, 1], &[2_u8], &mut front, KeyOptions::new())?;
    assert_eq!(front[..2], [4, 9]);
    context.sort_keys(&x, &mut values, KeyOptions::new().begin_bit(2))?;
    assert_eq!(values, [1, 2, 3, 5, 4, 6]);
    context.sort_pairs(&x, &[0_i64, 10, 20, 30, 40, 50], &mut values, &mut indices, KeyOptions::new())?;
    assert_eq!(indices, [10, 30, 50, 20, 0, 40]);
    context.segmented_sort(&x, &[0, 2, 6], &mut values, &mut indices, SortOptions::new())?;
    assert_eq!((values, indices), ([1, 5, 2, 3, 4, 6], [1, 0, 3, 5, 2, 4]));
    context.lexsort(
        &[View::from(&x), View::from(&[1_u8, 1, 0, 0, 1, 0])],
        &mut indices,
        SortOptions::new(),
    )?;
    assert_eq!(indices, [3, 5, 2, 1, 0, 4]);
    Ok(())
}

#[test]
fn selection_and_sampling() -> Result<()> {
    let (context, logits) = (Context::new(), [4.0_f32, 8.0, 8.0, 1.0, 5.0, 9.0, 9.0, 9.0]);
    let x = View::new(&logits, &[2, 4])?;
    let (mut values, mut indices) = ([0.0_f32; 4], [0_i32; 4]);
    let results = (ViewMut::new(&mut values, &[2, 2])?, ViewMut::new(&mut indices, &[2, 2])?);
    context.topk_with_lengths(
        &x,
        2,
        &[4, 1],
        results.0,
        results.1,
        TopkOptions::new().largest(false).sorted(false),
    )?;
    assert_eq!((values, indices), ([4.0, 1.0, 5.0, f32::INFINITY], [0, 3, 0, -1]));
    context.kthvalue(&x, 2, &mut values, &mut indices, SortOptions::new().axis(0))?;
    assert_eq!((values, indices), ([5.0, 9.0, 9.0, 9.0], [1; 4]));

    let mut tokens = [0_i64; 2];
    context.sample(
        &x,
        &[0.99, 0.99],
        &mut tokens,
        &SamplingOptions::new().temperature(View::from(&[0.0, 1.0])),
    )?;
    assert_eq!(tokens, [1, 3]);
    let mut out = [0.0_f32; 8];
    for (options, kept) in [
        (SamplingOptions::new().top_k(1), 2),
        (SamplingOptions::new().top_k(View::from(&[1, 3])), 4),
        (SamplingOptions::new().top_p(0.6), 4),
        (SamplingOptions::new().min_p(0.01), 7),
    ] {
        context.filter_logits(&x, ViewMut::new(&mut out, &[2, 4])?, &options)?;
        assert_eq!(out.iter().filter(|logit| logit.is_finite()).count(), kept, "{options:?}");
    }
    Ok(())
}

#[test]
fn searching_grouping_scans_and_diagonals() -> Result<()> {
    let (context, x) = (Context::new(), [2, 0, 2, 1]);
    let (mut out, mut more) = ([0; 4], [0; 4]);
    context.searchsorted(&[0, 1, 1, 2], &x, &mut out, Side::Right)?;
    assert_eq!(out, [4, 1, 4, 3]);
    context.searchsorted(&[2.5, 1.0, 0.5], &x, &mut out, SearchOptions::new().descending(true))?;
    assert_eq!(out, [1, 3, 1, 1]);
    let count = context.unique(
        &x,
        &mut out,
        UniqueResults { counts: Some((&mut more).into()), ..Default::default() },
    )?;
    assert_eq!((&out[..count], &more[..count]), (&[0, 1, 2][..], &[1, 1, 2][..]));
    context.group_by(&x, 3, &mut out, &mut more)?;
    assert_eq!((out, more), ([1, 3, 0, 2], [0, 1, 2, 4]));
    context.scan(&x, &mut out, ScanOptions::new().exclusive(true))?;
    assert_eq!(out, [0, 2, 2, 4]);
    context.scan(&x, &mut out, ScanOptions::new().op(ScanOp::Min))?;
    assert_eq!(out, [2, 0, 0, 0]);
    context.diag(&[7, 8], ViewMut::new(&mut out, &[2, 2])?, 0)?;
    assert_eq!(out, [7, 0, 0, 8]);
    context.diag_embed(&[7], ViewMut::new(&mut out, &[2, 2])?, -1)?;
    assert_eq!(out, [0, 0, 7, 0]);
    context.diagonal(View::new(&[1, 2, 3, 4], &[2, 2])?, &mut out[..1], 1, (1, 0))?;
    assert_eq!(out[0], 3);
    Ok(())
}

#[test]
fn no_safe_call_makes_an_invalid_bool() -> Result<()> {
    let (context, bytes, mut flags) = (Context::new(), [7_u8], [false]);
    for result in [
        context.sort(&bytes, &mut flags, SortOptions::new()),
        context.sort_keys(&bytes, &mut flags, KeyOptions::new()),
        context.sort_pairs(&[0], &bytes, &mut [0], &mut flags, KeyOptions::new()),
        context.take_along_axis(&bytes, &[0], &mut flags, 0),
        context.scan(&bytes, &mut flags, ScanOptions::new()),
        context.diag(&bytes, ViewMut::new(&mut flags, &[1, 1])?, 0),
        context.diagonal(View::new(&bytes, &[1, 1])?, &mut flags, 0, (0, 1)),
        context.unique(&bytes, &mut flags, UniqueResults::default()).map(drop),
    ] {
        refused(result, ErrorKind::Type, "bool");
    }
    let mut byte = [9_u8];
    let out = unsafe { ViewMut::from_raw(byte.as_mut_ptr().cast(), DType::BOOL, &[1], None, Device::CPU)? };
    context.scan(&[true], out, ScanOptions::new().op(ScanOp::Min).exclusive(true))?;
    assert_eq!(byte, [1]);
    Ok(())
}

#[test]
fn no_view_leaves_its_slice() {
    let x = [0_u8; 6];
    refused(View::new(&x, &[2, 4]), ErrorKind::Value, "shape is [2, 4] but there are 6 elements");
    refused(View::new(&x, &[usize::MAX / 2 + 4, 2]), ErrorKind::Value, "but there are 6");
    refused(View::strided(&x, 1, &[2, 3], &[3, 1]), ErrorKind::Value, "elements 1 to 6 but there are 6");
    refused(View::strided(&x, 1, &[3], &[-1]), ErrorKind::Value, "elements -1 to 1");
    refused(View::strided(&x, 0, &[5], &[isize::MAX / 2 + 1]), ErrorKind::Value, "but there are 6");
    refused(View::strided(&x, 0, &[usize::MAX; 3], &[isize::MIN; 3]), ErrorKind::Value, "but there are 6");
    refused(View::strided(&x, 0, &[2, 9], &[1]), ErrorKind::Value, "one for each axis");
    refused(View::strided(&x[..0], 0, &[], &[]), ErrorKind::Value, "but there are 0");
}

#[test]
fn bad_calls_name_the_cause_and_write_nothing() -> Result<()> {
    let (x, mut out, options) = ([3, 1, 2], [0; 3], SortOptions::new());
    refused(topk::<i64, _>(&x, 4, TopkOptions::new()), ErrorKind::Value, "k is 4");
    refused(topk::<i64, _>(&x, usize::MAX, TopkOptions::new()), ErrorKind::Value, "out of range");
    refused(Context::new().sort(&x, &mut out, options.axis(i32::MIN)), ErrorKind::Index, "axis is");
    refused(Context::new().sort(&x, &mut out[..2], options), ErrorKind::Value, "shape");
    refused(
        Context::new().sort(&x, ViewMut::strided(&mut out, 0, &[3], &[0])?, options),
        ErrorKind::Value,
        "overlap itself",
    );
    refused(Context::new().take_along_axis(&x, &[0, 3, 1], &mut out, 0), ErrorKind::Index, "3");
    refused(
        Context::new().backend("tpu").sort(&x, &mut out, options),
        ErrorKind::Value,
        "backend is \"tpu\"",
    );
    refused(Context::new().backend("c\0").sort(&x, &mut out, options), ErrorKind::Value, "backend is");
    refused(set_num_threads(0), ErrorKind::Value, "threads is 0");
    assert_eq!(out, [0; 3]);
    Ok(())
}

#[test]
fn settings() -> Result<()> {
    assert_eq!(version(), env!("CARGO_PKG_VERSION"));
    assert_eq!(backends()[0], "cpu");
    refused(choose_device("cpu", 1), ErrorKind::Value, "cpu");
    set_num_threads(3)?;
    assert_eq!(num_threads(), 3);
    Ok(())
}

#[test]
fn a_whole_sampling_step() -> Result<()> {
    let context = Context::new();
    let mut logits = [4.0_f32, 1.0, 2.0, -1.0];
    let penalties = PenaltyOptions::new().repetition(2.0).frequency(View::new(&[0.5_f32], &[])?);
    context.penalize_in_place(&mut logits, &[0, 3, 0, -1], &penalties)?;
    assert_eq!(logits, [1.0, 1.0, 2.0, -2.5]);

    let options = SamplingOptions::new().allowed(&[0b0011_i32]).n(3).seed(7).step(1);
    let (mut tokens, mut again, mut ranks, mut top_tokens) = ([0_i32; 3], [9_i64; 3], [0_i32; 3], [0_i32; 1]);
    let (mut logprobs, mut top_logprobs) = ([0.0_f32; 3], [0.0_f32; 1]);
    let results = LogprobResults {
        tokens: (&mut tokens).into(),
        logprobs: (&mut logprobs).into(),
        ranks: (&mut ranks).into(),
        top_tokens: (&mut top_tokens).into(),
        top_logprobs: (&mut top_logprobs).into(),
    };
    context.sample_with_logprobs(&logits, None, 1, results, &options)?;
    context.sample_seeded(&logits, &mut again, &options)?;
    assert_eq!(again, tokens.map(i64::from));
    assert_eq!((ranks, top_tokens), (tokens.map(|token| [2, 3][token as usize]), [2]));
    assert!((top_logprobs[0] - logprobs[0] - 1.0).abs() < 1e-4);
    refused(context.sample_seeded(&logits, &mut again, &options.n(0)), ErrorKind::Value, "n is");
    Ok(())
}

#[test]
fn routing_padding_and_windows() -> Result<()> {
    let context = Context::new();
    let (mut weights, mut experts) = ([0.0_f32; 2], [0_i32; 2]);
    let bias = [0.0_f32, 0.0, 0.1, 0.2];
    let options = RoutingOptions::new().score(Score::Sigmoid).bias(&bias).groups(2).top_groups(1).scale(3.0);
    context.route_experts(&[0.0_f32; 4], 2, &mut weights, &mut experts, &options)?;
    assert_eq!((weights, experts), ([1.5, 1.5], [3, 2]));

    let (mut order, mut offsets, mut inverse) = ([0; 5], [0; 3], [0; 3]);
    context.group_by_padded(&[1, 0, 1], 2, 2, &mut order, &mut offsets, Some((&mut inverse).into()))?;
    assert_eq!((order, offsets, inverse), ([1, 3, 0, 2, 3], [0, 2, 4], [2, 0, 3]));

    let windows =
        Windows { starts: Some(View::new(&[1], &[])?), lengths: Some(View::new(&[2], &[])?), mask: None };
    context.topk_within(&[9, 1, 2, 9], 2, windows, None, &mut experts, TopkOptions::new())?;
    assert_eq!(experts, [2, 1]);
    Ok(())
}

#[test]
fn quantiles_ranks_and_membership() -> Result<()> {
    let (context, x) = (Context::new(), [4.0, f32::NAN, -9.0, 1.0, 4.0]);
    let (mut one, mut two) = ([0.0_f32], [0.0_f64; 2]);
    let numbers = QuantileOptions::new().omit_nans(true);
    context.median(&x, &mut one, numbers.keepdims(true))?;
    context.quantiles(&x, &[0.0_f64, 0.4], &mut two, numbers.method(QuantileMethod::Higher))?;
    assert_eq!((one, two), ([2.5], [-9.0, 4.0]));
    refused(context.quantile(&x, 2.0, &mut one, numbers.keepdims(true)), ErrorKind::Value, "q is 2");

    let (mut ranks, mut found) = ([0_i32; 5], [false; 5]);
    context.rank(&x, &mut ranks, RankOptions::new().method(Ties::Max))?;
    context.isin(&x, &[4_i64, 7], &mut found)?;
    assert_eq!((ranks, found), ([4, 5, 1, 2, 4], [true, false, false, false, true]));

    let mut firsts = [0_i64; 3];
    assert_eq!(
        context.unique_slices(View::new(&[2, 1, 0, 5, 2, 1], &[3, 2])?, 0, &mut firsts, None, None)?,
        2
    );
    assert_eq!(firsts[..2], [1, 0]);
    Ok(())
}

#[test]
fn magnitudes_masks_and_directions() -> Result<()> {
    let (context, x) = (Context::new(), [3, -7, 5, -1]);
    let (mut values, mut indices) = ([0; 2], [0; 2]);
    context.kthvalues(&x, &[4, 1], &mut values, &mut indices, SortOptions::new().by(By::Abs))?;
    assert_eq!((values, indices), ([-7, -1], [1, 3]));

    let windows = Windows { mask: Some((&[true, true, false, false]).into()), ..Windows::default() };
    context.topk_within(&x, 2, windows, None, &mut indices, TopkOptions::new().by(By::Abs))?;
    assert_eq!(indices, [1, 0]);

    let mut order = [0; 4];
    context.lexsort_mixed(&[(&x).into(), (&[0, 1, 0, 1]).into()], 0b01, &mut order, SortOptions::new())?;
    assert_eq!(order, [2, 0, 3, 1]);
    Ok(())
}
