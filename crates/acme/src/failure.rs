//! Why an order failed, in words that say what to do.

use std::time::Duration;

use instant_acme::Problem;

const MAX_DETAIL_LENGTH: usize = 500;
/// For a rate limit that names no time.
const LONG_PAUSE: Duration = Duration::from_secs(3600);
/// Let's Encrypt issues five certificates a week for the same host.
const USELESS_PAUSE: Duration = Duration::from_hours(48);

#[derive(Debug)]
pub enum Failure {
    Refused(Problem),
    /// The CA's answer did not come, or made no sense.
    Unreachable(String),
    /// Of a Secret that could not be read or written.
    Storage(String),
    /// The CA issued a certificate that would be ordered again at once. It should have lasted so long.
    Useless(Duration),
}

impl From<instant_acme::Error> for Failure {
    fn from(error: instant_acme::Error) -> Self {
        match error {
            instant_acme::Error::Api(problem) => Self::Refused(problem),
            other => {
                let causes = std::iter::successors(Some(&other as &dyn std::error::Error), |it| it.source());
                Self::Unreachable(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
            }
        }
    }
}

impl Failure {
    /// The last part of an ACME problem's type, such as `dns`.
    pub fn kind(&self) -> &str {
        let Self::Refused(problem) = self else { return "" };
        let kind = problem.subproblems.first().and_then(|it| it.r#type.as_ref()).or(problem.r#type.as_ref());
        kind.and_then(|it| it.rsplit(':').next()).unwrap_or_default()
    }

    /// What the failure itself asks for. `retry_after` is the CA's header.
    pub fn least_pause(&self, retry_after: Option<Duration>) -> Option<Duration> {
        match self {
            Self::Useless(term) => Some(USELESS_PAUSE.min(*term)),
            _ if self.kind() == "rateLimited" => retry_after.or(Some(LONG_PAUSE)),
            _ => retry_after,
        }
    }

    pub fn explain(&self, host: &str, pause: Duration) -> String {
        let cause = match self {
            Self::Refused(problem) => {
                let details =
                    problem.detail.iter().chain(problem.subproblems.iter().flat_map(|it| &it.detail));
                let detail = details.map(String::as_str).collect::<Vec<_>>().join(": ");
                format!(
                    "the CA says: {:.MAX_DETAIL_LENGTH$} ({})",
                    detail.replace(char::is_control, " "),
                    self.kind()
                )
            }
            Self::Unreachable(cause) => format!("the CA did not answer: {cause:.MAX_DETAIL_LENGTH$}"),
            Self::Storage(cause) => cause.clone(),
            Self::Useless(_) => "the CA's new certificate is unreadable, or seems old already".to_owned(),
        };
        let remedy = self.remedy(host).map(|it| format!(" {it}.")).unwrap_or_default();
        format!("{cause}.{remedy} hearth tries again after {}, and when it is restarted", in_words(pause))
    }

    fn remedy(&self, host: &str) -> Option<String> {
        Some(match (self, self.kind()) {
            (Self::Unreachable(_), _) => {
                "Check this machine's way out, and --acme-directory; a private CA needs --acme-ca".to_owned()
            }
            (Self::Useless(_), _) => "Check this machine's clock".to_owned(),
            (_, "dns" | "unknownHost") => {
                format!("Give {host} an A or AAAA record with this machine's address")
            }
            (_, "connection" | "tls") => format!(
                "Check that every A and AAAA record of {host} points at this machine, and that port 80 is open and leads to hearth"
            ),
            (_, "unauthorized" | "incorrectResponse") => format!(
                "Something else answers for {host} on port 80: point its DNS records at this machine, or have the proxy in front pass /.well-known/acme-challenge/ on"
            ),
            (_, "caa") => format!("Allow this CA in the CAA records of {host}"),
            (_, "rateLimited") => "That is the CA's rate limit, which passes by itself".to_owned(),
            (_, "rejectedIdentifier") => {
                "Use a name that this CA issues for, or supply the Secret".to_owned()
            }
            (_, "invalidContact" | "unsupportedContact" | "invalidEmail") => {
                "Correct --acme-email".to_owned()
            }
            (_, "externalAccountRequired") => {
                "hearth cannot bind an external account: name another CA with --acme-directory".to_owned()
            }
            _ => return None,
        })
    }
}

fn in_words(pause: Duration) -> String {
    match pause.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds.div_ceil(60)),
        seconds => format!("{} h", seconds.div_ceil(3600)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refused(kind: &str) -> Failure {
        let problem = json!({"type": format!("urn:ietf:params:acme:error:{kind}"), "detail": "no\u{1b}luck"});
        Failure::Refused(serde_json::from_value(problem).unwrap())
    }

    #[test]
    fn the_cas_words_come_with_a_remedy_and_the_next_try() {
        assert_eq!(
            refused("dns").explain("a.example", Duration::from_secs(300)),
            "the CA says: no luck (dns). Give a.example an A or AAAA record with this machine's address. \
             hearth tries again after 5 min, and when it is restarted"
        );
        assert!(refused("connection").explain("a.example", Duration::ZERO).contains("port 80 is open"));
    }

    #[test]
    fn a_rate_limit_lasts_as_long_as_the_ca_says_or_else_an_hour() {
        let asked = Some(Duration::from_secs(90));
        assert_eq!(refused("rateLimited").least_pause(asked), asked);
        assert_eq!(refused("rateLimited").least_pause(None), Some(LONG_PAUSE));
        assert_eq!(refused("dns").least_pause(None), None);
    }
}
