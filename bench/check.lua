-- Has wrk check every reply, and end its output with one line of JSON. The arguments are the name to send
-- and, if each connection is to pause between its requests, for how many milliseconds.

local threads = {}

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  wrk.headers["x-name"] = args[1]
  expected = "hello " .. args[1]
  correct = 0
  local pause = tonumber(args[2])
  if pause > 0 then
    delay = function() return pause end
  end
end

function response(status, _, body)
  if status == 200 and body == expected then
    correct = correct + 1
  elseif not first_wrong then
    first_wrong = status .. " " .. (body or ""):sub(1, 300)
  end
end

function done(summary, latency)
  local total = 0
  for _, thread in ipairs(threads) do
    total = total + thread:get("correct")
    if thread:get("first_wrong") then
      print("First wrong reply: " .. thread:get("first_wrong"))
    end
  end
  local errors = summary.errors
  print(string.format(
    '{"replies": %d, "correct": %d, "socket_errors": %d, "timeouts": %d, "duration_us": %d, '
      .. '"p50_us": %d, "p99_us": %d}',
    summary.requests, total, errors.connect + errors.read + errors.write, errors.timeout,
    summary.duration, latency:percentile(50), latency:percentile(99)
  ))
end
