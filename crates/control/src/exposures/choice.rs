//! Which certificate a host gets, and what the status says of it. Pure.

use std::rc::Rc;

use hearth_acme::State;
use hearth_dialects::access::CertificateSource;
use hearth_dialects::status::{Reason, Truth, Verdict};
use hearth_model::ObjectRef;
use jiff::{SignedDuration, Timestamp};

use super::pair::Pair;

/// A certificate that was issued a moment ago may be ahead of this machine's clock.
const CLOCK_LEEWAY: SignedDuration = SignedDuration::from_mins(5);
const MAX_NAMES_SHOWN: usize = 5;

pub struct Choice {
    pub shown: Option<Rc<Pair>>,
    pub verdict: Verdict,
    /// When the verdict changes by itself.
    pub until: Option<Timestamp>,
}

/// Whether hearth orders the host's certificate.
pub fn is_ordered(source: &CertificateSource, host: &str, own_domain: Option<&str>) -> bool {
    match source {
        CertificateSource::Acme(_) => true,
        CertificateSource::Unnamed => own_domain.is_some_and(|domain| is_within(host, domain)),
        CertificateSource::Secret(_) | CertificateSource::Declined => false,
    }
}

pub fn is_within(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// `offered` is what `secret` holds now. If that is unfit, the host keeps the `previous` one.
pub fn choose(
    host: &str,
    secret: &ObjectRef,
    offered: Result<Rc<Pair>, Verdict>,
    previous: Option<Rc<Pair>>,
    now: Timestamp,
) -> Choice {
    let covering = offered
        .and_then(|pair| if pair.covers(host) { Ok(pair) } else { Err(uncovered(host, secret, &pair)) });
    let (offered, fault, until) = match covering {
        Err(fault) => (None, fault, None),
        Ok(pair) => {
            let subject = format!("the certificate in Secret {secret}");
            let start = pair.not_before.checked_sub(CLOCK_LEEWAY).unwrap_or(Timestamp::MIN);
            if now < start {
                let message = format!("{subject} is not valid before {}", pair.not_before);
                (Some(pair), Verdict::new(Reason::CertificateInvalid, message), Some(start))
            } else if now >= pair.not_after {
                let message = format!("{subject} expired at {}; put a new one there", pair.not_after);
                (Some(pair), Verdict::new(Reason::CertificateExpired, message), None)
            } else {
                let message = format!("{subject} is valid until {}", pair.not_after);
                let verdict = Verdict::new(Reason::CertificateReady, message);
                return Choice { until: Some(pair.not_after), shown: Some(pair), verdict };
            }
        }
    };
    match previous.filter(|previous| offered.as_ref().is_none_or(|it| it.chain != previous.chain)) {
        Some(previous) => {
            let message = format!("{} (the previous certificate is shown until a restart)", fault.message);
            Choice { shown: Some(previous), verdict: Verdict::new(fault.reason, message), until }
        }
        // One that is out of date is still shown, or its host would fall back to plain HTTP.
        None => Choice { shown: offered, verdict: fault, until },
    }
}

fn uncovered(host: &str, secret: &ObjectRef, pair: &Pair) -> Verdict {
    let names = match &pair.names[..] {
        [] => "it has no subjectAltName".to_owned(),
        names => format!("it is for {}", names[..names.len().min(MAX_NAMES_SHOWN)].join(", ")),
    };
    let message = format!("the certificate in Secret {secret} does not cover {host}: {names}");
    Verdict::new(Reason::HostNotCovered, message)
}

/// `stored` is the verdict on the Secret that the order fills. `order` is `None` if the server orders nothing.
pub fn of_order(host: &str, stored: Verdict, order: Option<State>) -> Verdict {
    match (stored.status == Truth::True, order) {
        (true, Some(State::RenewalFailed(why))) => {
            Verdict::new(Reason::RenewalFailed, format!("{}, but it was not renewed: {why}", stored.message))
        }
        (true, None) => Verdict::new(
            Reason::RenewalFailed,
            format!("{}, and will not be renewed: {NO_ISSUER}", stored.message),
        ),
        (true, _) => stored,
        (false, None) => Verdict::new(Reason::NoIssuer, format!("{host} gets no certificate: {NO_ISSUER}")),
        (false, Some(State::Failed(why) | State::RenewalFailed(why) | State::Refused(why))) => {
            Verdict::new(Reason::OrderFailed, why)
        }
        (false, Some(State::Pending | State::Issued)) => {
            Verdict::new(Reason::Ordering, format!("a certificate for {host} is being ordered"))
        }
    }
}

const NO_ISSUER: &str = "this server orders none; on one machine start it with --domain or --acme-email, or \
                         else name a Secret that has one";

/// For the server's own domain, whose Secret is none of a namespace's.
pub fn of_own(host: &str, order: State) -> Verdict {
    let reason = match order {
        State::Issued | State::RenewalFailed(_) => Reason::CertificateReady,
        State::Pending | State::Failed(_) | State::Refused(_) => Reason::Ordering,
    };
    of_order(
        host,
        Verdict::new(reason, format!("the server's own certificate for {host} is shown")),
        Some(order),
    )
}

pub fn of_named_for_own(host: &str, secret: &ObjectRef) -> Verdict {
    let message = format!(
        "Secret {secret} is not used, since {host} is the server's own domain; name no Secret, or have the \
         operator put the certificate in Secret hearth-system/acme-{host}"
    );
    Verdict::new(Reason::OwnDomain, message)
}

/// The first of those that are worst off.
pub fn worst(verdicts: impl IntoIterator<Item = Verdict>) -> Option<Verdict> {
    let rank = |it: &Verdict| {
        (it.status != Truth::False, it.status == Truth::True, it.reason != Reason::RenewalFailed)
    };
    verdicts.into_iter().min_by_key(rank)
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, KeyPair, date_time_ymd};

    use super::*;

    const HOST: &str = "shop.example.com";

    /// Valid through the years from `first` to before `last`.
    fn pem(name: &str, first: i32, last: i32) -> (String, String) {
        let (mut params, key) =
            (CertificateParams::new([name.to_owned()]).unwrap(), KeyPair::generate().unwrap());
        (params.not_before, params.not_after) = (date_time_ymd(first, 1, 1), date_time_ymd(last, 1, 1));
        (params.self_signed(&key).unwrap().pem(), key.serialize_pem())
    }

    fn pair(name: &str, first: i32, last: i32) -> Rc<Pair> {
        let (chain, key) = pem(name, first, last);
        Rc::new(Pair::parse(chain, key).unwrap())
    }

    fn in_2030(offered: Result<Rc<Pair>, Verdict>, previous: Option<&Rc<Pair>>) -> Choice {
        let secret = ObjectRef::new("secrets", "default", "tls");
        choose(HOST, &secret, offered, previous.cloned(), "2030-06-01T00:00:00Z".parse().unwrap())
    }

    #[test]
    fn a_pair_is_refused_unless_its_key_is_its_certificate_s() {
        let ((chain, key), (_, other)) = (pem(HOST, 2030, 2031), pem(HOST, 2030, 2031));
        for (chain, key, why) in [
            (chain.clone(), other, "does not match"),
            (key.clone(), key.clone(), "no X.509"),
            (chain[..200].to_owned(), key.clone(), "no X.509"),
            (chain.clone(), chain.clone(), "no private key"),
            (chain.repeat(200), key, "over 64 KiB"),
        ] {
            assert!(Pair::parse(chain, key).is_err_and(|it| it.contains(why)), "{why}");
        }
    }

    #[test]
    fn a_wildcard_covers_one_label() {
        let wildcard = pair("*.example.com", 2030, 2031);
        let hosts = [HOST, "example.com", "a.shop.example.com", "shop.example.org"];
        assert_eq!(hosts.map(|host| wildcard.covers(host)), [true, false, false, false]);
    }

    #[test]
    fn only_a_fit_certificate_replaces_the_one_that_is_shown() {
        let (old, new) = (pair(HOST, 2029, 2031), pair(HOST, 2030, 2032));
        for (offered, reason) in [
            (Err(Verdict::new(Reason::ReferenceMissing, "gone")), Reason::ReferenceMissing),
            (Ok(pair("other.example.com", 2030, 2031)), Reason::HostNotCovered),
            (Ok(pair(HOST, 2028, 2029)), Reason::CertificateExpired),
            (Ok(pair(HOST, 2031, 2032)), Reason::CertificateInvalid),
        ] {
            let Choice { shown, verdict, .. } = in_2030(offered, Some(&old));
            assert!(Rc::ptr_eq(&shown.unwrap(), &old) && verdict.message.contains("previous"));
            assert_eq!(verdict.reason, reason);
        }
        let Choice { shown, verdict, until } = in_2030(Ok(new.clone()), Some(&old));
        assert!(Rc::ptr_eq(&shown.unwrap(), &new));
        assert_eq!((verdict.status, until), (Truth::True, Some(new.not_after)));
    }

    #[test]
    fn with_no_other_an_expired_certificate_is_shown_but_never_another_host_s() {
        let expired = pair(HOST, 2028, 2029);
        for previous in [None, Some(&expired)] {
            let Choice { shown, verdict, .. } = in_2030(Ok(expired.clone()), previous);
            assert!(
                shown.is_some() && verdict.status == Truth::False && !verdict.message.contains("previous")
            );
        }
        assert!(in_2030(Ok(pair("other.example.com", 2030, 2031)), None).shown.is_none());
    }

    #[test]
    fn an_order_counts_as_done_only_once_its_secret_serves() {
        let reason = |stored, order| of_order(HOST, Verdict::new(stored, ""), order).reason;
        let (absent, ready) = (Reason::ReferenceMissing, Reason::CertificateReady);
        assert_eq!(reason(absent, Some(State::Issued)), Reason::Ordering);
        assert_eq!(reason(absent, Some(State::Failed("no".into()))), Reason::OrderFailed);
        assert_eq!(reason(absent, None), Reason::NoIssuer);
        assert_eq!(reason(ready, Some(State::Pending)), ready);
        assert_eq!(reason(ready, Some(State::RenewalFailed("no".into()))), Reason::RenewalFailed);
    }

    #[test]
    fn unasked_a_certificate_is_ordered_only_beneath_the_own_domain() {
        let is_ordered = |host| is_ordered(&CertificateSource::Unnamed, host, Some("example.com"));
        assert_eq!([HOST, "example.com", "badexample.com"].map(is_ordered), [true, true, false]);
    }
}
