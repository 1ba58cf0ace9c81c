//! Memory for JavaScript to pass its arguments in.

#[unsafe(no_mangle)]
extern "C" fn repgraph_allocate(size: usize) -> *mut u64 {
    Box::into_raw(vec![0_u64; size.div_ceil(8)].into_boxed_slice()).cast()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn repgraph_deallocate(memory: *mut u64, size: usize) {
    drop(Box::from_raw(std::ptr::slice_from_raw_parts_mut(memory, size.div_ceil(8))));
}
