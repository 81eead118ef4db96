//! Finds this process's own cgroups from what `/proc` says.

use std::path::{Path, PathBuf};

use super::Controller;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hierarchy {
    pub folder: PathBuf,
    pub is_v2: bool,
    pub controllers: Vec<Controller>,
}

/// A controller that no v1 hierarchy has is listed under v2, which may yet turn out not to offer it.
pub fn own_hierarchies(cgroup: &str, mountinfo: &str) -> Vec<Hierarchy> {
    let mut found: Vec<Hierarchy> = Vec::new();
    for controller in Controller::ALL {
        let locate = |is_v2| Some((own_folder(controller.name(), is_v2, cgroup, mountinfo)?, is_v2));
        let Some((folder, is_v2)) = locate(false).or_else(|| locate(true)) else { continue };
        match found.iter_mut().find(|hierarchy| hierarchy.folder == folder) {
            Some(hierarchy) => hierarchy.controllers.push(controller),
            None => found.push(Hierarchy { folder, is_v2, controllers: vec![controller] }),
        }
    }
    // v1 counts CPU time in a controller that limits nothing, and that is usually mounted with `cpu`.
    let counter = own_folder("cpuacct", false, cgroup, mountinfo);
    if let Some(folder) = counter.filter(|folder| found.iter().all(|known| known.folder != *folder)) {
        found.push(Hierarchy { folder, is_v2: false, controllers: Vec::new() });
    }
    found
}

fn own_folder(controller: &str, is_v2: bool, cgroup: &str, mountinfo: &str) -> Option<PathBuf> {
    let names_it = |list: &str| list.split(',').any(|name| name == controller);
    let own = cgroup.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        (if is_v2 { controllers.is_empty() } else { names_it(controllers) }).then_some(path)
    })?;
    mountinfo.lines().find_map(|line| {
        let (mount, source) = line.split_once(" - ")?;
        let (mount, source): (Vec<_>, Vec<_>) = (mount.split(' ').collect(), source.split(' ').collect());
        let is_wanted = match source[..] {
            ["cgroup2", ..] => is_v2,
            ["cgroup", _, options] => !is_v2 && names_it(options),
            _ => false,
        };
        let below_mount = Path::new(own).strip_prefix(mount.get(3)?).ok().filter(|_| is_wanted)?;
        Some(Path::new(mount.get(4)?).join(below_mount))
    })
}

#[cfg(test)]
mod tests {
    use super::Controller::{Cpu, Memory, Pids};
    use super::*;

    const V2: &str = "35 24 0:30 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n";

    fn hierarchy(folder: &str, is_v2: bool, controllers: &[Controller]) -> Hierarchy {
        Hierarchy { folder: folder.into(), is_v2, controllers: controllers.to_vec() }
    }

    #[test]
    fn v2_has_all_controllers_in_one_folder() {
        let found = own_hierarchies("0::/system.slice/hearth.service\n", V2);
        assert_eq!(found, [hierarchy("/sys/fs/cgroup/system.slice/hearth.service", true, &Controller::ALL)]);
    }

    #[test]
    fn v1_is_preferred_and_a_mount_may_show_only_a_subtree() {
        let mounts = "1 0 0:1 /box /cg/memory rw - cgroup cgroup rw,memory\n\
                      2 0 0:2 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n\
                      3 0 0:3 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n";
        let found = own_hierarchies(
            "4:memory:/box/a\n3:cpuset:/c\n2:cpu,cpuacct:/b\n0::/\n",
            &(mounts.to_owned() + V2),
        );
        let expected = [
            hierarchy("/cg/memory/a", false, &[Memory]),
            hierarchy("/cg/cpu,cpuacct/b", false, &[Cpu]),
            hierarchy("/sys/fs/cgroup", true, &[Pids]),
        ];
        assert_eq!(found, expected);
    }
}
