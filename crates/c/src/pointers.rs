//! The caller's pointers, checked as far as that can be done. None needs to be aligned.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use crate::status::{Failure, Result, Status};

fn null(name: &str) -> Failure {
    Status::Null.because(format!("{name} is null"))
}

pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    optional_text(pointer, name)?.ok_or_else(|| null(name))
}

pub(crate) unsafe fn optional_text<'a>(pointer: *const c_char, name: &str) -> Result<Option<&'a str>> {
    let text = (!pointer.is_null()).then(|| CStr::from_ptr(pointer).to_str());
    text.transpose().map_err(|_| Status::Invalid.because(format!("{name} is not UTF-8")))
}

pub(crate) unsafe fn bytes<'a>(pointer: *const c_void, length: usize, name: &str) -> Result<&'a [u8]> {
    Column::new(pointer, 0, length, 1, name)?;
    Ok(if length == 0 { &[] } else { std::slice::from_raw_parts(pointer.cast(), length) })
}

/// A place for a result. It is checked before the work, so that no result is lost.
pub(crate) struct Out<T>(*mut T);

impl<T> Out<T> {
    pub(crate) unsafe fn new(pointer: *mut T, name: &str) -> Result<Self> {
        if pointer.is_null() { Err(null(name)) } else { Ok(Self(pointer)) }
    }

    pub(crate) fn set(self, value: T) {
        // SAFETY: whoever called `new` vouched for the pointer.
        unsafe { self.0.write_unaligned(value) }
    }
}

/// A struct that begins with its size as a `u32`, and of which all zeros is the default.
///
/// Fields are only ever added at its end. The first that is added must bring a constant for the size before it, in place
/// of `size_of` in `check_size`.
pub(crate) unsafe trait Growing: Copy {
    const NAME: &str;

    fn zeroed() -> Self {
        // SAFETY: the trait says so.
        unsafe { std::mem::zeroed() }
    }

    /// A null pointer is all defaults.
    unsafe fn read(pointer: *const Self) -> Result<Self> {
        if pointer.is_null() {
            return Ok(Self::zeroed());
        }
        let given = bytes(pointer.cast(), Self::check_size(pointer)?, Self::NAME)?;
        if given[size_of::<Self>()..].iter().any(|&byte| byte != 0) {
            return Err(Status::Invalid.because(format!("the {} sets fields of a later release", Self::NAME)));
        }
        Ok(pointer.read_unaligned())
    }

    /// Gives what fills the struct. That leaves its size as it is, and clears any fields of a later release.
    unsafe fn filler(pointer: *mut Self) -> Result<impl FnOnce(Self)> {
        let size = Self::check_size(pointer)?;
        Ok(move |value| {
            pointer.write_unaligned(value);
            pointer.cast::<u32>().write_unaligned(size as u32);
            pointer.add(1).cast::<u8>().write_bytes(0, size - size_of::<Self>());
        })
    }

    unsafe fn check_size(pointer: *const Self) -> Result<usize> {
        const LARGEST: usize = 4096;
        let size =
            ptr::NonNull::new(pointer.cast_mut()).ok_or_else(|| null(Self::NAME))?.cast::<u32>().read_unaligned();
        let complaint = || format!("the {}'s struct_size is {size}: set it to the struct's sizeof", Self::NAME);
        match size as usize {
            size if size < size_of::<Self>() => Err(Status::ShortBuffer.because(complaint())),
            size if size > LARGEST => Err(Status::Invalid.because(complaint())),
            size => Ok(size),
        }
    }
}

/// Elements that lie a stride apart.
#[derive(Clone, Copy)]
pub(crate) struct Column {
    first: *mut u8,
    stride: usize,
    count: usize,
}

impl Column {
    /// Each element has `size` bytes, which is also what a stride of zero means.
    pub(crate) fn new(first: *const c_void, stride: usize, count: usize, size: usize, name: &str) -> Result<Self> {
        let stride = if stride == 0 { size } else { stride };
        if first.is_null() && count > 0 && size > 0 {
            Err(null(name))
        } else if stride < size {
            Err(Status::ShortBuffer.because(format!("the stride of {name} is {stride}, and each takes {size} bytes")))
        } else if stride.max(1).checked_mul(count).is_none_or(|all| all > isize::MAX as usize) {
            Err(Status::Invalid.because(format!("{name} cannot have {count} elements")))
        } else {
            Ok(Self { first: first.cast_mut().cast(), stride, count })
        }
    }

    pub(crate) fn of<T>(first: *const T, stride: usize, count: usize, name: &str) -> Result<Self> {
        Self::new(first.cast(), stride, count, size_of::<T>(), name)
    }

    /// The same field of each element.
    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn offset(self, bytes: usize) -> Self {
        Self { first: self.first.wrapping_add(bytes), ..self }
    }

    #[inline]
    pub(crate) fn places(self) -> impl Iterator<Item = *mut u8> {
        (0..self.count).map(move |index| self.first.wrapping_add(index * self.stride))
    }

    #[inline]
    pub(crate) unsafe fn values<T>(self) -> impl Iterator<Item = T> {
        self.places().map(|place| place.cast::<T>().read_unaligned())
    }
}

/// Writes as many items as fit, and how many there are.
pub(crate) unsafe fn list<T>(items: impl Iterator<Item = T>, to: *mut T, capacity: usize, count: *mut usize) -> Result {
    let (count, mut places) = (Out::new(count, "count")?, Column::of(to, 0, capacity, "the buffer")?.places());
    let found = items.map(|item| places.next().map(|place| place.cast::<T>().write_unaligned(item))).count();
    count.set(found);
    if found > capacity {
        return Err(Status::ShortBuffer.because(format!("the buffer has room for {capacity}, and {found} are needed")));
    }
    Ok(())
}
