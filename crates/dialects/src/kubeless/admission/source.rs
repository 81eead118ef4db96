use hearth_model::Digest;

use crate::Archive;
use crate::archive::is_web_url;
use crate::kubeless::kinds::function::FunctionSpec;
use crate::kubeless::kinds::source::Transport;
use crate::kubeless::runner::Choice;
use crate::kubeless::{Dependencies, Form, Handler, Runner, Source};
use crate::review::Review;

const CONTENT_TYPE: &str = "spec.function-content-type";
const CHECKSUM: &str = "spec.checksum";
const FUNCTION: &str = "spec.function";
const WORDS: [&str; 6] = ["base64", "url", "text", "zip", "compressedtar", "deps"];

pub(super) fn check(
    spec: &FunctionSpec,
    handler: &Handler,
    choice: &Choice,
    review: &mut Review,
) -> Option<Source> {
    let (content_type, sum) = (&spec.function_content_type, check_sum(&spec.checksum, review));
    let Some(transport) = Transport::of(content_type) else {
        let message = "must be text, base64 or url; for an archive add +zip or +compressedtar, and then \
                       +deps if it holds the dependency file";
        review.refuse(CONTENT_TYPE, message);
        return None;
    };
    let rest = WORDS.iter().fold(content_type.clone(), |rest, word| rest.replace(word, " "));
    if let Some(stray) = rest.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty()) {
        review
            .warn(CONTENT_TYPE, format_args!("{stray:?} has no effect; its words are {}", WORDS.join(", ")));
    }
    let form = if content_type.contains("zip") {
        Form::Zip
    } else if content_type.contains("compressedtar") {
        Form::Tar
    } else {
        Form::File(format!("{}{}", handler.module, choice.entry.file_name_suffix))
    };
    if transport == Transport::Text && !matches!(form, Form::File(_)) {
        review.refuse(CONTENT_TYPE, "an archive cannot be text; use base64 or url");
    }
    Some(Source {
        dependencies: check_dependencies(spec, &form, choice, review),
        archive: check_code(&spec.function, transport, sum, review)?,
        form,
        dependency_file: choice.entry.dep_name.clone(),
        module: handler.module.clone(),
    })
}

fn check_sum(checksum: &str, review: &mut Review) -> Option<Digest> {
    let sum = checksum.strip_prefix("sha256:").and_then(|hex| hex.parse().ok());
    if sum.is_none() && !checksum.is_empty() {
        review.refuse(CHECKSUM, "must be \"sha256:\" and 64 hexadecimal digits, or empty");
    }
    sum
}

fn check_code(
    function: &str,
    transport: Transport,
    sum: Option<Digest>,
    review: &mut Review,
) -> Option<Archive> {
    let url = function.trim();
    let archive = match transport {
        _ if url.is_empty() => Err(
            "is required: give the code, or name an image in spec.deployment.spec.template.spec.containers[0].image",
        ),
        Transport::Url if is_web_url(url) => Ok(Archive::at(url, None)),
        Transport::Url => Err("must be an http or https URL, as its content type says"),
        Transport::Base64 | Transport::Text => transport
            .decode(function)
            .map(|code| Archive::Literal(Digest::of(&code)))
            .ok_or("must be base64, as its content type says"),
    };
    let archive = archive.map_err(|why| review.refuse(FUNCTION, why)).ok()?;
    if let Some(digest) = archive.digest().filter(|digest| sum.is_some_and(|sum| sum != *digest)) {
        review.refuse(CHECKSUM, format_args!("does not match the code, whose checksum is sha256:{digest}"));
    }
    Some(if transport == Transport::Url { Archive::at(url, sum) } else { archive })
}

fn check_dependencies(
    spec: &FunctionSpec,
    form: &Form,
    choice: &Choice,
    review: &mut Review,
) -> Dependencies {
    let (is_given, is_archive) = (!spec.deps.trim().is_empty(), !matches!(form, Form::File(_)));
    let is_inside = is_archive && spec.function_content_type.contains("deps");
    let can_build = match &choice.runner {
        Runner::Phases(phases) => phases.installation.is_some() || phases.compilation.is_some(),
        Runner::Worker(_) | Runner::Image => true,
    };
    if choice.entry.dep_name.is_empty() || !can_build {
        if is_given {
            review.warn("spec.deps", format_args!("has no effect: {} installs nothing", choice.runtime));
        }
        return Dependencies::None;
    }
    if is_given && is_inside {
        let file = &choice.entry.dep_name;
        review.warn(
            "spec.deps",
            format_args!("has no effect: the content type says that the archive's {file} counts"),
        );
    }
    // The serverless plugin finds no dependency file for an alias, and sends none.
    let is_alias = spec.runtime != choice.runtime;
    if is_given && !is_inside {
        let file = &choice.entry.dep_name;
        if file.ends_with(".json")
            && choice.runner.as_worker().is_some()
            && let Err(error) =
                serde_json::from_str::<serde_json::Value>(spec.deps.trim_start_matches('\u{feff}'))
        {
            review.refuse("spec.deps", format_args!("is the {file}, and is not valid JSON: {error}"));
        }
        Dependencies::Given(spec.deps.clone())
    } else if is_inside || (is_archive && is_alias) {
        Dependencies::InArchive
    } else {
        Dependencies::None
    }
}
