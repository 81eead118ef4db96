//! Measures an instance's use of the CPU, for as long as its policy scales by that.

use std::sync::Arc;
use std::time::Instant;

use crate::backend::Process;
use crate::queue::Queue;
use crate::scheduler::{CPU_SAMPLE_INTERVAL, InstanceId};

pub async fn measure(queue: &Arc<Queue>, id: InstanceId, process: &dyn Process) -> ! {
    loop {
        let changed = queue.policy_changed.notified();
        if queue.read(|scheduler| scheduler.policy().cpu_target_millis.is_none()) {
            changed.await;
            continue;
        }
        let (began, before) = (Instant::now(), process.cpu_time());
        tokio::time::sleep(CPU_SAMPLE_INTERVAL).await;
        if let Some((before, after)) = before.zip(process.cpu_time()) {
            let millis = (after.saturating_sub(before).div_duration_f64(began.elapsed()) * 1000.0) as u64;
            queue.update(|scheduler, now| scheduler.observe_cpu(id, millis, now));
        }
    }
}
