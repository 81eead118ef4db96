//! Label selectors: `a=b,c!=d,e in (f,g),h notin (i),j,!k,l>1`.

use serde_json::Value;

use crate::names;

pub struct Requirement {
    key: String,
    test: Test,
}

enum Test {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists,
    Absent,
    Above(i64),
    Below(i64),
}

impl Requirement {
    pub fn matches(&self, labels: &Value) -> bool {
        let label = labels[&self.key].as_str();
        let among = |values: &[String]| values.iter().any(|value| Some(value.as_str()) == label);
        let number = || label?.parse::<i64>().ok();
        match &self.test {
            Test::In(values) => among(values),
            Test::NotIn(values) => !among(values),
            Test::Exists => label.is_some(),
            Test::Absent => label.is_none(),
            Test::Above(bound) => number().is_some_and(|number| number > *bound),
            Test::Below(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}

pub fn parse(text: &str) -> Result<Vec<Requirement>, String> {
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let mut in_set = false;
    text.split(|c| {
        in_set = (in_set || c == '(') && c != ')';
        c == ',' && !in_set
    })
    .map(|term| requirement(term.trim()))
    .collect()
}

fn requirement(term: &str) -> Result<Requirement, String> {
    let (key, test) = match term.strip_prefix('!') {
        Some(key) => (key.trim(), Test::Absent),
        None => {
            let key_end = term.find(|c: char| c.is_whitespace() || "=!<>(".contains(c));
            let (key, rest) = term.split_at(key_end.unwrap_or(term.len()));
            (key, test(rest.trim())?)
        }
    };
    names::qualified_name(key).map_err(|rule| format!("the key {key:?} {rule}"))?;
    Ok(Requirement { key: key.into(), test })
}

fn test(text: &str) -> Result<Test, String> {
    if text.is_empty() {
        Ok(Test::Exists)
    } else if let Some(rest) = text.strip_prefix("!=") {
        Ok(Test::NotIn(vec![value(rest)?]))
    } else if let Some(rest) = text.strip_prefix("==").or(text.strip_prefix('=')) {
        Ok(Test::In(vec![value(rest)?]))
    } else if let Some(rest) = text.strip_prefix("notin") {
        set(rest).map(Test::NotIn)
    } else if let Some(rest) = text.strip_prefix("in") {
        set(rest).map(Test::In)
    } else if let Some(rest) = text.strip_prefix('>') {
        integer(rest).map(Test::Above)
    } else if let Some(rest) = text.strip_prefix('<') {
        integer(rest).map(Test::Below)
    } else {
        Err(format!("expected =, !=, in, notin, > or < before {text:?}"))
    }
}

fn value(text: &str) -> Result<String, String> {
    let text = text.trim();
    names::label_value(text).map_err(|rule| format!("the value {text:?} {rule}"))?;
    Ok(text.into())
}

fn set(text: &str) -> Result<Vec<String>, String> {
    let inside = text.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    inside.ok_or("expected values in parentheses, such as (a,b)")?.split(',').map(value).collect()
}

fn integer(text: &str) -> Result<i64, String> {
    text.trim().parse().map_err(|_| format!("{text:?} is not an integer"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selects(selector: &str) -> bool {
        let labels = serde_json::json!({"app": "web", "a.io/size": "3", "empty": ""});
        parse(selector).unwrap().iter().all(|requirement| requirement.matches(&labels))
    }

    #[test]
    fn every_operator_selects() {
        for selector in
            ["", "app", "app == web", "app in (db, web),!x", "x!=y", "x notin(a)", "empty=", "a.io/size>2"]
        {
            assert!(selects(selector), "{selector}");
        }
        for selector in ["x", "!app", "app!=web", "app notin (db,web)", "app=web,x=", "a.io/size<3", "app>1"]
        {
            assert!(!selects(selector), "{selector}");
        }
    }

    #[test]
    fn malformed_selectors_are_refused() {
        for selector in [",", "a,", "=b", "a b", "a in b", "a in (b", "a=b=c", "!a=b", "a>x", "é"] {
            assert!(parse(selector).is_err(), "{selector}");
        }
    }
}
