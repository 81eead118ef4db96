//! The operator's package-index, proxy and CA settings: all that a build gets of the server's own.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use hearth_builds::secrecy::Credential;
use hearth_runtimes::PackageManager;
use percent_encoding::percent_decode_str;

/// Read by tools of every language. The proxy variables also count in lower case.
const VARIABLES: [&str; 10] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
];
const SECRET_SETTINGS: [&str; 3] = ["_auth", "_authToken", "_password"];

type Variables = BTreeMap<String, String>;

pub struct Settings {
    pub variables: Variables,
    /// For the package manager. As a file it yields to a project's own, and stays out of `env`'s output.
    pub config_file: String,
    entries: Vec<(String, String)>,
}

/// The parts of a URL that matter here.
struct Authority<'a> {
    user: Option<&'a str>,
    host: &'a str,
    port: u16,
}

impl Settings {
    /// Read for each build, so that a corrected file needs no restart.
    pub fn of_operator(manager: &PackageManager) -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        let env = std::env::vars_os().filter_map(text).collect();
        Self::new(manager, &env, |path| std::fs::read_to_string(path).ok())
    }

    fn new(manager: &PackageManager, env: &Variables, read: impl Fn(&str) -> Option<String>) -> Self {
        let files = manager.config_files.iter().filter_map(|path| read(&expand_path(path, env)?));
        let mut found: Vec<_> = files.flat_map(|text| parse_ini(&text, manager.sections)).collect();
        found.iter_mut().for_each(|(_, value)| *value = expand_variables(value, env));
        found.extend(env.iter().filter_map(|(name, value)| {
            let (prefix, key) = name.split_at_checked(manager.variable_prefix.len())?;
            let is_for_it = prefix.eq_ignore_ascii_case(manager.variable_prefix) && !value.is_empty();
            is_for_it.then(|| (setting_name(key), value.replace('\n', " ")))
        }));

        let mut entries: Vec<(String, String)> = Vec::new();
        for (key, value) in found.into_iter().filter(|(key, _)| is_one_of(key, manager.settings)) {
            entries.retain(|(earlier, _)| *earlier != key || key.ends_with("[]"));
            entries.push((key, value));
        }
        let section = manager.sections.first().filter(|name| !name.is_empty());
        let header = section.map(|name| format!("[{name}]\n")).unwrap_or_default();
        let config_file = entries.iter().fold(header, |file, (key, value)| format!("{file}{key}={value}\n"));
        let is_passed = |name: &&String| VARIABLES.contains(&name.to_ascii_uppercase().as_str());
        let variables = env.keys().filter(is_passed).map(|name| (name.clone(), env[name].clone())).collect();
        Self { variables, config_file, entries }
    }

    /// The files and folders that the settings name, such as certificates and folders of wheels.
    pub fn paths(&self) -> Vec<PathBuf> {
        let words = self.words().map(|(_, word)| word.strip_prefix("file://").unwrap_or(word));
        let paths = words.filter(|word| word.starts_with('/')).flat_map(|list| list.split(':'));
        paths.map(PathBuf::from).collect()
    }

    /// The ports of the host's loopback that the settings name, and the lines that an `/etc/hosts` needs
    /// for the names that they use for it.
    pub fn loopback(&self, hosts_file: &str) -> (Vec<u16>, String) {
        let is_loopback = |address: &str| address.parse::<IpAddr>().is_ok_and(|it| it.is_loopback());
        let lines =
            hosts_file.lines().map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
        let names: BTreeSet<_> = lines
            .filter_map(|mut words| words.next().is_some_and(is_loopback).then_some(words))
            .flatten()
            .collect();
        let (mut ports, mut hosts) = (BTreeSet::new(), BTreeSet::new());
        for Authority { host, port, .. } in self.authorities() {
            if ["localhost", "127.0.0.1"].contains(&host) {
                ports.insert(port);
            } else if names.contains(host) {
                ports.insert(port);
                hosts.insert(format!("127.0.0.1 {host}\n"));
            }
        }
        (ports.into_iter().collect(), hosts.into_iter().collect())
    }

    /// Each in every form that a tool might print.
    pub fn credentials(&self) -> Vec<Credential> {
        const UNMISTAKABLE_BYTES: usize = 16;
        let plain =
            |text: &str| Credential { text: text.into(), is_unmistakable: text.len() >= UNMISTAKABLE_BYTES };
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut credentials = Vec::new();
        for user in self.authorities().filter_map(|authority| authority.user) {
            // With no password, the user's name is a token.
            let secret = user.split_once(':').map(|(_, password)| password).filter(|it| !it.is_empty());
            credentials
                .extend(secret.map(|_| Credential { text: format!("{user}@"), is_unmistakable: true }));
            let secret = secret.unwrap_or(user.trim_end_matches(':'));
            credentials.extend([secret, &decoded(secret), &BASE64_STANDARD.encode(decoded(user))].map(plain));
        }
        let is_secret = |key: &str| SECRET_SETTINGS.iter().any(|ending| key.ends_with(ending));
        credentials.extend(self.words().filter(|(key, _)| is_secret(key)).map(|(_, value)| plain(value)));
        credentials
    }

    fn words(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = self.entries.iter().map(|(key, value)| (key, value)).chain(&self.variables);
        all.flat_map(|(key, value)| {
            value.split_whitespace().map(|word| (key.as_str(), word.trim_matches(['"', '\''])))
        })
    }

    fn authorities(&self) -> impl Iterator<Item = Authority<'_>> {
        self.words().filter_map(|(key, word)| {
            let key = key.to_ascii_lowercase();
            // A proxy's address may come without a scheme.
            let is_proxy = key.ends_with("proxy") && !key.starts_with("no");
            let (scheme, rest) = word.split_once("://").or(is_proxy.then_some(("http", word)))?;
            let authority = rest.split(['/', '?', '#']).next()?;
            let (user, address) =
                authority.rsplit_once('@').map_or((None, authority), |(user, it)| (Some(user), it));
            let with_port =
                address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
            let (host, port) = with_port.unwrap_or((address, if scheme == "https" { 443 } else { 80 }));
            Some(Authority { user, host, port })
        })
    }
}

