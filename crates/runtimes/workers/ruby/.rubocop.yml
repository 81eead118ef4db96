AllCops:
  TargetRubyVersion: 3.1
  NewCops: enable
  SuggestExtensions: false

Layout/LineLength:
  Max: 120

Style/StringLiterals:
  EnforcedStyle: double_quotes
  Exclude: ["new/**/*"]

Style/StringLiteralsInInterpolation:
  EnforcedStyle: double_quotes

Metrics:
  Enabled: false

# A function may raise anything, and its caller still needs an answer.
Lint/RescueException:
  Enabled: false

# `loop` would swallow a function's StopIteration, and a function may define its own.
Style/InfiniteLoop:
  Enabled: false
