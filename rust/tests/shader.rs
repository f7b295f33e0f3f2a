//! These need the shader back ends: `cargo test --features vulkan,webgpu,metal`.
#![cfg(all(feature = "vulkan", feature = "webgpu", feature = "metal"))]

use tensorsort::shader::*;
use tensorsort::*;

const LENGTH: usize = 20_000;

fn sort_buffer(context: &Context, keys: &mut Buffer) -> Result<()> {
    context.sort_in_place(keys.view_mut(DType::U32, &[LENGTH])?, SortOptions::new())
}

#[test]
fn a_plan_holds_listed_kernels_and_stays_within_its_buffers() -> Result<()> {
    for api in [Api::Vulkan, Api::WebGpu, Api::Metal] {
        let planner = Planner::new(api, Limits::default())?;
        let mut keys = planner.buffer(0, 4 * LENGTH)?;
        let sizes = [4 * LENGTH, Context::new().workspace_for(|context| sort_buffer(context, &mut keys))?];
        let error = planner.plan(Scratch::new(), |context| sort_buffer(context, &mut keys)).unwrap_err();
        assert!(error.to_string().contains(&format!("needs {}", sizes[1])), "{error}");

        let mut workspace = planner.buffer(1, sizes[1])?;
        let plan = planner
            .plan(Scratch::new().workspace(&mut workspace), |context| sort_buffer(context, &mut keys))?;
        assert!(plan.len() > 1);
        let listed = kernels(api)?;
        for dispatch in plan {
            assert!(listed.contains(&dispatch.kernel));
            assert!(dispatch.workgroups > 0 && (1..=256).contains(&dispatch.workgroup_size));
            assert!(match dispatch.kernel.code {
                Code::SpirV(words) => api == Api::Vulkan && words[0] == 0x0723_0203,
                Code::Wgsl(text) => api == Api::WebGpu && text.contains("fn run("),
                Code::Msl(text) => api == Api::Metal && text.contains("[[kernel]] void run("),
            });
            assert!(dispatch.bindings.iter().any(Option::is_some));
            for binding in dispatch.bindings.into_iter().flatten() {
                assert!(binding.offset + binding.bytes <= sizes[binding.buffer as usize] as u64);
            }
        }
    }
    Ok(())
}

#[test]
fn what_is_prepared_serves_shorter_calls() -> Result<()> {
    let planner = Planner::new(Api::WebGpu, Limits::default())?;
    let mut keys = planner.buffer(0, 4 * LENGTH)?;
    let bytes = Context::new().prepare_from(1).workspace_for(|context| sort_buffer(context, &mut keys))?;
    let mut workspace = planner.buffer(1, bytes)?;
    let prepared = planner.plan(Scratch::new().workspace(&mut workspace), |context| {
        sort_buffer(&context.clone().prepare_from(1), &mut keys)
    })?;
    for length in [7, 3000, LENGTH] {
        let plan = planner.plan(Scratch::new().workspace(&mut workspace), |context| {
            context.sort_in_place(keys.view_mut(DType::U32, &[length])?, SortOptions::new())
        })?;
        for needed in plan {
            let pipeline = (needed.kernel, needed.specialization);
            assert!(prepared.iter().any(|one| (one.kernel, one.specialization) == pipeline), "{length}");
        }
    }
    Ok(())
}

#[test]
fn bad_indices_need_a_status_buffer() -> Result<()> {
    let planner = Planner::new(Api::WebGpu, Limits::default())?;
    let (x, mut out, mut status) = (planner.buffer(0, 40)?, planner.buffer(1, 40)?, planner.buffer(2, 4)?);
    let mut take = |context: &Context| {
        let x = x.view(DType::I32, &[10])?;
        context.take_along_axis(&x, &x, out.view_mut(DType::I32, &[10])?, 0)
    };
    assert!(planner.plan(Scratch::new(), &mut take).unwrap_err().to_string().contains("cannot wait"));
    let plan = planner.plan(Scratch::new().status(&mut status), take)?;
    assert!(plan.iter().flat_map(|dispatch| dispatch.bindings).flatten().any(|binding| binding.buffer == 2));
    Ok(())
}

