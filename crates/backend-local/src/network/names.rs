//! Which name queries hearth answers itself, and how.

use std::sync::Arc;

use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE, header_buffer};

use super::policy::{OWN_NAMESPACE, WORKLOAD_SIDE, WORKLOAD_SIDE_NAMES};

const CLUSTER_DOMAIN: &str = ".cluster.local.";
const CLUSTER_DOMAIN_ON_THE_WIRE: &[u8] = b"\x07cluster\x05local";
const SECONDS_TO_KEEP: u32 = 5;

/// Whether the workload side has a private route for a host, which is in lower case.
pub type IsPrivateHost = Arc<dyn Fn(&str) -> bool + Send + Sync>;

#[derive(Debug, PartialEq, Eq)]
enum Meaning {
    WorkloadSide,
    Nothing,
    Outside,
}

/// The reply to a query from `namespace`, or `None` if it is for the host's name servers.
pub fn answer(query: &[u8], namespace: Option<&str>, is_private: &dyn Fn(&str) -> bool) -> Option<Vec<u8>> {
    let mut reply = Packet::new_reply(header_buffer::id(query).ok()?);
    reply.set_flags(
        PacketFlag::AUTHORITATIVE_ANSWER | PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE,
    );
    let questions = Packet::parse(query).map(|packet| packet.questions).unwrap_or_default();
    if let [question] = &questions[..] {
        match meaning(&question.qname.to_string().to_ascii_lowercase(), namespace, is_private) {
            Meaning::Outside => return None,
            Meaning::Nothing => *reply.rcode_mut() = RCODE::NameError,
            Meaning::WorkloadSide if matches!(question.qtype, QTYPE::TYPE(TYPE::A) | QTYPE::ANY) => {
                let address = RData::A((*WORKLOAD_SIDE.ip()).into());
                reply.answers =
                    vec![ResourceRecord::new(question.qname.clone(), CLASS::IN, SECONDS_TO_KEEP, address)];
            }
            // The name exists and has no such record, which ends a wait for its IPv6 address.
            Meaning::WorkloadSide => {}
        }
    } else {
        // Perhaps of a rare type, which a real name server knows.
        let mut parts = query.windows(CLUSTER_DOMAIN_ON_THE_WIRE.len());
        parts.find(|part| part.eq_ignore_ascii_case(CLUSTER_DOMAIN_ON_THE_WIRE))?;
        *reply.rcode_mut() = RCODE::NotImplemented;
    }
    reply.questions = if questions.len() == 1 { questions } else { Vec::new() };
    Some(reply.build_bytes_vec().unwrap_or_default())
}

fn meaning(name: &str, namespace: Option<&str>, is_private: &dyn Fn(&str) -> bool) -> Meaning {
    let is_known = |host: &str| is_private(host) || WORKLOAD_SIDE_NAMES.split(' ').any(|it| it == host);
    let exists = match name.strip_suffix(OWN_NAMESPACE).and_then(|asked| asked.strip_suffix('.')) {
        Some(asked) if asked.contains('.') => is_known(asked),
        Some(asked) => namespace.is_some_and(|namespace| is_private(&format!("{asked}.{namespace}"))),
        None => is_known(name),
    };
    if exists {
        Meaning::WorkloadSide
    // A resolver tries a name that it did not find again, with each of the host's search domains after it.
    } else if format!(".{name}.").contains(CLUSTER_DOMAIN) || name.ends_with(".svc") {
        Meaning::Nothing
    } else {
        Meaning::Outside
    }
}

#[cfg(test)]
mod tests {
    use simple_dns::{Name, Question};

    use super::*;

    fn is_private(host: &str) -> bool {
        ["shop.a", "shop.a.svc", "shop.a.svc.cluster.local"].contains(&host)
    }

    fn query(name: &str, kind: TYPE) -> Vec<u8> {
        let mut query = Packet::new_query(7);
        query.questions.push(Question::new(Name::new_unchecked(name), kind.into(), CLASS::IN.into(), false));
        query.build_bytes_vec().unwrap()
    }

    #[test]
    fn only_routed_hosts_are_answered_and_the_clusters_names_stay_inside() {
        for (name, expected) in [
            ("shop.a", Meaning::WorkloadSide),
            ("shop.a.svc.cluster.local", Meaning::WorkloadSide),
            ("router.fission", Meaning::WorkloadSide),
            ("example.com", Meaning::Outside),
            ("shop", Meaning::Outside),
            ("notcluster.local", Meaning::Outside),
            ("shop.b.svc", Meaning::Nothing),
            ("cluster.local", Meaning::Nothing),
            ("shop.b.svc.cluster.local", Meaning::Nothing),
            ("shop.b.svc.cluster.local.lan", Meaning::Nothing),
        ] {
            assert_eq!(meaning(name, Some("a"), &is_private), expected, "{name}");
        }
    }

    #[test]
    fn a_bare_name_is_looked_for_in_the_callers_namespace_only() {
        let searched = |name, namespace| meaning(&format!("{name}.{OWN_NAMESPACE}"), namespace, &is_private);
        assert_eq!(searched("shop", Some("a")), Meaning::WorkloadSide);
        assert_eq!(searched("shop.a", Some("b")), Meaning::WorkloadSide);
        assert_eq!(searched("shop", Some("b")), Meaning::Nothing);
        assert_eq!(searched("shop", None), Meaning::Nothing);
    }

    #[test]
    fn a_host_has_one_address_and_at_once_no_other() {
        for (kind, addresses) in [(TYPE::A, 1), (TYPE::AAAA, 0)] {
            let reply = answer(&query("Shop.A", kind), None, &is_private).unwrap();
            let reply = Packet::parse(&reply).unwrap();
            assert_eq!((reply.id(), reply.rcode(), reply.answers.len()), (7, RCODE::NoError, addresses));
            assert_eq!(reply.questions[0].qname.to_string(), "Shop.A");
        }
    }

    #[test]
    fn a_query_of_an_unknown_type_leaves_unless_it_is_about_the_cluster() {
        let reply = |name| answer(&query(name, TYPE::Unknown(65_000)), None, &is_private);
        assert_eq!(reply("example.com"), None);
        assert!(reply("x.a.svc.Cluster.local").is_some());
    }
}
