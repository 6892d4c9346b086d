//! Checks that this machine has everything that tract-cuda needs.
//!
//! cudarc panics on a missing library and misreads the structs of another CUDA version, and cuDNN aborts the process if
//! one of its sublibraries is missing. So each library is opened and checked here first.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::{CStr, OsStr, c_char, c_int, c_uint};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use crate::error::{Result, bail, ensure, error};

/// The major version of CUDA that tract-cuda is built for.
const CUDA: c_int = tract_cuda::utils::REQUIRED_CUDA_API / 1000;
const CUDNN: c_int = 9;
/// The oldest compute capability for which all of tract-cuda's kernels compile.
const OLDEST_GPU: (c_int, c_int) = (8, 0);

type Status = c_int;

/// Fails, naming what is missing, unless a model can run on the GPU `device`.
pub fn probe(device: usize) -> Result<()> {
    probe_driver(device)?;
    probe_libraries()?;
    probe_cudnn()?;
    probe_headers()
}

/// A loaded NVIDIA library. It is never closed, because these libraries start threads.
struct Library {
    title: &'static str,
    file: String,
    handle: ManuallyDrop<libloading::Library>,
}

fn load(file: impl AsRef<OsStr>) -> Result<ManuallyDrop<libloading::Library>, String> {
    // SAFETY: the initializers of NVIDIA's libraries have no preconditions.
    let loaded = unsafe { libloading::Library::new(file.as_ref()) };
    let explain = |error: libloading::Error| std::error::Error::source(&error).unwrap_or(&error).to_string();
    loaded.map(ManuallyDrop::new).map_err(explain)
}

/// The usual name of a library's file.
fn file_name(stem: &str, version: c_int) -> String {
    if cfg!(windows) { format!("{stem}64_{version}.dll") } else { format!("{DLL_PREFIX}{stem}{DLL_SUFFIX}.{version}") }
}

impl Library {
    /// Opens the same file that cudarc will: the first of its candidate names that loads.
    fn open(title: &'static str, stem: &str, version: c_int) -> Result<Library> {
        let usual = file_name(stem, version);
        let mut names = cudarc::get_lib_name_candidates(stem).into_iter();
        names.find_map(|file| Some(Library { title, handle: load(&file).ok()?, file })).ok_or_else(|| {
            error!(BackendUnavailable, "{title} could not be loaded: {}", load(&usual).err().unwrap_or(usual))
        })
    }

    /// # Safety
    /// `Function` must be the type of the function `name`.
    unsafe fn function<Function: Copy>(&self, name: &str) -> Result<Function> {
        // SAFETY: the caller guarantees the type, and the pointer stays valid because the library is never closed.
        let symbol = unsafe { self.handle.get::<Function>(name) };
        symbol
            .map(|symbol| *symbol)
            .map_err(|_| error!(BackendUnavailable, "{} ({}) lacks {name}", self.title, self.file))
    }

    /// `version` is in CUDA's encoding: 1000 × major + 10 × minor.
    fn check_cuda(&self, version: c_int) -> Result<()> {
        let (Library { title, file, .. }, found) = (self, format_version(version));
        ensure!(
            version / 1000 == CUDA,
            BackendUnavailable,
            "{title} ({file}) is of CUDA {found}, and {CUDA} is needed"
        );
        Ok(())
    }
}

fn format_version(version: c_int) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}

/// Calls a library's function, with each argument given as `value => its C type`.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr => $ty:ty),*) -> $result:ty) => {
        // SAFETY: each use declares the signature from NVIDIA's headers, and passes only numbers and references.
        unsafe { $library.function::<unsafe extern "C" fn($($ty),*) -> $result>(stringify!($name))?($($argument),*) }
    };
}

