//! What `apply` and `check` are both given.

use std::path::PathBuf;

use hearth_client::Input;

#[derive(Default, clap::Args)]
#[group(id = "input")]
pub struct Args {
    /// YAML or JSON files, folders of them, Fission spec folders, a serverless.yml or its folder, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// What ${opt:stage} and ${sls:stage} are in a serverless.yml [default: its provider.stage, or dev]
    #[arg(short, long, value_name = "NAME")]
    pub stage: Option<String>,
    /// What ${opt:KEY} and ${param:KEY} are in a serverless.yml; may be repeated
    #[arg(long = "opt", alias = "param", value_name = "KEY=VALUE", value_parser = option)]
    pub options: Vec<(String, String)>,
}

impl Args {
    pub fn into_input(self, namespace: &str, data_dir: PathBuf) -> Input {
        let stage = self.stage.map(|stage| ("stage".to_owned(), stage));
        let options = self.options.into_iter().chain(stage).collect();
        Input { paths: self.paths, namespace: namespace.to_owned(), data_dir, options }
    }
}

pub fn option(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) =
        text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("write it as KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}
