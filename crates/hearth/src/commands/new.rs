use std::path::PathBuf;

use hearth_model::Language;

use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Such as python, fastapi, node, go, java, dotnet, ruby, php, perl or sh
    #[arg(value_parser = language)]
    language: Language,
    /// The folder to make, which also names the function
    #[arg(value_name = "NAME")]
    folder: PathBuf,
}

pub fn language(text: &str) -> Result<Language, String> {
    hearth_client::language_named(text).map_err(|error| error.hint().unwrap_or_default().to_owned())
}

pub fn run(Args { language, folder }: &Args) -> anyhow::Result<()> {
    let scaffold = hearth_client::scaffold(*language, folder)?;
    output::print_lines(scaffold.files.iter().map(|file| file.display().to_string()))?;
    let (folder, name) = (as_argument(&folder.to_string_lossy()), scaffold.name);
    output::say(&format!("\nWith `hearth up` running:\n  hearth deploy {folder}\n  hearth invoke {name}"));
    Ok(())
}

/// As it must be typed in a shell.
fn as_argument(path: &str) -> String {
    let path = if path.starts_with('-') { format!("./{path}") } else { path.to_owned() };
    let is_plain = path.chars().all(|it| it.is_alphanumeric() || "/._-".contains(it));
    if is_plain { path } else { format!("'{}'", path.replace('\'', r"'\''")) }
}
