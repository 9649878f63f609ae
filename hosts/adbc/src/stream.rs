//! A statement's results as Arrow's C stream, which keeps its error for `AdbcErrorFromArrayStream`.
#![expect(unsafe_code, reason = "the interface is C's")]

use std::ffi::{CString, c_char, c_int};
use std::ptr;

use adbc_core::error::{AdbcStatusCode, Error, Status};
use adbc_ffi::{FFI_AdbcError, export_error};
use photic::arrow::array::{Array, StructArray};
use photic::arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use photic::arrow::ffi_stream::FFI_ArrowArrayStream;

use crate::error::Failure;
use crate::results::Results;

/// `struct ArrowArrayStream`. Arrow's contract for each callback is that it gets a stream which has
/// not been released, on one thread at a time, and that `out` has room for what it writes.
#[repr(C)]
struct Stream {
    get_schema: Option<unsafe extern "C" fn(*mut Self, *mut FFI_ArrowSchema) -> c_int>,
    get_next: Option<GetNext>,
    get_last_error: Option<unsafe extern "C" fn(*mut Self) -> *const c_char>,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    /// A box, from `export` until `release`.
    state: *mut State,
}

type GetNext = unsafe extern "C" fn(*mut Stream, *mut FFI_ArrowArray) -> c_int;

/// It marks a stream as ours. A static, since a function may have several addresses.
static GET_NEXT: GetNext = get_next;

struct State {
    results: Results,
    /// Every later read fails with it too, so that the rows never seem to have ended.
    failure: Option<Error>,
    message: CString,
    exported: FFI_AdbcError,
}

impl State {
    fn fail(&mut self, failure: Error) -> c_int {
        let number = match failure.status {
            Status::Cancelled => libc::ECANCELED,
            Status::IO => libc::EIO,
            _ => libc::EINVAL,
        };
        self.message = CString::new(&*failure.message).unwrap_or_default();
        self.failure = Some(failure);
        number
    }
}

/// # Safety
///
/// `out` must have room for a stream.
pub(crate) unsafe fn export(results: Results, out: *mut FFI_ArrowArrayStream) {
    let (failure, message, exported) = Default::default();
    let stream = Stream {
        get_schema: Some(get_schema),
        get_next: Some(GET_NEXT),
        get_last_error: Some(get_last_error),
        release: Some(release),
        state: Box::into_raw(Box::new(State { results, failure, message, exported })),
    };
    // SAFETY: Both types are C's `struct ArrowArrayStream`.
    unsafe { out.cast::<Stream>().write(stream) };
}

/// # Safety
///
/// As for `AdbcErrorFromArrayStream`.
pub(crate) unsafe extern "C" fn error_of(
    stream: *mut FFI_ArrowArrayStream,
    status: *mut AdbcStatusCode,
) -> *const FFI_AdbcError {
    // SAFETY: It is null or valid, and both types are C's `struct ArrowArrayStream`.
    let stream = unsafe { stream.cast::<Stream>().as_ref() }.filter(|it| {
        it.release.is_some() && it.get_next.is_some_and(|it| ptr::fn_addr_eq(it, GET_NEXT))
    });
    // SAFETY: The stream is ours and has not been released, so it has its state.
    let state = stream.map(|it| unsafe { &mut *it.state });
    let Some(State { failure: Some(failure), exported, .. }) = state else { return ptr::null() };
    if !status.is_null() {
        // SAFETY: It is not null, so ADBC has it valid.
        unsafe { status.write(failure.status.into()) };
    }
    // SAFETY: `exported` is valid. It is made anew, since Python's manager releases what it gets.
    unsafe { export_error(exported, failure.clone()) };
    exported
}

unsafe extern "C" fn get_schema(stream: *mut Stream, out: *mut FFI_ArrowSchema) -> c_int {
    // SAFETY: The stream has not been released, so it has its state.
    let state = unsafe { &mut *(*stream).state };
    match FFI_ArrowSchema::try_from(&**state.results.schema()) {
        Ok(schema) => {
            // SAFETY: `out` has room for it.
            unsafe { out.write(schema) };
            0
        }
        Err(cause) => state.fail(Failure::from(cause).into()),
    }
}

unsafe extern "C" fn get_next(stream: *mut Stream, out: *mut FFI_ArrowArray) -> c_int {
    // SAFETY: The stream has not been released, so it has its state.
    let state = unsafe { &mut *(*stream).state };
    let array = match state.failure.take().map_or_else(|| Ok(state.results.read()?), Err) {
        Ok(Some(batch)) => FFI_ArrowArray::new(&StructArray::from(batch).into_data()),
        Ok(None) => FFI_ArrowArray::empty(),
        Err(failure) => return state.fail(failure),
    };
    // SAFETY: `out` has room for it.
    unsafe { out.write(array) };
    0
}

unsafe extern "C" fn get_last_error(stream: *mut Stream) -> *const c_char {
    // SAFETY: The stream has not been released, so it has its state.
    let state = unsafe { &*(*stream).state };
    if state.failure.is_some() { state.message.as_ptr() } else { ptr::null() }
}

unsafe extern "C" fn release(stream: *mut Stream) {
    // SAFETY: The stream has not been released, and is marked so that its box is freed only once.
    unsafe {
        (*stream).release = None;
        drop(Box::from_raw((*stream).state));
    }
}