#[test]
fn a_count_sizes_the_dispatches_that_follow() -> Result<()> {
    let planner = Planner::new(Api::WebGpu, Limits::default())?;
    let (mut keys, mut values) = (planner.buffer(0, 4 * LENGTH)?, planner.buffer(1, 4 * LENGTH)?);
    let (count, mut workspace) = (planner.buffer(2, 4)?, planner.buffer(3, 16 * LENGTH)?);
    let plan = planner.plan(Scratch::new().workspace(&mut workspace), |context| {
        context.clone().check(false).sort_pairs_in_place_with_count(
            keys.view_mut(DType::F32, &[LENGTH])?,
            values.view_mut(DType::U32, &[LENGTH])?,
            count.view(DType::U32, &[])?,
            KeyOptions::new(),
        )
    })?;
    assert_eq!(plan[0].launch, Launch::Sizing);
    assert!(plan.len() > 1 && plan[1..].iter().all(|step| matches!(step.launch, Launch::Indirect { .. })));
    Ok(())
}

#[test]
fn safe_code_cannot_misuse_a_plan() -> Result<()> {
    let (planner, other) =
        (Planner::new(Api::WebGpu, Limits::default())?, Planner::new(Api::WebGpu, Limits::default())?);
    let (mut own, mut foreign) = (planner.buffer(0, 40)?, other.buffer(0, 40)?);
    let sort = |context: &Context, buffer: &mut Buffer, length| {
        context.sort_in_place(buffer.view_mut(DType::U32, &[length])?, SortOptions::new())
    };
    let message = |result: Result<()>| result.unwrap_err().to_string();
    let mut kept = Context::new();
    planner.plan(Scratch::new(), |context| {
        assert!(message(sort(context, &mut foreign, 10)).contains("own buffers"));
        assert!(message(context.sort_in_place(&mut [2, 1], SortOptions::new())).contains("own buffers"));
        assert!(message(sort(context, &mut own, 11)).contains("a buffer that has 40"));
        kept = context.clone();
        Ok(())
    })?;
    assert!(message(sort(&kept, &mut own, 10)).contains("has ended"));
    assert!(own.view_at(40, DType::U32, &[1], None).is_err());
    assert!(planner.buffer(0, 40).is_err());
    assert!(Planner::new(Api::Vulkan, Limits { shared_bytes: 1, ..Limits::default() }).is_err());
    Ok(())
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs the mock of Metal in TENSORSORT_BACKEND_DIR"]
fn recording_into_an_open_metal_encoder() -> Result<()> {
    use std::ffi::{c_void, CString};
    use std::os::raw::c_char;
    type Handle = *mut c_void;
    extern "C" {
        fn dlopen(path: *const c_char, flags: i32) -> Handle;
        fn dlsym(library: Handle, name: *const c_char) -> Option<extern "C" fn(usize) -> Handle>;
    }
    // Each function of the mock takes at most one word.
    let mock = |name: &str, argument: usize| unsafe {
        let path =
            CString::new(std::env::var("TENSORSORT_BACKEND_DIR").unwrap() + "/libmock_metal.so").unwrap();
        let name = CString::new(format!("mock_metal_{name}")).unwrap();
        dlsym(dlopen(path.as_ptr(), 2), name.as_ptr()).unwrap()(argument)
    };

    let recorder = unsafe {
        Recorder::new(Api::Metal, Handles::device(mock("device", 0)), StreamKind::ComputePass, None)
    }?;
    let handle = mock("buffer", 4 * LENGTH);
    let contents =
        || unsafe { std::slice::from_raw_parts_mut(mock("contents", handle as usize).cast::<u32>(), LENGTH) };
    contents().iter_mut().rev().zip(0..).for_each(|(word, key)| *word = key);
    let mut keys = unsafe { recorder.buffer(handle, 4 * LENGTH) }?;
    let bytes = Context::new().workspace_for(|context| sort_buffer(context, &mut keys))?;
    let mut workspace = unsafe { recorder.buffer(mock("buffer", bytes), bytes) }?;

    let encoder = mock("open_encoder", 0);
    unsafe {
        recorder.record(encoder, Scratch::new().workspace(&mut workspace), |context| {
            sort_buffer(context, &mut keys)
        })
    }?;
    assert_eq!(contents()[0], LENGTH as u32 - 1);
    mock("end_and_run", encoder as usize);
    assert!(contents().iter().copied().eq(0..LENGTH as u32));
    Ok(())
}
