use super::*;

const BASE: &str = "~ENDPOINT=http://collector:4318";

/// `~` stands for the exporter's prefix.
fn read(words: &str) -> (Settings, Vec<String>) {
    let words = words.replace('~', "OTEL_EXPORTER_OTLP_");
    let pairs = words.split(' ').filter_map(|word| word.split_once('='));
    Settings::read(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())))
}

#[test]
fn an_endpoint_gives_the_url_and_the_usual_protocol() {
    const EXPORT: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
    for (words, expected) in [
        (BASE, "http://collector:4318/v1/traces".to_owned()),
        ("~ENDPOINT=https://a.test/otlp/?k=1", "https://a.test/otlp/v1/traces?k=1".to_owned()),
        ("~ENDPOINT=http://a ~TRACES_ENDPOINT=http://[::1]:1/own", "http://[::1]:1/own".to_owned()),
        ("~TRACES_ENDPOINT=http://a", "http://a/".to_owned()),
        ("~ENDPOINT=http://a:4317", format!("http://a:4317{EXPORT}")),
        ("~ENDPOINT=http://a:4317 ~PROTOCOL=http/protobuf", "http://a:4317/v1/traces".to_owned()),
        ("~ENDPOINT=a:1 ~INSECURE=true ~HEADERS=", format!("http://a:1{EXPORT}")),
        ("~ENDPOINT=a:1", format!("https://a:1{EXPORT}")),
        ("~ENDPOINT=https://a ~INSECURE=true ~TRACES_PROTOCOL=GRPC", format!("https://a{EXPORT}")),
    ] {
        let (settings, complaints) = read(words);
        assert_eq!((settings.traces.unwrap().destination.url.to_string(), complaints), (expected, vec![]));
    }
}

#[test]
fn each_signal_is_on_only_with_an_endpoint_and_its_exporter() {
    for (words, expected) in [
        ("OTEL_TRACES_EXPORTER=console ~ENDPOINT=".to_owned(), (false, false)),
        (format!("{BASE} OTEL_SDK_DISABLED=TRUE OTEL_OTHER=1"), (false, false)),
        (format!("{BASE} OTEL_METRICS_EXPORTER=none"), (true, true)),
        (format!("{BASE} OTEL_LOGS_EXPORTER=none ~LOGS_TIMEOUT=5"), (true, false)),
        ("~LOGS_ENDPOINT=http://a OTEL_PROPAGATORS=b3".to_owned(), (false, true)),
    ] {
        let (settings, complaints) = read(&words);
        assert_eq!(((settings.traces.is_some(), settings.logs.is_some()), complaints), (expected, vec![]));
    }
}

#[test]
fn a_bad_value_is_named_and_a_secret_is_not_quoted() {
    for (word, is_on, expected) in [
        ("~ENDPOINT=ftp://a", false, "no spans are sent: OTEL_EXPORTER_OTLP_ENDPOINT must be a URL"),
        ("~ENDPOINT=collector", false, "must be a URL"),
        ("~ENDPOINT=http://a:99999", false, "must be a URL"),
        ("~ENDPOINT=a:1 ~PROTOCOL=http/protobuf", false, "must be a URL"),
        ("~ENDPOINT=http://me:hunter2@a", false, "must not hold a password"),
        ("~PROTOCOL=http/json", false, "choose from grpc, http/protobuf"),
        ("~HEADERS=a=1,hunter2", false, "entry 2 is not"),
        ("~HEADERS=a=hunter2%0A", false, "cannot be a header"),
        ("~CLIENT_KEY=/key", false, "OTEL_EXPORTER_OTLP_CLIENT_KEY needs both"),
        ("OTEL_TRACES_EXPORTER=zipkin", false, "\"zipkin\"; choose from otlp, none"),
        ("~TIMEOUT=10s", true, "of milliseconds"),
        ("OTEL_PROPAGATORS=b3,xray", true, "\"xray\""),
        ("OTEL_TRACES_SAMPLER=jaeger_remote", true, "OTEL_TRACES_SAMPLER has no effect"),
        ("OTEL_TRACES_SAMPLER=traceidratio OTEL_TRACES_SAMPLER_ARG=NaN", true, "from 0 to 1"),
        ("OTEL_TRACES_SAMPLER_ARG=0.1", true, "needs OTEL_TRACES_SAMPLER"),
        ("OTEL_BSP_MAX_QUEUE_SIZE=0", true, "from 8 to"),
        ("~METRICS_ENDPOINT=http://a", true, "/metrics"),
    ] {
        let (settings, complaints) = read(&format!("{BASE} {word}"));
        let said = complaints.join("\n");
        assert!(said.contains(expected) && !said.contains("hunter2"), "{word}: {said}");
        assert_eq!(settings.traces.is_some(), is_on, "{word}");
    }
}
