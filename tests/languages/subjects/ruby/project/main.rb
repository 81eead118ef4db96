# frozen_string_literal: true

require "greeting"

def handle(context)
  request = context.request
  body = request.body.read.force_encoding("UTF-8")
  case request.headers["Event-Type"]
  when "echo" then body
  when "greet" then "Grüße, #{body} ✓"
  when "json"
    data = JSON.parse(body)
    [200, { "content-type" => "application/json" }, [{ name: data["name"], sum: data["numbers"].sum }.to_json]]
  when "method" then request.request_method
  when "header" then Rack::Response.new([request.headers["X-Note"]], 200, "x-reply" => request.headers["X-Note"]).finish
  when "query" then request.params["q"]
  when "path" then request.params["id"]
  when "status" then [418, {}, ["teapot"]]
  when "throw" then raise "thrown on purpose"
  when "hang" then sleep 3600
  when "log"
    puts "out #{body}"
    context.logger.info("err #{body}")
    "logged"
  when "file" then File.read(body)
  when "variable" then ENV.fetch(body)
  when "sibling" then Sibling::TEXT
  when "dependency" then Greeting::TEXT
  end
end
