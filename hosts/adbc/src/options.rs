//! Options, all of which are text.

use adbc_core::error::Status;
use adbc_core::options::OptionValue;

use crate::error::{Failure, Result, failure, invalid, lacking};

pub(crate) fn text(key: &impl AsRef<str>, value: OptionValue) -> Result<String> {
    match value {
        OptionValue::String(text) => Ok(text),
        OptionValue::Int(number) => Ok(number.to_string()),
        _ => Err(misfit(key, "text")),
    }
}

pub(crate) fn flag(key: &impl AsRef<str>, value: &str) -> Result<bool> {
    value.parse().map_err(|_| misfit(key, "true or false"))
}

pub(crate) fn misfit(key: &impl AsRef<str>, wanted: &str) -> Failure {
    invalid(format!("the option `{}` has a wrong value; give {wanted}", key.as_ref()))
}

pub(crate) fn unknown(key: &impl AsRef<str>) -> Failure {
    lacking(&format!("option `{}`; leave it out", key.as_ref()))
}

pub(crate) fn unset(key: &impl AsRef<str>) -> Failure {
    failure(Status::NotFound, format!("the option `{}` has no such value", key.as_ref()))
}

/// The getters of `Optionable` for other types than text.
macro_rules! only_text {
    () => {
        fn get_option_bytes(&self, key: Self::Option) -> adbc_core::error::Result<Vec<u8>> {
            Err(crate::options::unset(&key).into())
        }

        fn get_option_int(&self, key: Self::Option) -> adbc_core::error::Result<i64> {
            Err(crate::options::unset(&key).into())
        }

        fn get_option_double(&self, key: Self::Option) -> adbc_core::error::Result<f64> {
            Err(crate::options::unset(&key).into())
        }
    };
}
pub(crate) use only_text;
