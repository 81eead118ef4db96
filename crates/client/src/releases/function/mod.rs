//! The releases of a Fission or Kubeless Function. It runs one version, so a rollback writes an earlier spec
//! again, and a split needs a second Function.

mod recorded;
mod restoration;

use std::time::Duration;

use hearth_dialects::status::Truth;
pub(crate) use recorded::RESTORED_ANNOTATION;
use recorded::Recorded;
use restoration::Restoration;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::canary::{self, Canary, Start, Trial, VERSION_ANNOTATION};
use super::history::{CANARY, nothing_earlier};
use super::shares::{self, ALL};
use super::{CanaryState, History, Tag, Version, Work};
use crate::object::{FUNCTION, HTTP_TRIGGER, Key, annotation, patched, text};
use crate::{Error, Result, Server, deploy, function, named, verdict, wait};

/// A promotion is one load, which takes longer only if something is wrong.
const TIME_TO_PROMOTE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(50);

pub struct Function {
    key: Key,
    object: Value,
    versions: Vec<Recorded>,
    /// With the version that it runs, once one has loaded.
    trial: Option<(Trial, Option<Recorded>)>,
    route: Option<Value>,
}

impl Function {
    pub async fn read(server: &Server, key: Key, object: Value) -> Result<Self> {
        let versions = recorded::of(server, &key, &object).await?;
        let trial = match Trial::find(server, &key).await? {
            Some(trial) => {
                let version = recorded::of(server, &trial.key, &trial.object).await?.into_iter().next();
                Some((trial, version))
            }
            None => None,
        };
        let route = if key.kind == FUNCTION { canary::route_of(server, &key).await?.0 } else { None };
        Ok(Self { key, object, versions, trial, route })
    }

    /// For a change, which would otherwise start from half of a promotion.
    pub async fn settled(server: &Server, key: Key, object: Value) -> Result<Self> {
        canary::refuse_as_subject(&key, &object)?;
        let (mut function, started) = (Self::read(server, key, object).await?, Instant::now());
        let is_promoting = |trial: &Trial| trial.report().state == CanaryState::Promoting;
        while function.trial().is_some_and(is_promoting) && started.elapsed() < TIME_TO_PROMOTE {
            sleep(POLL).await;
            let key = function.key;
            let Some(object) = server.api.get(&key).await? else {
                return Err(named::not_found(server, &key).await);
            };
            function = Self::read(server, key, object).await?;
        }
        Ok(function)
    }

    pub fn history(&self) -> History {
        let shares = self.route.as_ref().map_or_else(|| vec![(self.key.clone(), ALL)], canary::percentages);
        let share_of = |key: &Key| shares.iter().find(|(other, _)| other == key).map_or(0, |(_, it)| *it);
        let row = |(index, version): (usize, &Recorded)| Version {
            id: version.number.to_string(),
            created: version.created.clone(),
            percent: if index == 0 { share_of(&self.key) } else { 0 },
            current: index == 0,
            code: version.code(),
            change: version.change_from(self.versions.get(index + 1)),
            problem: restoration::obstacle(&self.key, version).filter(|_| index > 0),
            ..Version::default()
        };
        let mut rows = Vec::from_iter(self.versions.iter().enumerate().map(row));
        if let Some((trial, version)) = &self.trial {
            let (percent, number) = (share_of(&trial.key), annotation(&trial.object, VERSION_ANNOTATION));
            match rows.iter_mut().find(|row| Some(&*row.id) == number && !row.current) {
                Some(row) => {
                    (row.percent, row.tags) = (percent, vec![Tag { name: CANARY.into(), url: None }])
                }
                None => rows.insert(0, Version { percent, ..self.row_of(trial, version.as_ref()) }),
            }
        }
        let is_other = |key: &Key| *key != self.key && self.trial().is_none_or(|trial| trial.key != *key);
        rows.extend(shares.iter().filter(|(key, _)| is_other(key)).map(|(key, percent)| Version {
            id: key.name.clone(),
            percent: *percent,
            code: key.to_string(),
            ..Version::default()
        }));
        History {
            can_split: self.route.is_some(),
            note: self.trouble().map(|trouble| format!("its latest change is not serving: {trouble}")),
            canary: self.trial().map(Trial::report),
            ..History::new(&self.key, rows)
        }
    }

