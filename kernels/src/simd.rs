//! The instruction set that kernels run on, chosen when the program runs.

use std::fmt;

use fearless_simd::Level;

/// Compiles `$body` once for each instruction set, and runs the copy for `$level`.
///
/// Everything that `$body` calls must be `#[inline(always)]`, or it is built for the baseline.
macro_rules! dispatch {
    ($level:expr, $simd:pat => $body:expr) => {
        fearless_simd::dispatch!($level.token(), $simd => $body)
    };
}

/// An instruction set that this CPU is known to have.
#[derive(Clone, Copy)]
pub struct SimdLevel(Level);

impl SimdLevel {
    /// The widest instruction set of this CPU.
    pub fn best() -> Self {
        Self(Level::new())
    }

    /// Every instruction set of this CPU that kernels are built for, narrowest first.
    pub fn available() -> Vec<Self> {
        let best = Level::new();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let levels = [
            best.as_sse2().map(Level::Sse2),
            best.as_sse4_2().map(Level::Sse4_2),
            best.as_avx2().map(Level::Avx2),
            best.as_avx512().map(Level::Avx512),
        ];
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
        let levels = [Some(best)];

        // A build for a newer CPU raises the lower levels to its own: list what will really run.
        let running =
            |level| fearless_simd::dispatch!(level, simd => fearless_simd::Simd::level(simd));
        let mut levels: Vec<_> = levels.into_iter().flatten().map(running).map(Self).collect();
        levels.dedup();
        if levels.is_empty() { vec![Self(best)] } else { levels }
    }

    /// The level that `simd` proves. In a kernel, it is a constant.
    #[inline(always)]
    pub(crate) fn of(simd: impl fearless_simd::Simd) -> Self {
        Self(simd.level())
    }

    /// A short name, such as `avx2`.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Sse2(_) => "sse2",
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Sse4_2(_) => "sse4.2",
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Avx2(_) => "avx2",
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Avx512(_) => "avx512",
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "neon",
            _ => "baseline",
        }
    }

    /// Runs `work` with this instruction set enabled, so that plain loops inlined into it can be
    /// vectorized and can count bits in one instruction.
    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        dispatch!(self, _ => work())
    }

    #[inline(always)]
    pub(crate) fn token(self) -> Level {
        self.0
    }
}

impl Default for SimdLevel {
    fn default() -> Self {
        Self::best()
    }
}

impl PartialEq for SimdLevel {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for SimdLevel {}

impl fmt::Debug for SimdLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
