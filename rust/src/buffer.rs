use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::{size_of, size_of_val};

use crate::error::check;
use crate::view::Description;
use crate::{sys, Context, Device, Element, Result, View, ViewMut};

/// Elements on a GPU, for a program that links no GPU runtime of its own. Dropping it waits for the device.
#[derive(Debug)]
pub struct DeviceBuffer<T: Element> {
    memory: *mut T,
    len: usize,
    device: Device,
}

// SAFETY: it owns its memory, which any thread may use.
unsafe impl<T: Element> Send for DeviceBuffer<T> {}
unsafe impl<T: Element> Sync for DeviceBuffer<T> {}

impl Context {
    /// Copies a slice into new memory on a device.
    pub fn upload<T: Element>(&self, data: &[T], device: Device) -> Result<DeviceBuffer<T>> {
        let (bytes, mut memory) = (size_of_val(data), std::ptr::null_mut());
        check(unsafe { sys::ts_allocate(device, bytes.max(size_of::<T>()), &mut memory) })?;
        let buffer = DeviceBuffer { memory: memory.cast(), len: data.len(), device };
        // SAFETY: both sides have that many bytes, and the copy is done when the call returns.
        check(unsafe { sys::ts_upload(device, memory, data.as_ptr().cast(), bytes, self.stream) })?;
        Ok(buffer)
    }

    /// Waits for the work on this context's stream, and copies a buffer to the host.
    pub fn download<T: Element>(&self, buffer: &DeviceBuffer<T>) -> Result<Vec<T>> {
        let mut data = vec![T::default(); buffer.len];
        let bytes = size_of_val(&data[..]);
        // SAFETY: as above.
        check(unsafe {
            sys::ts_download(buffer.device, data.as_mut_ptr().cast(), buffer.as_ptr(), bytes, self.stream)
        })?;
        Ok(data)
    }
}

impl<T: Element> DeviceBuffer<T> {
    /// Its address on the device.
    pub fn as_ptr(&self) -> *mut c_void {
        self.memory.cast()
    }

    /// All of it, in C order.
    pub fn view(&self, shape: &[usize]) -> Result<View<'_>> {
        Ok(View(Description::dense(self.memory, self.len, shape, self.device)?, PhantomData))
    }

    /// The same, as a result.
    pub fn view_mut(&mut self, shape: &[usize]) -> Result<ViewMut<'_>> {
        Ok(ViewMut(Description::dense(self.memory, self.len, shape, self.device)?, PhantomData))
    }
}

impl<'a, T: Element> From<&'a DeviceBuffer<T>> for View<'a> {
    fn from(buffer: &'a DeviceBuffer<T>) -> Self {
        Self(Description::line(buffer.memory, buffer.len, buffer.device), PhantomData)
    }
}

impl<'a, T: Element> From<&'a mut DeviceBuffer<T>> for ViewMut<'a> {
    fn from(buffer: &'a mut DeviceBuffer<T>) -> Self {
        Self(Description::line(buffer.memory, buffer.len, buffer.device), PhantomData)
    }
}

impl<T: Element> Drop for DeviceBuffer<T> {
    fn drop(&mut self) {
        // SAFETY: no view is left, and freeing waits for the queued work. A failure can only leak.
        unsafe { sys::ts_free(self.device, self.as_ptr()) };
    }
}