    fn row_of(&self, trial: &Trial, version: Option<&Recorded>) -> Version {
        let changes = version.zip(self.versions.first()).map(|(own, current)| own.differences(current));
        Version {
            id: CANARY.to_owned(),
            created: text(&trial.object, "/metadata/creationTimestamp").to_owned(),
            code: version.map(Recorded::code).unwrap_or_default(),
            change: changes.unwrap_or_default().join(", "),
            problem: trial.problem(),
            ..Version::default()
        }
    }

    pub async fn roll_back(&self, work: Work<'_>, to: Option<&str>) -> Result<()> {
        let key = &self.key;
        if let Some(word) = to {
            let history = self.history();
            return match self.recorded(history.find(key, word)?) {
                Some(version) => self.restore(work, version).await,
                None => Err(Error::input(
                    format!("{word} is not an earlier version of {key}"),
                    format!("to give it all requests, run `hearth traffic {} {word}=100`", key.arguments()),
                )),
            };
        }
        if let Some(current) = self.versions.first().filter(|it| restoration::obstacle(key, it).is_none())
            && self.trouble().is_some()
            && Restoration::plan(work.server, key, &self.object, current).await?.changes(&self.object)
        {
            return self.restore(work, current).await;
        }
        // Also one that has failed: who rolls back on hearing of that does not mean the version before.
        if self.trial.is_some() {
            return self.end_trial(work).await;
        }
        self.restore(work, recorded::previous(&self.versions).ok_or_else(|| nothing_earlier(key))?).await
    }

    pub async fn split(&self, work: Work<'_>, named: &[(String, u32)]) -> Result<()> {
        let (key, history) = (&self.key, self.history());
        let shares = shares::complete(&history, key, named)?;
        let is_other_function = |row: &Version| !row.is_canary() && self.recorded(row).is_none();
        if let Some(route) = self.route.as_ref().filter(|_| history.versions.iter().any(is_other_function)) {
            return self.reweigh(work, route, &history, &shares).await;
        }
        let has_part = |(row, percent): &&(&Version, u32)| !row.current && (*percent > 0 || row.is_canary());
        let mut others = Vec::from_iter(shares.iter().filter(has_part));
        if others.len() > 1 {
            others.retain(|(_, percent)| *percent > 0);
        }
        match (&others[..], self.trial()) {
            ([], _) => self.end_trial(work).await,
            ([(row, ALL)], Some(trial)) if row.is_canary() => {
                trial.promote(work, &self.object).await?;
                work.progress.note(&format!("the canary of {key} was promoted"));
                Ok(())
            }
            ([(row, percent)], Some(trial)) if row.is_canary() => {
                trial.stop(work.server).await?;
                if *percent == 0 {
                    return trial.withdraw(work.server).await;
                }
                let trigger = Key::of(HTTP_TRIGGER, self.route.as_ref().ok_or_else(|| self.unsplittable())?);
                canary::set_weights(
                    work,
                    &trigger,
                    &[(&key.name, ALL - percent), (&trial.key.name, *percent)],
                )
                .await
            }
            ([(row, percent)], _) => match self.recorded(row) {
                Some(version) if *percent == ALL => self.restore(work, version).await,
                Some(version) if self.route.is_some() => self.try_again(work, version, *percent).await,
                _ => Err(self.unsplittable()),
            },
            _ => Err(Error::input(
                format!("{key} can share its requests between its current version and only one other"),
                "give the others a share of 0",
            )),
        }
    }

