//! The data folder, as the server holds it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::num::NonZeroU32;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use hearth_apiserver::{KeyFile, Reserve, SecretsKey};
use hearth_artifacts::Room;
use hearth_backup::Hold;
use hearth_backup::layout::{ARTIFACTS, BUILD_CACHES, IMAGES, KEY, OBJECTS, STATE, TEMPORARY};
use hearth_client::{DataDir, Endpoints};

use crate::output;

#[derive(clap::Args)]
#[command(next_help_heading = "Data")]
#[group(id = "data")]
pub struct Args {
    /// The key that Secrets are encrypted with [default: state/secrets.key in the data folder, made if need be]
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// How much of the disk stored code, images and build caches may take together
    #[arg(long, value_name = "MIB", default_value = "102400", value_parser = super::capacity::mebibytes)]
    max_artifacts: NonZeroU32,
}

/// Held by one server at a time.
pub struct Folder {
    data: DataDir,
    pub secrets_key: SecretsKey,
    pub room: Room,
    reserve: Reserve,
    _hold: Hold,
}

impl Folder {
    /// All that can refuse a folder comes before its first change.
    pub fn claim(data: DataDir, args: &Args) -> anyhow::Result<Self> {
        let hold = Hold::take(data.root())?;
        let state = data.root().join(STATE);
        let (database, own_key) = (state.join(OBJECTS), state.join(KEY));
        let key_file = args.key_file.as_deref().map_or(KeyFile::Own(&own_key), KeyFile::Given);
        let secrets_key = SecretsKey::for_store(&database, key_file)?;
        if args.key_file.as_ref().is_some_and(|given| *given != own_key) && own_key.exists() {
            let warning =
                format!("--key-file is in use, so move {} out of the data folder", own_key.display());
            output::say(&output::labelled("warning", &warning));
        }
        let reserve = Reserve::beside(&database);
        reserve.spare_for_a_start();
        hold.adopt()?;
        // Scripts wait for this file, and must not find a killed server's.
        _ = fs::remove_file(data.endpoints());
        let bounded = [ARTIFACTS, IMAGES, BUILD_CACHES].map(|name| state.join(name));
        let room = Room::new(bounded.into(), u64::from(args.max_artifacts.get()) << 20);
        Ok(Self { data, secrets_key, room, reserve, _hold: hold })
    }

    pub fn path(&self) -> &Path {
        self.data.root()
    }

    pub fn real_path(&self) -> io::Result<PathBuf> {
        self.path().canonicalize()
    }

    pub fn state(&self, name: &str) -> PathBuf {
        self.path().join(STATE).join(name)
    }

    /// Tells clients where the server is. `endpoints.json` comes last, as the sign that it serves.
    pub fn advertise(&self, kubeconfig: &str, endpoints: &Endpoints) -> anyhow::Result<()> {
        self.reserve.spare_for_a_start();
        let endpoints = serde_json::to_string_pretty(endpoints)? + "\n";
        for (path, text) in [(self.data.kubeconfig(), kubeconfig), (self.data.endpoints(), &endpoints)] {
            self.replace(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }

    fn replace(&self, path: &Path, text: &str) -> io::Result<()> {
        let draft = self.state(&format!("{TEMPORARY}-draft"));
        File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&draft)?
            .write_all(text.as_bytes())?;
        fs::rename(draft, path)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        _ = fs::remove_file(self.data.endpoints());
    }
}
