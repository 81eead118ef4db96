# frozen_string_literal: true

def handler(context)
  name = context.request.params.fetch('name', 'world')
  context.logger.info("greeting #{name}")
  [200, { 'content-type' => 'text/plain; charset=utf-8' }, ["Hello, #{name}!\n"]]
end
