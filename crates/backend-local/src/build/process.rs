//! A build's sandbox, from its start to the end of its last process.

use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hearth_builds::limits::{MAX_OUTPUT_BYTES, too_much_output, watch_disk};
use hearth_builds::scripts::LAUNCH;
use hearth_sandbox::{Access, Bind, Cell, Cgroup, Child, Launch};
use hearth_telemetry::{LineWriter, Log};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio_util::sync::CancellationToken;

use super::workspace::{CACHE, MOUNT_POINT, TOOLS};
use super::{Job, off_thread};
use crate::disk::{outermost, write_file};
use crate::network::Loan;
use crate::runtime::{View, with_volumes};
use crate::worker::{cell_folder, host_access, output_pipe, private_place};

const READ_BYTES: usize = 16 << 10;
/// For the exit status, and for the end of the output. Both take long only on a machine in trouble.
const AFTERMATH: Duration = Duration::from_secs(30);

/// Succeeds if the command does. Either way, nothing of it is running afterwards.
pub async fn run(job: &Job, log: &Log, cancelled: &CancellationToken) -> Result<(), String> {
    let host = &job.runtime.host;
    let started = start(job, log).await;
    let (child, output, cgroup, network) =
        started.map_err(|error| format!("cannot make its sandbox: {error}"))?;
    let mut copying = std::pin::pin!(copy_output(job, output, log));
    let mut waiting = std::pin::pin!(child.wait_for_status(AFTERMATH));
    let (mut is_copied, mut verdict) = (false, Ok(()));
    let exit = loop {
        let stop = tokio::select! {
            exit = &mut waiting => break exit,
            copied = &mut copying, if !is_copied => {
                is_copied = true;
                copied
            }
            cause = watch_disk(job.workspace.on_host("")), if verdict.is_ok() => Err(cause),
            cause = watch_disk(job.cache.folder.clone()), if verdict.is_ok() => Err(cause),
            () = cancelled.cancelled(), if verdict.is_ok() => Err("it was cancelled".to_owned()),
        };
        if stop.is_err() {
            child.kill();
        }
        verdict = verdict.and(stop);
    };
    host.keeper.kill_strays().await;
    if !is_copied {
        verdict = verdict.and(tokio::time::timeout(AFTERMATH, copying).await.unwrap_or(Ok(())));
    }
    // Removing a cgroup or a network can block.
    let ran_out_of_memory = off_thread(move || {
        let _network = network;
        Ok(cgroup.ran_out_of_memory())
    });
    let ran_out_of_memory = ran_out_of_memory.await?;
    verdict.and(match job.build.limits.memory_bytes {
        _ if exit.is_success() => Ok(()),
        Some(bytes) if ran_out_of_memory => {
            Err(format!("it passed its memory limit of {} MiB; raise the builder's resources", bytes >> 20))
        }
        _ if ran_out_of_memory => Err("the machine ran out of memory".to_owned()),
        _ => Err(format!("`{}` {exit}", job.build.command.join(" "))),
    })
}

type Started = (Child, pipe::Receiver, Cgroup, Option<Loan>);
type Fault = Box<dyn std::error::Error + Send + Sync>;

