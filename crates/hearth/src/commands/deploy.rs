use std::path::{Path, PathBuf};
use std::time::Duration;

use hearth_client::{Canary, Choices, Deployment, Exposure, HostChoice, ImageDeployment, SecretUse};
use hearth_model::{Language, Visibility};

use super::{Wait, connect, print_urls};
use crate::Globals;
use crate::progress::StderrProgress;

const USUAL_INTERVAL: Duration = Duration::from_secs(60);
const USUAL_THRESHOLD: u32 = 10;

#[derive(Default, clap::Args)]
pub struct Args {
    /// A source file, an executable, a jar, a folder or a zip
    #[arg(required_unless_present = "image", conflicts_with = "image")]
    path: Option<PathBuf>,
    /// A container image to run as a Knative Service, in place of source
    #[arg(long, value_name = "REF")]
    image: Option<String>,
    /// The port that the image listens on, as h2c:PORT for gRPC [default: the only one that it exposes, or else 8080]
    #[arg(long, value_name = "[h2c:]PORT", conflicts_with = "path", value_parser = port)]
    port: Option<(Option<String>, u16)>,
    /// A docker-registry Secret to pull the image with; may be repeated
    #[arg(long, value_name = "NAME", conflicts_with = "path")]
    pull_secret: Vec<String>,
    /// Its name [default: that of the file, folder or image]
    #[arg(long)]
    name: Option<String>,
    /// The path at and below which it answers [default: /NAME, or / with --host]
    #[arg(long, value_name = "/PATH")]
    route: Option<String>,
    /// Also call it on a schedule, such as '0 6 * * *' or '@every 5m', until a deploy leaves this out
    #[arg(long, value_name = "EXPR")]
    cron: Option<String>,
    /// Its language, as for `hearth new` [default: told from the files]
    #[arg(long, conflicts_with = "image", value_parser = super::new::language)]
    language: Option<Language>,
    /// What to call, in the language's own form, such as main.handler or io.example.Hello [default: the only candidate]
    #[arg(long)]
    entrypoint: Option<String>,
    /// Set an environment variable; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// Mount a Secret at /secrets/NAMESPACE/NAME, or with VARIABLE=NAME[/KEY] put it in a variable; may be repeated
    #[arg(long, value_name = "[VARIABLE=]NAME")]
    secret: Vec<SecretUse>,
    #[command(flatten)]
    exposure: ExposureArgs,
    #[command(flatten)]
    canary: CanaryArgs,
    #[command(flatten)]
    wait: Wait,
}

#[derive(Default, clap::Args)]
struct ExposureArgs {
    /// Give it a host of its own, with a certificate if the server orders them. Later deploys keep it
    #[arg(long, value_name = "NAME", value_parser = hearth_client::host_name, conflicts_with = "private")]
    host: Option<String>,
    /// Take away the host of an earlier deploy
    #[arg(long, conflicts_with = "host")]
    no_host: bool,
    /// Give it no public route: only running code, triggers and `hearth invoke` reach it. Later deploys keep that
    #[arg(long)]
    private: bool,
    /// Make it public again. Any keys or passwords that it asks for are still asked
    #[arg(long, conflicts_with = "private")]
    public: bool,
}

impl ExposureArgs {
    fn chosen(self) -> Exposure {
        let otherwise = if self.no_host { HostChoice::Drop } else { HostChoice::Keep };
        Exposure {
            visibility: self
                .private
                .then_some(Visibility::Private)
                .or(self.public.then_some(Visibility::Public)),
            host: self.host.map_or(otherwise, HostChoice::Take),
            ..Exposure::default()
        }
    }
}

#[derive(Default, clap::Args)]
struct CanaryArgs {
    /// Give the new version only this share of the requests [default: 10]. For source it grows by as much each
    /// interval, until the version is promoted or fails
    #[arg(long, value_name = "PERCENT", num_args = 0..=1, default_missing_value = "10", value_parser = percent)]
    canary: Option<u32>,
    /// The time between a canary's steps [default: 1m]
    #[arg(long, value_name = "TIME", requires = "canary", conflicts_with_all = ["hold", "image"])]
    #[arg(value_parser = interval)]
    canary_interval: Option<Duration>,
    /// Withdraw the canary if over this share of its replies have a status of 400 or more [default: 10]
    #[arg(long, value_name = "PERCENT", requires = "canary", conflicts_with_all = ["hold", "image"])]
    #[arg(value_parser = clap::value_parser!(u32).range(0..=100))]
    canary_threshold: Option<u32>,
    /// Keep the canary at its share until `hearth traffic` changes it, as an image's always is
    #[arg(long, requires = "canary")]
    hold: bool,
}

