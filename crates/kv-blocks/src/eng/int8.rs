//! ENGRAM's two lossy modes, with its roundings, so that we read the same bits as it does.

use half::f16;
use half::slice::HalfFloatSliceExt;

/// Each row of `quantized` times its scale, rounded to f16.
pub(super) fn dequantize(quantized: &[i8], scales: &[f16], out: &mut [f16]) {
    let dim = quantized.len() / scales.len();
    let mut wide = vec![0.0; dim];
    for ((row, scale), out) in
        quantized.chunks_exact(dim).zip(scales).zip(out.chunks_exact_mut(dim))
    {
        let scale = scale.to_f32();
        for (wide, &level) in wide.iter_mut().zip(row) {
            *wide = f32::from(level) * scale;
        }
        out.convert_from_f32_slice(&wide);
    }
}

/// Turns a first layer followed by differences into the layers themselves.
pub(super) fn sum_layers(layers: &mut [f16], layer_len: usize) {
    let (first, later) = layers.split_at_mut(layer_len);
    let (mut sum, mut difference) = (first.to_f32_vec(), vec![0.0; layer_len]);
    for layer in later.chunks_exact_mut(layer_len) {
        layer.convert_to_f32_slice(&mut difference);
        for (sum, difference) in sum.iter_mut().zip(&difference) {
            *sum += difference;
        }
        layer.convert_from_f32_slice(&sum);
    }
}
