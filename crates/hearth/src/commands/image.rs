use std::path::PathBuf;

use anyhow::Context;
use hearth_client::format_bytes;
use hearth_model::{ImageReference, ImageSummary, PruneRequest, Pruned, PullPolicy, PullRequest};

use super::list::{Format, table};
use crate::progress::StderrProgress;
use crate::{Globals, output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store the images of an OCI or `docker save` archive, under the names inside it
    Import {
        /// A tar file, plain or in gzip or zstd, or - for standard input
        file: PathBuf,
        /// Another name for the archive's only image
        #[arg(long, value_name = "REF")]
        name: Option<String>,
    },
    /// Bring an image from its registry, and print its name by digest
    Pull {
        /// Such as nginx, ghcr.io/team/app:1.2 or app@sha256:...
        #[arg(value_name = "REF")]
        image: String,
        /// A docker-registry Secret to log in with (repeatable)
        #[arg(long, value_name = "NAME")]
        secret: Vec<String>,
        /// When to ask the registry
        #[arg(long, value_enum, ignore_case = true, default_value_t = Policy::Always)]
        policy: Policy,
    },
    /// List the stored images
    List {
        /// How to print the list
        #[arg(short, long, value_name = "FORMAT", default_value = "table")]
        output: Format,
    },
    /// Remove every image that is not in use, imported ones too
    Prune {
        /// An image to keep (repeatable)
        #[arg(long, value_name = "REF")]
        keep: Vec<String>,
        /// Only say what would be removed
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum Policy {
    Always,
    IfNotPresent,
    Never,
}

async fn connect(globals: &Globals) -> anyhow::Result<hearth_client::Server> {
    let server = super::connect(globals).await?;
    if server.is_cluster() {
        return Err(hearth_client::Error::Input {
            message: "hearth stores no images on a cluster: its nodes pull and hold them".into(),
            hint: "push the image to a registry that the nodes can reach, and deploy it by that name".into(),
        }
        .into());
    }
    Ok(server)
}

pub async fn run(command: Command, globals: &Globals) -> anyhow::Result<()> {
    // Names are read here and not by clap, which would repeat a password that was typed into one.
    let lines = match command {
        Command::Import { file, name } => {
            let name = name.as_deref().map(ImageReference::parse).transpose().context("--name")?;
            let (server, progress) = (connect(globals).await?, StderrProgress::new());
            let images = hearth_client::import_images(&server, &file, name.as_ref(), &progress).await;
            let images = images.with_context(|| format!("cannot import {}", file.display()))?;
            images.iter().map(|image| image.name.to_string()).collect()
        }
        Command::Pull { image, secret: secrets, policy } => {
            let policy = match policy {
                Policy::Always => PullPolicy::Always,
                Policy::IfNotPresent => PullPolicy::IfNotPresent,
                Policy::Never => PullPolicy::Never,
            };
            let request =
                PullRequest { image: image.parse()?, policy, namespace: globals.namespace.clone(), secrets };
            let images =
                hearth_client::pull_image(&connect(globals).await?, &request, &StderrProgress::new()).await?;
            images.iter().map(|image| image.name.pinned(image.digest).to_string()).collect()
        }
        Command::List { output } => {
            listing(&hearth_client::list_images(&connect(globals).await?).await?, output)?
        }
        Command::Prune { keep, dry_run } => {
            let keep = keep.iter().map(|name| name.parse()).collect::<Result<_, _>>().context("--keep")?;
            let Pruned { images, layers, bytes } =
                hearth_client::prune_images(&connect(globals).await?, &PruneRequest { keep, dry_run })
                    .await?;
            let verb = if dry_run { "would remove" } else { "removed" };
            output::say(&format!(
                "{verb} images: {}, layers: {layers}, {}",
                images.len(),
                format_bytes(bytes)
            ));
            images.iter().map(ToString::to_string).collect()
        }
    };
    output::print_lines(lines).map(drop)
}

fn listing(images: &[ImageSummary], format: Format) -> anyhow::Result<Vec<String>> {
    let row = |image: &ImageSummary| {
        let ImageSummary { name, digest, layers, bytes, stored, .. } = image;
        [name.to_string(), digest.short(), layers.len().to_string(), format_bytes(*bytes), stored.clone()]
    };
    Ok(match format {
        Format::Json => vec![serde_json::to_string_pretty(images)?],
        Format::Table if images.is_empty() => {
            output::say(
                "There are no images. Get one with `hearth image pull REF` or `hearth image import FILE`.",
            );
            Vec::new()
        }
        Format::Table => vec![table(["NAME", "DIGEST", "LAYERS", "SIZE", "STORED"], images.iter().map(row))],
    })
}
