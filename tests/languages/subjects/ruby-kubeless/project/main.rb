# frozen_string_literal: true

require "greeting"
require_relative "sibling"

def handle(event, _context)
  data = event[:data]
  request = event[:extensions][:request]
  case event[:"event-type"]
  when "echo" then data
  when "greet" then "Grüße, #{data} ✓"
  when "json"
    [200, { "Content-Type" => "application/json" }, { name: data["name"], sum: data["numbers"].sum }.to_json]
  when "method" then request.request_method
  when "header" then [200, { "X-Reply" => request.env["HTTP_X_NOTE"] }, request.env["HTTP_X_NOTE"]]
  when "query" then request.params["q"]
  when "path" then request.path.split("/").last
  when "status" then [418, "teapot"]
  when "throw" then raise "thrown on purpose"
  when "hang" then sleep 3600
  when "log"
    puts "out #{data}"
    warn "err #{data}"
    "logged"
  when "file" then File.read(data)
  when "variable" then ENV.fetch(data)
  when "sibling" then Sibling::TEXT
  when "dependency" then Greeting::TEXT
  end
end
