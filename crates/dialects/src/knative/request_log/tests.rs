use std::time::Duration;

use http::{Request, StatusCode};
use serde_json::{Value, json};

use super::*;
use crate::knative::Settings;

fn line(source: &str) -> String {
    let request = Request::post("/a%0Ab?x=1&x=2&y=%22")
        .header("host", "hello.default.localhost")
        .header("user-agent", r#"say "hi""#)
        .header("x-tenant", "one")
        .header("x-tenant", "two")
        .header("traceparent", "00-abc123-def-01");
    let record = RequestRecord {
        head: request.body(()).unwrap().into_parts().0,
        length: None,
        caller: "127.0.0.1:4000".parse().unwrap(),
        status: StatusCode::CREATED,
        bytes_sent: 12,
        latency: Duration::from_micros(1500),
        instance: Some("k3".into()),
    };
    let subject = Subject { name: "hello-00001".into(), service: "hello".into(), ..Subject::default() };
    RequestLogTemplate::parse(source).unwrap().render(&subject, &record)
}

#[test]
fn the_default_template_gives_json() {
    let printed: Value = serde_json::from_str(&line(&Settings::default().request_log_template)).unwrap();
    let request = json!({
        "requestMethod": "POST", "requestUrl": "/a%0Ab?x=1&x=2&y=%22", "requestSize": "-1", "status": 201,
        "responseSize": "12", "userAgent": r#"say "hi""#, "remoteIp": "127.0.0.1:4000", "serverIp": "127.0.0.1",
        "referer": "", "latency": "0.0015s", "protocol": "HTTP/1.1",
    });
    assert_eq!(printed, json!({"httpRequest": request, "traceId": "abc123"}));
}

#[test]
fn what_templates_ask_of_gos_types_works() {
    for (source, expected) in [
        (r#"{{.Request.Header.Get "x-TENANT"}}|{{.Request.Header.Get "None"}}|"#, "one||"),
        (r#"{{js (.Request.Header.Get "User-Agent")}}"#, r#"say \"hi\""#),
        (r#"{{"X-Tenant" | $.Request.Header.Get | printf "%5s"}}"#, "  one"),
        (r#"{{with .Request.Header}}{{.Get "X-Tenant"}}{{end}}"#, "one"),
        (r#"{{$h := .Request.Header}}{{if $h.Get "None"}}yes{{else}}no{{end}}"#, "no"),
        (r#"{{index .Request.Header "X-Tenant"}} {{index .Request.Header "None"}}"#, "[one two] []"),
        (r#"{{index .Request.Header "X-Tenant" 0}}|{{index .Request.Header "None" 0}}|"#, "one||"),
        (
            "{{.Request.URL}} {{js .Request.URL.RawQuery}}",
            r"/a%0Ab?x=1&x=2&y=%22 x\u003D1\u0026x\u003D2\u0026y\u003D%22",
        ),
        (r#"{{.Request.URL.Query.Get "y"}}{{with .Request.URL}}{{.EscapedPath}}{{end}}"#, "\"/a%0Ab"),
        ("{{.Request.URL.Path}}\n", "/a b"),
        (r#"{{printf "%.3f" .Response.Latency}} {{if ge .Response.Code 400}}bad{{end}}"#, "0.002"),
        (
            r#"{{define "r"}}{{.Service}}{{end}}{{template "r" .Revision}} {{.Request.Host}}"#,
            "hello hello.default.localhost",
        ),
    ] {
        assert_eq!(line(source), expected, "{source}");
    }
}

#[test]
fn a_bad_template_is_refused_with_its_cause() {
    for (source, cause) in [
        ("{{.Request.Method", "unclosed action"),
        (
            "{{.Response.Status}}",
            "no field Status in .Response.Status; the fields there are: Code, Latency, Size",
        ),
        ("{{if .Response.Size}}{{.Trace}}{{end}}", "no field Trace"),
        ("{{upper .Request.Method}}", "upper"),
        ("{{.Request.Header.Get}}", "Get takes one name"),
    ] {
        let error = RequestLogTemplate::parse(source).err().unwrap();
        assert!(error.contains(cause), "{source}: {error}");
    }
}

#[test]
fn a_template_that_fails_on_one_request_still_leaves_a_line() {
    let printed = line("{{slice .TraceID 0 8}}");
    assert!(printed.starts_with("the request log's template failed for POST /a%0Ab?x=1&x=2&y=%22 (201): "));
}
