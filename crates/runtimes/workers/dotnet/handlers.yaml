- name: dotnet
  aliases: [csharp, "c#", cs, .net, dotnet8]
  entrypoint:
    form: a class with its namespace, as in Shop.MyFunction
    pattern: '^[\w.+:-]+$'
    # The worker then takes the only class that has Execute.
    fallback: ""
  readsUtf16: true
  ignored: [".*", bin/, obj/, "[Tt]est/", "[Tt]ests/", "*.Tests/", "*.Test/"]
  buildOutput: [bin, obj, .vs]
  comments: ['//.*', '(?s:/\*.*?\*/)', '^[ \t]*#if\s+false\b(?s:.*?)^[ \t]*#(?:else|endif)', '^[ \t]*#.*']
  strings: ['(?s:""".*?""")', '@\$?"(?:""|[^"])*"', '"(?:\\.|[^"\\\n])*"', '''(?:\\.|[^''\\\n])+''']
  scopes:
    - {pattern: '\bnamespace\s+(?<name>[\w.]+)\s*[;{]', separator: "."}
    - {pattern: '\b(?:record\s+)?(?:class|record)\s+(?<name>\w+)[^{};]*\{', separator: +}
  rules:
    - pattern: '\busing\s+Fission\.DotNetCore\.Api\s*;'
      refusal:
        problem: is written for Fission's older .NET environments, which only their own images run
        hint: use Fission.DotNet.Common in the place of Fission.DotNetCore.Api, or name such an image in a manifest
    - pattern: '\bpublic\s+(?:(?:static|async|override|virtual)\s+)*(?:[\w.]+(?:<[^;{}=]*>)?(?:\[\])?\??)\s+Execute\s*\(\s*[\w.]*Fission\w*Context\b'
      entrypoint: "{qualified}"
    - files: ["*.fs"]
      pattern: '^type\s+(?<name>\w+).*\n(?:(?:[ \t].*)?\n)*?[ \t]+(?:static\s+)?member\s+(?:\w+\.)?Execute\b'
      entrypoint: "{name}"
    - pattern: '\b(?<name>\w+)\s*\(\s*[\w.]*Event\s+\w+\s*,\s*[\w.]*Context\s+\w+\s*\)'
      fileHas: ['\bKubeless\.Functions\b']
      kubeless: a class with a method Execute(FissionContext context)
