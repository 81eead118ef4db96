//! Makes the default kubeless-config at the start, if there is none. Kubeless's clients read it.

use std::time::Duration;

use hearth_dialects::kubeless::{SETTINGS_NAME, SETTINGS_NAMESPACE, Settings};
use hearth_dialects::kubernetes::CONFIG_MAPS;
use hearth_model::ObjectRef;
use kube::Client;

use crate::api::{self, Call, CallError};
use crate::jobs::{Jobs, Lane, Pace};

const RETRIES: Pace =
    Pace { parallel: 1, first_delay: Duration::from_secs(1), longest_delay: Duration::from_secs(3600) };

pub fn settings_map() -> ObjectRef {
    ObjectRef::new(CONFIG_MAPS, SETTINGS_NAMESPACE, SETTINGS_NAME)
}

pub struct DefaultSettings {
    client: Client,
    name: ObjectRef,
    creation: Lane<(), (), CallError>,
}

impl DefaultSettings {
    pub fn new(client: Client) -> Self {
        Self { client, name: settings_map(), creation: Lane::new(RETRIES) }
    }

    /// Only the first call acts, so that nobody who replaces the map by deleting it finds another there.
    pub fn ensure(&mut self, jobs: &mut Jobs) {
        if self.creation.is_idle(&self.name) {
            let client = self.client.clone();
            self.creation.ensure(jobs, &self.name, (), move || create(client.clone()));
        }
    }

    pub fn has_been_tried(&self) -> bool {
        self.creation.outcome(&self.name).is_some()
    }
}

async fn create(client: Client) -> Result<(), CallError> {
    let on_map = |call| api::call(client.clone(), settings_map(), call);
    let mut outcome = on_map(Call::Get).await;
    if matches!(outcome, Err(CallError::NotFound)) {
        outcome = on_map(Call::Create(Settings::default_config_map())).await;
    }
    if matches!(outcome, Err(CallError::NotFound)) {
        api::create_namespace(client.clone(), SETTINGS_NAMESPACE).await?;
        outcome = on_map(Call::Create(Settings::default_config_map())).await;
    }
    match outcome {
        Ok(_) | Err(CallError::Conflict) => Ok(()),
        Err(error) => Err(error),
    }
}
