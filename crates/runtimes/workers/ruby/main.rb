# frozen_string_literal: true

# Usage: main.rb LIBRARIES CONVENTION [--warm | --resume CODE ENTRYPOINT]

require_relative "hearth/worker"

libraries, convention, option, *order = ARGV
ARGV.clear

worker = Hearth::Worker.new(libraries, convention)
if option == "--resume"
  worker.resume(*order)
else
  worker.start(warm: option == "--warm")
end
