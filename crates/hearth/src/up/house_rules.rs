//! What the operator asks of all requests: a limit on their bodies, and Fission's login.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use hearth_gateway::{HouseRules, Login, LoginSettings};

const DEFAULT_LIFETIME_SECONDS: u32 = 120;
const MIN_KEY_BYTES: usize = 16;

#[derive(clap::Args)]
#[group(id = "house-rules")]
#[command(next_help_heading = "Access")]
pub struct Args {
    /// The largest body of a public request, such as 10Mi [default: no limit]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_body: Option<u64>,
    /// Make Fission's routes ask for a token from /auth/login. The folder has the files username, password and jwtSigningKey
    #[arg(long, value_name = "DIR")]
    fission_login: Option<PathBuf>,
}

impl Args {
    pub fn read(&self) -> anyhow::Result<HouseRules> {
        let login = self.fission_login.as_deref().map(login).transpose().context("--fission-login")?;
        Ok(HouseRules {
            max_body: self.max_body.filter(|it| *it > 0),
            login: login.map(|it| Arc::new(Login::new(it))),
        })
    }
}

/// The files are named as the keys of Fission's `router` Secret and the values of its chart are.
fn login(folder: &Path) -> anyhow::Result<LoginSettings> {
    let optional = |name| match std::fs::read_to_string(folder.join(name)) {
        Ok(text) => Ok(Some(text.trim_end_matches(['\r', '\n']).to_owned()).filter(|it| !it.is_empty())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", folder.join(name).display())),
    };
    let required = |name| {
        optional(name)?.with_context(|| format!("{} is missing or empty", folder.join(name).display()))
    };
    let (user, password, key) = (required("username")?, required("password")?, required("jwtSigningKey")?);
    ensure!(
        key.len() >= MIN_KEY_BYTES,
        "jwtSigningKey has fewer than {MIN_KEY_BYTES} characters; make one with `openssl rand -hex 32`"
    );
    let seconds = optional("jwtExpiryTime")?.map_or(Some(DEFAULT_LIFETIME_SECONDS), |it| it.parse().ok());
    let seconds =
        seconds.filter(|it| *it > 0).context("jwtExpiryTime must be a number of seconds, 1 or more")?;
    Ok(LoginSettings {
        covered_resource: hearth_dialects::fission::HTTP_TRIGGERS,
        user,
        password,
        signing_key: key.into_bytes(),
        issuer: optional("jwtIssuer")?.unwrap_or_else(|| "fission".to_owned()),
        lifetime: Duration::from_secs(seconds.into()),
    })
}

pub fn size(text: &str) -> Result<u64, &'static str> {
    let (count, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let units = [("", 1), ("k", 1000), ("M", 1_000_000), ("G", 1_000_000_000)];
    let mut units = units.into_iter().chain([("Ki", 1 << 10), ("Mi", 1 << 20), ("Gi", 1 << 30)]);
    let factor = units.find_map(|(name, factor)| (name == unit).then_some(factor));
    let bytes = factor.and_then(|factor| count.parse::<u64>().ok()?.checked_mul(factor));
    bytes.ok_or("write a size such as 512Ki, 10Mi or 1Gi, or 0 for no limit")
}
