//! Instances that start late or never, die, hang, stall, and are slow to stop.

use std::time::Duration;

use hearth_model::Reason;

use super::scenario::{one_of, up_to};
use super::{Event, QueueId, RequestId, World};
use crate::capacity::Permit;
use crate::scheduler::InstanceId;

const LONGEST_SETBACK: Duration = Duration::from_secs(2);

pub struct Instance {
    pub life: Life,
    pub bytes: u64,
    pub requests: Vec<RequestId>,
    /// Whether it was given a request as its only one ever.
    pub is_used_up: bool,
    _permit: Permit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Life {
    Starting,
    Running,
    /// It is stalled or not ready, and must get no request.
    Ailing,
    Ending,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mishap {
    Dies,
    Hangs,
    Stalls,
    Resumes,
    FailsProbe,
    PassesProbe,
    Leaks,
}

impl World<'_> {
    pub fn instance(&mut self, queue: QueueId, id: InstanceId) -> Option<&mut Instance> {
        self.queues.get_mut(&queue)?.instances.get_mut(&id)
    }

    pub fn start(&mut self, queue: QueueId, id: InstanceId, permit: Permit, has_loaded: bool) {
        self.enrol(queue);
        let instance = Instance {
            life: Life::Starting,
            bytes: 0,
            requests: Vec::new(),
            is_used_up: false,
            _permit: permit,
        };
        assert!(self.queue(queue).instances.insert(id, instance).is_none(), "an instance started twice");
        let all: usize = self.queues.values().map(|it| it.instances.len()).sum();
        assert!(
            all <= self.scenario.bounds.instances as usize,
            "{all} instances are too many for the machine"
        );
        let own = &self.queues[&queue];
        let (policy, habits) = (*own.scheduler().policy(), own.habits);
        let staying = own.scheduler().standing().map_or(0, |it| it.held);
        let counted = if policy.autoscaling.is_some() { staying } else { own.instances.len() as u32 };
        assert!(counted <= policy.max_instances, "{counted} instances are too many for the function");

        let time = up_to(&mut self.random, habits.start);
        if has_loaded {
            self.after(Duration::ZERO, Event::Started(queue, id));
        } else if time > policy.start_timeout || self.random.f32() < habits.start_fails {
            self.after(time.min(policy.start_timeout), Event::StartFailed(queue, id));
        } else {
            self.after(time, Event::Started(queue, id));
        }
    }

    pub fn started(&mut self, queue: QueueId, id: InstanceId) {
        let bytes = self.random.u64(5..60) << 20;
        if let Some(instance) = self.instance(queue, id).filter(|it| it.life == Life::Starting) {
            (instance.life, instance.bytes) = (Life::Running, bytes);
            let is_serial = self.queue(queue).habits.is_serial;
            self.count("started");
            self.update(queue, |scheduler, now| scheduler.started(id, is_serial, now));
        }
    }

    pub fn start_failed(&mut self, queue: QueueId, id: InstanceId) {
        if self.instance(queue, id).is_some_and(|it| it.life == Life::Starting) {
            self.count("failed to start");
            self.queue(queue).instances.remove(&id);
            self.update(queue, |it, now| it.start_failed(id, Reason::SpecializationFailed.into(), now));
            self.exit(queue, id);
        }
    }

    /// Is told of one that has ended by itself too.
    pub fn stop(&mut self, queue: QueueId, id: InstanceId) {
        let own = &self.queues[&queue];
        let Some(instance) = own.instances.get(&id).filter(|it| it.life != Life::Ending) else { return };
        let is_evicted = own.scheduler().is_evicted(id);
        let is_in_the_way = |request| is_evicted || self.requests[request].has_caller;
        assert!(!instance.requests.iter().any(is_in_the_way), "a busy instance was reaped");
        let time = up_to(&mut self.random, own.habits.stop).min(own.scheduler().stop_grace(id));
        self.count(if is_evicted { "evicted" } else { "stopped" });
        self.end(queue, id, time);
    }

    fn end(&mut self, queue: QueueId, id: InstanceId, time: Duration) {
        self.instance(queue, id).into_iter().for_each(|it| it.life = Life::Ending);
        self.after(time, Event::Exit(queue, id));
    }

    pub fn exit(&mut self, queue: QueueId, id: InstanceId) {
        let gone = self.queues.get_mut(&queue).and_then(|it| it.instances.remove(&id));
        let requests = gone.map(|it| it.requests).unwrap_or_default();
        self.update(queue, |scheduler, now| scheduler.exited(id, now));
        // A lease may outlast its instance.
        requests.into_iter().for_each(|request| self.lose(request));
    }

    pub fn plan_mishap(&mut self, queue: QueueId, id: InstanceId, within: Duration) -> Mishap {
        use Mishap::*;
        let mishap = one_of(&mut self.random, [Dies, Dies, Hangs, Stalls, FailsProbe, Leaks]);
        let delay = up_to(&mut self.random, within);
        if mishap != Hangs {
            self.after(delay, Event::Befall(queue, id, mishap));
        }
        mishap
    }

    pub fn befall(&mut self, queue: QueueId, id: InstanceId, mishap: Mishap) {
        let setback = up_to(&mut self.random, LONGEST_SETBACK);
        let Some(instance) = self.instance(queue, id).filter(|it| it.life != Life::Ending) else { return };
        match mishap {
            Mishap::Dies | Mishap::Hangs => {
                let requests = instance.requests.clone();
                self.count(if mishap == Mishap::Dies { "died" } else { "hung" });
                self.end(queue, id, setback / 100);
                self.update(queue, |scheduler, now| scheduler.crashed(id, now));
                if self.random.bool() {
                    requests.into_iter().for_each(|request| self.lose(request));
                }
            }
            Mishap::Stalls | Mishap::FailsProbe if instance.life == Life::Ailing => {}
            Mishap::Stalls => {
                instance.life = Life::Ailing;
                self.after(setback, Event::Befall(queue, id, Mishap::Resumes));
                self.update(queue, |scheduler, _| scheduler.stalled(id));
            }
            Mishap::FailsProbe => {
                instance.life = Life::Ailing;
                self.after(setback, Event::Befall(queue, id, Mishap::PassesProbe));
                self.update(queue, |scheduler, now| scheduler.set_ready(id, false, now));
            }
            Mishap::Resumes => {
                instance.life = Life::Running;
                self.update(queue, |scheduler, now| scheduler.resumed(id, now));
            }
            Mishap::PassesProbe => {
                instance.life = Life::Running;
                self.update(queue, |scheduler, now| scheduler.set_ready(id, true, now));
            }
            Mishap::Leaks => instance.bytes += 50 << 20,
        }
    }
}
