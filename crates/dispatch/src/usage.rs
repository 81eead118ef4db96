//! Measures an instance's use of the CPU and of memory, for as long as its policy scales by either.

use std::sync::Arc;
use std::time::Instant;

use crate::backend::Process;
use crate::queue::Queue;
use crate::scheduler::{CPU_SAMPLE_INTERVAL, InstanceId, Usage};

pub async fn measure(queue: &Arc<Queue>, id: InstanceId, process: &dyn Process) -> ! {
    loop {
        let changed = queue.policy_changed.notified();
        if !queue.read(|scheduler| scheduler.policy().scales_by_usage()) {
            changed.await;
            continue;
        }
        let (began, before) = (Instant::now(), process.cpu_time());
        tokio::time::sleep(CPU_SAMPLE_INTERVAL).await;
        if let Some((before, after)) = before.zip(process.cpu_time()) {
            let cpu_millis = (after.saturating_sub(before).div_duration_f64(began.elapsed()) * 1000.0) as u64;
            let usage = Usage { cpu_millis, memory_bytes: process.memory_bytes().unwrap_or_default() };
            queue.update(|scheduler, now| scheduler.observe_usage(id, usage, now));
        }
    }
}
