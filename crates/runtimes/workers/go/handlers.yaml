- name: go
  aliases: [golang]
  entrypoint:
    form: the name of an exported function or variable, as in Handler
    pattern: '^\p{Lu}\w*$'
    fallback: Handler
  ignored: [".*", "_*", "*_test.go", vendor/, testdata/]
  comments: ['\A(?:\s|//.*\n)*//go:build ignore\b(?s:.*)', '//.*', '(?s:/\*.*?\*/)']
  strings: ['`[^`]*`', '"(?:\\.|[^"\\\n])*"', '''(?:\\.|[^''\\\n])+''']
  rules:
    - files: ["/*.go"]
      pattern: |-
        (?x) ^[\ \t]* (?: func \s+ | var \s+ ) (?<name>\p{Lu}\w*)
        (?: (?: \s*=\s*func )? \s* \( \s* (?: (?:\w+\s+)? \w+\.Context \s*,\s* )?
              (?:\w+\s+)? \w+\.ResponseWriter \s*,\s* (?:\w+\s+)? \*\s*\w+\.Request \s*,?\s* \) \s* \{
          | \s+ http\.Handler(?:Func)? \b
          | \s*=\s* http\.(?: HandlerFunc | NewServeMux | FileServer\w* | StripPrefix ) \( )
      entrypoint: "{name}"
      dropsHelpers: true
    - pattern: '^func\s+(?<name>\p{Lu}\w*)\s*\(\s*\w+\s+\w+\.Event\s*,\s*\w+\s+\w+\.Context\s*,?\s*\)'
      kubeless: func Handler(w http.ResponseWriter, r *http.Request) in package main
    - files: ["/*.go"]
      pattern: '^[ \t]*(?:(?:func|var)\s+)?(?<name>Handler)\b'
      entrypoint: "{name}"
    - pattern: '^func\s+main\s*\('
      refusal:
        problem: is a program with a main of its own, and has no exported handler
        hint: >-
          add func Handler(w http.ResponseWriter, r *http.Request) at the top of the folder;
          or build it, and deploy the executable or, for a server, its --image; for another language, pass --language
