use burn::tensor::Device;

use crate::kv::{Checked, expect_device};
use crate::{Block, Error, Geometry, Kv, copy};

/// Tokens in a block, unless a pool is given another size.
pub const DEFAULT_BLOCK_SIZE: usize = 256;

/// One sequence's KV cache, as blocks on the device that it came from.
///
/// The first tokens fix the pool's geometry and device until it is cleared or segmented anew.
/// Cloning a pool shares its tensors; the two then grow apart.
#[derive(Clone, Debug)]
pub struct BlockPool {
    model_id: String,
    agent_id: String,
    block_size: usize,
    blocks: Vec<Block>,
    /// `Some` exactly when there are blocks.
    holds: Option<(Geometry, Device)>,
}

impl BlockPool {
    /// An empty pool of 256-token blocks for the KV of `model_id`, which its files will name.
    pub fn new(model_id: impl Into<String>) -> Self {
        Self {
            model_id: model_id.into(),
            agent_id: String::new(),
            block_size: DEFAULT_BLOCK_SIZE,
            blocks: Vec::new(),
            holds: None,
        }
    }

    /// An empty pool of blocks of another size.
    pub fn with_block_size(model_id: impl Into<String>, block_size: usize) -> Result<Self, Error> {
        if block_size == 0 {
            return Err(Error::ZeroBlockSize);
        }
        Ok(Self { block_size, ..Self::new(model_id) })
    }

    /// Names the agent or session that the pool's files belong to.
    #[must_use]
    pub fn for_agent(self, agent_id: impl Into<String>) -> Self {
        Self { agent_id: agent_id.into(), ..self }
    }

    /// The model that the KV came from.
    pub fn model_id(&self) -> &str {
        &self.model_id
    }

    /// The agent that it belongs to; empty if none was named.
    pub fn agent_id(&self) -> &str {
        &self.agent_id
    }

    /// Tokens in a full block.
    pub fn block_size(&self) -> usize {
        self.block_size
    }

    /// The geometry of the blocks, if there are any.
    pub fn geometry(&self) -> Option<Geometry> {
        self.holds.as_ref().map(|(geometry, _)| *geometry)
    }

    /// Tokens in all blocks.
    pub fn tokens(&self) -> usize {
        self.blocks.last().map_or(0, |last| last.tokens.end)
    }

    /// All blocks, in order.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The block at `index`.
    pub fn get(&self, index: usize) -> Result<&Block, Error> {
        self.blocks.get(index).ok_or(Error::NoSuchBlock { index, blocks: self.blocks.len() })
    }

    /// Replaces the pool's contents with `kv`, cut into blocks, and returns those.
    pub fn segment(&mut self, kv: &Kv) -> Result<&[Block], Error> {
        let source = kv.checked()?;
        let blocks = self.cut_into_blocks(&source, 0)?;
        self.clear();
        self.push_blocks(source, blocks);
        Ok(&self.blocks)
    }

    /// Adds tokens, filling the last block first, and returns the blocks that got any.
    ///
    /// The time does not depend on what the pool already holds.
    pub fn extend(&mut self, kv: &Kv) -> Result<&[Block], Error> {
        let source = self.admit(kv)?;
        let top_up = self.blocks.last().map_or(0, Block::room).min(source.tokens);
        let blocks = self.cut_into_blocks(&source, top_up)?;
        let mut first_changed = self.blocks.len();
        if top_up > 0 {
            first_changed -= 1;
            self.blocks[first_changed].push(copy::cut(&source, 0..top_up)?, top_up)?;
        }
        self.push_blocks(source, blocks);
        Ok(&self.blocks[first_changed..])
    }

    /// Adds `kv` as a block of its own, even after one that is not full, and returns it.
    ///
    /// Its tokens are numbered after the pool's last; the keys are not changed.
    pub fn append(&mut self, kv: &Kv) -> Result<&Block, Error> {
        let source = self.admit(kv)?;
        if !(1..=self.block_size).contains(&source.tokens) {
            return Err(Error::WrongBlockLength {
                tokens: source.tokens,
                block_size: self.block_size,
            });
        }
        let block = self.cut_into_blocks(&source, 0)?;
        self.push_blocks(source, block);
        Ok(&self.blocks[self.blocks.len() - 1])
    }

    /// All tokens as one pair of tensors.
    pub fn assemble(&self) -> Result<Kv, Error> {
        self.assemble_blocks(0..self.blocks.len())
    }

    /// The blocks at `indices`, in that order and as often as named, as one pair of tensors.
    ///
    /// Keys keep the positions that they were computed at.
    pub fn assemble_blocks(&self, indices: impl IntoIterator<Item = usize>) -> Result<Kv, Error> {
        let mut pieces = Vec::new();
        for index in indices {
            pieces.extend(&self.get(index)?.pieces);
        }
        copy::join(&pieces)
    }

    /// Drops every block.
    pub fn clear(&mut self) {
        self.blocks.clear();
        self.holds = None;
    }

    /// Checks that `kv` may join the blocks that are here.
    fn admit<'a>(&self, kv: &'a Kv) -> Result<Checked<'a>, Error> {
        let mut source = kv.checked()?;
        if let Some((geometry, device)) = &self.holds {
            expect_device(device, &source.device)?;
            // Equal devices may still differ in autodiff. The pool's holds.
            source.device = device.clone();
            if source.geometry != *geometry {
                return Err(Error::WrongGeometry { expected: *geometry, found: source.geometry });
            }
        }
        Ok(source)
    }

    /// The tokens from `first` on, as each block's tensors and length.
    fn cut_into_blocks(
        &self,
        source: &Checked<'_>,
        first: usize,
    ) -> Result<Vec<(Kv, usize)>, Error> {
        let block_at = |start: usize| {
            let len = self.block_size.min(source.tokens - start);
            Ok((copy::cut(source, start..start + len)?, len))
        };
        (first..source.tokens).step_by(self.block_size).map(block_at).collect()
    }

    fn push_blocks(&mut self, source: Checked<'_>, blocks: Vec<(Kv, usize)>) {
        if self.blocks.is_empty() && !blocks.is_empty() {
            self.holds = Some((source.geometry, source.device));
        }
        for (piece, len) in blocks {
            let (index, start) = (self.blocks.len(), self.tokens());
            self.blocks.push(Block {
                index,
                tokens: start..start + len,
                capacity: self.block_size,
                pieces: vec![piece],
            });
        }
    }
}
