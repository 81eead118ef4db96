# frozen_string_literal: true

def handle(event, context)
  request = event[:extensions][:request]
  seen = { data: event[:data], params: request.params, cookies: request.cookies, url: request.url, context: }
  request.get? ? seen.to_json : [200, { "x-sample" => "1" }, JSON.generate(seen)]
end
