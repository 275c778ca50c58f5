use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::JoinHandle;

/// Runs an iterator on a thread of its own, up to `ahead` items (at least one) ahead of its user.
///
/// Items keep their order. A panic there resumes here. Dropping the result waits for the item in work.
pub fn prefetch<I>(items: I, ahead: usize) -> Prefetch<I::Item>
where
    I: Iterator<Item: Send + 'static> + Send + 'static,
{
    // One more is held by the thread while it waits.
    let (sender, receiver) = sync_channel(ahead.clamp(1, 1 << 16) - 1);
    let worker =
        std::thread::spawn(move || _ = items.into_iter().try_for_each(|item| sender.send(item)));
    Prefetch(Some((receiver, worker)))
}

/// Made by [`prefetch`].
#[derive(Debug)]
pub struct Prefetch<T>(Option<(Receiver<T>, JoinHandle<()>)>);

impl<T> Prefetch<T> {
    fn stop(&mut self) -> std::thread::Result<()> {
        self.0.take().map_or(Ok(()), |(receiver, worker)| {
            drop(receiver);
            worker.join()
        })
    }
}

impl<T> Iterator for Prefetch<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        let item = self.0.as_ref()?.0.recv().ok();
        if item.is_none() {
            self.stop().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
        item
    }
}

impl<T> Drop for Prefetch<T> {
    fn drop(&mut self) {
        _ = self.stop();
    }
}
