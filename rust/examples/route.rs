//! Picks two experts for each token: on an NVIDIA GPU if there is one, and on the CPU.

use tensorsort::{Context, Device, Result, TopkOptions, View, ViewMut};

fn main() -> Result<()> {
    let scores = [0.1_f32, 0.7, 0.7, 0.2, 0.9, 0.0, 0.3, 0.4];
    let (context, options) = (Context::new(), TopkOptions::new());

    let (mut weights, mut experts) = ([0.0_f32; 4], [0_u32; 4]);
    let results = (ViewMut::new(&mut weights, &[2, 2])?, ViewMut::new(&mut experts, &[2, 2])?);
    context.topk(View::new(&scores, &[2, 4])?, 2, results.0, results.1, options)?;
    println!("CPU: {experts:?}");

    if let Err(reason) = tensorsort::describe_backend("cuda") {
        println!("{reason}");
        return Ok(());
    }
    // A framework would describe its own memory with View::from_raw, and pass its stream to the context.
    let gpu = Device::cuda(0);
    let scores = context.upload(&scores, gpu)?;
    let (mut weights, mut experts) = (context.upload(&[0.0_f32; 4], gpu)?, context.upload(&[0_u32; 4], gpu)?);
    context.topk(
        scores.view(&[2, 4])?,
        2,
        weights.view_mut(&[2, 2])?,
        experts.view_mut(&[2, 2])?,
        options,
    )?;
    println!("GPU: {:?}", context.download(&experts)?);
    Ok(())
}
