- name: php
  aliases: [php7, php8]
  firstBytes: ["<?php"]
  mindsByteOrderMark: true
  entrypoint:
    form: FILE::FUNCTION, as in index.php::handler, or only the file for a script
    pattern: '^[^:]*(?:::[\w\\]+){0,2}$'
    namesFile: true
    fallback: "{path}"
  ignored: [".*", /vendor/, /test/, /tests/, "*Test.php"]
  vendored: [/vendor/autoload.php]
  comments: ['//.*', '#(?:[^\[\n].*)?$', '(?s:/\*.*?\*/)']
  strings: ['<<<[ \t]*[''"]?[A-Z_]+\b(?s:.*?)^[ \t]*[A-Z_]+\b[;,) \t]*$', '"(?s:\\.|[^"\\])*"', '''(?s:\\.|[^''\\])*''']
  scopes:
    - {pattern: '\bnamespace\s+(?<name>[\w\\]+)\s*[;{]', separator: \}
  rules:
    - pattern: '\bfunction\s+(?<name>handler)\s*\([^,)]*,?\s*\)'
      entrypoint: &function "{path}::{qualified}"
    - pattern: '\bfunction\s+(?<name>[^\W_]\w*)\s*\(\s*(?:array\s+)?\$(?:context|ctx)\s*,?\s*\)'
      entrypoint: *function
      dropsHelpers: true
    - pattern: '\bfunction\s+(?<name>\w+)\s*\([^,)]*\$event\s*,[^,)]*\$(?:context|ctx)\b'
      kubeless: a function that takes one array, and writes to the body of its 'response'
      dropsHelpers: true
    - pattern: &any '\bfunction\s+(?<name>[^\W_]\w*)\s*\([^,)]*,?\s*\)'
      fileHas: ['\[\s*[''"]response[''"]\s*\]']
      entrypoint: *function
      dropsHelpers: true
    - files: [/index.php]
      pattern: &output '\b(?:echo|print|printf|readfile)\b|<\?=|\?>\s*\S|\A\s*(?:[^<\s]|<[^?])'
      entrypoint: "{path}"
    - files: ["/*.php"]
      pattern: *output
      entrypoint: "{path}"
      dropsHelpers: true
    - pattern: *any
      entrypoint: *function
      dropsHelpers: true
    - files: [/index.php]
      entrypoint: "{path}"
