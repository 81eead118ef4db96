//! What the template sees: the parts of Go's `http.Request` that say something, and the reply and the Revision.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Duration;

use gotmpl::{Value, tmap};
use hearth_model::RequestRecord;
use http::header::HOST;
use http::{HeaderValue, Request, StatusCode};

/// The Revision whose log it is.
#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Subject {
    pub name: String,
    pub namespace: String,
    pub service: String,
    pub configuration: String,
    /// What the names of its Pods start with.
    pub deployment: String,
    /// The name and address of the Pod that writes the log, where one does.
    #[serde(skip)]
    pub pod: Option<(String, IpAddr)>,
}

pub fn of(subject: &Subject, record: &RequestRecord) -> Value {
    let RequestRecord { head, instance, .. } = record;
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    let header = |name: &str| head.headers.get(name).map(text).unwrap_or_default();
    let headers = head.headers.iter().filter(|(name, _)| *name != HOST);
    let (path, query) = (head.uri.path(), head.uri.query().unwrap_or_default());
    let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
    let trace = header("traceparent").split('-').nth(1).map(str::to_owned);
    let local = |instance| (format!("{}-{instance}", subject.deployment), Ipv4Addr::LOCALHOST.into());
    let pod = subject.pod.clone().or_else(|| instance.as_ref().map(local));
    let (pod_name, pod_address) = pod.map(|(name, address)| (name, address.to_string())).unwrap_or_default();
    tmap! {
        "Request" => tmap! {
            "Method" => head.method.as_str(),
            "RequestURI" => target,
            "URL" => tmap! {
                "String" => target,
                "RequestURI" => target,
                "Path" => percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned(),
                "EscapedPath" => path,
                "RawQuery" => query,
                "Query" => lists(form_urlencoded::parse(query.as_bytes()).into_owned()),
                "Scheme" => "",
                "Host" => "",
            },
            "Host" => header("host"),
            "Proto" => format!("{:?}", head.version),
            "ContentLength" => record.length.map_or(-1, |length| length as i64),
            "RemoteAddr" => record.caller.to_string(),
            "UserAgent" => header("user-agent"),
            "Referer" => header("referer"),
            "Header" => lists(headers.map(|(name, value)| (canonical(name.as_str()), text(value)))),
        },
        "Response" => tmap! {
            "Code" => i64::from(record.status.as_u16()),
            "Size" => record.bytes_sent as i64,
            "Latency" => record.latency.as_nanos() as f64 / 1e9,
        },
        "Revision" => tmap! {
            "Name" => subject.name.as_str(),
            "Namespace" => subject.namespace.as_str(),
            "Service" => subject.service.as_str(),
            "Configuration" => subject.configuration.as_str(),
            "PodIP" => pod_address,
            "PodName" => pod_name,
        },
        "TraceID" => trace.unwrap_or_else(|| header("x-b3-traceid")),
    }
}

pub fn sample() -> Value {
    let (mut head, ()) = Request::new(()).into_parts();
    head.headers.insert("x-b3-traceid", HeaderValue::from_static("0123456789abcdef0123456789abcdef"));
    let record = RequestRecord {
        head,
        length: Some(0),
        caller: (Ipv4Addr::LOCALHOST, 1).into(),
        status: StatusCode::OK,
        bytes_sent: 0,
        latency: Duration::ZERO,
        instance: Some("sample".into()),
    };
    of(&Subject::default(), &record)
}

/// A header's name as Go keeps it: `X-Request-Id`.
pub fn canonical(name: &str) -> String {
    let starts_word = std::iter::once(true).chain(name.chars().map(|it| it == '-'));
    let cased =
        |(it, starts): (char, bool)| if starts { it.to_ascii_uppercase() } else { it.to_ascii_lowercase() };
    name.chars().zip(starts_word).map(cased).collect()
}

fn lists(pairs: impl Iterator<Item = (String, String)>) -> Value {
    let mut all = BTreeMap::<Arc<str>, Vec<Value>>::new();
    pairs.for_each(|(name, value)| all.entry(name.into()).or_default().push(Value::String(value.into())));
    Value::Map(Arc::new(all.into_iter().map(|(name, values)| (name, Value::List(values.into()))).collect()))
}
