//! gotmpl knows maps and no methods, so the calls that Go's types allow are rewritten as functions.

use gotmpl::parse::{CommandNode, Expr, ListNode, Node, PipeNode, SmolStr};
use gotmpl::{Template, TemplateError, Value};

use super::input::canonical;

/// Their keys are the caller's.
const OPEN_MAPS: [&str; 2] = ["Header", "Query"];

pub fn provide(template: Template) -> Template {
    template
        .func("Header.Get", |arguments| first_value(arguments, canonical))
        .func("Query.Get", |arguments| first_value(arguments, str::to_owned))
        .func("index", index)
}

fn first_value(arguments: &[Value], key: fn(&str) -> String) -> gotmpl::Result<Value> {
    match arguments {
        [map, Value::String(name)] => index(&[map.clone(), Value::String(key(name).into()), Value::Int(0)]),
        _ => Err(TemplateError::Exec("Get takes one name, in quotes".to_owned())),
    }
}

/// A header that is absent is an empty list, as in Go. Its first value is then empty, and no error.
fn index(arguments: &[Value]) -> gotmpl::Result<Value> {
    let mut arguments = arguments.iter();
    let whole = arguments.next().cloned().unwrap_or(Value::Nil);
    arguments.try_fold(whole, |value, key| match (&value, key) {
        (Value::List(values), Value::Int(0)) if values.is_empty() => Ok("".into()),
        (Value::Map(map), Value::String(key)) if !map.contains_key(key) => Ok(Value::List([].into())),
        _ => value.index(key),
    })
}

/// Also refuses fields that `sample` lacks. `is_at_top` says whether the dot is all of the input.
pub fn rewrite(list: &mut ListNode, sample: &Value, is_at_top: bool) -> Result<(), String> {
    let walk = Walk { sample, is_at_top };
    list.nodes.iter_mut().try_for_each(|node| {
        let keeps_dot = matches!(node, Node::If(_));
        match node {
            Node::List(list) => rewrite(list, sample, is_at_top),
            Node::Action(action) => {
                let is_printed = action.pipe.decl.is_empty();
                walk.pipe(&mut action.pipe, is_printed)
            }
            Node::If(branch) | Node::With(branch) | Node::Range(branch) => {
                walk.pipe(&mut branch.pipe, keeps_dot)?;
                rewrite(&mut branch.body, sample, is_at_top && keeps_dot)?;
                branch.else_body.iter_mut().try_for_each(|body| rewrite(body, sample, is_at_top))
            }
            Node::Template(call) => call.pipe.iter_mut().try_for_each(|pipe| walk.pipe(pipe, false)),
            _ => Ok(()),
        }
    })
}

struct Walk<'a> {
    sample: &'a Value,
    is_at_top: bool,
}

impl Walk<'_> {
    fn pipe(&self, pipe: &mut PipeNode, wants_text: bool) -> Result<(), String> {
        pipe.commands.iter_mut().try_for_each(|command| {
            let wants_text = wants_text || command.args.len() > 1;
            command.args.iter_mut().try_for_each(|it| self.expression(it, wants_text))?;
            call_get(command);
            Ok(())
        })
    }

    fn expression(&self, expression: &mut Expr, wants_text: bool) -> Result<(), String> {
        match expression {
            Expr::Field(_, path) if self.is_at_top => self.check(path)?,
            Expr::Variable(_, name, path) if self.is_at_top && name == "$" => self.check(path)?,
            Expr::Pipe(_, pipe) => self.pipe(pipe, wants_text)?,
            Expr::Chain(_, inner, _) => self.expression(inner, false)?,
            _ => {}
        }
        if let Some(path) = path_of(expression).filter(|path| wants_text && ends_in(path, "URL")) {
            path.push("String".into());
        }
        Ok(())
    }

    fn check(&self, path: &[SmolStr]) -> Result<(), String> {
        let mut value = self.sample;
        for name in path {
            value = value.field(name).ok_or_else(|| {
                let others: Vec<_> = match value {
                    Value::Map(map) => map.keys().map(|key| &**key).collect(),
                    _ => vec!["none"],
                };
                format!(
                    "there is no field {name} in .{}; the fields there are: {}",
                    path.join("."),
                    others.join(", ")
                )
            })?;
            if OPEN_MAPS.contains(&name.as_str()) {
                break;
            }
        }
        Ok(())
    }
}

/// Turns `X.Get name` into `Header.Get X name`.
fn call_get(command: &mut CommandNode) {
    let Some(receiver) = command.args.first_mut() else { return };
    let position = receiver.pos();
    let Some(path) = path_of(receiver).filter(|path| ends_in(path, "Get")) else { return };
    path.pop();
    let function = if ends_in(path, "Query") { "Query.Get" } else { "Header.Get" };
    if matches!(receiver, Expr::Field(_, path) if path.is_empty()) {
        *receiver = Expr::Dot(position);
    }
    command.args.insert(0, Expr::Identifier(position, function.into()));
}

fn path_of(expression: &mut Expr) -> Option<&mut Vec<SmolStr>> {
    match expression {
        Expr::Field(_, path) | Expr::Variable(_, _, path) | Expr::Chain(_, _, path) => Some(path),
        _ => None,
    }
}

fn ends_in(path: &[SmolStr], name: &str) -> bool {
    path.last().is_some_and(|last| last == name)
}
