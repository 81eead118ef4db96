//! The seccomp filter and the Landlock rules. Both are made here and applied by the new process.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;

use landlock::{
    ABI, Access as _, AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope,
};
use libc::*;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::error::{Result, Step};
use crate::protocol::Isolation;

const LANDLOCK_ABI: ABI = ABI::V6;

/// Calls that no function needs, and that leave the sandbox or reach rarely audited parts of the kernel.
#[rustfmt::skip]
const DENIED: &[c_long] = &[
    SYS_chroot, SYS_fsopen, SYS_fspick, SYS_open_by_handle_at,
    SYS_ptrace, SYS_process_vm_readv, SYS_process_vm_writev, SYS_pidfd_getfd, SYS_kcmp,
    SYS_bpf, SYS_perf_event_open, SYS_userfaultfd, SYS_io_uring_setup, SYS_fanotify_init,
    SYS_keyctl, SYS_add_key, SYS_request_key, SYS_syslog, SYS_quotactl,
    SYS_init_module, SYS_finit_module, SYS_delete_module, SYS_kexec_load, SYS_reboot, SYS_swapon, SYS_acct,
    // Its flags are behind a pointer, where a filter cannot see. C libraries fall back to clone.
    SYS_clone3,
];

/// Denied too, but a berth needs them until it has its image.
#[rustfmt::skip]
const DENIED_LAST: &[c_long] = &[
    SYS_mount, SYS_umount2, SYS_pivot_root, SYS_open_tree, SYS_move_mount, SYS_mount_setattr, SYS_unshare, SYS_setns,
];

/// Code, true offset, false offset and operand of each instruction.
pub type Program = Vec<(u16, u8, u8, u32)>;

type Rules = BTreeMap<c_long, Vec<SeccompRule>>;

/// Files and folders that a process may use. All else is denied.
#[derive(Default)]
pub struct Access {
    pub read: Vec<OwnedFd>,
    pub write: Vec<OwnedFd>,
}

pub fn landlock_is_available() -> bool {
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    strict.handle_access(AccessFs::from_all(ABI::V1)).and_then(Ruleset::create).is_ok()
}

impl Access {
    /// As many of the rules as this kernel knows. `None` if it has no Landlock.
    pub(crate) fn ruleset(&self) -> Result<Option<OwnedFd>> {
        let (all, read) = (AccessFs::from_all(LANDLOCK_ABI), AccessFs::from_read(LANDLOCK_ABI));
        let rules = self.read.iter().map(|fd| (fd, read)).chain(self.write.iter().map(|fd| (fd, all)));
        let build = || {
            let ruleset =
                Ruleset::default().handle_access(all)?.scope(Scope::from_all(LANDLOCK_ABI))?.create()?;
            rules
                .into_iter()
                .try_fold(ruleset, |ruleset, (fd, rights)| ruleset.add_rule(PathBeneath::new(fd, rights)))
        };
        Ok(build().step("make the Landlock rules")?.into())
    }
}

pub(crate) fn seccomp_program(isolation: Isolation) -> Result<Program> {
    if isolation == Isolation::None {
        return Ok(Vec::new());
    }
    compile(first_rules(isolation).map(|rules| rules.into_iter().chain(outright(DENIED_LAST)).collect()))
}

/// The same filter as two. The kernel takes a while over each rule, so a berth applies the long one ahead.
pub(crate) fn seccomp_programs_in_turn() -> Result<[Program; 2]> {
    Ok([compile(first_rules(Isolation::Namespaces))?, compile(Ok(outright(DENIED_LAST)))?])
}

fn outright(calls: &[c_long]) -> Rules {
    calls.iter().map(|call| (*call, Vec::new())).collect()
}

/// Denied calls fail with ENOSYS, which programs already take to mean "do it another way".
fn compile(rules: std::result::Result<Rules, BackendError>) -> Result<Program> {
    let denied = SeccompAction::Errno(ENOSYS as u32);
    let filter =
        |rules| SeccompFilter::new(rules, SeccompAction::Allow, denied, std::env::consts::ARCH.try_into()?);
    let program = rules.and_then(filter).and_then(BpfProgram::try_from).step("make the seccomp filter")?;
    // x86-64 kernels may accept every call a second time, numbered from here, which would escape the list.
    const X32_CALLS: u32 = 0x4000_0000;
    let refuse_x32 = [
        ((BPF_LD | BPF_W | BPF_ABS) as u16, 0, 0, 0),
        ((BPF_JMP | BPF_JGE | BPF_K) as u16, 0, 1, X32_CALLS),
        ((BPF_RET | BPF_K) as u16, 0, 0, SECCOMP_RET_ERRNO | ENOSYS as u32),
    ];
    Ok(refuse_x32.into_iter().chain(program.iter().map(|it| (it.code, it.jt, it.jf, it.k))).collect())
}

fn first_rules(isolation: Isolation) -> std::result::Result<Rules, BackendError> {
    let argument = |index, operator, value: c_int| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, operator, value as u64)
    };
    let mut rules = outright(DENIED);

    // Every other namespace needs a capability, and only this one would grant it.
    let new_user = argument(0, SeccompCmpOp::MaskedEq(CLONE_NEWUSER as u64), CLONE_NEWUSER)?;
    rules.insert(SYS_clone, vec![SeccompRule::new(vec![new_user])?]);

    let mut families = vec![AF_INET, AF_INET6, AF_NETLINK];
    if isolation == Isolation::Namespaces {
        families.push(AF_UNIX);
    } else {
        // On the host's file system, older Landlock stops neither this nor a connection to a Unix socket.
        rules.insert(SYS_truncate, Vec::new());
    }
    let other_family = families.into_iter().map(|family| argument(0, SeccompCmpOp::Ne, family));
    rules.insert(SYS_socket, vec![SeccompRule::new(other_family.collect::<std::result::Result<_, _>>()?)?]);
    Ok(rules)
}
