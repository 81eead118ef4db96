//! One call of `grpc.health.v1.Health/Check`.

use std::error::Error;

use bytes::{BufMut, Bytes};
use http::{HeaderMap, Request, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use prost::Message;
use tokio::net::TcpStream;

use super::USER_AGENT;
use super::http::{over_h2c, root_cause};

/// A byte that says whether the message is compressed, and four of length.
const PREFIX_BYTES: usize = 5;
const MAX_REPLY_BYTES: usize = 4096;

#[derive(Message)]
struct Question {
    #[prost(string, tag = "1")]
    service: String,
}

#[derive(Message)]
struct Answer {
    #[prost(int32, tag = "1")]
    status: i32,
}

pub(super) fn describe(port: u16) -> String {
    format!("the gRPC health check on port {port}")
}

pub(super) async fn check(stream: TcpStream, port: u16, service: &str) -> Result<(), String> {
    call(stream, port, service).await.map_err(|what| format!("{} {what}", describe(port)))
}

async fn call(stream: TcpStream, port: u16, service: &str) -> Result<(), String> {
    let failed = |error: &dyn Error| format!("failed: {}", root_cause(error));
    let request = Request::post(format!("http://127.0.0.1:{port}/grpc.health.v1.Health/Check"))
        .header(header::CONTENT_TYPE, "application/grpc")
        .header(header::TE, "trailers")
        .header(header::USER_AGENT, USER_AGENT)
        .body(Full::new(framed(&Question { service: service.to_owned() })))
        .map_err(|error| failed(&error))?;
    let (head, body) = over_h2c(stream, request).await.map_err(|error| failed(&error))?.into_parts();
    if head.status != StatusCode::OK {
        return Err(format!("was answered with {}", head.status));
    }
    let body = Limited::new(body, MAX_REPLY_BYTES).collect().await.map_err(|error| failed(&*error))?;
    // A call that fails at once has its status among the headers.
    judge_call(body.trailers().unwrap_or(&head.headers), service)?;
    let answer = body.to_bytes().get(PREFIX_BYTES..).and_then(|message| Answer::decode(message).ok());
    match answer.map(|answer| answer.status) {
        Some(1) => Ok(()),
        Some(2) => Err("was answered with NOT_SERVING".to_owned()),
        Some(3) => Err("was answered with SERVICE_UNKNOWN".to_owned()),
        Some(_) => Err("was answered with UNKNOWN".to_owned()),
        None => Err("got a reply that is not a HealthCheckResponse".to_owned()),
    }
}

fn framed(question: &Question) -> Bytes {
    let mut frame = vec![0];
    frame.put_u32(question.encoded_len() as u32);
    frame.extend(question.encode_to_vec());
    frame.into()
}

fn judge_call(trailers: &HeaderMap, service: &str) -> Result<(), String> {
    let text = |name| trailers.get(name).and_then(|value| value.to_str().ok());
    match text("grpc-status") {
        Some("0") => Ok(()),
        Some("5") => Err(format!("found no service named \"{service}\"")),
        Some("12") => Err("found that the server does not implement grpc.health.v1.Health".to_owned()),
        Some(code) => {
            let message = percent_encoding::percent_decode_str(text("grpc-message").unwrap_or("no message"));
            Err(format!("failed with status {code}: {}", message.decode_utf8_lossy()))
        }
        None => Err("got a reply that is not gRPC".to_owned()),
    }
}