fn is_one_of(key: &str, patterns: &[&str]) -> bool {
    patterns.iter().any(|pattern| pattern.strip_prefix('*').map_or(key == *pattern, |end| key.ends_with(end)))
}

/// `INDEX_URL` is `index-url`. A key for one registry, and a leading `_`, stay as they are.
fn setting_name(key: &str) -> String {
    if key.starts_with(['/', '@', '_']) { key.to_owned() } else { key.to_ascii_lowercase().replace('_', "-") }
}

/// `None` if it needs a variable that is not set.
fn expand_path(path: &str, env: &Variables) -> Option<String> {
    let (first, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
    let variable = if first == "~" { Some("HOME") } else { first.strip_prefix('$') };
    variable.map_or(Some(path.to_owned()), |name| Some(format!("{}{rest}", env.get(name)?)))
}

/// `${NAME}`, by which an `.npmrc` refers to a token that the build's own environment does not have.
fn expand_variables(value: &str, env: &Variables) -> String {
    let mut parts = value.split("${");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| {
        let known = part.split_once('}').and_then(|(name, rest)| Some(format!("{}{rest}", env.get(name)?)));
        text + &known.unwrap_or_else(|| format!("${{{part}"))
    })
}

/// The entries of `sections`, in the order of those. An indented line goes on with the one above.
fn parse_ini(text: &str, sections: &[&str]) -> Vec<(String, String)> {
    let (mut entries, mut section) = (Vec::<(&str, String, String)>::new(), "");
    let mut indent_of_key = usize::MAX;
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim().starts_with(['#', ';'])) {
        let indent = line.len() - line.trim_start().len();
        let line = line.trim();
        if let Some((_, _, value)) = entries.last_mut().filter(|_| indent > indent_of_key) {
            *value = format!("{value} {line}").trim_start().to_owned();
        } else if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            (section, indent_of_key) = (name, usize::MAX);
        } else if let Some((key, value)) = line.split_once('=').or_else(|| line.split_once(':')) {
            entries.push((section, setting_name(key.trim()), value.trim().to_owned()));
            indent_of_key = indent;
        }
    }
    let of = |wanted: &&str| Vec::from_iter(entries.iter().filter(|(section, ..)| section == wanted));
    sections.iter().flat_map(of).map(|(_, key, value)| (key.clone(), value.clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(language: &str, env: &[(&str, &str)], file: (&str, &str)) -> Settings {
        let manager = &hearth_runtimes::worker(language).unwrap().builder.package_manager;
        let env = env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Settings::new(manager, &env, |path| (path == file.0).then(|| file.1.to_owned()))
    }

    #[test]
    fn pip_gets_its_index_and_certificates_and_nothing_else() {
        let file = "[install]\ntimeout = 9\ntarget = /x\n[global]\ntimeout = 1\nindex_url = http://old\n\
                    find-links =\n  /wheels\n  file:///more\n[download]\nretries = 1";
        let env =
            [("HOME", "/h"), ("PIP_INDEX_URL", "http://localhost:81/s"), ("PIP_USER", "1"), ("KEY", "k")];
        let settings = settings("python", &env, ("/h/.config/pip/pip.conf", file));
        let expected =
            "[global]\nfind-links=/wheels file:///more\ntimeout=9\nindex-url=http://localhost:81/s\n";
        assert_eq!(settings.config_file, expected);
        assert_eq!(settings.paths(), ["/wheels", "/more"].map(PathBuf::from));
        assert!(settings.variables.is_empty());
    }

    #[test]
    fn npm_gets_the_token_that_its_file_refers_to() {
        let file = "@a:registry=https://r.example/\n//r.example/:_authToken=${TOKEN}\nprefix=/x";
        let settings = settings("node", &[("HOME", "/h"), ("TOKEN", "t0ken")], ("/h/.npmrc", file));
        assert_eq!(settings.config_file, "@a:registry=https://r.example/\n//r.example/:_authToken=t0ken\n");
        assert_eq!(settings.credentials(), [Credential { text: "t0ken".into(), is_unmistakable: false }]);
    }

    #[test]
    fn loopback_ports_and_credentials_are_found_in_urls() {
        let env = [
            ("https_proxy", "me:p%40ss@127.0.0.1:3128"),
            ("no_proxy", "localhost:1"),
            ("PIP_EXTRA_INDEX_URL", "https://mirror/a http://far.example:82"),
        ];
        let settings = settings("python", &env, ("", ""));
        let hosts = "127.0.1.1 box mirror\n198.51.100.7 far.example";
        assert_eq!(settings.loopback(hosts), (vec![443, 3128], "127.0.0.1 mirror\n".to_owned()));
        let texts: Vec<_> = settings.credentials().into_iter().map(|it| it.text).collect();
        assert_eq!(texts, ["me:p%40ss@", "p%40ss", "p@ss", "bWU6cEBzcw=="]);
    }
}
