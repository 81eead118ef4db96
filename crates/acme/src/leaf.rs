//! What a certificate says of itself.

use jiff::Timestamp;
use x509_parser::extensions::GeneralName;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leaf {
    pub hosts: Vec<String>,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
}

impl Leaf {
    /// The first certificate of a PEM chain.
    pub fn of(chain: &str) -> Option<Self> {
        let (_, pem) = x509_parser::pem::parse_x509_pem(chain.as_bytes()).ok()?;
        let certificate = pem.parse_x509().ok()?;
        let names = &certificate.subject_alternative_name().ok()??.value.general_names;
        let host = |name: &GeneralName| match name {
            GeneralName::DNSName(host) => Some(host.to_ascii_lowercase()),
            _ => None,
        };
        Some(Self {
            hosts: names.iter().filter_map(host).collect(),
            not_before: Timestamp::from_second(certificate.validity().not_before.timestamp()).ok()?,
            // The year 9999 is a usual "never", and its last day is beyond a Timestamp.
            not_after: Timestamp::from_second(certificate.validity().not_after.timestamp())
                .unwrap_or(Timestamp::MAX),
        })
    }

    pub fn covers(&self, host: &str) -> bool {
        let parent = host.split_once('.').map(|(_, parent)| parent);
        self.hosts.iter().any(|it| it == host || parent.is_some() && it.strip_prefix("*.") == parent)
    }

    pub fn serves(&self, host: &str, now: Timestamp) -> bool {
        self.covers(host) && now <= self.not_after
    }

    /// When a third of its lifetime is left, so that one of six days is treated as well as one of ninety.
    pub fn due(&self) -> Timestamp {
        let third = self.not_after.duration_since(self.not_before) / 3;
        self.not_after.checked_sub(third).unwrap_or(self.not_before)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_dates_are_read_from_the_first_certificate() {
        let mut params = rcgen::CertificateParams::new(["A.example".into(), "*.b.example".into()]).unwrap();
        (params.not_before, params.not_after) =
            (rcgen::date_time_ymd(2030, 1, 1), rcgen::date_time_ymd(2030, 4, 1));
        let first = params.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap().pem();
        let second = rcgen::generate_simple_self_signed(["c.example".into()]).unwrap().cert.pem();
        let leaf = Leaf::of(&(first + &second)).unwrap();
        assert_eq!(leaf.due().to_string(), "2030-03-02T00:00:00Z");
        let hosts = ["a.example", "x.b.example", "b.example", "y.x.b.example", "c.example"];
        assert_eq!(hosts.map(|host| leaf.covers(host)), [true, true, false, false, false]);
        assert_eq!(Leaf::of("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"), None);
    }
}
