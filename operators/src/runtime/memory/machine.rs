//! How much memory this process can have.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// The machine's memory or the limit of the process's cgroup, whichever is less.
pub(super) fn total_bytes() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    let own = sysinfo::get_current_pid().ok().and_then(|pid| {
        let nothing = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing);
        system.process(pid)?.cgroup_limits()
    });
    let cgroup = own.or_else(|| system.cgroup_limits()).map(|limits| limits.total_memory);
    cgroup.into_iter().chain([system.total_memory()]).filter(|bytes| *bytes > 0).min()
}
