//! Execution providers and their devices. There is one of each: the CPU.

use std::ffi::{CStr, CString, c_char};
use std::sync::LazyLock;

use ort_sys::{OrtEpDevice, OrtHardwareDevice, OrtHardwareDeviceType, OrtKeyValuePairs, OrtMemoryInfo};

use crate::allocator::Allocator;
use crate::boundary::{Array, ArrayMut, Handle, Ignored, Out, handles};
use crate::pairs::Pairs;
use crate::session::options::SessionOptions;
use crate::status::{Result, c_string, ensure};
use crate::{engine, memory_info};

const PROVIDER: &CStr = c"CPUExecutionProvider";

pub struct Device {
    provider: &'static CStr,
    properties: Pairs,
}

handles!(Device: OrtEpDevice, OrtHardwareDevice);

static CPU: Device = Device { provider: PROVIDER, properties: Pairs::EMPTY };
static DEVICES: [&Device; 1] = [&CPU];

pub fn build_info() -> *const c_char {
    static INFO: LazyLock<CString> = LazyLock::new(|| c_string(format!("Cameo {}", engine::version())));
    INFO.as_ptr()
}

pub fn get_providers(names: Out<*mut *mut c_char>, count: Out<i32>) -> Result {
    names.set(Allocator::own().copy_texts([PROVIDER])?).and(count.set(1))
}

pub fn release_providers(names: ArrayMut<*mut c_char>, count: i32) -> Result {
    let (array, count) = (names.filled(), usize::try_from(count).unwrap_or(0));
    for &memory in array.items(count)?.iter().chain([&names.as_ptr().cast()]) {
        crate::allocator::free(Allocator::own(), memory.cast())?;
    }
    Ok(())
}

pub fn expect_provider(name: &CStr) -> Result {
    ensure!(name == PROVIDER || name == c"CPU", "there is no execution provider {name:?}: Cameo has only {PROVIDER:?}");
    Ok(())
}

pub fn append_by_name(_: &SessionOptions, name: &CStr, _keys: Ignored, _values: Ignored, _count: Ignored) -> Result {
    expect_provider(name)
}

pub fn append(
    _: &SessionOptions,
    _environment: Ignored,
    devices: Array<*const OrtEpDevice>,
    count: usize,
    _keys: Ignored,
    _values: Ignored,
    _option_count: Ignored,
) -> Result {
    ensure!(!devices.handles::<Device>(count)?.is_empty(), "no device was given");
    Ok(())
}

pub fn list(_environment: Ignored, devices: Out<*const *const OrtEpDevice>, count: Out<usize>) -> Result {
    devices.set(DEVICES.as_ptr().cast()).and(count.set(DEVICES.len()))
}

pub fn count_hardware(_environment: Ignored, count: Out<usize>) -> Result {
    count.set(DEVICES.len())
}

pub fn list_hardware(_environment: Ignored, devices: ArrayMut<*const OrtHardwareDevice>, count: usize) -> Result {
    ensure!(count >= DEVICES.len(), "the array has no room for a device");
    devices.fill(count, DEVICES.map(Handle::as_raw))
}

pub fn provider(device: &Device) -> *const c_char {
    device.provider.as_ptr()
}

pub fn provider_vendor(_: &Device) -> *const c_char {
    c"Cameo".as_ptr()
}

pub fn properties(device: &Device) -> *const OrtKeyValuePairs {
    device.properties.as_raw()
}

pub fn memory(_: &Device, _memory_type: Ignored) -> *const OrtMemoryInfo {
    memory_info::CPU.as_raw()
}

pub fn hardware(device: &Device) -> *const OrtHardwareDevice {
    device.as_raw()
}

pub fn hardware_type(_: &Device) -> i32 {
    OrtHardwareDeviceType::OrtHardwareDeviceType_CPU as i32
}

/// The API's word for unknown.
pub fn hardware_id(_: &Device) -> u32 {
    0
}

/// Likewise.
pub fn hardware_vendor(_: &Device) -> *const c_char {
    c"".as_ptr()
}
