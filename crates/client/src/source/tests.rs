//! Reads whole projects by the languages' real `handlers.yaml`.

use std::io::{Cursor, Write};

use hearth_runtimes::Rule;
use tempfile::TempDir;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::*;

type Files<'a> = &'a [(&'a str, &'a str)];

const GO: &str = "package main\nfunc Hello(w http.ResponseWriter, r *http.Request) {}";
const JAVA: &str = "package io.example;\nimport io.fission.*;\npublic class Hello implements Function { R call(Q q, Context c) {} }";
const CSHARP: &str = "public class Hello { public object Execute(FissionContext context) => 1; }";
const CLASS_FILE: &str = "\0\x13io/fission/Function\x01\0\x04call";

fn folder<T: AsRef<[u8]>>(files: &[(&str, T)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

fn zip<T: AsRef<[u8]>>(files: &[(&str, T)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_ref()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn choices(language: Option<&str>, entrypoint: Option<&str>) -> Choices {
    Choices {
        language: language.map(|it| language_named(it).unwrap()),
        entrypoint: entrypoint.map(Into::into),
    }
}

fn read(files: Files, choices: &Choices) -> Result<Source> {
    Source::read(folder(files).path(), choices, Path::new("data"))
}

fn read_lone(name: &str, content: impl AsRef<[u8]>, choices: &Choices) -> Result<Source> {
    Source::read(&folder(&[(name, content)]).path().join(name), choices, Path::new("data"))
}

/// The language and the entrypoint, or the hint.
fn outcome(source: Result<Source>) -> String {
    source.map_or_else(
        |it| it.hint().unwrap().to_owned(),
        |it| format!("{} {}", it.language.name, it.entrypoint),
    )
}

fn found(files: Files) -> String {
    outcome(read(files, &Choices::default()))
}

fn found_in(name: &str, content: impl AsRef<[u8]>) -> String {
    outcome(read_lone(name, content, &Choices::default()))
}

fn chosen(files: Files, entrypoint: &str) -> String {
    outcome(read(files, &choices(None, Some(entrypoint))))
}

fn packed_files(source: &Source) -> Vec<String> {
    let zip = ZipArchive::new(Cursor::new(&source.content)).unwrap();
    zip.file_names().map(|it| it.unwrap().into_owned()).filter(|it| !it.ends_with('/')).collect()
}

#[test]
fn every_pattern_compiles() {
    for language in languages::all() {
        let it = handlers(language.name);
        let rules: Vec<&Rule> = it.rules.iter().chain(it.ready.iter().flat_map(|it| &it.rules)).collect();
        rules.into_iter().for_each(|rule| drop(rules::Matcher::new(rule).unwrap()));
        let variant = it.variant_of.iter().flat_map(|it| [&it.with, &it.without]);
        variant.chain([&it.entrypoint.pattern]).for_each(|pattern| drop(patterns::regex(pattern).unwrap()));
        assert!(code::Syntax::of(it).is_ok(), "{}", language.name);
        assert!([&it.ignored, &it.vendored].into_iter().all(|it| patterns::Paths::new(it).is_ok()));
    }
}

#[test]
fn the_top_of_a_folder_tells_its_language() {
    assert_eq!(
        found(&[("app.py", ""), ("static/index.js", ""), ("main.sh", ""), ("a.jar", "")]),
        "python app.main"
    );
    assert_eq!(found(&[("main.py", ""), ("package.json", ""), ("eslint.config.js", "")]), "python main.main");
    let package = ("package.json", r#"{"main": "src/a.mjs"}"#);
    assert_eq!(found(&[package, ("src/a.mjs", ""), ("node_modules/gyp/a.py", "")]), "node ");
    let tools =
        [("mvnw", "#!/bin/sh"), ("release.py", ""), ("pom.xml", ""), ("src/main/java/Hello.java", JAVA)];
    assert_eq!(found(&tools), "java io.example.Hello");
}

#[test]
fn a_mixed_folder_is_settled_by_the_entrypoint_or_the_language() {
    let mixed = [("main.py", ""), ("index.js", ""), ("run.sh", ""), ("pkg/app.py", "")];
    assert_eq!(found(&mixed), "choose with --language: node, python");
    assert_eq!(chosen(&mixed, "index"), "node index");
    assert_eq!(chosen(&mixed, "pkg.app.run"), "python pkg.app.run");
    assert_eq!(chosen(&mixed, "run.sh"), "binary run.sh");
    assert_eq!(outcome(read(&mixed, &choices(Some("JS"), None))), "node ");
    assert_eq!(
        found(&[("release.sh", ""), ("src/Hello.java", JAVA)]),
        "choose with --language: binary, java"
    );
}

#[test]
fn fastapi_is_told_by_its_import() {
    let code = "from fastapi import Request\ndef helper(): ...\ndef greet(request: Request): ...";
    assert_eq!(found_in("f.py", code), "python-fastapi greet");
    assert_eq!(found_in("f.py", format!("import flask\n{code}")), "python helper");
    assert_eq!(found(&[("main.py", "# import fastapi"), ("sentry/a.py", code)]), "python main.main");
}

#[test]
fn go_has_exported_functions_and_variables_of_a_handler_s_type() {
    let others = "package main\n// func A(w http.ResponseWriter, r *http.Request) {}\n\
                  /*\nfunc B(w http.ResponseWriter, r *http.Request) {}\n*/\n\
                  const text = `\nfunc C(w http.ResponseWriter, r *http.Request) {}`\n\
                  func private(w http.ResponseWriter, r *http.Request) {}\nfunc Sum(a, b int) {}\n\
                  func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { Helper(w, r) }\n\
                  func Helper(w http.ResponseWriter, r *http.Request) {}";
    let stray = GO.replace("Hello", "Stray");
    let ignored = format!("//go:build ignore\n{stray}");
    let project =
        [("a.go", GO), ("b.go", others), ("a_test.go", &stray), ("sub/a.go", &stray), ("gen.go", &ignored)];
    assert_eq!(found(&project), "go Hello");
    let forms = "func A(\n\tctx context.Context,\n\tw http.ResponseWriter,\n\t_ *http.Request,\n) {}\n\
                 var B http.Handler = mux\nvar C = http.HandlerFunc(c)";
    assert_eq!(found_in("f.go", forms), "choose with --entrypoint: A, B, C");
    assert!(found_in("f.go", "package main\nfunc main() {}").contains("deploy the executable"));
}

#[test]
fn java_has_concrete_classes_by_their_binary_names() {
    let base =
        "package a;\nimport io.fission.*;\npublic abstract class Base implements Function { R call() {} }";
    let mapper = "package io.fission;\nclass Mapper implements Function<A, B> { B apply(A a) {} }";
    let project =
        [("Hello.java", JAVA), ("Base.java", base), ("Mapper.java", mapper), ("src/test/T.java", JAVA)];
    assert_eq!(found(&project), "java io.example.Hello");
    let nested = "package a.b;\nclass Outer { String s = \"}\"; class Done {}\n\
                  // class No implements Function {\n\
                  public static class In extends X\n implements Closeable, io.fission.Function<A, B> { R call() {} } }";
    let two = [("Hello.java", JAVA), ("Outer.java", nested)];
    assert_eq!(found(&two), "choose with --entrypoint: io.example.Hello, a.b.Outer$In");
    assert_eq!(chosen(&two, "Hello"), "java io.example.Hello");
    assert!(chosen(&two, "Hello.java").starts_with("write a class with its package"));
}

#[test]
fn dotnet_has_the_class_around_execute() {
    let braced = "namespace Shop { namespace Api {\nrecord Order(int Id);\npublic class Orders : Base {\n\
                  class Line {}\nchar c = '{';\npublic async Task<object?> Execute(FissionHttpContext c, ILogger l) {} } } }";
    assert_eq!(found(&[("A.cs", braced), ("obj/B.cs", CSHARP)]), "dotnet Shop.Api.Orders");
    let fsharp =
        "type Order = { Id: int }\ntype Hello() =\n\n    member _.Execute(context: FissionContext) = 1";
    assert_eq!(found_in("f.fs", fsharp), "dotnet Hello");
    let of_file = format!("namespace Shop;\n{CSHARP}\n/* {} */", CSHARP.replace("Hello", "Old"));
    assert_eq!(
        found(&[("A.cs", braced), ("B.cs", &of_file)]),
        "choose with --entrypoint: Shop.Api.Orders, Shop.Hello"
    );
    assert!(
        found_in("f.cs", format!("using Fission.DotNetCore.Api;\n{CSHARP}"))
            .contains("Fission.DotNet.Common")
    );
}

#[test]
fn ruby_has_handler_or_the_method_that_nothing_calls() {
    assert_eq!(found_in("f.rb", "def other(context)\nend\ndef handler\nend"), "ruby handler");
    let code = "=begin\ndef handler\n=end\n# def handler\nclass A\n  def handler\n  end\nend\n\
                def shout(text)\nend\ndef greet(request)\n  \"#{shout(request)}\"\nend";
    assert_eq!(found(&[("f.rb", code), ("vendor/a.rb", "def handler\nend")]), "ruby greet");
    assert!(
        found(&[("a.rb", "def handler; end"), ("b.rb", "def handler; end")]).contains("rename the function")
    );
    assert_eq!(
        found_in("f.rb", "def left\n  'left'\nend\ndef right = 1"),
        "choose with --entrypoint: left, right"
    );
}

#[test]
fn php_has_functions_and_else_scripts() {
    let code = "<?php\nnamespace App;\n// function handler($c) {}\nclass A { function handler($c) {} }\n\
                function reply($context) {}\nfunction greet(array $context) { reply($context); }";
    let project = [("src/a.php", code), ("vendor/b.php", "<?php function handler($c) {}")];
    assert_eq!(found(&project), r"php src/a.php::App\greet");
    assert_eq!(chosen(&project, "reply"), r"php src/a.php::App\reply");
    let script = "<?php require 'head.php'; function clean($text) {} echo clean('a');";
    assert_eq!(found(&[("page.php", script), ("head.php", "<h1>")]), "php page.php");
    assert_eq!(found_in("f", "<?php function handler($context) {}"), "php f::handler");
}

#[test]
fn perl_s_one_file_is_sent_alone_even_from_a_folder() {
    let source = read(&[("app.pl", "sub {};")], &Choices::default()).unwrap();
    assert!(source.suits_version_1() && source.entrypoint.is_empty() && source.content == "sub {};");
    let module = "package A;\nsub a {}\n=pod\n\nsub {\n\n=cut\n1;";
    assert_eq!(
        found(&[("app.pm", "return sub {};"), ("lib/A.pm", module), ("t/a.pl", "sub {}")]),
        "perl app.pm"
    );
}

#[test]
fn an_executable_is_one_that_no_other_runs() {
    let (elf, script) = ("\x7fELF\x02\0/run", "#!/bin/sh\n# See other.sh\n. ./lib.sh\nbin/tool");
    assert_eq!(
        found(&[("run", script), ("lib.sh", ""), ("bin/tool", elf), ("a.so.1", elf), ("README", "a")]),
        "binary run"
    );
    assert_eq!(found(&[("run", script), ("other.sh", "")]), "choose with --entrypoint: other.sh, run");
    assert_eq!(found_in("tool-1.2", elf), "binary tool-1.2");
    assert_eq!(found_in("f.py", "#!/usr/bin/python3"), "python main");
    assert_eq!(outcome(read_lone("f.py", "#!/usr/bin/python3", &choices(Some("sh"), None))), "binary f.py");
}

#[test]
fn a_build_script_is_enough_for_an_executable() {
    let project = [("build.sh", "cc main.c -o run"), ("main.c", "")];
    assert!(found(&project).starts_with("pass --entrypoint with the path"));
    assert_eq!(chosen(&project, "run"), "binary run");
    assert_eq!(found(&[("build.sh", ""), ("src/f.rb", "def handler; end")]), "ruby handler");
}

#[test]
fn a_lone_file_s_entrypoint_names_nothing_else() {
    let with = |name, entrypoint| outcome(read_lone(name, "1", &choices(None, Some(entrypoint))));
    for name in ["f.php", "f.pl", "f.sh"] {
        assert!(with(name, "f.handler").starts_with("write "), "{name}");
        assert!(with(name, "f").ends_with(" f"), "{name}");
    }
    assert_eq!(with("f.php", "g.php::run"), "php g.php::run");
}

#[test]
fn code_with_a_syntax_error_gets_as_far_as_its_toolchain() {
    assert_eq!(found_in("f.go", "pakage"), "go Handler");
    assert_eq!(found(&[("a.go", "func Handler(w http.ResponseWriter r"), ("b.go", "")]), "go Handler");
    assert_eq!(found_in("Hello.java", "clas"), "java Hello");
    assert_eq!(found_in("f.cs", CSHARP.replace("{ public", "{ void A() { public")), "dotnet Hello");
    assert_eq!(found_in("f.rb", "df"), "ruby handler");
}

#[test]
fn a_handler_for_kubeless_is_sent_to_apply() {
    for (name, code) in [
        ("f.py", "def hello(event, context): ..."),
        ("f.js", "module.exports = {\n  hello: function (event, context) {} }"),
        ("f.js", "module.exports = async (event, context) => 1"),
        ("f.go", "package kubeless\nfunc Hello(e functions.Event, c functions.Context) (string, error) {}"),
        (
            "F.java",
            "package io.kubeless;\nclass F { public String hello(io.kubeless.Event e, Context c) {} }",
        ),
        ("f.cs", "using Kubeless.Functions;\nclass module { public object hello(Event e, Context c) {} }"),
        ("f.rb", "def shout(text)\nend\ndef handler(event, context)\nend"),
        ("f.php", "<?php function handler($event, $context) {}"),
    ] {
        assert!(found_in(name, code).contains("`hearth apply`"), "{code}");
    }
    assert!(chosen(&[("f.rb", "def hello(event, context)\nend")], "f.hello").contains("`hearth apply`"));
    assert_eq!(found_in("f.py", "def hello(event, context): ...\ndef main(): ..."), "python main");
}

#[test]
fn a_compiler_gets_a_lone_file_under_its_name() {
    for (name, packed) in [("my fn.go", "my fn.go"), ("_A.GO", "A.go"), ("notes.txt", "notes.txt.go")] {
        let source = read_lone(name, GO, &choices(Some("golang"), None)).unwrap();
        assert_eq!((packed_files(&source), source.needs_build), (vec![packed.to_owned()], true));
    }
    let source = read_lone("f.rb", "def handler; end", &Choices::default()).unwrap();
    assert_eq!((source.file_name.as_deref(), source.needs_build), (Some("f.rb"), false));
}

#[test]
fn only_the_language_s_own_build_output_stays_behind() {
    let packed = |files| packed_files(&read(files, &Choices::default()).unwrap());
    let java = [("pom.xml", ""), ("src/target/Hello.java", JAVA), ("target/a.jar", ""), ("targets", "")];
    assert_eq!(packed(&java), ["pom.xml", "src/target/Hello.java", "targets"]);
    let dotnet = [("a/A.cs", CSHARP), ("a/a.csproj", ""), ("a/bin/a.dll", ""), ("a/obj/a.json", "")];
    assert_eq!(packed(&dotnet), ["a/A.cs", "a/a.csproj"]);
    assert_eq!(packed(&[("bin/run.sh", ""), ("target/a", "")]), ["bin/run.sh", "target/a"]);
}

#[test]
fn dependencies_are_installed_unless_they_are_vendored() {
    for (code, list, vendored) in
        [("f.rb", "Gemfile", "vendor/bundle/ruby/a.rb"), ("f.php", "composer.json", "vendor/autoload.php")]
    {
        let files = [(code, ""), (list, "{}"), (vendored, "")];
        let needs_build = |count| read(&files[..count], &Choices::default()).unwrap().needs_build;
        assert_eq!([1, 2, 3].map(needs_build), [false, true, false], "{code}");
    }
}

#[test]
fn a_jar_is_deployed_as_it_is_from_wherever_it_lies() {
    let jar = zip(&[
        ("io/a/Hello.class", CLASS_FILE),
        ("io/fission/Function.class", CLASS_FILE),
        ("io/B.class", ""),
    ]);
    let places = folder(&[("a/f.jar", &jar), ("f.zip", &zip(&[("f/f.jar", &jar)]))]);
    for place in ["a/f.jar", "a", "f.zip"] {
        let source =
            Source::read(&places.path().join(place), &Choices::default(), Path::new("data")).unwrap();
        assert!(source.content == jar && !source.needs_build, "{place}");
        assert_eq!(source.entrypoint, "io.a.Hello");
    }
    assert!(found(&[("a.jar", ""), ("b.jar", "")]).starts_with("deploy the one"));
    assert!(found_in("f.jar", "text").starts_with("make it again"));
}

#[test]
fn the_way_a_file_is_saved_changes_nothing_or_is_named() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide = |text: &str| Vec::from_iter(windows(text).encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(found_in("f.rb", windows("def greet\nend")), "ruby greet");
    assert_eq!(found_in("run", windows("#!/bin/sh\n")), "binary run");
    assert_eq!(found_in("F.GO", format!("// A note\r{GO}")), "go Hello");
    let warnings = |name| read_lone(name, windows("a"), &Choices::default()).unwrap().warnings.len();
    assert_eq!(["A.java", "a.php", "a.go"].map(warnings), [1, 1, 0]);
    assert_eq!(found_in("F.CS", wide(CSHARP)), "dotnet Hello");
    assert_eq!(found_in("f.php", wide("<?php echo 1;")), "save it as UTF-8");
}
