- name: ruby
  aliases: [rb]
  entrypoint:
    form: the name of a top-level method, as in handler
    pattern: '^\w+[?!]?$'
    fallback: handler
  ignored: [".*", /vendor/, /test/, /spec/, "*_test.rb", "*_spec.rb"]
  vendored: [/vendor/bundle/]
  comments: ['^=begin\b(?s:.*?)^=end\b', '^__END__$(?s:.*)', '#.*']
  strings: ['<<[~-]?[''"]?[A-Z_]+\b(?s:.*?)^[ \t]*[A-Z_]+[ \t]*$', '"(?:\\.|[^"\\\n])*"', '''(?:\\.|[^''\\\n])*''']
  rules:
    - pattern: '^def[ \t]+(?<name>handler)[ \t]*(?:$|[;=]|\([^,)]*(?:\)|$)|[ \t]\w+[ \t]*$)'
      entrypoint: "{name}"
    - pattern: '^def[ \t]+(?<name>[^\W_]\w*)[ \t(]+_?(?:context|ctx)\b[^,)\n]*(?:\)|$)'
      entrypoint: "{name}"
      dropsHelpers: true
    - pattern: '^def[ \t]+(?<name>\w+)[ \t(]+_?event\s*,\s*_?(?:context|ctx)\b'
      kubeless: a method that takes one context, or nothing
      dropsHelpers: true
    - pattern: &any '^def[ \t]+(?<name>[^\W_]\w*)[ \t]*(?:$|[;=]|\([^,)]*\)|[ \t]\w+[ \t]*$)'
      entrypoint: "{name}"
      dropsHelpers: true
    - pattern: *any
      entrypoint: "{name}"
