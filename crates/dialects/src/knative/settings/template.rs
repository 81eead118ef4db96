//! Go templates that make a name.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use gotmpl::Template;
use serde_json::Value;

const MAX_LOOP_ROUNDS: u64 = 1000;
/// What a template prints for an input that does not exist.
const NO_VALUE: &str = "<no value>";

/// The default stands for upstream's, and runs no template.
#[derive(Clone, Default)]
pub struct NameTemplate(Option<Arc<(String, Template)>>);

impl NameTemplate {
    pub fn parse(source: &str) -> Result<Self, String> {
        let template = Template::new("name").max_range_iters(MAX_LOOP_ROUNDS).func("index", index);
        let template = template.parse(source).map_err(|error| error.to_string())?;
        Ok(Self(Some(Arc::new((source.to_owned(), template)))))
    }

    /// Its inputs are `texts`, and the labels and annotations in `metadata`. `None` for the default.
    pub(super) fn render(&self, texts: &[(&str, &str)], metadata: &Value) -> Option<Result<String, String>> {
        let (_, template) = &**self.0.as_ref()?;
        let texts = texts.iter().map(|(key, text)| ((*key).to_owned(), (*text).into()));
        let maps = [("Labels", "labels"), ("Annotations", "annotations")];
        let maps = maps.map(|(key, field)| (key.to_owned(), text_map(&metadata[field])));
        let inputs: BTreeMap<String, gotmpl::Value> = texts.chain(maps).collect();
        Some(match template.execute_to_string(&inputs.into()) {
            Ok(name) if name.contains(NO_VALUE) => {
                Err(format!("it gives {name:?}, as an input does not exist"))
            }
            outcome => outcome.map_err(|error| error.to_string()),
        })
    }

    /// For a container of the object that has this `metadata`. Admission refuses the empty name of a failure.
    pub(crate) fn container_name(&self, default: &str, metadata: &Value) -> String {
        self.render_for(metadata).map_or_else(|| default.to_owned(), Result::unwrap_or_default)
    }

    pub(super) fn render_for(&self, metadata: &Value) -> Option<Result<String, String>> {
        let fields = [("Name", "name"), ("Namespace", "namespace"), ("GenerateName", "generateName")];
        self.render(&fields.map(|(key, field)| (key, metadata[field].as_str().unwrap_or_default())), metadata)
    }

    fn source(&self) -> Option<&str> {
        self.0.as_ref().map(|custom| custom.0.as_str())
    }
}

fn text_map(map: &Value) -> gotmpl::Value {
    let entries = map.as_object().into_iter().flatten();
    let entries = entries.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into())));
    entries.collect::<BTreeMap<String, gotmpl::Value>>().into()
}

/// In Go a label that is absent is the empty string.
fn index(arguments: &[gotmpl::Value]) -> gotmpl::Result<gotmpl::Value> {
    let mut arguments = arguments.iter();
    let whole = arguments.next().cloned().unwrap_or(gotmpl::Value::Nil);
    let found = arguments.try_fold(whole, |value, key| value.index(key))?;
    Ok(if matches!(found, gotmpl::Value::Nil) { "".into() } else { found })
}

impl PartialEq for NameTemplate {
    fn eq(&self, other: &Self) -> bool {
        self.source() == other.source()
    }
}

impl fmt::Debug for NameTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("NameTemplate").field(&self.source()).finish()
    }
}
