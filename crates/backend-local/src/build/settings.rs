//! The operator's package-index, proxy and CA settings: all that a build gets of the server's own.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use hearth_builds::secrecy::Credential;
use hearth_runtimes::{Builder, fits};
use percent_encoding::percent_decode_str;
use regex::Regex;

use super::ini;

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
/// Of names in lower case.
const SECRET_SETTINGS: [&str; 4] = ["*_auth", "*token", "*password", "*passphrase"];
/// A password or token in XML, JSON, YAML or INI, and a URL in anything.
static NOTABLE: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    let secret = r#"(password|passphrase|token)(?:>|"\s+value\s*=|["']?\s*[:=])\s*["']?([^\s<>"']+)"#;
    Regex::new(&format!(r#"(?i){secret}|(https?|file)(://[^\s<>"']+)"#))
});

pub type Variables = BTreeMap<String, String>;

pub struct Settings {
    pub variables: Variables,
    /// Below the build's home. A file yields to a project's own, and stays out of `env`'s output.
    pub files: Vec<(&'static str, String)>,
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
    pub fn of_operator(builder: &Builder) -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        let env = std::env::vars_os().filter_map(text).collect();
        Self::new(builder, &env, |path| std::fs::read_to_string(path).ok())
    }

    fn new(builder: &Builder, env: &Variables, read: impl Fn(&str) -> Option<String>) -> Self {
        let read = |path: &&str| read(&expand_path(path, env)?);
        let is_passed = |name: &str| {
            VARIABLES.contains(&name.to_ascii_uppercase().as_str()) || fits(name, &builder.passed_variables)
        };
        let variables = env.clone().into_iter().filter(|(name, _)| is_passed(name)).collect();
        let whole = builder.passed_files.iter();
        let mut files =
            Vec::from_iter(whole.filter_map(|(place, from)| Some((*place, from.iter().find_map(read)?))));
        let mut entries = Vec::from_iter(files.iter().flat_map(|(_, text)| notable_values(text)));
        if let Some(spec) = &builder.ini_settings {
            let sifted = ini::entries(spec, spec.files.iter().filter_map(read), env);
            files.push((spec.own_file, ini::file(spec, &sifted)));
            entries.extend(sifted);
        }
        Self { variables, files, entries }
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
        let is_secret = |key: &str| fits(&key.to_ascii_lowercase(), &SECRET_SETTINGS);
        credentials.extend(self.words().filter(|(key, _)| is_secret(key)).map(|(_, value)| plain(value)));
        credentials
    }

    fn words(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = self.entries.iter().map(|(key, value)| (key, value)).chain(&self.variables);
        all.flat_map(|(key, value)| {
            // Go's list of proxies has commas and bars between its URLs.
            let is_gap = move |it: char| it.is_whitespace() || (key == "GOPROXY" && ",|".contains(it));
            value
                .split(is_gap)
                .filter(|word| !word.is_empty())
                .map(|word| (key.as_str(), word.trim_matches(['"', '\''])))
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

/// What a file of any format holds that must be masked or made reachable.
fn notable_values(text: &str) -> Vec<(String, String)> {
    let found = NOTABLE.iter().flat_map(|pattern| pattern.captures_iter(text)).map(|it| it.extract());
    let as_entry = |(whole, [name, value]): (&str, [&str; 2])| match value.starts_with("://") {
        true => ("url".to_owned(), whole.to_owned()),
        false => (name.to_owned(), value.to_owned()),
    };
    found.map(as_entry).collect()
}

/// `None` if it needs a variable that is not set.
fn expand_path(path: &str, env: &Variables) -> Option<String> {
    let (first, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
    let variable = if first == "~" { Some("HOME") } else { first.strip_prefix('$') };
    variable.map_or(Some(path.to_owned()), |name| Some(format!("{}{rest}", env.get(name)?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(language: &str, env: &[(&str, &str)], file: (&str, &str)) -> Settings {
        let builder = &hearth_runtimes::worker(language).unwrap().builder;
        let env = env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Settings::new(builder, &env, |path| (path == file.0).then(|| file.1.to_owned()))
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
        assert_eq!(settings.files[0].1, expected);
        assert_eq!(settings.paths(), ["/wheels", "/more"].map(PathBuf::from));
        assert!(settings.variables.is_empty());
    }

    #[test]
    fn npm_gets_the_token_that_its_file_refers_to() {
        let file = "@a:registry=https://r.example/\n//r.example/:_authToken=${TOKEN}\nprefix=/x";
        let settings = settings("node", &[("HOME", "/h"), ("TOKEN", "t0ken")], ("/h/.npmrc", file));
        assert_eq!(settings.files[0].1, "@a:registry=https://r.example/\n//r.example/:_authToken=t0ken\n");
        assert_eq!(settings.credentials(), [Credential { text: "t0ken".into(), is_unmistakable: false }]);
    }

    #[test]
    fn a_file_that_is_passed_whole_has_its_passwords_masked_and_its_mirror_reachable() {
        let file = "<mirror><url>http://localhost:8081/m</url></mirror><server><password>hunter2</password></server>";
        let settings = settings("java", &[("HOME", "/h")], ("/h/.m2/settings.xml", file));
        assert_eq!(settings.files, [(".m2/settings.xml", file.to_owned())]);
        assert_eq!(settings.loopback("").0, [8081]);
        assert_eq!(settings.credentials(), [Credential { text: "hunter2".into(), is_unmistakable: false }]);

        for text in [r#"<add key="ClearTextPassword" value="it" />"#, r#"{"token": "it"}"#, "PASSWORD = it"] {
            assert_eq!(Vec::from_iter(notable_values(text).into_iter().map(|it| it.1)), ["it"], "{text}");
        }
    }

    #[test]
    fn each_of_go_s_proxies_counts() {
        let env = [("GOPROXY", "http://localhost:81,http://127.0.0.1:82|file:///modules,direct")];
        let settings = settings("go", &env, ("", ""));
        assert_eq!((settings.loopback("").0, settings.paths()), (vec![81, 82], vec!["/modules".into()]));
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
