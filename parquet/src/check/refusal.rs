//! The outcome of a check that fails.

/// Why a file is not read.
#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum Refusal {
    /// It breaks the format.
    #[error("{0}")]
    Damaged(&'static str),
    /// It may be sound, but has this.
    #[error("it has {0}, which is past Photic's limit")]
    PastLimit(&'static str),
}
