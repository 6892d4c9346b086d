//! Noticing panics, hangs and crashes, and keeping the inputs that caused them.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Mutex, Once};

use super::{Chance, FOLDER};

/// Of the processor's time, so that a busy machine cannot cause a finding. An input takes about a millisecond.
const HANG_SECONDS: libc::time_t = 20;

/// The target and the input that are being tried. Between two inputs the target is empty.
static CURRENT: Mutex<(&str, Vec<u8>)> = Mutex::new(("", Vec::new()));
/// The kind and the message of that input's first finding. A panic's kind is its place.
static FINDING: Mutex<Option<(String, String)>> = Mutex::new(None);
/// The size of the smallest input for each kind.
static SMALLEST: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());

pub fn attempt(target: &'static str, input: &[u8], check: fn(&[u8])) -> bool {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(install);
    *CURRENT.lock().unwrap() = (target, input.to_vec());
    set_alarm(HANG_SECONDS);
    _ = std::panic::catch_unwind(|| check(input));
    set_alarm(0);
    let finding = FINDING.lock().unwrap().take();
    if let Some((kind, message)) = &finding {
        let mut smallest = SMALLEST.lock().unwrap();
        if smallest.get(kind).is_none_or(|&size| input.len() < size) {
            smallest.insert(kind.clone(), input.len());
            keep(kind, message);
        }
    }
    CURRENT.lock().unwrap().0 = "";
    finding.is_none()
}

/// A broken promise. Findings of one `kind` count as one.
pub fn report(kind: &str, message: String) {
    FINDING.lock().unwrap().get_or_insert((kind.into(), message));
}

fn keep(kind: &str, message: &str) {
    let (target, input) = &*CURRENT.lock().unwrap();
    let folder = FOLDER.join("findings").join(target);
    let path = folder.join(kind.replace(|symbol: char| !symbol.is_ascii_alphanumeric(), "-"));
    let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, input));
    eprintln!("FINDING {}: {message}", written.map_or_else(|error| error.to_string(), |()| path.display().to_string()));
}

fn install() {
    // The library's first call installs a hook that silences the panics it catches. Ours must replace that.
    super::calls::make_any_call();
    std::panic::set_hook(Box::new(|info| {
        let message = format!("{info}{}", backtrace());
        let place = info.location().map_or(String::new(), |place| format!("{}:{}", place.file(), place.line()));
        if CURRENT.lock().unwrap().0.is_empty() {
            return eprintln!("the harness {message}");
        }
        report(place.rsplit("src/").next().unwrap_or_default(), message);
    }));
    for signal in [libc::SIGPROF, libc::SIGABRT, libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE] {
        // SAFETY: zeros are a valid action, and the handler has the signature that its flags call for.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = die as *const () as usize;
            action.sa_flags = libc::SA_ONSTACK | libc::SA_RESETHAND;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// Empty unless `RUST_BACKTRACE` asks for it.
fn backtrace() -> String {
    let trace = std::backtrace::Backtrace::capture();
    if trace.status() == std::backtrace::BacktraceStatus::Captured { format!("\n{trace}") } else { String::new() }
}

/// It does more than a handler safely may, but the process is lost already, and the alarm ends a deadlock.
extern "C" fn die(signal: c_int) {
    // SAFETY: neither call takes a pointer.
    unsafe {
        libc::signal(libc::SIGALRM, libc::SIG_DFL);
        libc::alarm(60);
    }
    let kind = if signal == libc::SIGPROF { "hang".into() } else { format!("signal {signal}") };
    let name = format!("{kind} {:08x}", Chance::of(&CURRENT.lock().unwrap().1).bits() as u32);
    keep(&name, &format!("{kind}{}", backtrace()));
    // SAFETY: it takes no pointer.
    unsafe { libc::_exit(1) }
}

fn set_alarm(seconds: libc::time_t) {
    let [it_interval, it_value] = [0, seconds].map(|tv_sec| libc::timeval { tv_sec, tv_usec: 0 });
    // SAFETY: the new value is valid, and the old one may be null.
    unsafe { libc::setitimer(libc::ITIMER_PROF, &libc::itimerval { it_interval, it_value }, std::ptr::null_mut()) };
}
