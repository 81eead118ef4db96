# frozen_string_literal: true

def hearth_sample(context)
  request = context.request
  Logger.new(StringIO.new).info(request.url)
  seen = { params: request.params, headers: request.headers, cookies: request.cookies, body: request.body.read }
  request.get? ? seen.to_json : Rack::Response.new([JSON.generate(seen)], 200, { "x-sample" => "1" }).finish
end
