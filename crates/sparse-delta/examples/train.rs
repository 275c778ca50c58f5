//! Trains a table and a small head to tell, from attention alone, which gene a cell had knocked out.
//!
//! `cargo run -p sparse-delta --features hdf5,train --example train`

use burn::module::{Module, ModuleMapper, Param};
use burn::nn::loss::CrossEntropyLossConfig;
use burn::nn::{Initializer, Linear, LinearConfig};
use burn::tensor::activation::{relu, softmax};
use burn::tensor::{Device, Distribution, Gradients, Int, Tensor, TensorData};
use sparse_delta::{
    Attention, CacheWriter, Error, RawFeatures, Sampler, Table, ValueType, prefetch,
};

const GENES: usize = 60;
const WIDTH: usize = 8;
/// Cell n is of class n % 5. Class 0 are controls; in class c, all genes attend more to gene 10 c.
const CLASSES: usize = 5;
const CELLS: usize = 40;
const STEPS: u64 = 120;

#[derive(Module, Debug)]
struct Model {
    table: Param<Tensor<2>>,
    head: Linear,
}

fn write_cache(path: &std::path::Path, device: &Device) -> Result<(), Error> {
    let mut writer = CacheWriter::create(path, GENES, 12, ValueType::F16)?;
    for cell in 0..CELLS {
        let planted = (0..GENES).map(|gene| {
            if cell % CLASSES > 0 && gene == cell % CLASSES * 10 { 2.0f32 } else { 0.0 }
        });
        let planted = Tensor::from_data(TensorData::new(planted.collect(), [1, GENES]), device);
        let noise = Tensor::<2>::random([GENES, GENES], Distribution::Normal(0.0, 1.0), device);
        writer.push(&format!("cell {cell}"), &softmax(noise + planted, 1))?;
    }
    writer.finish()
}

/// Plain gradient descent.
struct Descend(Gradients);

impl ModuleMapper for Descend {
    fn map_float<const D: usize>(&mut self, parameter: Param<Tensor<D>>) -> Param<Tensor<D>> {
        parameter.map(|tensor| match tensor.grad(&self.0) {
            Some(gradient) => {
                (tensor.without_autodiff() - gradient * 0.5).autodiff().require_grad()
            }
            None => tensor,
        })
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (folder, device) = (tempfile::tempdir()?, Device::flex().autodiff());
    let path = folder.path().join("cache.h5");
    device.seed(0);
    write_cache(&path, &device)?;

    let mut model = Model {
        table: Initializer::Normal { mean: 0.0, std: 0.3 }.init([GENES, WIDTH], &device),
        head: LinearConfig::new(WIDTH, CLASSES).init(&device),
    };
    let attention = Attention::open(&path)?;
    let (controls, knockouts): (Vec<_>, Vec<_>) = (0..CELLS).partition(|cell| cell % CLASSES == 0);
    let sampler = Sampler::new(&attention, 16, 20, 0)?.between(&controls, &knockouts)?;
    let features = RawFeatures::new(attention, Table::from_tensor(&model.table.val())?, 5)?;
    let selections =
        sampler.steps(0..STEPS).map(move |draw| (features.select(&draw.pairs, &draw.genes), draw));

    let (cross_entropy, mut losses) = (CrossEntropyLossConfig::new().init(&device), Vec::new());
    for (selection, draw) in prefetch(selections, 2) {
        let pooled = selection?.project(&model.table.val())?.mean_dim(1).squeeze_dim::<2>(1);
        let classes: Vec<_> =
            draw.pairs.iter().map(|(_, target)| (target % CLASSES) as i32).collect();
        let classes = Tensor::<1, Int>::from_data(&classes[..], &device);
        let loss = cross_entropy.forward(model.head.forward(relu(pooled * 10.0)), classes);
        model = model.map(&mut Descend(loss.backward()));
        losses.push(loss.into_scalar::<f32>());
    }
    let [first, last] =
        [&losses[..10], &losses[losses.len() - 10..]].map(|ten| ten.iter().sum::<f32>() / 10.0);
    println!("the loss falls from {first:.3} to {last:.3} in {STEPS} steps");
    if last < first / 4.0 { Ok(()) } else { Err("the model did not learn".into()) }
}

#[test]
fn the_loss_falls() {
    main().unwrap();
}
