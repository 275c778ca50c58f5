//! Recall@1 of blocks that are each computed alone, for queries of 64 tokens that are too, one at a time.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use burn::tensor::Device;
use demo::Llama;
use kv_blocks::{DEFAULT_BLOCK_SIZE as BLOCK, RETRIEVAL_LAYERS, Store, StoreOptions};

const QUERY: usize = 64;
/// From a block's middle, and the text after it, which is in no block.
const QUERY_STARTS: [usize; 2] = [(BLOCK - QUERY) / 2, BLOCK];

/// The best block by BM25 on token ids, with k1 = 1.2. Blocks are of one length.
fn bm25(postings: &HashMap<u32, HashMap<usize, f64>>, blocks: usize, query: &[u32]) -> usize {
    let mut scores = vec![0.0; blocks];
    for counts in
        query.iter().collect::<HashSet<_>>().into_iter().filter_map(|token| postings.get(token))
    {
        let rarity =
            ((blocks as f64 - counts.len() as f64 + 0.5) / (counts.len() as f64 + 0.5)).ln_1p();
        counts
            .iter()
            .for_each(|(&block, count)| scores[block] += rarity * count * 2.2 / (count + 1.2));
    }
    (0..blocks).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(0)
}

/// Returns the recall of excerpts among the first 100 blocks.
pub(super) fn run(llama: Llama, tokens: &[u32]) -> Result<f64> {
    let llama = llama.first_layers(RETRIEVAL_LAYERS)?;
    let identity = llama.identity().with_retrieval(&llama.rope()?)?;
    let store = Store::with_options(StoreOptions::default())?;
    let stretches: Vec<_> = tokens.chunks_exact(BLOCK + QUERY).take(1000).collect();
    let (mut retriever, mut postings) =
        (store.retriever(&identity)?, HashMap::<_, HashMap<_, _>>::new());
    let (mut queries, mut first) = (Vec::new(), None);
    println!("recall@1, ours and BM25's: of excerpts, and of the text that follows");
    for (number, stretch) in stretches.iter().enumerate() {
        store.insert(&identity, &stretch[..BLOCK], &llama.kv(&stretch[..BLOCK])?)?;
        stretch[..BLOCK].iter().for_each(|&token| {
            *postings.entry(token).or_default().entry(number).or_default() += 1.0
        });
        for (kind, start) in QUERY_STARTS.into_iter().enumerate() {
            queries.push((
                number,
                kind,
                &stretch[start..][..QUERY],
                llama.kv(&stretch[start..][..QUERY])?.keys,
            ));
        }
        let blocks = number + 1;
        if blocks == 100 || blocks == stretches.len() {
            let mut hits = [[0; 2]; 2];
            for (number, kind, tokens, keys) in &queries {
                let (found, wanted) =
                    (retriever.nearest(keys, 0, 1)?[0], &stretches[*number][..BLOCK]);
                let (ours, _) =
                    retriever.load(found, &Device::flex())?.context("a block was evicted")?;
                hits[*kind][0] += usize::from(ours == wanted);
                hits[*kind][1] +=
                    usize::from(&stretches[bm25(&postings, blocks, tokens)][..BLOCK] == wanted);
            }
            let recalls = hits.map(|hits| hits.map(|hits| hits as f64 / blocks as f64));
            println!("    {blocks} blocks: {:.3?}, {:.3?}", recalls[0], recalls[1]);
            first.get_or_insert(recalls[0][0]);
        }
    }
    first.context("the text has no block")
}
