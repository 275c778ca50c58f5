//! A file chooses how many bytes its addresses and lengths take.

const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";

#[derive(Clone, Copy)]
pub(super) struct Widths {
    pub(super) address: usize,
    pub(super) length: usize,
}

impl Widths {
    pub(super) const USUAL: Self = Self { address: 8, length: 8 };

    /// `None` unless `bytes` start a superblock. The library refuses one with an impossible width.
    pub(super) fn in_superblock(bytes: &[u8]) -> Option<Self> {
        match *bytes.strip_prefix(SIGNATURE)? {
            [0 | 1, _, _, _, _, address, length, ..] | [2 | 3, address, length, ..] => {
                Some(Self { address: address.into(), length: length.into() })
            }
            _ => None,
        }
    }
}
