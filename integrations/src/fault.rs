//! Why a version could not be converted. It reaches the user as a warning.

pub(crate) type Fault = Box<dyn std::error::Error + Send + Sync>;
