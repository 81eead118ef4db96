//! Finds a broker's addresses, refuses the forbidden ones, and connects to the first that works.

use std::net::SocketAddr;

use futures::future::join_all;
use hearth_model::{BrokerAddress, BrokerLogin, Subscription, is_link_local_or_metadata};
use rustls::ClientConfig;

use super::{in_time, tls};

pub struct Dialer<'a> {
    pub subscription: &'a Subscription,
    resolved: Vec<(&'a BrokerAddress, SocketAddr)>,
}

/// All that one attempt to connect needs.
#[derive(Clone)]
pub struct Endpoint {
    /// What the certificate must be for. It is not looked up again, as the answer could change.
    pub host: String,
    pub socket: SocketAddr,
    pub login: Option<BrokerLogin>,
    pub tls: Option<ClientConfig>,
}

impl<'a> Dialer<'a> {
    pub async fn resolve(subscription: &'a Subscription) -> Result<Self, String> {
        let broker = subscription.reader.broker_name();
        let addresses = &subscription.broker.addresses;
        let answers = join_all(addresses.iter().map(look_up)).await;
        let (mut resolved, mut failures) = (Vec::new(), Vec::new());
        for (address, answer) in addresses.iter().zip(answers) {
            match answer {
                Ok(sockets) => resolved.extend(sockets.into_iter().map(|socket| (address, socket))),
                Err(why) => failures.push(format!("{address}: {why}")),
            }
        }
        refuse_forbidden(broker, &resolved)?;
        if resolved.is_empty() {
            return Err(format!("cannot find {broker} at {}. Check the host's name", failures.join("; ")));
        }
        Ok(Self { subscription, resolved })
    }

    /// Also returns the broker's name and address, for later errors.
    pub async fn connect<T, F>(&self, attempt: impl Fn(Endpoint) -> F) -> Result<(T, String), String>
    where
        F: Future<Output = Result<T, String>>,
    {
        let Subscription { broker, reader, .. } = self.subscription;
        let name = reader.broker_name();
        let tls = match &broker.tls {
            Some(settings) => Some(tls::client_config(settings).await?),
            None => None,
        };
        let mut failures = Vec::new();
        for &(address, socket) in &self.resolved {
            let endpoint = Endpoint {
                host: address.host.clone(),
                socket,
                login: broker.login.clone(),
                tls: tls.clone(),
            };
            match in_time(attempt(endpoint)).await {
                Ok(connection) => return Ok((connection, format!("{name} at {address}"))),
                Err(why) => failures.push(format!("{address}: {why}")),
            }
        }
        failures.dedup();
        let failures = failures.join("; ");
        Err(format!("cannot connect to {name} at {}. {}", failures.trim_end_matches('.'), advice(&failures)))
    }
}

async fn look_up(address: &BrokerAddress) -> Result<Vec<SocketAddr>, String> {
    Ok(in_time(tokio::net::lookup_host((address.host.as_str(), address.port))).await?.collect())
}

fn refuse_forbidden(broker: &str, resolved: &[(&BrokerAddress, SocketAddr)]) -> Result<(), String> {
    match resolved.iter().find(|(_, socket)| is_link_local_or_metadata(socket.ip())) {
        Some((address, socket)) => Err(format!(
            "{broker} at {address} is refused: {} is a link-local or metadata address. Name another",
            socket.ip()
        )),
        None => Ok(()),
    }
}

/// Goes by the text, since each library wraps the causes in its own way.
fn advice(failure: &str) -> &'static str {
    let failure = failure.to_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| failure.contains(word));
    if mentions(&["invalid peer certificate", "is not valid for"]) {
        "Check that `ca` holds the authority of the broker's certificate, and that it is for this host"
    } else if mentions(&["fatal alert"]) {
        "The broker refused the TLS handshake: check `cert` and `key`"
    } else if mentions(&["authorization", "authentication", "noauth", "wrongpass", "access_refused"]) {
        "Check the user name and the password"
    } else if mentions(&["vhost"]) {
        "Check that the virtual host exists, and that the user may use it"
    } else if mentions(&["db index", "switch database"]) {
        "Check `databaseIndex`"
    } else {
        "Check that it is running there, and whether it expects TLS"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_forbidden_answer_refuses_the_name() {
        let address = BrokerAddress { host: "broker".into(), port: 6379 };
        let judge = |sockets: &[&str]| {
            let resolved: Vec<_> = sockets.iter().map(|it| (&address, it.parse().unwrap())).collect();
            refuse_forbidden("Redis", &resolved)
        };
        assert_eq!(judge(&["127.0.0.1:6379", "10.0.0.7:6379", "[::1]:6379"]), Ok(()));
        for forbidden in ["169.254.169.254:6379", "[fe80::1]:6379", "[::ffff:169.254.0.1]:6379"] {
            let error = judge(&["10.0.0.7:6379", forbidden]).unwrap_err();
            assert!(error.starts_with("Redis at broker:6379 is refused"), "{error}");
        }
    }

    #[test]
    fn advice_names_the_setting_at_fault() {
        for (failure, setting) in [
            ("IO error: invalid peer certificate: UnknownIssuer", "`ca`"),
            ("received fatal alert: CertificateRequired", "`cert`"),
            ("authorization violation", "password"),
            ("Connection refused (os error 111); ACCESS_REFUSED - Login was refused", "password"),
            ("NOT_ALLOWED - vhost shop not found", "virtual host"),
            ("Connection refused (os error 111)", "running"),
        ] {
            assert!(advice(failure).contains(setting), "{failure}");
        }
    }
}
