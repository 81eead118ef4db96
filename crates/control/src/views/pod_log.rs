//! Shares a function's or a Revision's one log out among its Pods.
//!
//! Clients read the newest Pod when they want a function's log. So that one has, besides its own lines,
//! all that belong to no other: those of instances that have ended or are yet to start, and hearth's notes.

use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, BoxStream, StreamExt};
use hearth_dialects::fission::FUNCTIONS;
use hearth_dialects::fission::views::FunctionView;
use hearth_dialects::kubeless;
use hearth_model::ObjectRef;
use hearth_telemetry::{Filter, LogLine};

use super::Views;

/// How soon the follower of a quiet instance learns of its end.
const END_CHECK_INTERVAL: Duration = Duration::from_millis(500);

pub struct PodLog {
    pub past: Vec<LogLine>,
    pub to_come: BoxStream<'static, Vec<LogLine>>,
}

impl PodLog {
    /// What no container printed, such as hearth's notes, is in the log of each.
    fn of(self, container: &str) -> Self {
        let container: Arc<str> = container.into();
        let select = move |mut lines: Vec<LogLine>| {
            lines.retain(|line| line.container.as_ref().is_none_or(|printer| *printer == container));
            lines
        };
        let past = select(self.past);
        let to_come = self.to_come.map(select).filter(|lines| std::future::ready(!lines.is_empty()));
        Self { past, to_come: to_come.boxed() }
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Share {
    Only(Arc<str>),
    AllBut(Vec<Arc<str>>),
}

impl Share {
    /// `running` is oldest first.
    fn of(instance: &str, mut running: Vec<Arc<str>>) -> Self {
        match running.iter().position(|name| **name == *instance) {
            Some(index) if index + 1 < running.len() => Self::Only(instance.into()),
            _ => {
                running.retain(|name| **name != *instance);
                Self::AllBut(running)
            }
        }
    }

    fn select(&self, mut lines: Vec<LogLine>) -> Vec<LogLine> {
        lines.retain(|line| match self {
            Self::Only(own) => line.instance == *own,
            Self::AllBut(others) => !others.contains(&line.instance),
        });
        lines
    }
}

impl Views {
    /// Empty for a worker in a pool, which has run no function's code.
    pub fn pod_log(&self, namespace: &str, pod: &str, container: &str) -> PodLog {
        let of_revision = self.known.lock().revisions.iter().find_map(|(name, revision)| {
            Some((name.clone(), revision.instance_of(pod).filter(|_| *name.namespace == *namespace)?))
        });
        let of_kubeless = kubeless::views::FunctionView::parse_pod_name(pod)
            .map(|(function, instance)| (ObjectRef::new(kubeless::FUNCTIONS, namespace, function), instance))
            .filter(|(function, _)| self.known.lock().kubeless.contains_key(function));
        let log = match of_revision.or(of_kubeless) {
            Some((owner, instance)) => self.instance_log(owner, instance),
            None => FunctionView::parse_pod_name(pod).and_then(|(function, instance)| {
                self.instance_log(ObjectRef::new(FUNCTIONS, namespace, function), instance)
            }),
        };
        log.map(|log| log.of(container))
            .unwrap_or_else(|| PodLog { past: Vec::new(), to_come: stream::empty().boxed() })
    }

    fn instance_log(&self, owner: ObjectRef, instance: &str) -> Option<PodLog> {
        let engine = self.engine.clone();
        let (backlog, reader) = engine.log(&owner)?.read(Filter::default());
        let running = move || Vec::from_iter(engine.instances(&owner).into_iter().map(|it| it.name));
        let share = Share::of(instance, running());
        let past = share.select(backlog.recent());
        let to_come = stream::unfold(Some((reader, share, running)), |state| async move {
            let (mut reader, share, running) = state?;
            if matches!(&share, Share::Only(own) if !running().contains(own)) {
                return Some((share.select(reader.take()), None));
            }
            let lines = tokio::time::timeout(END_CHECK_INTERVAL, reader.follow()).await;
            let lines = share.select(lines.unwrap_or(Some(Vec::new()))?);
            Some((lines, Some((reader, share, running))))
        });
        Some(PodLog { past, to_come: to_come.filter(|lines| std::future::ready(!lines.is_empty())).boxed() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_pod_has_every_line_that_no_other_has() {
        let running = || vec!["old".into(), "new".into()];
        assert_eq!(Share::of("old", running()), Share::Only("old".into()));
        assert_eq!(Share::of("new", running()), Share::AllBut(vec!["old".into()]));
        assert_eq!(Share::of("idle", Vec::new()), Share::AllBut(Vec::new()));
    }
}
