//! What the one image runs as on a cluster, and what fills that image. Each role is flags and wiring.

mod agent;
mod controller;
mod doorway;
mod gateway;
mod libraries;
mod threads;

#[derive(clap::Subcommand)]
pub enum Role {
    #[command(hide = true)]
    Controller(controller::Args),
    #[command(hide = true)]
    Gateway(gateway::Args),
    #[command(hide = true)]
    Agent,
    #[command(hide = true)]
    Doorway(doorway::Args),
    #[command(hide = true)]
    CopyLibraries(libraries::Args),
}

impl Role {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Controller(args) => controller::run(&args),
            Self::Gateway(args) => gateway::run(args),
            Self::Agent => agent::run(),
            Self::Doorway(args) => doorway::run(args),
            Self::CopyLibraries(args) => crate::block_on(libraries::copy(args)),
        }
    }
}
