//! Lists of keys and values, which also hold configuration entries.

use std::ffi::{CStr, CString, c_char};
use std::ptr;

use ort_sys::OrtKeyValuePairs;

use crate::boundary::{Out, handles};
use crate::status::{Result, ensure};

/// In the order of their keys.
#[derive(Default)]
pub struct Pairs {
    entries: Vec<(CString, CString)>,
    /// The addresses of those strings, as clients read them.
    keys: Vec<*const c_char>,
    values: Vec<*const c_char>,
}

handles!(Pairs: OrtKeyValuePairs);

// SAFETY: the pointers are to its own strings.
unsafe impl Send for Pairs {}
// SAFETY: likewise, and nothing is written through them.
unsafe impl Sync for Pairs {}

impl Pairs {
    pub const EMPTY: Pairs = Pairs { entries: Vec::new(), keys: Vec::new(), values: Vec::new() };

    fn find(&self, key: &CStr) -> std::result::Result<usize, usize> {
        self.entries.binary_search_by(|(other, _)| other.as_c_str().cmp(key))
    }

    pub fn get(&self, key: &CStr) -> Option<&CStr> {
        self.find(key).ok().map(|index| &*self.entries[index].1)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&CStr, &CStr)> {
        self.entries.iter().map(|(key, value)| (&**key, &**value))
    }

    pub fn set(&mut self, key: &CStr, value: &CStr) {
        // Either may point into the entry that is replaced.
        let entry = (CString::from(key), CString::from(value));
        self.remove(&entry.0);
        let (Ok(index) | Err(index)) = self.find(&entry.0);
        self.entries.insert(index, entry);
        self.keys.insert(index, self.entries[index].0.as_ptr());
        self.values.insert(index, self.entries[index].1.as_ptr());
    }

    pub fn configure(&mut self, key: &CStr, value: &CStr) -> Result {
        ensure!(!key.is_empty(), "the key of a configuration entry is empty");
        self.set(key, value);
        Ok(())
    }

    pub fn remove(&mut self, key: &CStr) {
        if let Ok(index) = self.find(key) {
            self.keys.remove(index);
            self.values.remove(index);
            self.entries.remove(index);
        }
    }

    pub fn get_or_null(&self, key: &CStr) -> *const c_char {
        self.get(key).map_or(ptr::null(), CStr::as_ptr)
    }
}

impl Clone for Pairs {
    fn clone(&self) -> Self {
        let mut copy = Pairs::default();
        self.iter().for_each(|(key, value)| copy.set(key, value));
        copy
    }
}

pub fn create(out: Out<*mut OrtKeyValuePairs>) {
    let _ = out.give(Pairs::default());
}

pub fn add(pairs: &mut Pairs, key: &CStr, value: &CStr) {
    // An empty key is dropped in silence, for want of a status.
    let _ = pairs.configure(key, value);
}

pub fn list(pairs: &Pairs, keys: Out<*const *const c_char>, values: Out<*const *const c_char>, count: Out<usize>) {
    let start = |list: &[_]| if list.is_empty() { ptr::null() } else { list.as_ptr() };
    let _ = (keys.set(start(&pairs.keys)), values.set(start(&pairs.values)), count.set(pairs.entries.len()));
}
