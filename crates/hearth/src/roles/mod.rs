//! What the one image runs as on a cluster. Each role is flags and wiring.

mod agent;
mod controller;
mod gateway;
mod threads;

#[derive(clap::Subcommand)]
pub enum Role {
    #[command(hide = true)]
    Controller(controller::Args),
    #[command(hide = true)]
    Gateway(gateway::Args),
    #[command(hide = true)]
    Agent,
}

impl Role {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Controller(args) => controller::run(&args),
            Self::Gateway(args) => gateway::run(args),
            Self::Agent => agent::run(),
        }
    }
}
