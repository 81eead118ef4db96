//! What a caller asks of the history.

use hearth_model::ObjectRef;

use super::track::{COARSE, FINE};

const PARTS: [&str; 3] = ["resource", "namespace", "name"];

pub struct Question {
    /// The values given for each of `PARTS`. The first of each belong together, and so on, and a lone one goes with all.
    parts: [Vec<String>; 3],
    /// In seconds.
    pub window: u64,
}

impl Question {
    pub fn parse(parameters: &[(String, String)]) -> Result<Self, String> {
        let mut question = Self { parts: Default::default(), window: FINE.span };
        for (key, value) in parameters {
            match PARTS.iter().position(|part| part == key) {
                Some(index) => question.parts[index].push(value.clone()),
                None if key == "window" => question.window = parse_window(value)?,
                None => return Err(format!("{key:?} is unknown; use resource, namespace, name and window")),
            }
        }
        let most = question.choices();
        if question.parts.iter().any(|values| ![0, 1, most].contains(&values.len())) {
            return Err("give each of resource, namespace and name once, or once for every target".to_owned());
        }
        Ok(question)
    }

    pub fn includes(&self, target: &ObjectRef) -> bool {
        let own = [&target.resource, &target.namespace, &target.name];
        (0..self.choices()).any(|index| {
            let wanted = self.parts.iter().map(|values| values.get(index).or(values.first()));
            wanted.zip(own).all(|(wanted, own)| wanted.is_none_or(|wanted| **wanted == **own))
        })
    }

    fn choices(&self) -> usize {
        self.parts.iter().map(Vec::len).fold(1, usize::max)
    }
}

fn parse_window(text: &str) -> Result<u64, String> {
    let seconds = text.parse().ok().filter(|seconds| (1..=COARSE.span).contains(seconds));
    seconds.ok_or_else(|| format!("window is {text:?}; give a number of seconds from 1 to {}", COARSE.span))
}
