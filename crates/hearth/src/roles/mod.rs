//! What the one image runs as on a cluster. Each role is flags and wiring.

#[derive(clap::Subcommand)]
pub enum Role {}

impl Role {
    pub fn run(self) -> anyhow::Result<()> {
        match self {}
    }
}
