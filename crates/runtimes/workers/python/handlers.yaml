# Python's candidates are found by the client's own reader, so the only rule is a refusal.
- &python
  name: python
  aliases: [py, python3, flask]
  entrypoint:
    form: FILE.FUNCTION, without the file's extension, as in main.handler
    pattern: '^[^:]*$'
  comments: ['#.*']
  rules:
    - pattern: '^(?:async )?def (?<name>\w+)\(\s*event\s*(?::[^,=]*)?,\s*context\s*(?::[^,=]*)?,?\s*\)'
      kubeless: a function that takes no arguments and reads flask.request

- <<: *python
  name: python-fastapi
  aliases: [fastapi]
  variantOf:
    language: python
    with: '^(?:from|import)[ \t]+fastapi\b'
    without: '^[ \t]*(?:from|import)[ \t]+flask\b'
  rules: []