fn probe_driver(device: usize) -> Result<()> {
    const NO_DEVICE: Status = 100;
    const CAPABILITY_MAJOR: c_int = 75;
    const CAPABILITY_MINOR: c_int = 76;
    let driver = Library::open("the NVIDIA driver", if cfg!(windows) { "nvcuda" } else { "cuda" }, 1)?;
    let expect = |status: Status| {
        if status == 0 {
            return Ok(());
        }
        let mut name: *const c_char = std::ptr::null();
        call!(driver, cuGetErrorName(status => Status, &mut name => &mut *const c_char) -> Status);
        // SAFETY: the driver returns a static string, or NULL for an unknown status.
        let name = if name.is_null() { c"an unknown error" } else { unsafe { CStr::from_ptr(name) } };
        bail!(
            BackendUnavailable,
            "the NVIDIA driver ({}) failed with {} ({status})",
            driver.file,
            name.to_string_lossy()
        )
    };

    let (mut version, mut count, mut gpu, mut capability) = (0, 0, 0, (0, 0));
    let started = call!(driver, cuInit(0 => c_uint) -> Status);
    if started != NO_DEVICE {
        expect(started)?;
        expect(call!(driver, cuDeviceGetCount(&mut count => &mut c_int) -> Status))?;
    }
    ensure!(count > 0, BackendUnavailable, "the NVIDIA driver finds no GPU");
    expect(call!(driver, cuDriverGetVersion(&mut version => &mut c_int) -> Status))?;
    let found = format_version(version);
    ensure!(
        version / 1000 >= CUDA,
        BackendUnavailable,
        "the NVIDIA driver is too old: it is for CUDA {found}, and {CUDA} is needed"
    );
    ensure!(device < count as usize, BackendUnavailable, "there is no GPU {device}: the NVIDIA driver finds {count}");
    ensure!(
        device == 0,
        BackendUnavailable,
        "GPU {device} cannot be used, since tract-cuda takes only the first; choose that with CUDA_VISIBLE_DEVICES"
    );

    expect(call!(driver, cuDeviceGet(&mut gpu => &mut c_int, 0 => c_int) -> Status))?;
    for (number, attribute) in [(&mut capability.0, CAPABILITY_MAJOR), (&mut capability.1, CAPABILITY_MINOR)] {
        expect(call!(driver, cuDeviceGetAttribute(number => &mut c_int, attribute => c_int, gpu => c_int) -> Status))?;
    }
    let [found, needed] = [capability, OLDEST_GPU].map(|(major, minor)| format!("{major}.{minor}"));
    ensure!(
        capability >= OLDEST_GPU,
        BackendUnavailable,
        "the GPU is too old: its compute capability is {found}, and {needed} is needed"
    );
    Ok(())
}

fn probe_libraries() -> Result<()> {
    // A failed call leaves the version at 0, which is then rejected.
    let (mut version, mut major, mut minor) = (0, 0, 0);
    let runtime = Library::open("the CUDA runtime", "cudart", CUDA)?;
    call!(runtime, cudaRuntimeGetVersion(&mut version => &mut c_int) -> Status);
    runtime.check_cuda(version)?;
    let nvrtc = Library::open("NVRTC", "nvrtc", CUDA)?;
    call!(nvrtc, nvrtcVersion(&mut major => &mut c_int, &mut minor => &mut c_int) -> Status);
    nvrtc.check_cuda(1000 * major + 10 * minor)?;
    let cublas = Library::open("cuBLAS", "cublas", CUDA)?;
    cublas.check_cuda(call!(cublas, cublasGetCudartVersion() -> usize) as c_int)
}

fn probe_cudnn() -> Result<()> {
    let cudnn = Library::open("cuDNN", "cudnn", CUDNN)?;
    let folder = folder_of(&cudnn, "cudnnGetCudartVersion")?;
    for part in ["graph", "ops", "cnn", "heuristic", "engines_precompiled", "engines_runtime_compiled"] {
        // Look in cuDNN's own folder first, as cuDNN does.
        let file = file_name(&format!("cudnn_{part}"), CUDNN);
        if let Err(cause) = load(folder.join(&file)).or_else(|_| load(&file)) {
            bail!(BackendUnavailable, "a part of cuDNN {CUDNN} could not be loaded: {cause}");
        }
    }
    cudnn.check_cuda(call!(cudnn, cudnnGetCudartVersion() -> usize) as c_int)
}

/// The folder of the library that exports `function`; empty if the system cannot tell.
fn folder_of(library: &Library, function: &str) -> Result<PathBuf> {
    // SAFETY: only the address is used; the function is never called.
    let address = unsafe { library.function::<*const std::ffi::c_void>(function) }?;
    #[cfg(unix)]
    // SAFETY: zeros are a valid `Dl_info`, and a call that succeeds leaves the path of an open library in it.
    unsafe {
        use std::os::unix::ffi::OsStrExt;
        let mut found: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(address, &mut found) != 0 {
            return Ok(Path::new(OsStr::from_bytes(CStr::from_ptr(found.dli_fname).to_bytes())).with_file_name(""));
        }
    }
    _ = address;
    Ok(PathBuf::new())
}

/// Checks for the headers that tract-cuda's kernels include, in the folders that tract-cuda searches.
fn probe_headers() -> Result<()> {
    let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().find_map(std::env::var_os);
    let home = PathBuf::from(named.unwrap_or("/usr/local/cuda".into()));
    let targets = home.join("targets").read_dir().into_iter().flatten().flatten().map(|target| target.path());
    let mut folders = [home.clone()].into_iter().chain(targets).map(|folder| folder.join("include"));
    let include = folders.find(|folder| folder.join("cuda_fp16.h").exists()).unwrap_or(home.join("include"));
    let is_there = |header: &str| ["", "cccl"].iter().any(|folder| Path::exists(&include.join(folder).join(header)));
    let headers = ["cuda_fp16.h", "cuda_bf16.h", "cuda_runtime.h", "math_constants.h", "cuda/std/cstdint"];
    if let Some(header) = headers.into_iter().find(|header| !is_there(header)) {
        bail!(BackendUnavailable, "CUDA's header {header} is not in {include:?}; CUDA_HOME says where the toolkit is");
    }
    Ok(())
}
