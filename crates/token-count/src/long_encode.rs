//! Encodes long texts in one piece, and one at a time in the whole process.
//!
//! The tokenizer takes dozens of bytes of memory for each byte of such a text, and keeps them for the
//! next call on the same thread. With a single thread for all long texts, that memory is taken once.

use std::sync::{LazyLock, mpsc};

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use tokenizers::Token;

use crate::Error;

/// A text of more bytes than this is long.
pub(crate) const FROM_BYTES: usize = 512 << 10;

static THREAD: LazyLock<Result<ThreadPool, ThreadPoolBuildError>> =
    LazyLock::new(|| ThreadPoolBuilder::new().num_threads(1).build());

pub(crate) fn run(
    encode_into: impl FnOnce(&mut Vec<Token>) -> Result<(), Error> + Send,
) -> Result<Vec<Token>, Error> {
    let thread = THREAD
        .as_ref()
        .map_err(|error| Error::Tokenizer(format!("cannot start a thread: {error}")))?;
    let (sender, receiver) = mpsc::channel();
    let received = thread.in_place_scope(|scope| {
        scope.spawn(move |_| {
            let mut tokens = Vec::new();
            let outcome = encode_into(&mut tokens).map(|()| tokens);
            sender.send(outcome).expect("the caller waits");
        });
        // If rayon did the waiting, this thread would start on more texts meanwhile, and hold them all.
        receiver.recv()
    });
    received.expect("the scope has passed on any panic")
}
