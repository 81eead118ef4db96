use crate::{Failure, Reason, Workload};

/// What a backend cannot give an instance. It can change with a restart, when nothing is loaded anew.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Restrictions {
    pub no_mounts: bool,
}

impl Restrictions {
    pub fn admit(self, workload: &Workload) -> Result<(), Failure> {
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
