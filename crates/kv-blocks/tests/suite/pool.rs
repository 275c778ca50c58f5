use burn::tensor::{DType, Device, Tensor};
use kindling_tensor::{HostView, test_on_backends};
use kv_blocks::{BlockPool, Error, Kv, strategies};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{bits, counting, runner};

test_on_backends!(
    follows_a_list_of_tokens,
    takes_strided_tensors,
    keeps_the_autodiff_device_and_drops_the_graph,
    bad_input_changes_nothing,
);

/// One token: for its keys and for its values, the bytes in each plane.
type Token = [Vec<Vec<u8>>; 2];

fn tokens_of(kv: &Kv) -> Vec<Token> {
    if kv.tokens() == 0 {
        return Vec::new();
    }
    let sides = bits(kv);
    let token = |token| {
        sides.each_ref().map(|(dtype, [_, _, tokens, dim], bytes)| {
            bytes.chunks(dim * dtype.size()).skip(token).step_by(*tokens).map(Vec::from).collect()
        })
    };
    (0..kv.tokens()).map(token).collect()
}

#[derive(Clone, Debug)]
enum Step {
    Segment(Kv),
    Extend(Kv),
    Append(Kv),
    Clear,
}

fn follows_a_list_of_tokens(device: &Device) {
    let on = device.clone();
    let scripts =
        (strategies::geometry(device), 1..6usize).prop_flat_map(move |(geometry, block_size)| {
            let kv = |tokens| strategies::kv(geometry, tokens, &on);
            let step = prop_oneof![
                2 => kv(0..=13).prop_map(Step::Segment),
                4 => kv(0..=13).prop_map(Step::Extend),
                4 => kv(1..=1).prop_map(Step::Extend),
                2 => kv(1..=block_size).prop_map(Step::Append),
                1 => Just(Step::Clear),
            ];
            (Just((geometry, block_size)), vec(step, 1..8), vec(any::<prop::sample::Index>(), 1..5))
        });
    let check =
        |((geometry, block_size), steps, picks): (_, Vec<Step>, Vec<prop::sample::Index>)| {
            let mut pool = BlockPool::with_block_size("model", block_size).unwrap();
            let mut model: Vec<Vec<Token>> = Vec::new();
            for step in steps {
                if matches!(step, Step::Segment(_) | Step::Clear) {
                    model.clear();
                }
                let mut touched = Vec::new();
                match &step {
                    Step::Segment(kv) | Step::Extend(kv) => {
                        for token in tokens_of(kv) {
                            if model.last().is_none_or(|last| last.len() == block_size) {
                                model.push(Vec::new());
                            }
                            model.last_mut().unwrap().push(token);
                            touched.push(model.len() - 1);
                        }
                        touched.dedup();
                    }
                    Step::Append(kv) => {
                        touched.push(model.len());
                        model.push(tokens_of(kv));
                    }
                    Step::Clear => pool.clear(),
                }
                let returned = match &step {
                    Step::Segment(kv) => pool.segment(kv).unwrap(),
                    Step::Extend(kv) => pool.extend(kv).unwrap(),
                    Step::Append(kv) => std::slice::from_ref(pool.append(kv).unwrap()),
                    Step::Clear => &[],
                };
                prop_assert_eq!(
                    returned.iter().map(|block| block.index()).collect::<Vec<_>>(),
                    touched
                );
            }

            prop_assert_eq!(pool.blocks().len(), model.len());
            let mut start = 0;
            for (block, tokens) in pool.blocks().iter().zip(&model) {
                prop_assert_eq!(block.tokens(), start..start + tokens.len());
                prop_assert_eq!(block.is_full(), tokens.len() == block_size);
                prop_assert_eq!(&tokens_of(&block.kv().unwrap()), tokens);
                start += tokens.len();
            }
            prop_assert_eq!(pool.tokens(), start);
            if model.is_empty() {
                prop_assert!(matches!(pool.assemble(), Err(Error::Empty)));
                return Ok(());
            }
            let all = pool.assemble().unwrap();
            prop_assert_eq!((all.geometry().unwrap(), &all.keys.device()), (geometry, device));
            prop_assert_eq!(tokens_of(&all), model.concat());
            let picks = picks.iter().map(|pick| pick.index(model.len()));
            let picked: Vec<_> = picks.clone().flat_map(|index| model[index].clone()).collect();
            prop_assert_eq!(tokens_of(&pool.assemble_blocks(picks).unwrap()), picked);
            Ok(())
        };
    runner(48).run(&scripts, check).unwrap();
}

fn takes_strided_tensors(device: &Device) {
    let Kv { keys, values } = counting([3, 9, 2, 4], device);
    let kv = Kv {
        keys: keys.swap_dims(1, 2).flip([3]),
        values: values.narrow(0, 1, 1).swap_dims(1, 2).expand([3, 2, 9, 4]),
    };
    let mut pool = BlockPool::with_block_size("model", 4).unwrap();
    pool.segment(&kv).unwrap();
    assert_eq!(bits(&pool.assemble().unwrap()), bits(&kv));
}

