//! What the one image runs as on a cluster. Each role is flags and wiring.

mod agent;
mod gateway;

#[derive(clap::Subcommand)]
pub enum Role {
    #[command(hide = true)]
    Gateway(gateway::Args),
    #[command(hide = true)]
    Agent,
}

impl Role {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Gateway(args) => gateway::run(args),
            Self::Agent => agent::run(),
        }
    }
}
