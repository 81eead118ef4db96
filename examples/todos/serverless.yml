service: todos

provider:
  name: kubeless
  runtime: nodejs14
  environment:
    STAGE: ${opt:stage, 'dev'}

plugins:
  - serverless-kubeless

functions:
  todos:
    handler: src/todos.handle
    events:
      - http: GET /todos
      - http: POST /todos
