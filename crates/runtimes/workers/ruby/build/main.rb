# frozen_string_literal: true

# Installs the gems of $SRC_PKG, in place, and checks the syntax of its code.

require_relative "../hearth/bundle"
require_relative "installation"

# Ruby's own message names the file as it is given here.
def check_syntax(files)
  files.each { |file| RubyVM::InstructionSequence.compile(File.read(file), file) }
rescue SyntaxError => e
  abort("SyntaxError: #{e.message}")
end

# Fission loads every file, and Kubeless only the handler's.
def loaded_files
  return ["#{ENV.fetch("MOD_NAME")}.rb"].select { |file| File.file?(file) } if ENV.key?("MOD_NAME")

  Hearth::Bundle.new(Dir.pwd, Hearth::GemList.read(Dir.pwd)).sources
end

$stdout.sync = true
source = ENV.fetch("SRC_PKG")
if File.directory?(source)
  Dir.chdir(source)
  if File.file?("Gemfile")
    Hearth::Installation.new(ENV.fetch("CACHE_DIR"), ARGV).perform
  else
    puts "there is no Gemfile, so nothing is installed"
  end
  check_syntax(loaded_files)
else
  Dir.chdir(File.dirname(source))
  check_syntax([File.basename(source)])
end
