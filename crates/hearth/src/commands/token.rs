use std::time::Duration;

use hearth_apiserver::Token;
use hearth_client::NewToken;
use jiff::Timestamp;

use super::connect;
use super::list::{Format, table};
use crate::progress::StderrProgress;
use crate::{Globals, output};

const HEADER: [&str; 4] = ["NAME", "NAMESPACE", "CREATED", "EXPIRES"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a kubeconfig that opens one namespace, for `hearth --kubeconfig` and kubectl
    Create(CreateArgs),
    /// List the tokens of all namespaces, but no secret
    List {
        /// How to print the list
        #[arg(short, long, value_name = "FORMAT", default_value = "table")]
        output: Format,
    },
    /// End a token at once, with the connections that it has open
    Revoke {
        /// The token
        name: String,
    },
}

#[derive(clap::Args)]
pub struct CreateArgs {
    /// A name to list and revoke it by
    name: String,
    /// How long it lasts, such as 90d, 12h, 30m or 45s [default: until it is revoked]
    #[arg(long, value_name = "DURATION", value_parser = lifetime)]
    expires: Option<Duration>,
    /// The API's URL as its holder will reach it [default: by the server's --domain, or its address]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// Open every namespace but the server's own
    #[arg(short = 'A', long)]
    all_namespaces: bool,
}

pub async fn run(command: Command, globals: &Globals) -> anyhow::Result<()> {
    match command {
        Command::Create(args) => create(args, globals).await,
        Command::List { output } => {
            list(&hearth_client::list_tokens(&connect(globals).await?).await?, output)
        }
        Command::Revoke { name } => {
            hearth_client::revoke_token(&connect(globals).await?, &name).await?;
            output::say(&format!("token {name} revoked"));
            Ok(())
        }
    }
}

async fn create(args: CreateArgs, globals: &Globals) -> anyhow::Result<()> {
    let CreateArgs { name, expires: lifetime, server, all_namespaces } = args;
    if all_namespaces && globals.chosen_namespace().is_some() {
        anyhow::bail!("give --namespace or --all-namespaces, not both");
    }
    let new =
        NewToken { name, namespace: (!all_namespaces).then(|| globals.namespace.clone()), lifetime, server };
    let issued = hearth_client::create_token(&connect(globals).await?, new, &StderrProgress::new()).await?;
    output::print(issued.kubeconfig)?;
    let Token { name, namespace, expires, .. } = issued.token;
    let opens = namespace.map_or("all namespaces".into(), |it| format!("namespace {it}"));
    let until = expires.map_or("it is revoked".into(), |it| format!("{it:.0}"));
    output::say(&format!("token {name} opens {opens} until {until}; its kubeconfig cannot be shown again"));
    Ok(())
}

fn list(tokens: &[Token], format: Format) -> anyhow::Result<()> {
    let row = |token: &Token| {
        let expires = match token.expires {
            Some(time) if token.has_expired(Timestamp::now()) => format!("{time:.0} (expired)"),
            Some(time) => format!("{time:.0}"),
            None => "never".into(),
        };
        let namespace = token.namespace.clone().unwrap_or_else(|| "(all)".into());
        [token.name.clone(), namespace, token.created.to_string(), expires]
    };
    match format {
        Format::Json => _ = output::print_lines([serde_json::to_string_pretty(tokens)?])?,
        Format::Table if tokens.is_empty() => {
            output::say("There are no tokens. Make one with `hearth token create NAME`.");
        }
        Format::Table => _ = output::print_lines([table(HEADER, tokens.iter().map(row))])?,
    }
    Ok(())
}

fn lifetime(text: &str) -> Result<Duration, &'static str> {
    let in_unit = |(unit, seconds): (char, u64)| {
        let count: std::num::NonZeroU32 = text.strip_suffix(unit)?.parse().ok()?;
        Some(Duration::from_secs(u64::from(count.get()) * seconds))
    };
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)];
    units.into_iter().find_map(in_unit).ok_or("give a whole number and one of d, h, m and s, such as 90d")
}
