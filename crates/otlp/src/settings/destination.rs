//! Where one signal goes, and how.

use std::path::PathBuf;
use std::time::Duration;

use http::uri::PathAndQuery;
use http::{HeaderMap, HeaderName, HeaderValue, Uri};

use super::variables::{Variables, boolean, millis, one_of, pairs};

const PREFIX: &str = "OTEL_EXPORTER_OTLP";
const GRPC_PORT: u16 = 4317;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Traces,
    Logs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Grpc,
    Http,
}

#[derive(Clone, Debug)]
pub struct Destination {
    pub signal: Signal,
    pub protocol: Protocol,
    /// With the whole path, in either protocol.
    pub url: Uri,
    pub headers: HeaderMap,
    pub timeout: Duration,
    pub is_compressed: bool,
    pub authority: Option<PemFile>,
    /// A certificate and its key.
    pub identity: Option<(PemFile, PemFile)>,
}

#[derive(Clone, Debug)]
pub struct PemFile {
    /// The one that names it.
    pub variable: String,
    pub path: PathBuf,
}

impl Signal {
    /// As in the names of variables.
    pub fn word(self) -> &'static str {
        match self {
            Self::Traces => "TRACES",
            Self::Logs => "LOGS",
        }
    }

    pub fn items(self) -> &'static str {
        match self {
            Self::Traces => "spans",
            Self::Logs => "log lines",
        }
    }

    pub fn has_endpoint(self, variables: &mut Variables) -> bool {
        self.option(variables, "ENDPOINT").is_some()
    }

    /// The name and the value of this signal's own variable, or else of the common one.
    fn option(self, variables: &mut Variables, option: &str) -> Option<(String, String)> {
        let names = [format!("{PREFIX}_{}_{option}", self.word()), format!("{PREFIX}_{option}")];
        let [own, common] = names.map(|name| variables.get(&name).map(|value| (name, value)));
        own.or(common)
    }

    fn path(self, protocol: Protocol) -> &'static str {
        match (self, protocol) {
            (Self::Traces, Protocol::Http) => "/v1/traces",
            (Self::Logs, Protocol::Http) => "/v1/logs",
            (Self::Traces, Protocol::Grpc) => "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
            (Self::Logs, Protocol::Grpc) => "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
        }
    }
}

impl Destination {
    /// `None` if the signal is off, or if nothing could arrive as it was meant to.
    pub fn read(signal: Signal, variables: &mut Variables) -> Option<Self> {
        let exporters = [("otlp", true), ("none", false)];
        let exporter = format!("OTEL_{}_EXPORTER", signal.word());
        // Who asks only for another exporter does not want this one.
        let is_wanted = variables.get(&exporter).is_none()
            || variables.list(&exporter, &exporters).is_some_and(|chosen| chosen.contains(&true));
        let [timeout, compression, insecure] =
            ["TIMEOUT", "COMPRESSION", "INSECURE"].map(|it| Some(signal.option(variables, it)?.0));
        let [endpoint, protocol, headers] =
            ["ENDPOINT", "PROTOCOL", "HEADERS"].map(|it| signal.option(variables, it));
        let [authority, certificate, key] = ["CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"].map(|it| {
            signal.option(variables, it).map(|(variable, path)| PemFile { variable, path: path.into() })
        });
        let (endpoint_name, endpoint) = endpoint.filter(|_| is_wanted)?;

        let compressions = [("gzip", true), ("none", false)];
        let timeout = timeout.and_then(|name| variables.read(&name, millis)).unwrap_or(DEFAULT_TIMEOUT);
        let is_compressed =
            compression.and_then(|it| variables.read(&it, one_of(&compressions))) == Some(true);
        let is_insecure = insecure.and_then(|name| variables.read(&name, boolean)) == Some(true);
        let essentials = || {
            let protocols = [("grpc", Protocol::Grpc), ("http/protobuf", Protocol::Http)];
            let protocol = essential(protocol, one_of(&protocols))?;
            let is_own = endpoint_name.contains(signal.word());
            let (protocol, url) = locate(&endpoint, signal, is_own, protocol, is_insecure)
                .map_err(|why| format!("{endpoint_name} {why}"))?;
            let headers = essential(headers, header_map)?.unwrap_or_default();
            let identity = match (certificate, key) {
                (Some(alone), None) | (None, Some(alone)) => {
                    return Err(format!("{} needs both a certificate and a key to be set", alone.variable));
                }
                (certificate, key) => certificate.zip(key),
            };
            Ok(Self { signal, protocol, url, headers, timeout, is_compressed, authority, identity })
        };
        essentials()
            .map_err(|why| variables.complain(format_args!("no {} are sent: {why}", signal.items())))
            .ok()
    }

    /// With no path or query, which may hold a key.
    pub fn origin(&self) -> String {
        let authority = self.url.authority().map_or("", |it| it.as_str());
        format!("{}://{authority}", self.url.scheme_str().unwrap_or_default())
    }
}

fn essential<T>(
    variable: Option<(String, String)>,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<Option<T>, String> {
    variable.map(|(name, value)| parse(&value).map_err(|why| format!("{name} {why}"))).transpose()
}

/// A signal's own endpoint is a whole URL, and the common one a base.
fn locate(
    endpoint: &str,
    signal: Signal,
    is_own: bool,
    protocol: Option<Protocol>,
    is_insecure: bool,
) -> Result<(Protocol, Uri), &'static str> {
    const NO_URL: &str = "must be a URL such as http://localhost:4318, or for gRPC a host and a port";
    let is_bare = !endpoint.contains("://");
    let scheme = match (is_bare, is_insecure) {
        (false, _) => "",
        (true, true) => "http://",
        (true, false) => "https://",
    };
    let url: Uri = format!("{scheme}{endpoint}").parse().map_err(|_| NO_URL)?;
    let (authority, host) = url.authority().map(|it| (it.as_str(), it.host())).ok_or(NO_URL)?;
    if authority.contains('@') {
        return Err("must not hold a password; put an Authorization header in OTEL_EXPORTER_OTLP_HEADERS");
    }
    // Fission's chart names no protocol, since it has only gRPC.
    let usual = if is_bare || url.port_u16() == Some(GRPC_PORT) { Protocol::Grpc } else { Protocol::Http };
    let protocol = protocol.unwrap_or(usual);
    let is_usable = matches!(url.scheme_str(), Some("http" | "https"))
        && !host.is_empty()
        && (url.port_u16().is_some() || (authority == host && !is_bare))
        && (protocol == Protocol::Grpc || !is_bare);
    if !is_usable {
        return Err(NO_URL);
    }
    let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
    let path = match protocol {
        Protocol::Grpc => signal.path(protocol).to_owned(),
        Protocol::Http if is_own => format!("{}{query}", url.path()),
        Protocol::Http => format!("{}{}{query}", url.path().trim_end_matches('/'), signal.path(protocol)),
    };
    let mut parts = url.into_parts();
    parts.path_and_query = Some(PathAndQuery::try_from(path).map_err(|_| NO_URL)?);
    Ok((protocol, Uri::from_parts(parts).map_err(|_| NO_URL)?))
}

fn header_map(text: &str) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    for (place, (name, value)) in (1..).zip(pairs(text)?) {
        let bad = || format!("has an entry that cannot be a header: number {place}");
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, mut value) = header.ok_or_else(bad)?;
        value.set_sensitive(true);
        headers.try_append(name, value).map_err(|_| bad())?;
    }
    Ok(headers)
}
