//! `--domain`, and the flags of the CA that certificates are ordered from.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;

use anyhow::{Context, bail};
use hearth_acme::{LETS_ENCRYPT, Settings};
use hearth_client::Endpoints;

#[derive(clap::Args)]
#[group(id = "domain-flags")]
#[command(next_help_heading = "Domain and certificates")]
pub struct Args {
    /// Serve at https://NAME and beneath it, on ports 80 and 443 of every address, with certificates that
    /// are ordered and renewed for you. This accepts the CA's terms of service
    #[arg(long, value_name = "NAME", value_parser = domain)]
    domain: Option<String>,
    /// The ACME directory of the CA [default: Let's Encrypt's]. Nothing is ordered without --domain or one of
    /// the --acme flags
    #[arg(long, value_name = "URL", value_parser = directory)]
    acme_directory: Option<String>,
    /// Where the CA can write to you
    #[arg(long, value_name = "ADDRESS", value_parser = email)]
    acme_email: Option<String>,
    /// The root certificates of a private CA's own server, in PEM
    #[arg(long, value_name = "FILE", requires = "acme_directory")]
    acme_ca: Option<PathBuf>,
}

impl Args {
    pub fn name(&self) -> Option<&str> {
        self.domain.as_deref()
    }

    /// Without `--listen`.
    pub fn public_address(&self) -> SocketAddr {
        self.everywhere(80).unwrap_or((Ipv4Addr::LOCALHOST, 8080).into())
    }

    /// Without `--https-listen`.
    pub fn https_address(&self) -> Option<SocketAddr> {
        self.everywhere(443)
    }

    fn everywhere(&self, port: u16) -> Option<SocketAddr> {
        self.domain.as_ref().map(|_| (Ipv6Addr::UNSPECIFIED, port).into())
    }

    /// Routes that name no host are served at the domain, and so only over HTTPS there.
    pub fn redirecting(&self, front: hearth_gateway::Front) -> hearth_gateway::Front {
        hearth_gateway::Front { https_only_host: self.domain.clone(), ..front }
    }

    /// `None` unless the operator has asked for certificates, and so accepted a CA's terms.
    fn settings(&self) -> Option<Settings> {
        let Self { domain, acme_directory, acme_email, acme_ca } = self;
        [domain, acme_directory, acme_email].iter().any(|it| it.is_some()).then(|| Settings {
            directory: acme_directory.as_deref().unwrap_or(LETS_ENCRYPT).to_owned(),
            email: acme_email.clone(),
            roots: acme_ca.clone(),
            domain: domain.clone(),
        })
    }

    pub async fn start_issuer(
        &self,
        endpoints: &Endpoints,
        client: kube::Client,
        routes: std::sync::Arc<dyn hearth_model::RouteSink>,
    ) -> anyhow::Result<Option<hearth_acme::Issuer>> {
        let Some(settings) = self.settings() else { return Ok(None) };
        if endpoints.https.is_none() {
            bail!(
                "the --acme flags order certificates, which nothing would show: add --https-listen or --domain"
            );
        }
        hearth_acme::start(settings, client, routes).await.map(Some).context("--acme-ca")
    }
}

fn domain(text: &str) -> Result<String, String> {
    let name = hearth_client::host_name(text)?;
    hearth_acme::refusal(&name).map_or(Ok(name), Err)
}

fn directory(text: &str) -> Result<String, &'static str> {
    hearth_acme::is_https_url(text).then(|| text.to_owned()).ok_or("write the directory's whole https:// URL")
}

fn email(text: &str) -> Result<String, &'static str> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_graphic() && !b",:?<>".contains(&byte));
    let parts = text
        .split_once('@')
        .filter(|(user, host)| !user.is_empty() && hearth_client::host_name(host).is_ok());
    parts.filter(|_| is_plain).map(|_| text.to_owned()).ok_or("write one address, such as you@example.com")
}

#[cfg(test)]
mod tests {
    use clap::{Args as _, FromArgMatches};

    use super::*;

    fn parse(flags: &[&str]) -> Result<Args, clap::Error> {
        let command = Args::augment_args(clap::Command::new("up").no_binary_name(true));
        Args::from_arg_matches(&command.try_get_matches_from(flags)?)
    }

    #[test]
    fn with_no_flag_nothing_is_ordered_and_nothing_is_open() {
        let args = parse(&[]).unwrap();
        assert_eq!((args.settings(), args.https_address()), (None, None));
        assert_eq!(args.public_address().to_string(), "127.0.0.1:8080");
    }

    #[test]
    fn a_domain_opens_both_ports_and_orders_from_lets_encrypt() {
        let args = parse(&["--domain", "Example.com."]).unwrap();
        assert_eq!(args.public_address().to_string(), "[::]:80");
        assert_eq!(args.https_address().unwrap().to_string(), "[::]:443");
        let settings = args.settings().unwrap();
        assert_eq!((&*settings.directory, settings.domain.as_deref()), (LETS_ENCRYPT, Some("example.com")));
    }

    #[test]
    fn an_acme_flag_alone_orders_but_opens_no_port() {
        let args = parse(&["--acme-email", "me@example.com"]).unwrap();
        assert!(args.settings().is_some() && args.https_address().is_none());
        assert!(args.public_address().ip().is_loopback());
    }

    #[test]
    fn what_no_ca_would_take_is_refused() {
        for flags in [
            ["--domain", "app.localhost"],
            ["--domain", "192.0.2.1"],
            ["--domain", "https://example.com"],
            ["--acme-directory", "http://ca.example/dir"],
            ["--acme-email", "me"],
            ["--acme-email", "a@example.com,b@example.com"],
            ["--acme-ca", "roots.pem"],
        ] {
            assert!(parse(&flags).is_err(), "{flags:?}");
        }
    }
}
