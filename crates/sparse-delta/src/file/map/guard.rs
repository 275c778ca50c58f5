//! A handler of SIGBUS for faults in our maps. Any other goes where it would have gone without us.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering;
use std::sync::{Mutex, MutexGuard, Once, OnceLock, PoisonError};
use std::{mem, ptr};

use libc::{SIGBUS, sighandler_t, siginfo_t};

use super::Loss;

type Handler = unsafe extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

struct Region {
    /// The address of its first page.
    start: usize,
    end: usize,
    loss: Loss,
}

/// The handler may take this lock because it does so only for a fault of its own thread, and no thread
/// touches a map while it holds the lock. A plain list can be searched on a signal's small stack.
static REGIONS: Mutex<Vec<Region>> = Mutex::new(Vec::new());
static INSTALL: Once = Once::new();
/// How the program handled SIGBUS before.
static EARLIER: OnceLock<libc::sigaction> = OnceLock::new();

fn regions() -> MutexGuard<'static, Vec<Region>> {
    REGIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn add(map: &[u8], loss: &Loss) {
    INSTALL.call_once(install);
    // SAFETY: it only reads a setting.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let start = map.as_ptr().addr() / page * page;
    regions().push(Region { start, end: map.as_ptr_range().end.addr(), loss: loss.clone() });
}

pub(super) fn remove(map: &[u8]) {
    regions().retain(|region| region.end != map.as_ptr_range().end.addr());
}

/// False if the program has blocked the signal or taken it over. It is never taken back.
pub(in crate::file) fn is_guarded() -> bool {
    // SAFETY: all zeros are a valid set, and a call with no new mask only fills it in.
    let is_blocked = unsafe {
        let mut blocked = mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut blocked);
        libc::sigismember(&blocked, SIGBUS) == 1
    };
    !is_blocked && (!INSTALL.is_completed() || current_action().sa_sigaction == our_handler())
}

fn our_handler() -> sighandler_t {
    // A function may have several addresses, but a static has one value.
    static HANDLER: Handler = on_signal;
    HANDLER as sighandler_t
}

fn current_action() -> libc::sigaction {
    // SAFETY: all zeros are a valid action, and a call with no new action only fills it in.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(SIGBUS, ptr::null(), &mut action);
        action
    }
}

fn install() {
    // The earlier handler keeps its mask and flags, for when we call it.
    let mut action = *EARLIER.get_or_init(current_action);
    action.sa_sigaction = our_handler();
    action.sa_flags = action.sa_flags & !libc::SA_RESETHAND | libc::SA_SIGINFO;
    // SAFETY: the handler has the signature that SA_SIGINFO asks for.
    unsafe { libc::sigaction(SIGBUS, &action, ptr::null_mut()) };
}

unsafe extern "C" fn on_signal(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the system passes valid arguments, and a fault has an address.
    unsafe {
        if !(is_fault(&*info) && replace_with_zeros((*info).si_addr().addr())) {
            pass_on(signal, info, context);
        }
    }
}

/// Whether an access raised the signal. macOS on ARM gives each such fault as one of alignment.
fn is_fault(info: &siginfo_t) -> bool {
    matches!(info.si_code, libc::BUS_ADRALN | libc::BUS_ADRERR | libc::BUS_OBJERR)
}

/// Whether `address` is in a map of ours, all of which now reads as zeros.
fn replace_with_zeros(address: usize) -> bool {
    let regions = regions();
    let Some(region) = regions.iter().find(|region| (region.start..region.end).contains(&address))
    else {
        return false;
    };
    region.loss.0.store(true, Ordering::SeqCst);
    let start = ptr::without_provenance_mut(region.start);
    let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_FIXED;
    // SAFETY: these pages are our map's, which is not unmapped while it is among the regions.
    unsafe { libc::mmap(start, region.end - region.start, libc::PROT_READ, flags, -1, 0) == start }
}

/// # Safety
///
/// The arguments must be those that the handler was given.
unsafe fn pass_on(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let Some(earlier) = EARLIER.get() else { return };
    // SAFETY: the earlier handler has the signature that its flags say, and the other calls are
    // allowed in a handler.
    unsafe {
        // The system does not let a fault be ignored, but only a signal that a process sent.
        match earlier.sa_sigaction {
            libc::SIG_IGN if !is_fault(&*info) => {}
            libc::SIG_IGN | libc::SIG_DFL => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
            handler => {
                if earlier.sa_flags & libc::SA_RESETHAND != 0 {
                    libc::signal(signal, libc::SIG_DFL);
                }
                if earlier.sa_flags & libc::SA_SIGINFO != 0 {
                    mem::transmute::<sighandler_t, Handler>(handler)(signal, info, context);
                } else {
                    mem::transmute::<sighandler_t, unsafe extern "C" fn(c_int)>(handler)(signal);
                }
            }
        }
    }
}
