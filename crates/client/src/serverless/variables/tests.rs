use serde_json::json;

use super::*;
use crate::manifest::parser::{self, Schema};

const REST: &str = "service: {name: shop}\nprovider: {stage: \"${opt:stage, 'test'}\"}\n\
                    params: {default: {a: 1, b: 2}, test: {b: 3}}\ncustom: ${file(./custom.yml)}\n\
                    loop: {a: '${self:loop.b}', b: '${self:loop.a}', c: {d: '${self:loop.c}'}}\n";
const CUSTOM: &str = "sizes: {test: 128}\nsize: ${self:custom.sizes.${sls:stage}}\nlist: [a, NO]\n";

fn resolve_in(rest: &str, text: &str) -> Result<Value, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("custom.yml"), CUSTOM).unwrap();
    let root = parser::parse("f", &format!("it: {}\n{rest}", json!(text)), Schema::Serverless).unwrap();
    let options = Options::from([("region".into(), "eu".into())]);
    let environment = |name: &str| (name == "SET").then(|| "${self:x}".to_owned());
    let mut resolver = Resolver::new(&root[0], folder.path(), &options, environment);
    let value = resolver.document(&["it"]).to_json()["it"].clone();
    resolver.failures.pop().map_or(Ok(value), |(_, message)| Err(message))
}

#[test]
fn each_source_gives_its_value_with_its_type() {
    for (text, expected) in [
        ("${self:service}-${self:service.name}-${sls:stage}", json!("shop-shop-test")),
        ("${self:custom.size}", json!(128)),
        ("${file(custom.yml):list}", json!(["a", "NO"])),
        ("${self:custom.list.1}/${ opt:region }", json!("NO/eu")),
        ("${param:a}${param:b}", json!("13")),
        ("${strToBool(${env:UNSET, 'false'})}", json!(false)),
        ("${env:UNSET, self:no.such, file(none.yml):a, 5}", json!(5)),
        ("${env:UNSET, ${env:NEITHER}, \"a, }\"}", json!("a, }")),
        ("${env:UNSET, ''}", json!("")),
        ("${env:SET}", json!("${self:x}")),
        ("${HOME} ${PORT:-80} \\${env:A} $(B) é", json!("${HOME} ${PORT:-80} ${env:A} $(B) é")),
    ] {
        assert_eq!(resolve_in(REST, text), Ok(expected), "{text}");
    }
}

#[test]
fn each_failure_says_what_to_do() {
    for (text, expected) in [
        ("${env:UNSET}", "export UNSET"),
        ("a${opt:tier}", "--opt tier=VALUE"),
        ("${self:custom.sise}", "no key \"sise\""),
        ("${self:loop.a}", "in a circle: ${self:loop.a} -> ${self:loop.b} -> ${self:loop.a}"),
        ("${self:loop.c}", "in a circle"),
        ("${ssm:/a, 'b'}", "cannot resolve ${ssm:/a}"),
        ("${file(a.js):b}", "runs no code"),
        ("${env:A, dev}", "in quotes"),
        ("${env:A", "not closed"),
        ("a${self:custom.list}", "cannot be a part of a text"),
        (&"${self:".repeat(100), "nested too deeply"),
    ] {
        let message = resolve_in(REST, text).unwrap_err();
        assert!(message.contains(expected), "{text}: {message}");
    }
}

#[test]
fn values_that_keep_doubling_are_refused() {
    for pair in ["'${self:k#}${self:k#}'", "['${self:k#}', '${self:k#}']"] {
        let line = |at: u32| format!("k{at}: {}\n", pair.replace('#', &(at + 1).to_string()));
        let rest = (0..28).map(line).collect::<String>() + "k28: " + &"x".repeat(10_000);
        assert!(resolve_in(&rest, "${self:k0}").unwrap_err().contains("expand to more than"));
    }
}
