- name: java
  aliases: [jvm]
  entrypoint:
    form: a class with its package, as in io.example.Hello
    pattern: '^[\w$]+(?:\.[\w$]+)*$'
    fallback: "{stem}"
  keepsArchive: true
  mindsByteOrderMark: true
  ignored: [".*", "**/src/test/", /target/, /build/, /gradle/]
  buildOutput: [target]
  comments: ['//.*', '(?s:/\*.*?\*/)']
  strings: ['(?s:""".*?""")', '"(?:\\.|[^"\\\n])*"', '''(?:\\.|[^''\\\n])+''']
  scopes:
    - {pattern: '\bpackage\s+(?<name>[\w.]+)\s*;', separator: "."}
    - {pattern: '\b(?:class|interface|enum|record)\s+(?<name>[\w$]+)[^{};]*\{', separator: $}
  rules:
    - pattern: |-
        (?x) (?: ^ | [;{}] ) [\ \t]* (?: (?: public | final | static | @\w+ (?:\([^)]*\))? ) \s+ )*
        class \s+ (?<name>[\w$]+) [^{};]* \b implements \b (?: [^{};]* [\s,] )? \s* (?: io\.fission\. )? Function \b
      fileHas: ['\bio\.fission\b', '\bcall\s*\(']
      entrypoint: "{qualified}"
    - pattern: '\bpublic\s+String\s+(?<name>\w+)\s*\(\s*(?:final\s+)?(?:io\.kubeless\.)?Event\s+\w+\s*,'
      fileHas: ['\bio\.kubeless\b']
      kubeless: a class that implements io.fission.Function
    # One that gets the interface from its superclass.
    - pattern: '^[ \t]*public\s+(?:final\s+)?class\s+(?<name>[\w$]+)\s+extends\b'
      fileHas: ['\b(?:RequestEntity|ResponseEntity)\b']
      entrypoint: "{qualified}"
  ready:
    extension: jar
    files: ["*.class", "!/META-INF/**", "!/org/springframework/**", "!/io/fission/Function.class"]
    # A class file has each name that it uses after that name's length.
    rules:
      - pattern: '\x00\x13io/fission/Function'
        fileHas: ['\x00\x04call']
        entrypoint: "{module}"
      - pattern: '\(Lio/kubeless/Event;Lio/kubeless/Context;\)'
        kubeless: a class that implements io.fission.Function
