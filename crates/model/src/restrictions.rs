use crate::{Failure, Program, Reason, Workload};

/// What a backend cannot give an instance. It can change with a restart, when nothing is loaded anew.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Restrictions {
    pub no_mounts: bool,
    pub no_own_network: bool,
}

impl Restrictions {
    pub fn admit(self, workload: &Workload) -> Result<(), Failure> {
        if matches!(workload.program, Program::Pod(_)) && (self.no_mounts || self.no_own_network) {
            let remedy = match self.no_mounts {
                true => "run hearth as root or allow user namespaces, and leave --isolation at auto",
                false => "load the kernel's nf_tables, nft_chain_nat and nft_redir",
            };
            let detail = format!(
                "a container needs mounts and a network of its own, which this server cannot make; {remedy}. \
                 The warning that `hearth up` printed says more"
            );
            return Err(Failure::new(Reason::RuntimeUnavailable, detail));
        }
        let volumes = workload.volumes.iter().map(|volume| &volume.path);
        let mounted = workload.files.iter().map(|file| &file.path).chain(volumes).next();
        let Some(path) = mounted.filter(|_| self.no_mounts) else { return Ok(()) };
        let detail = format!(
            "{path} needs a mount, which this server's isolation does not allow; pass the value as a variable, \
             or see the warning that `hearth up` printed"
        );
        Err(Failure::new(Reason::RuntimeUnavailable, detail))
    }
}
