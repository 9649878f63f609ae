//! Options, all of which are text.

use adbc_core::error::{Error, Status};
use adbc_core::options::OptionValue;

use crate::error::failure;

pub(crate) fn text(key: &impl AsRef<str>, value: OptionValue) -> Result<String, Error> {
    match value {
        OptionValue::String(text) => Ok(text),
        OptionValue::Int(number) => Ok(number.to_string()),
        _ => Err(misfit(key, "text")),
    }
}

pub(crate) fn misfit(key: &impl AsRef<str>, wanted: &str) -> Error {
    failure(
        Status::InvalidArguments,
        format!("the option `{}` has a wrong value; give {wanted}", key.as_ref()),
    )
    .0
}

pub(crate) fn unknown(key: &impl AsRef<str>) -> Error {
    failure(
        Status::NotImplemented,
        format!("Photic has no option `{}`; leave it out", key.as_ref()),
    )
    .0
}

pub(crate) fn unset(key: &impl AsRef<str>) -> Error {
    failure(Status::NotFound, format!("the option `{}` has no such value", key.as_ref())).0
}

/// The getters of `Optionable` for other types than text.
macro_rules! only_text {
    () => {
        fn get_option_bytes(&self, key: Self::Option) -> adbc_core::error::Result<Vec<u8>> {
            Err(crate::options::unset(&key))
        }

        fn get_option_int(&self, key: Self::Option) -> adbc_core::error::Result<i64> {
            Err(crate::options::unset(&key))
        }

        fn get_option_double(&self, key: Self::Option) -> adbc_core::error::Result<f64> {
            Err(crate::options::unset(&key))
        }
    };
}
pub(crate) use only_text;
