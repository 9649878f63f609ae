//! One memory limit for Photic's operators and DataFusion's, in whichever's pool has it.

use std::fmt;
use std::sync::{Arc, Weak};

use datafusion::common::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{
    self as host, MemoryConsumer, MemoryLimit, MemoryReservation, human_readable_size,
};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use parking_lot::Mutex;
use photic_operators::{Executor, MemoryBudget, MemoryPool};

/// A runtime whose operators share the budget and the spill folder of `executor`.
pub(crate) fn runtime_of(executor: &Executor) -> Arc<RuntimeEnv> {
    let pool = Arc::new(InPhotic(executor.memory().pool().clone()));
    let mut runtime = RuntimeEnvBuilder::new().with_memory_pool(pool);
    if let Some(folder) = executor.spill_dir() {
        runtime = runtime.with_temp_file_path(folder);
    }
    runtime.build_arc().expect("a runtime touches no disk until it spills")
}

/// `executor` within the host's memory pool, if that has a limit of its own. Queries that hold the
/// returned budget at the same time can make each other spill.
pub(crate) fn within_host(
    executor: &Executor,
    context: &TaskContext,
) -> (Executor, Option<Arc<MemoryBudget>>) {
    /// By the address of the host's pool, which a budget keeps alive.
    static BUDGETS: Mutex<Vec<(usize, Weak<MemoryBudget>)>> = Mutex::new(Vec::new());

    let pool = context.memory_pool();
    let limit = match pool.memory_limit() {
        MemoryLimit::Finite(limit) if !pool.is::<InPhotic>() => limit,
        MemoryLimit::Unknown => executor.memory().limit(),
        _ => return (executor.clone(), None),
    };
    let (mut budgets, address) = (BUDGETS.lock(), Arc::as_ptr(pool).addr());
    budgets.retain(|(_, budget)| budget.strong_count() > 0);
    let known = budgets.iter().filter(|(at, _)| *at == address).find_map(|(_, b)| b.upgrade());
    let budget = known.unwrap_or_else(|| {
        let reservation = MemoryConsumer::new("Photic").with_can_spill(true).register(pool);
        let in_host = InHost { pool: pool.clone(), reservation, limit };
        let budget = Arc::new(MemoryBudget::in_pool(Arc::new(in_host)));
        budgets.push((address, Arc::downgrade(&budget)));
        budget
    });
    (executor.clone().with_memory(MemoryBudget::clone(&budget)), Some(budget))
}

/// Counts Photic's memory in the host's pool.
#[derive(Debug)]
struct InHost {
    pool: Arc<dyn host::MemoryPool>,
    reservation: MemoryReservation,
    limit: usize,
}

impl MemoryPool for InHost {
    fn limit(&self) -> usize {
        self.limit
    }

    fn reserved(&self) -> usize {
        self.pool.reserved()
    }

    fn try_reserve(&self, bytes: usize) -> bool {
        self.reservation.try_grow(bytes).is_ok()
    }

    fn reserve(&self, bytes: usize) {
        self.reservation.grow(bytes);
    }

    fn release(&self, bytes: usize) {
        self.reservation.shrink(bytes);
    }
}

/// Counts the host's memory in Photic's pool.
#[derive(Debug)]
struct InPhotic(Arc<dyn MemoryPool>);

impl host::MemoryPool for InPhotic {
    fn name(&self) -> &str {
        "photic"
    }

    fn grow(&self, _: &MemoryReservation, bytes: usize) {
        self.0.reserve(bytes);
    }

    fn shrink(&self, _: &MemoryReservation, bytes: usize) {
        self.0.release(bytes);
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        if self.0.try_reserve(bytes) {
            return Ok(());
        }
        Err(DataFusionError::ResourcesExhausted(format!(
            "DataFusion's {} needs {} of memory, which the limit of {} does not leave",
            reservation.consumer().name(),
            human_readable_size(reservation.size() + bytes),
            human_readable_size(self.0.limit()),
        )))
    }

    fn reserved(&self) -> usize {
        self.0.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.0.limit())
    }
}

impl fmt::Display for InPhotic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "photic(limit: {})", human_readable_size(self.0.limit()))
    }
}
