//! A group of the old format has a heap of names and a tree of members. A debug build of HDF5 aborts
//! if the address of either, or of a branch, is all ones.

use std::io;

use super::widths::Widths;

/// How a node of a group's tree starts: its signature and its type.
const NODE_START: &[u8] = b"TREE\0";
/// How a header of the old format starts: its version.
const HEADER_START: &[u8] = &[1, 0];
/// The type and the size of the message that has a group's two addresses.
const GROUP_MESSAGE: &[u8] = &[0x11, 0, 16, 0];

/// Fails if `bytes` are a node of a group's tree with a branch that leads nowhere.
pub(super) fn check_node(bytes: &[u8], widths: Widths) -> io::Result<()> {
    let Some(&[low, high]) = bytes.get(6..8).filter(|_| bytes.starts_with(NODE_START)) else {
        return Ok(());
    };
    // The addresses of two siblings come first. Then each branch is a key and an address.
    let branches = bytes.get(8 + 2 * widths.address..).unwrap_or_default();
    let branches = branches.chunks_exact(widths.length + widths.address);
    for branch in branches.take(u16::from_le_bytes([low, high]).into()) {
        check_address(&branch[widths.length..])?;
    }
    Ok(())
}

/// Fails if `bytes` start or continue the header of a group whose tree or heap is nowhere.
pub(super) fn check_header(bytes: &[u8]) -> io::Result<()> {
    // The new format has checksums.
    if bytes.starts_with(b"OHDR") || bytes.starts_with(b"OCHK") {
        return Ok(());
    }
    let mut messages = bytes;
    if let Some((prefix, rest)) = bytes.split_first_chunk::<16>()
        && prefix.starts_with(HEADER_START)
    {
        // Other data may have been read with the header, so keep to the size that it states.
        let size = u32::from_le_bytes([prefix[8], prefix[9], prefix[10], prefix[11]]);
        messages = &rest[..rest.len().min(size as usize)];
    }
    // A message has eight bytes that start with its type and its size, and then its contents.
    while let Some(start) = messages.split_off(..8)
        && let Some(contents) =
            messages.split_off(..usize::from(u16::from_le_bytes([start[2], start[3]])))
    {
        if start.starts_with(GROUP_MESSAGE) {
            for address in contents.chunks(8) {
                check_address(address)?;
            }
        }
    }
    Ok(())
}

fn check_address(address: &[u8]) -> io::Result<()> {
    if address.iter().all(|&byte| byte == 0xff) {
        return Err(io::Error::other("a group's list of members is damaged"));
    }
    Ok(())
}
