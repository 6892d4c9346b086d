//! Descriptions of where memory lies.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};

use ort_sys::OrtMemoryInfoDeviceType::{OrtMemoryInfoDeviceType_CPU, OrtMemoryInfoDeviceType_GPU};
use ort_sys::{OrtAllocatorType, OrtDeviceMemoryType, OrtMemType, OrtMemoryInfo, OrtMemoryInfoDeviceType};

use crate::boundary::{Ignored, Out, handles};
use crate::status::{Result, ensure};

/// Another device's can be described, since programs do that before they choose one, but not used.
#[derive(Clone, PartialEq)]
pub struct MemoryInfo {
    name: Cow<'static, CStr>,
    id: i32,
    vendor: u32,
    allocator_type: i32,
    memory_type: i32,
    device_type: i32,
    device_memory_type: i32,
}

handles!(MemoryInfo: OrtMemoryInfo);

pub static CPU: MemoryInfo = MemoryInfo {
    name: Cow::Borrowed(c"Cpu"),
    id: 0,
    vendor: 0,
    allocator_type: OrtAllocatorType::OrtDeviceAllocator as i32,
    memory_type: OrtMemType::OrtMemTypeDefault as i32,
    device_type: OrtMemoryInfoDeviceType_CPU as i32,
    device_memory_type: OrtDeviceMemoryType::OrtDeviceMemoryType_DEFAULT as i32,
};

const HOST_ACCESSIBLE: i32 = OrtDeviceMemoryType::OrtDeviceMemoryType_HOST_ACCESSIBLE as i32;
const PINNED: [&CStr; 3] = [c"CudaPinned", c"HipPinned", c"CannPinned"];
const REMOTE: [&CStr; 7] = [c"Cuda", c"Hip", c"Cann", c"DML", c"OpenVINO_GPU", c"WebGPU_Buf", c"WebGPU_Buffer"];

impl MemoryInfo {
    pub fn expect_host(&self) -> Result {
        let is_host = self.device_type == CPU.device_type || self.device_memory_type == HOST_ACCESSIBLE;
        ensure!(is_host, "the memory of {:?} cannot be used: tensors must lie in the CPU's", self.name);
        Ok(())
    }
}

pub fn create(name: &CStr, allocator_type: i32, id: i32, memory_type: i32, out: Out<*mut OrtMemoryInfo>) -> Result {
    let mut info = MemoryInfo { id, allocator_type, memory_type, ..CPU.clone() };
    if name != &*CPU.name {
        ensure!(PINNED.contains(&name) || REMOTE.contains(&name), "there is no device {name:?}");
        (info.name, info.device_type) = (name.to_owned().into(), OrtMemoryInfoDeviceType_GPU as i32);
    }
    if PINNED.contains(&name) {
        info.device_memory_type = HOST_ACCESSIBLE;
    }
    out.give(info)
}

pub fn create_cpu(allocator_type: i32, memory_type: i32, out: Out<*mut OrtMemoryInfo>) -> Result {
    create(&CPU.name, allocator_type, 0, memory_type, out)
}

#[expect(clippy::too_many_arguments, reason = "the entry has them")]
pub fn create_for_device(
    name: &CStr,
    device_type: i32,
    vendor: u32,
    id: i32,
    device_memory_type: i32,
    _alignment: Ignored,
    allocator_type: i32,
    out: Out<*mut OrtMemoryInfo>,
) -> Result {
    let (name, memory_type) = (name.to_owned().into(), CPU.memory_type);
    out.give(MemoryInfo { name, id, vendor, allocator_type, memory_type, device_type, device_memory_type })
}

pub fn compare(one: &MemoryInfo, other: &MemoryInfo, out: Out<i32>) -> Result {
    out.set(if one == other { 0 } else { -1 })
}

pub fn name(info: &MemoryInfo, out: Out<*const c_char>) -> Result {
    out.set(info.name.as_ptr())
}

pub fn id(info: &MemoryInfo, out: Out<i32>) -> Result {
    out.set(info.id)
}

pub fn vendor(info: &MemoryInfo) -> u32 {
    info.vendor
}

pub fn allocator_type(info: &MemoryInfo, out: Out<OrtAllocatorType>) -> Result {
    out.set(info.allocator_type)
}

pub fn memory_type(info: &MemoryInfo, out: Out<OrtMemType>) -> Result {
    out.set(info.memory_type)
}

pub fn device_type(info: &MemoryInfo, out: Out<OrtMemoryInfoDeviceType>) {
    let _ = out.set(info.device_type);
}

pub fn device_memory_type(info: &MemoryInfo) -> i32 {
    info.device_memory_type
}
