# Node's candidates are found by the client's own reader, so the only rule is a refusal.
- name: node
  aliases: [js, javascript, nodejs, node.js]
  entrypoint:
    form: FILE.FUNCTION, without the file's extension, as in main.handler
    pattern: '^[^:]*$'
  comments: ['//.*', '(?s:/\*.*?\*/)']
  rules:
    - pattern: '(?:module\.exports|(?<name>[\w$]+))\s*(?:[:=]\s*(?:async\s*)?(?:function\s*[\w$]*\s*)?)?\(\s*event\s*,\s*context\s*\)\s*(?:=>|\{)'
      kubeless: a function that takes one context and returns {status, body}
