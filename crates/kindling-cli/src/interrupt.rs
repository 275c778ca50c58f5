//! Folders for unfinished work, which a signal that ends the command deletes first.

use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, io, thread};

use signal_hook::consts::signal;
use tempfile::TempDir;

const ENDING_SIGNALS: &[c_int] = &[
    signal::SIGINT,
    signal::SIGTERM,
    #[cfg(unix)]
    signal::SIGHUP,
    #[cfg(unix)]
    signal::SIGQUIT,
];
/// Windows has no call that waits for a signal, so a thread looks for one this often.
const POLL_EVERY: Duration = Duration::from_millis(20);

/// The signal that has arrived, or 0.
static ARRIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static FOLDERS: Mutex<Folders> = Mutex::new(Folders { paths: Vec::new(), are_watched: false });

struct Folders {
    paths: Vec<PathBuf>,
    are_watched: bool,
}

/// A private folder that is deleted when it is dropped, or when a signal ends the process.
pub(crate) struct PartialFolder(TempDir);

impl PartialFolder {
    pub(crate) fn new_in(parent: &Path) -> io::Result<Self> {
        let mut folders = lock_or_end();
        if !folders.are_watched {
            watch_signals()?;
            folders.are_watched = true;
        }
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix("kindling-").suffix(".partial").tempdir_in(parent)?;
        folders.paths.push(folder.path().into());
        Ok(Self(folder))
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for PartialFolder {
    fn drop(&mut self) {
        let mut folders = lock_or_end();
        delete(self.path());
        folders.paths.retain(|path| path != self.path());
    }
}

/// Ends the process now if a signal has asked for that.
pub(crate) fn end_if_interrupted() {
    drop(lock_or_end());
}

/// The process ends with the lock held, so that no other thread starts a folder or reports its loss.
fn lock_or_end() -> MutexGuard<'static, Folders> {
    let folders = FOLDERS.lock().unwrap_or_else(PoisonError::into_inner);
    let signal = ARRIVED.load(Ordering::SeqCst) as c_int;
    if signal != 0 {
        for path in &folders.paths {
            delete(path);
        }
        // It fails only for a signal that it does not know.
        _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    folders
}

fn delete(folder: &Path) {
    // The writer may add a file while the folder is being emptied.
    for _ in 0..3 {
        if fs::remove_dir_all(folder).is_ok() {
            return;
        }
    }
}

fn watch_signals() -> io::Result<()> {
    thread::Builder::new().name("signals".into()).spawn(|| {
        loop {
            thread::sleep(POLL_EVERY);
            end_if_interrupted();
        }
    })?;
    for &signal in ENDING_SIGNALS {
        if !is_ignored(signal) {
            signal_hook::flag::register_usize(signal, ARRIVED.clone(), signal as usize)?;
        }
    }
    // With any handler, a write past `ulimit -f` fails as one to a full disk does.
    #[cfg(unix)]
    signal_hook::flag::register(signal::SIGXFSZ, Arc::default())?;
    Ok(())
}

/// `nohup` starts a command with SIGHUP ignored, and a script's `&` with SIGINT ignored.
#[cfg(unix)]
#[allow(unsafe_code, reason = "no safe call tells how a signal is handled")]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and a call with no new action only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(not(unix))]
fn is_ignored(_: c_int) -> bool {
    false
}
