//! The C entry points. They give `adbc_ffi`'s table of functions, with three of our own in it.
//!
//! With its own, a statement that gives a stream has no row count, an error in that stream has no
//! status, and to bind a NULL row is a panic that stops every connection in the process.
#![expect(unsafe_code, reason = "the interface is C's")]

use std::ffi::{c_int, c_void};

use adbc_core::constants::{ADBC_STATUS_OK, ADBC_VERSION_1_1_0};
use adbc_core::error::{AdbcStatusCode, Status};
use adbc_ffi::driver_exporter::FFIDriver;
use adbc_ffi::{FFI_AdbcDriver, FFI_AdbcError, FFI_AdbcStatement, export_error};
use photic::arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use photic::arrow::ffi_stream::FFI_ArrowArrayStream;

use crate::database::PhoticDriver;
use crate::error::{Failure, failure, invalid};
use crate::results::Results;
use crate::stream;

/// # Safety
///
/// `driver` must be null or have room for the `AdbcDriver` of `version`, and `error` be null or valid.
#[unsafe(export_name = "AdbcDriverInit")]
unsafe extern "C" fn init(
    version: c_int,
    driver: *mut c_void,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    let refusal = if version != ADBC_VERSION_1_1_0 {
        failure(Status::NotImplemented, "Photic is a driver of ADBC 1.1.0; ask for that version")
    } else if driver.is_null() {
        invalid("the driver is NULL; give an AdbcDriver to fill")
    } else {
        let mut functions = PhoticDriver::ffi_driver();
        functions.StatementBind = Some(bind);
        functions.StatementExecuteQuery = Some(execute_query);
        functions.ErrorFromArrayStream = Some(stream::error_of);
        // SAFETY: It is not null, and is of the version that `FFI_AdbcDriver` describes.
        unsafe { driver.cast::<FFI_AdbcDriver>().write(functions) };
        return ADBC_STATUS_OK;
    };
    // SAFETY: The caller vouches for `error`.
    unsafe { report(refusal, error) }
}

/// The same under a name of its own, for a program that links several drivers.
///
/// # Safety
///
/// As for [`init`].
#[unsafe(export_name = "AdbcDriverPhoticInit")]
unsafe extern "C" fn init_photic(
    version: c_int,
    driver: *mut c_void,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: The contract is the same.
    unsafe { init(version, driver, error) }
}

/// # Safety
///
/// As for `AdbcStatementBind`.
unsafe extern "C" fn bind(
    statement: *mut FFI_AdbcStatement,
    values: *mut FFI_ArrowArray,
    schema: *mut FFI_ArrowSchema,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    // SAFETY: ADBC has it null or valid.
    let nulls = unsafe { values.as_ref() }.and_then(FFI_ArrowArray::null_count_opt);
    match PhoticDriver::ffi_driver().StatementBind.filter(|_| nulls.unwrap_or(0) == 0) {
        // SAFETY: The contract is the same.
        Some(theirs) => unsafe { theirs(statement, values, schema, error) },
        // SAFETY: ADBC has `error` null or valid.
        None => unsafe { report(invalid("a bound row is NULL; bind a record batch"), error) },
    }
}

/// # Safety
///
/// As for `AdbcStatementExecuteQuery`.
unsafe extern "C" fn execute_query(
    statement: *mut FFI_AdbcStatement,
    out: *mut FFI_ArrowArrayStream,
    rows_affected: *mut i64,
    error: *mut FFI_AdbcError,
) -> AdbcStatusCode {
    let Some(theirs) = PhoticDriver::ffi_driver().StatementExecuteQuery else {
        return Status::NotImplemented.into();
    };
    let mut stand_in = FFI_ArrowArrayStream::empty();
    let wanted = if out.is_null() { out } else { &raw mut stand_in };
    // SAFETY: The contract is the same, and `stand_in` is a released stream to write over.
    let status = unsafe { theirs(statement, wanted, rows_affected, error) };
    if let Some(results) = Results::take_handed_over() {
        if let Some(count) = results.changed().filter(|_| !rows_affected.is_null()) {
            // SAFETY: It is not null, so ADBC has it valid.
            unsafe { rows_affected.write(count) };
        }
        // SAFETY: Results are handed over only if `out` is not null, so ADBC has it valid.
        unsafe { stream::export(results, out) };
    }
    status
}

/// # Safety
///
/// `error` must be null or valid.
unsafe fn report(failure: Failure, error: *mut FFI_AdbcError) -> AdbcStatusCode {
    let status = failure.0.status.into();
    // SAFETY: The contract is the same.
    unsafe { export_error(error, failure.into()) };
    status
}
