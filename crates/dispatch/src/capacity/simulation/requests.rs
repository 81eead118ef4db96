//! Callers, and the books that show whether each got exactly one answer.

use std::time::{Duration, Instant};

use super::instances::{Life, Mishap};
use super::scenario::up_to;
use super::{Event, QueueId, RequestId, World};
use crate::capacity::line::Ticket;
use crate::scheduler::{Place, Refusal, Slot, Work};

/// How late a waiting request may hear that its time is up.
const LATENESS: Duration = Duration::from_millis(51);

/// It is in the books until it has had its answer and holds no slot.
pub struct Request<'a> {
    function: usize,
    place: Place,
    pub has_caller: bool,
    attempt: u32,
    whereabouts: Whereabouts<'a>,
}

enum Whereabouts<'a> {
    OnItsWay,
    Waiting { queue: QueueId, until: Instant, _counted: Ticket<'a> },
    Running(QueueId, Slot),
}

impl<'a> World<'a> {
    fn request(&mut self, id: RequestId) -> &mut Request<'a> {
        self.requests.get_mut(&id).expect("a request was answered twice")
    }

    fn answer(&mut self, id: RequestId, outcome: &'static str) {
        let outcome = if self.request(id).has_caller { outcome } else { "cancelled" };
        self.requests.remove(&id);
        self.count(outcome);
    }

    pub fn arrive(&mut self, function: usize) {
        let habits = self.scenario.functions[function];
        let pause = up_to(&mut self.random, habits.between_requests);
        self.after(pause, Event::Arrive { function });
        let burst = if self.random.u8(..60) == 0 { self.random.u8(..30) } else { 1 };
        for _ in 0..burst {
            self.serial += 1;
            let (id, whereabouts) = (self.serial, Whereabouts::OnItsWay);
            let place = Place { arrived: self.now, serial: id };
            self.requests.insert(id, Request { function, place, has_caller: true, attempt: 0, whereabouts });
            if self.random.f32() < habits.cancel {
                let patience = up_to(&mut self.random, habits.work * 2);
                self.after(patience, Event::Cancel(id));
            }
            self.admit(id);
        }
    }

    pub fn admit(&mut self, id: RequestId) {
        let Request { function, place, .. } = *self.request(id);
        let (queue, capacity) = (self.serving[function], self.capacity);
        let mut scheduler = self.queues[&queue].scheduler();
        let (slot, ahead) = (scheduler.try_take(self.now), scheduler.waiting());
        let until = self.now.max(place.arrived + scheduler.policy().queue_timeout);
        drop(scheduler);
        if let Some(slot) = slot {
            return self.run(id, queue, slot);
        }
        let Some(_counted) = capacity.line.join(ahead) else { return self.answer(id, "queue full") };
        self.request(id).whereabouts = Whereabouts::Waiting { queue, until, _counted };
        self.update(queue, |scheduler, _| scheduler.enqueue(place, id).unwrap());
        let waiting: u32 = self.queues.values().map(|it| it.scheduler().waiting()).sum();
        assert!(waiting <= self.scenario.bounds.waiting, "{waiting} waiting requests are too many");
    }

    /// A new policy's timeout holds for those that wait already.
    pub fn note_new_timeout(&mut self, changed: QueueId, timeout: Duration) {
        for Request { place, whereabouts, .. } in self.requests.values_mut() {
            if let Whereabouts::Waiting { queue, until, .. } = whereabouts
                && *queue == changed
            {
                *until = self.now.max(place.arrived + timeout);
            }
        }
    }

    fn leave_line(&mut self, id: RequestId) {
        match std::mem::replace(&mut self.request(id).whereabouts, Whereabouts::OnItsWay) {
            Whereabouts::Waiting { until, .. } => assert!(self.now <= until + LATENESS, "it waited too long"),
            Whereabouts::Running(..) => panic!("a request was answered twice"),
            Whereabouts::OnItsWay => {}
        }
    }

    /// Returns the request if it must queue again.
    pub fn refuse(&mut self, id: RequestId, refusal: Refusal) -> Option<RequestId> {
        self.leave_line(id);
        let outcome = match refusal {
            Refusal::Moved => {
                self.count("moved");
                return Some(id);
            }
            Refusal::QueueFull => "queue full",
            Refusal::TimedOut => "waited in vain",
            Refusal::NoRoom => "no room",
            Refusal::CannotStart(_) => "could not start",
        };
        self.answer(id, outcome);
        None
    }

    pub fn run(&mut self, id: RequestId, queue: QueueId, slot: Slot) {
        self.leave_line(id);
        self.request(id).whereabouts = Whereabouts::Running(queue, slot);
        let own = self.queue(queue);
        own.leases += 1;
        let (policy, habits) = (*own.scheduler().policy(), own.habits);
        let instance = own.instances.get_mut(&slot.instance).expect("a request was sent to no instance");
        assert_eq!(instance.life, Life::Running, "a request was sent to an instance that cannot serve");
        assert!(!std::mem::replace(&mut instance.is_used_up, policy.single_use), "single use, used twice");
        instance.requests.push(id);
        assert!(instance.requests.len() <= policy.requests_per_instance as usize, "an instance is overfull");

        let (time, attempt) = (up_to(&mut self.random, habits.work), self.request(id).attempt);
        let mishap =
            (self.random.f32() < habits.mishap).then(|| self.plan_mishap(queue, slot.instance, time));
        if mishap == Some(Mishap::Hangs) || time > policy.request_timeout {
            self.after(policy.request_timeout, Event::TimeOut(id, attempt));
        } else {
            self.after(time, Event::Finish(id, attempt));
        }
    }

    pub fn cancel(&mut self, id: RequestId) {
        let Some(request) = self.requests.get_mut(&id) else { return };
        request.has_caller = false;
        match &mut request.whereabouts {
            Whereabouts::Running(queue, slot) => self.queues[queue].scheduler().abandon(slot, self.now),
            Whereabouts::Waiting { queue, .. } => {
                assert_eq!(self.queues[queue].scheduler().leave(request.place), Some(id));
                self.answer(id, "cancelled");
            }
            Whereabouts::OnItsWay => panic!("a request is nowhere"),
        }
    }

    fn running(&self, id: RequestId, attempt: u32) -> Option<(QueueId, Slot)> {
        match self.requests.get(&id).filter(|it| it.attempt == attempt)?.whereabouts {
            Whereabouts::Running(queue, slot) => Some((queue, slot)),
            _ => None,
        }
    }

    pub fn finish(&mut self, id: RequestId, attempt: u32) {
        if self.running(id, attempt).is_some() {
            self.release(id, Work::Finished(None));
            self.answer(id, "served");
        }
    }

    pub fn time_out(&mut self, id: RequestId, attempt: u32) {
        if let Some((queue, slot)) = self.running(id, attempt) {
            self.release(id, Work::Unfinished);
            self.answer(id, "timed out");
            self.befall(queue, slot.instance, Mishap::Hangs);
        }
    }

    /// Its instance has ended. If that had not begun it, it queues again in its old place.
    pub fn lose(&mut self, id: RequestId) {
        self.release(id, Work::Unfinished);
        if self.request(id).has_caller && self.random.u8(..3) == 0 {
            self.count("handed back");
            self.admit(id);
        } else {
            self.answer(id, "lost its instance");
        }
    }

    fn release(&mut self, id: RequestId, work: Work) {
        let request = self.request(id);
        request.attempt += 1;
        let Whereabouts::Running(queue, slot) =
            std::mem::replace(&mut request.whereabouts, Whereabouts::OnItsWay)
        else {
            panic!("a slot was released twice");
        };
        self.instance(queue, slot.instance)
            .into_iter()
            .for_each(|it| it.requests.retain(|other| *other != id));
        self.queue(queue).leases -= 1;
        self.update(queue, |scheduler, now| scheduler.release(slot, work, now));
    }
}
