//! Takes an instance out of service while one of its containers is not ready, and for good once it leaves.

use std::sync::Arc;

use crate::backend::{Instance, Transport};
use crate::queue::Queue;
use crate::scheduler::InstanceId;

/// Never ends. Poll it only once the instance is in service.
pub fn follow<'a>(
    queue: &'a Arc<Queue>,
    id: InstanceId,
    instance: &Instance,
) -> impl Future<Output = ()> + use<'a> {
    let name = instance.name.clone();
    let containers = match &instance.transport {
        Transport::Http(server) => Some(server.containers.clone()),
        Transport::Frames(_) => None,
    };
    let process = instance.process.clone();
    let readiness = async move {
        let Some(mut containers) = containers else { return std::future::pending().await };
        loop {
            let states = containers.borrow_and_update().clone();
            let is_ready = states.iter().all(|container| container.is_ready);
            queue.update(|scheduler, now| scheduler.set_ready(id, is_ready, now));
            queue.stats.set_containers(&name, states);
            if containers.changed().await.is_err() {
                return std::future::pending().await;
            }
        }
    };
    async move {
        tokio::select! {
            () = readiness => {}
            () = process.leaving() => queue.update(|scheduler, _| scheduler.retire(id)),
        }
        std::future::pending().await
    }
}
