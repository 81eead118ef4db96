//! The Go template that makes a line of the request log.

mod input;
mod methods;
#[cfg(test)]
mod tests;

use std::net::IpAddr;
use std::sync::Arc;

use gotmpl::Template;
use gotmpl::parse::Parser;
use hearth_model::{RequestFormat, RequestRecord};

pub(crate) use input::Subject;

const NAME: &str = "request log";
const MAX_LOOP_ROUNDS: u64 = 10_000;

/// The format that a [`RequestLog::identity`](hearth_model::RequestLog::identity) stands for. An agent gives
/// the name and address of its `pod`.
pub fn request_format(identity: &str, pod: Option<(String, IpAddr)>) -> Option<RequestFormat> {
    let (subject, source): (Subject, String) = serde_json::from_str(identity).ok()?;
    let subject = Subject { pod, ..subject };
    let template = RequestLogTemplate::parse(&source).ok()?;
    Some(Arc::new(move |record| template.render(&subject, record)))
}

pub struct RequestLogTemplate(Template);

impl RequestLogTemplate {
    /// Also tries it on a made-up request, so that a misspelt field is refused here.
    pub fn parse(source: &str) -> Result<Self, String> {
        let parsed = Parser::new(source, "{{", "}}").and_then(Parser::parse);
        let (mut main, mut defined) = parsed.map_err(|error| error.to_string())?;
        let sample = input::sample();
        methods::rewrite(&mut main, &sample, true)?;
        defined.iter_mut().try_for_each(|it| methods::rewrite(&mut it.body, &sample, false))?;
        let template = methods::provide(Template::new(NAME).max_range_iters(MAX_LOOP_ROUNDS));
        let template = defined.into_iter().fold(template, |all, it| all.add_parse_tree(&it.name, it.body));
        let template = template.add_parse_tree(NAME, main);
        template.execute_template_to_string(NAME, &sample).map_err(|error| error.to_string())?;
        Ok(Self(template))
    }

    /// Always one line, whatever a caller has put in its request.
    pub(crate) fn render(&self, subject: &Subject, record: &RequestRecord) -> String {
        let text =
            self.0.execute_template_to_string(NAME, &input::of(subject, record)).unwrap_or_else(|error| {
                let RequestRecord { head, status, .. } = record;
                format!(
                    "the request log's template failed for {} {} ({}): {error}",
                    head.method,
                    head.uri,
                    status.as_u16()
                )
            });
        text.trim_end().replace(|it: char| it.is_control() && it != '\t', " ")
    }
}