    /// For a route that its owner has split between functions.
    async fn reweigh(
        &self,
        work: Work<'_>,
        route: &Value,
        history: &History,
        shares: &[(&Version, u32)],
    ) -> Result<()> {
        let (trigger, mut weights) = (Key::of(HTTP_TRIGGER, route), Vec::new());
        for row in &history.versions {
            let percent = shares.iter().find(|(named, _)| named.id == row.id).map_or(0, |(_, it)| *it);
            match self.trial().filter(|_| row.is_canary()) {
                Some(trial) => weights.push((trial.key.name.as_str(), percent)),
                None if row.current => weights.push((&self.key.name, percent)),
                None if self.recorded(row).is_none() => weights.push((&row.id, percent)),
                None if percent == 0 => {}
                None => {
                    return Err(Error::input(
                        format!(
                            "{trigger} is split between functions, and each runs only its current version"
                        ),
                        format!("go back with `hearth rollback {} --to {}`", self.key.arguments(), row.id),
                    ));
                }
            }
        }
        if weights.iter().all(|(name, _)| *name != self.key.name) {
            weights.push((&self.key.name, 0));
        }
        canary::set_weights(work, &trigger, &weights).await
    }

    async fn restore(&self, work: Work<'_>, version: &Recorded) -> Result<()> {
        let (Work { server, timeout, progress }, key) = (work, &self.key);
        let restoration = self.prepare(work, version).await?;
        if let Some(trial) = self.trial() {
            trial.withdraw(server).await?;
        }
        if restoration.changes(&self.object) {
            deploy::warn(key, &canary::change(server, key, |live| restoration.onto(live)).await?, progress);
        }
        wait::until_ready(server, vec![key.clone()], timeout, progress).await?;
        if let Some(trial) = self.trial() {
            trial.remove(work).await?;
            progress.note(&format!("the canary of {key} was removed"));
        }
        progress.note(&match restoration.changes(&self.object) {
            true => format!("{key} rolled back to version {}", version.number),
            false => format!("{key} runs version {} already", version.number),
        });
        Ok(())
    }

    async fn end_trial(&self, work: Work<'_>) -> Result<()> {
        let Some(trial) = self.trial() else { return Ok(()) };
        trial.end(work).await?;
        work.progress.note(&format!("the canary of {} was removed", self.key));
        Ok(())
    }

    /// Makes an earlier version the canary.
    async fn try_again(&self, work: Work<'_>, version: &Recorded, percent: u32) -> Result<()> {
        let start = Start::plan(work, &self.key).await?;
        let wanted = self.prepare(work, version).await?.onto(self.object.clone());
        let mark = json!({"metadata": {"annotations": {VERSION_ANNOTATION: version.number.to_string()}}});
        let canary = Canary { percent, interval: None, threshold: 0 };
        start.carry_out(work, &self.object, &patched(wanted, &mark), &canary).await
    }

    async fn prepare(&self, work: Work<'_>, version: &Recorded) -> Result<Restoration> {
        let row = Version {
            id: version.number.to_string(),
            problem: restoration::obstacle(&self.key, version),
            ..Version::default()
        };
        row.require_usable(&self.key)?;
        let restoration = Restoration::plan(work.server, &self.key, &self.object, version).await?;
        restoration.prepare(work.server, &self.key, version.number).await?;
        restoration.warning.iter().for_each(|warning| work.progress.warn(warning));
        Ok(restoration)
    }

    fn trial(&self) -> Option<&Trial> {
        self.trial.as_ref().map(|(trial, _)| trial)
    }

    fn recorded(&self, row: &Version) -> Option<&Recorded> {
        self.versions.iter().find(|version| version.number.to_string() == row.id)
    }

    /// Why the present spec does not serve.
    fn trouble(&self) -> Option<String> {
        let verdict = Some(verdict::unchecked(&self.object)).filter(|it| it.status != Truth::True)?;
        Some(function::in_user_terms(&self.object, verdict.message.lines().next().unwrap_or_default()))
    }

    fn unsplittable(&self) -> Error {
        let (key, name) = (&self.key, self.key.arguments());
        let why = match key.is_of_kubeless() {
            true => "Kubeless's triggers have no weights".to_owned(),
            false => format!("that takes one HTTPTrigger that leads to it, or one called {}", key.name),
        };
        let hint = format!("move all of them with `hearth rollback {name} --to VERSION`");
        Error::input(format!("{key} cannot split its requests: {why}"), hint)
    }
}
