//! A broker's address, as a host and port or as a URL.

use hearth_model::{BrokerAddress, BrokerLogin, Sensitive, is_link_local_or_metadata};
use http::uri::Authority;

use super::BrokerType;

#[derive(Debug, Default, PartialEq)]
pub struct Location {
    pub addresses: Vec<BrokerAddress>,
    pub login: Option<BrokerLogin>,
    pub is_secure: bool,
    /// A virtual host or a database.
    pub path: Option<String>,
}

struct Form {
    plain_schemes: &'static [&'static str],
    secure_schemes: &'static [&'static str],
    port: u16,
    secure_port: u16,
    /// Whether there may be several, with commas between them. If not, there may be a path.
    is_list: bool,
    example: &'static str,
}

fn form(broker: BrokerType) -> Form {
    let (plain_schemes, secure_schemes, port, secure_port, is_list, example): (&[_], &[_], _, _, _, _) =
        match broker {
            BrokerType::Kafka => {
                (&["plaintext", "sasl_plaintext"], &["ssl", "sasl_ssl"], 9092, 9092, true, "kafka:9092")
            }
            BrokerType::Nats | BrokerType::JetStream => {
                (&["nats"], &["tls"], 4222, 4222, true, "nats://nats:4222")
            }
            BrokerType::RabbitMq => (&["amqp"], &["amqps"], 5672, 5671, false, "amqp://rabbitmq:5672/vhost"),
            BrokerType::Redis => (&["redis"], &["rediss"], 6379, 6379, false, "redis:6379"),
        };
    Form { plain_schemes, secure_schemes, port, secure_port, is_list, example }
}

/// An error never repeats the text, which may hold a password.
pub fn parse(broker: BrokerType, text: &str) -> Result<Location, String> {
    let (form, mut location) = (form(broker), Location::default());
    for part in text.split(|c| c == ',' && form.is_list).map(str::trim).filter(|part| !part.is_empty()) {
        add(part, &form, &mut location)
            .ok_or_else(|| format!("must be an address such as {}", form.example))?;
    }
    if location.addresses.is_empty() {
        return Err(format!("must be an address such as {}", form.example));
    }
    if location.addresses.iter().any(|it| it.host.parse().is_ok_and(is_link_local_or_metadata)) {
        return Err("must not be a link-local address or a cloud's metadata service".to_owned());
    }
    Ok(location)
}

fn add(text: &str, form: &Form, location: &mut Location) -> Option<()> {
    let (scheme, rest) = text.split_once("://").unwrap_or((form.plain_schemes.first()?, text));
    let is_among = |schemes: &[&str]| schemes.iter().any(|it| it.eq_ignore_ascii_case(scheme));
    let is_secure = is_among(form.secure_schemes);
    let (login, rest) = rest.rsplit_once('@').map_or((None, rest), |(login, rest)| (Some(login), rest));
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    if !(is_secure || is_among(form.plain_schemes))
        || path.contains('?')
        || (form.is_list && !path.is_empty())
    {
        return None;
    }
    let parsed: Authority = authority.parse().ok()?;
    let port = match authority.strip_prefix(parsed.host())? {
        "" if is_secure => form.secure_port,
        "" => form.port,
        _ => parsed.port_u16().filter(|port| *port > 0)?,
    };
    let host = Some(parsed.host().trim_matches(['[', ']'])).filter(|host| !host.is_empty())?;
    location.addresses.push(BrokerAddress { host: host.to_owned(), port });
    location.is_secure |= is_secure;
    location.path = Some(decoded(path)?).filter(|path| !path.is_empty());
    if let Some(login) = login {
        // A lone word is a token.
        let (user, password) = login.split_once(':').unwrap_or(("", login));
        location.login = Some(BrokerLogin { user: decoded(user)?, password: Sensitive(decoded(password)?) });
    }
    Some(())
}

fn decoded(text: &str) -> Option<String> {
    percent_encoding::percent_decode_str(text).decode_utf8().ok().map(String::from)
}
