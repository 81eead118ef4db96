- name: perl
  aliases: [pl]
  entrypoint:
    form: the path of the file that ends with the sub, as in app.pl
    namesFile: true
    fallback: "{path}"
  loneFileIsVersion1: true
  lacksBuilderImage: true
  ignored: [".*", /t/, /xt/, /local/, /blib/, Makefile.PL, Build.PL]
  vendored: [/local/lib/perl5/]
  comments: ['^=[a-z](?s:.*?)(?:^=cut\b|\z)', '^__(?:END|DATA)__$(?s:.*)', '(?:^|[ \t])#.*']
  strings: ['<<~?[''"]?[A-Z_]+\b(?s:.*?)^[ \t]*[A-Z_]+[ \t]*$']
  rules:
    - pattern: '^(?:return\s+)?(?:sub\s*[({]|\\&\w)'
      entrypoint: "{path}"
      dropsHelpers: true
    - files: ["/*.pl"]
      entrypoint: "{path}"
      dropsHelpers: true
