/// What a language's container runs in a pod: a small program of that language, which starts workers
/// and builds for the agent.
#[derive(Debug)]
pub struct Starter {
    /// Waits until the agent has put the starter in `{worker}`, and runs it, or exits once there is an
    /// `{ended}`. Pods' specs hold this, so a later release must go on putting them there.
    pub command: &'static [&'static str],
    /// Variables that are meant for the worker and could break the starter. In a pod's spec their names
    /// start with [`Starter::WITHHELD`].
    pub withheld_variables: &'static [&'static str],
}

impl Starter {
    pub const WITHHELD: &str = "HEARTH_WORKER_";
}

pub(crate) const PYTHON: Starter = Starter {
    command: &[
        "python3",
        "-Ic",
        "import os, runpy, signal, time\n\
         signal.signal(signal.SIGTERM, lambda *_: os._exit(0))\n\
         while not os.path.exists('{worker}'): os._exit(0) if os.path.exists('{ended}') else time.sleep(0.02)\n\
         runpy.run_path('{worker}/starter.py', run_name='__main__')",
    ],
    withheld_variables: &[],
};

pub(crate) const NODE: Starter = Starter {
    command: &[
        "node",
        "-e",
        "process.on('SIGTERM', () => process.exit(0));\n\
         const wait = () => fs.existsSync('{worker}') ? require('{worker}/starter.js') : \
         fs.existsSync('{ended}') || setTimeout(wait, 20);\n\
         wait();",
    ],
    withheld_variables: &["NODE_OPTIONS"],
};
