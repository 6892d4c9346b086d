//! `cameo exec`: runs a program that was written for ONNX Runtime on the drop-in.
//!
//! The dynamic linker gets an auditor, `bindings/onnxruntime/elf/audit.c`, which answers each request for ONNX Runtime
//! with the drop-in, whether it is by name or by path, and notes in a file what was loaded.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicI32, Ordering};

use super::{Result, remark};

const DROP_IN: &str = "libcameo-onnxruntime.so";
const AUDITOR: &str = "libcameo-exec.so";

static CHILD: AtomicI32 = AtomicI32::new(0);

/// Run a program on Cameo in place of ONNX Runtime, and say whether the switch took
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cameo exec -- node server.js")]
pub struct Exec {
    /// The folder of the drop-in; by default, that which was built or installed with this tool
    #[arg(long, value_name = "FOLDER")]
    drop_in: Option<PathBuf>,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Exec {
    /// Returns the program's exit status.
    pub fn execute(self) -> Result<u8> {
        let (folder, program) = (self.folder()?, self.command[0].display());
        let auditors = std::env::var_os("LD_AUDIT").unwrap_or_default();
        let auditors =
            std::env::split_paths(&auditors).filter(|path| path.file_name().is_some_and(|name| name != AUDITOR));
        let report = tempfile::NamedTempFile::with_prefix("cameo-exec-")?;
        let mut child = Command::new(&self.command[0])
            .args(&self.command[1..])
            .env("LD_AUDIT", std::env::join_paths([folder.join(AUDITOR)].into_iter().chain(auditors))?)
            .env("CAMEO_EXEC_LIBRARY", folder.join(DROP_IN))
            .env("CAMEO_EXEC_REPORT", report.path())
            .spawn()
            .map_err(|cause| format!("cannot start \"{program}\": {cause}"))?;
        forward_signals(child.id());
        let status = child.wait()?;
        if report.as_file().metadata()?.len() == 0 {
            remark(format_args!(
                "the switch did not take: \"{program}\" loaded no ONNX Runtime. If it has one linked in, build it \
                 against the shared library; if it is set-user-ID or uses musl, put {DROP_IN} in that library's place"
            ));
        }
        Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
    }

    fn folder(&self) -> Result<PathBuf> {
        let tool = std::env::current_exe()?;
        let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
        let installed = ["lib", "lib64", &multiarch].map(|libraries| format!("../{libraries}/cameo/onnxruntime"));
        let usual = ["onnxruntime".into()].into_iter().chain(installed).map(|folder| tool.with_file_name(folder));
        let places = self.drop_in.clone().map_or_else(|| usual.collect(), |folder| vec![folder]);
        let has_both = |folder: &&PathBuf| [DROP_IN, AUDITOR].iter().all(|name| folder.join(name).is_file());
        let missing =
            || format!("found no {DROP_IN} and {AUDITOR}; build them with CMake, and name their folder with --drop-in");
        Ok(Path::canonicalize(places.iter().find(has_both).ok_or_else(missing)?)?)
    }
}

/// A terminal signals the program by itself. What a supervisor sends is passed on.
fn forward_signals(child: u32) {
    extern "C" fn forward(signal: libc::c_int) {
        // SAFETY: `kill` may be called from a signal handler.
        unsafe { libc::kill(CHILD.load(Ordering::Relaxed), signal) };
    }
    CHILD.store(child as i32, Ordering::Relaxed);
    let forward = forward as extern "C" fn(libc::c_int) as libc::sighandler_t;
    let (passed, ignored) =
        ([libc::SIGTERM, libc::SIGHUP, libc::SIGUSR1, libc::SIGUSR2], [libc::SIGINT, libc::SIGQUIT]);
    for (signal, handler) in
        passed.map(|signal| (signal, forward)).into_iter().chain(ignored.map(|signal| (signal, libc::SIG_IGN)))
    {
        // SAFETY: the handler is safe to run at any time.
        unsafe { libc::signal(signal, handler) };
    }
}