impl CanaryArgs {
    fn chosen(&self) -> Option<Canary> {
        Some(Canary {
            percent: self.canary?,
            interval: (!self.hold).then_some(self.canary_interval.unwrap_or(USUAL_INTERVAL)),
            threshold: self.canary_threshold.unwrap_or(USUAL_THRESHOLD),
        })
    }
}

impl Args {
    pub fn of(path: &Path) -> Self {
        Self { path: Some(path.to_owned()), ..Self::default() }
    }

    /// Says why, which clap would not.
    fn refuse_misfits(&self) {
        let misfit = match self {
            Self {
                canary: CanaryArgs { canary: Some(0), canary_interval, canary_threshold, .. }, ..
            } if canary_interval.is_some() || canary_threshold.is_some() => {
                "--canary 0 gets no requests, so it takes no steps; give it a share"
            }
            Self { image: None, .. } => return,
            Self { route: Some(_), .. } => {
                "--route is for source: a Service has a host of its own, and every path on it"
            }
            Self { cron: Some(_), .. } => {
                "--cron is for source: a schedule calls a function, and an image becomes a Knative Service; \
                 to schedule an image, apply a Fission container function and a TimeTrigger"
            }
            Self { entrypoint: Some(_), .. } => {
                "--entrypoint is for source: to run another command in an image, set `command` in a manifest"
            }
            _ => return,
        };
        clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, format!("{misfit}\n")).exit()
    }
}

fn percent(text: &str) -> Result<u32, &'static str> {
    let percent = text.strip_suffix('%').unwrap_or(text).parse().ok().filter(|it| *it < 100);
    percent.ok_or("a canary's share is a whole number from 0 to 99; a PATH goes before --canary")
}

fn interval(text: &str) -> Result<Duration, String> {
    let workable = Duration::from_millis(100)..=Duration::from_secs(365 * 24 * 3600);
    let interval = Some(hearth_model::duration::parse(text)?).filter(|it| workable.contains(it));
    interval.ok_or_else(|| "it must be at least 100ms, and at most a year".to_owned())
}

fn port(text: &str) -> Result<(Option<String>, u16), &'static str> {
    let (name, number) = text.split_once(':').map_or((None, text), |(name, number)| (Some(name), number));
    if !matches!(name, None | Some("h2c" | "http1")) {
        return Err("write it as PORT, h2c:PORT or http1:PORT");
    }
    let number = number.parse().ok().filter(|it| *it != 0).ok_or("a port is a number from 1 to 65535")?;
    Ok((name.map(str::to_owned), number))
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as KEY=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    args.refuse_misfits();
    let Args {
        path,
        image,
        port,
        pull_secret: pull_secrets,
        name,
        route,
        cron,
        language,
        entrypoint,
        env,
        secret: secrets,
        exposure,
        canary,
        wait,
    } = args;
    let (namespace, variables) = (globals.namespace.clone(), env.into_iter().collect());
    let exposure = exposure.chosen();
    let server = connect(globals).await?;
    let url = match image {
        Some(image) => {
            let (port_name, port) = port.map_or((None, None), |(name, number)| (name, Some(number)));
            let canary = canary.canary;
            let deployment = ImageDeployment {
                image,
                namespace,
                name,
                port,
                port_name,
                variables,
                secrets,
                pull_secrets,
                canary,
                exposure,
            };
            hearth_client::deploy_image(&server, deployment, wait.duration(), &StderrProgress::new()).await?
        }
        None => {
            let path = path.unwrap_or_default();
            let (choices, canary) = (Choices { language, entrypoint }, canary.chosen());
            let deployment = Deployment {
                path,
                namespace,
                name,
                route,
                exposure,
                cron,
                choices,
                variables,
                secrets,
                canary,
            };
            hearth_client::deploy(&server, deployment, wait.duration(), &StderrProgress::new()).await?
        }
    };
    print_urls(&server, vec![url])
}