fn keeps_the_autodiff_device_and_drops_the_graph(device: &Device) {
    let plain = counting([1, 2, 5, 3], device);
    let Kv { keys, values } = counting([1, 2, 5, 3], &device.clone().autodiff());
    let tracked = Kv { keys: keys.require_grad() * 1.0, values: values.detach().require_grad() };
    let mut pool = BlockPool::with_block_size("model", 2).unwrap();
    pool.segment(&tracked).unwrap();
    pool.extend(&plain).unwrap();
    for kv in
        [[0].as_slice(), &[4], &[4, 0]].map(|blocks| pool.assemble_blocks(blocks.to_vec()).unwrap())
    {
        assert!(kv.keys.is_autodiff() && !kv.keys.is_tracked() && !kv.values.is_tracked());
    }
    assert_eq!(
        tokens_of(&pool.assemble().unwrap()),
        [tokens_of(&plain), tokens_of(&plain)].concat()
    );
}

fn bad_input_changes_nothing(device: &Device) {
    let good = counting([2, 2, 4, 3], device);
    let mut pool = BlockPool::with_block_size("model", 4).unwrap();
    pool.segment(&good).unwrap();

    let uneven = Kv { values: counting([2, 2, 3, 3], device).values, ..good.clone() };
    assert!(matches!(pool.extend(&uneven), Err(Error::ShapesDisagree { .. })));
    assert!(matches!(pool.segment(&uneven), Err(Error::ShapesDisagree { .. })));
    let wider = counting([2, 2, 1, 5], device);
    assert!(matches!(pool.extend(&wider), Err(Error::WrongGeometry { .. })));
    assert!(matches!(pool.append(&wider), Err(Error::WrongGeometry { .. })));
    let long = counting([2, 2, 5, 3], device);
    assert!(matches!(
        pool.append(&long),
        Err(Error::WrongBlockLength { tokens: 5, block_size: 4 })
    ));
    assert!(matches!(pool.get(1), Err(Error::NoSuchBlock { index: 1, blocks: 1 })));
    assert!(matches!(pool.assemble_blocks([0, 7]), Err(Error::NoSuchBlock { index: 7, .. })));
    assert!(matches!(pool.assemble_blocks([]), Err(Error::Empty)));
    if *device != Device::flex() {
        let elsewhere = counting([2, 2, 4, 3], &Device::flex());
        assert!(matches!(pool.extend(&elsewhere), Err(Error::WrongDevice { .. })));
        let split = Kv { keys: good.keys.clone(), ..elsewhere };
        assert!(matches!(pool.segment(&split), Err(Error::WrongDevice { .. })));
    }
    assert_eq!(bits(&pool.assemble().unwrap()), bits(&good));
}

#[test]
fn odd_types_and_sizes_are_refused() {
    let zeros = |shape: [usize; 4], dtype| Tensor::<4>::zeros(shape, (&Device::flex(), dtype));
    let refusal = |shape, keys, values| {
        BlockPool::new("model")
            .segment(&Kv { keys: zeros(shape, keys), values: zeros(shape, values) })
            .unwrap_err()
    };
    assert!(matches!(refusal([1; 4], DType::F16, DType::F32), Error::TypesDisagree { .. }));
    assert!(refusal([1; 4], DType::F64, DType::F64).to_string().contains("F64"));
    assert!(matches!(refusal([1, 0, 1, 1], DType::F32, DType::F32), Error::EmptyAxis { .. }));
    assert!(matches!(BlockPool::with_block_size("model", 0), Err(Error::ZeroBlockSize)));
}

#[test]
fn blocks_do_not_pin_their_source() {
    let whole = counting([1, 1, 600, 4], &Device::flex());
    let mut pool = BlockPool::new("model");
    pool.segment(&whole).unwrap();
    let head = |side: &Tensor<4>| side.clone().narrow(2, 0, 1);
    pool.append(&Kv { keys: head(&whole.keys), values: head(&whole.values) }).unwrap();
    assert_eq!(pool.blocks().len(), 4);
    for block in pool.blocks() {
        let Kv { keys, values } = block.kv().unwrap();
        assert!([keys, values].iter().all(|side| HostView::in_place(side).unwrap().is_compact()));
    }
}

#[test]
fn writing_to_a_tensor_leaves_the_pool_alone() {
    let kv = counting([1, 1, 2, 2], &Device::flex());
    let before = bits(&kv);
    let mut pool = BlockPool::new("model");
    pool.extend(&kv).unwrap();
    drop((kv.keys + 1.0, pool.assemble().unwrap().values + 1.0));
    assert_eq!(bits(&pool.assemble().unwrap()), before);
}

#[test]
fn copies_on_several_threads_are_exact() {
    let kv = counting([5, 7, 700, 64], &Device::flex());
    let mut pool = BlockPool::new("model");
    pool.segment(&kv).unwrap();
    assert!(bits(&pool.assemble().unwrap()) == bits(&kv));
}

#[test]
#[ignore = "needs feature wgpu and an adapter"]
fn on_wgpu_a_pool_past_the_buffer_limit_is_not_assembled() {
    let device = kindling_tensor::Backend::Wgpu.device().unwrap();
    let block_bytes = 1 << 20;
    let mut pool = BlockPool::new("model");
    pool.segment(&counting([1, 1, 256, block_bytes / 256 / 4], &device)).unwrap();
    let blocks = kindling_tensor::buffer_limit(&device).unwrap() as usize / block_bytes + 1;
    let refusal = pool.assemble_blocks(vec![0; blocks]).unwrap_err();
    assert!(refusal.to_string().contains("past the device's limit"));
}
