//! Each kernel at each SIMD level, beside its scalar reference and beside Arrow's kernel.
//!
//! Every case is one batch that stays in cache. Arrow's kernels allocate their results and ours
//! write to a given buffer; that is how each is used, so both are timed as they are.

mod expressions;
mod slices;

use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, Throughput};
use photic_kernels::SimdLevel;
use rand::SeedableRng;
use rand::rngs::StdRng;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The rows of a batch.
const ROWS: usize = 4096;

/// One kernel's contenders.
struct Race<'a>(BenchmarkGroup<'a, WallTime>);

impl<'a> Race<'a> {
    fn new(criterion: &'a mut Criterion, name: &str) -> Self {
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Elements(ROWS as u64));
        Self(group)
    }

    fn enter<R>(&mut self, name: &str, mut work: impl FnMut() -> R) -> &mut Self {
        self.0.bench_function(name, |bencher| bencher.iter(&mut work));
        self
    }

    fn each_level<R>(&mut self, mut work: impl FnMut(SimdLevel) -> R) -> &mut Self {
        for level in SimdLevel::available() {
            self.enter(level.name(), || work(level));
        }
        self
    }
}

/// A column that is the same in every run.
fn column<T>(seed: u64, mut value: impl FnMut(&mut StdRng) -> T) -> Vec<T> {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..ROWS).map(|_| value(&mut rng)).collect()
}

fn main() {
    // A case takes microseconds, so a short run already holds thousands of them.
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(50))
        .measurement_time(Duration::from_millis(300))
        .sample_size(20)
        .nresamples(2000)
        .configure_from_args();
    slices::run(&mut criterion);
    expressions::run(&mut criterion);
    criterion.final_summary();
}