async fn start(job: &Job, log: &Log) -> Result<Started, Fault> {
    let host = &job.runtime.host;
    let (ports, hosts) = job.settings.loopback(&std::fs::read_to_string("/etc/hosts").unwrap_or_default());
    let network = match &host.networks {
        Some(networks) => Some(networks.lend_with_ports(&host.keeper, &ports).await?),
        None => None,
    };
    let is_shown = |path: &&PathBuf| {
        path.exists() && !host.data_dir.starts_with(path) && !path.starts_with(&host.data_dir)
    };
    let paths = outermost(job.host_paths.iter().filter(is_shown).cloned().collect());
    let (cell, access) = match &job.runtime.view {
        View::Private(_) => make_cell(job, paths, &hosts).await.map(|(cell, access)| (Some(cell), access))?,
        View::Host(readable) => (
            None,
            host_access(readable.iter().chain(&paths), &[&job.workspace.on_host(""), &job.cache.folder]),
        ),
    };

    let (cgroup, entrances) = host.cgroups.create(&job.name)?;
    let limits = job.build.limits;
    if limits.memory_bytes.map(|bytes| cgroup.limit_memory(bytes)).transpose()? == Some(false) {
        log.note(
            "hearth: the builder's memory limit has no effect, since the server has no cgroup of its own",
        );
    }
    limits.cpu_millis.map(|millis| cgroup.limit_cpu(millis)).transpose()?;
    limits.cpu_request_millis.map(|millis| cgroup.weigh_cpu(millis)).transpose()?;

    let (output, their_output) = output_pipe()?;
    let shell = job.workspace.as_seen(TOOLS).join("sh").to_string_lossy().into_owned();
    let launch = Launch {
        command: [shell, "-c".into(), LAUNCH.into(), "build".into()]
            .into_iter()
            .chain(job.command.clone())
            .collect(),
        env: job.env(),
        directory: &job.directory,
        hostname: "localhost",
        output: their_output.as_fd(),
        inherited: Vec::new(),
        cgroups: &entrances,
        cell: cell.as_ref(),
        network: network.as_ref().and_then(Loan::namespace),
        access: &access,
    };
    Ok((host.keeper.spawn(launch, None).await?, output, cgroup, network))
}

/// A function's view of the host, with `paths`, the workspace and the build's files added.
async fn make_cell(job: &Job, paths: Vec<PathBuf>, hosts: &str) -> Result<(Cell, Access), Fault> {
    let (keeper, top) = (&job.runtime.host.keeper, job.workspace.on_host(""));
    let same = |path: PathBuf| Bind { source: path.clone(), target: path };
    let workspace = Bind { source: top.clone(), target: MOUNT_POINT.into() };
    let (in_tmp, elsewhere): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| path.starts_with("/tmp"));

    let mut spec = job.runtime.root_spec.clone().ok_or("there is no private root")?;
    let is_hidden = |path: &Path| spec.hidden.iter().any(|hidden| path.starts_with(hidden));
    let is_new =
        |path: &PathBuf| is_hidden(path) || !spec.binds.iter().any(|it| path.starts_with(&it.target));
    let added: Vec<_> = elsewhere.into_iter().filter(is_new).map(same).collect();
    spec.binds.extend(added.into_iter().chain([workspace.clone()]));
    spec.files
        .iter_mut()
        .filter(|(path, _)| path == Path::new("/etc/hosts"))
        .for_each(|(_, text)| *text += hosts);
    let spec = with_volumes(&spec, &job.build.volumes)?;
    let (cell, mut access) = keeper.make_cell(&keeper.make_root(spec).await?).await?;
    keeper.mount_writable(&cell, workspace).await?;
    let cache = Bind { source: job.cache.folder.clone(), target: job.workspace.as_seen(CACHE) };
    keeper.mount_writable(&cell, cache).await?;
    for folder in [&top, &job.cache.folder] {
        access.write.push(std::fs::File::open(folder)?.into());
    }

    // Each cell has a `/tmp` of its own, so what lies in the host's goes in afterwards.
    for path in in_tmp.into_iter().filter(|path| path != Path::new("/tmp")) {
        let place = cell_folder(&cell).join(path.strip_prefix("/")?);
        place.parent().into_iter().try_for_each(std::fs::create_dir_all)?;
        if path.is_dir() { std::fs::create_dir(place) } else { std::fs::write(place, "") }?;
        keeper.mount(&cell, same(path)).await?;
    }
    for file in &job.build.files {
        write_file(&private_place(&cell_folder(&cell), &file.path, &job.build.volumes)?, &file.content.0)?;
    }
    Ok((cell, access))
}

async fn copy_output(job: &Job, mut output: pipe::Receiver, log: &Log) -> Result<(), String> {
    let (mut lines, mut mask) = (LineWriter::new(log.clone(), "build"), job.secrets.mask());
    let (mut buffer, mut total) = (vec![0; READ_BYTES], 0);
    loop {
        let length = output.read(&mut buffer).await.unwrap_or_default();
        lines.write(&mask.apply(&buffer[..length]));
        total += length;
        if length == 0 {
            return Ok(());
        }
        if total > MAX_OUTPUT_BYTES {
            return Err(too_much_output());
        }
        // A build that floods its log gets one read per turn.
        tokio::task::yield_now().await;
    }
}
