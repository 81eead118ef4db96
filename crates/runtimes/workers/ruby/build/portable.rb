# frozen_string_literal: true

module Hearth
  # Frees a project's files of the Ruby, the Bundler and the folders that it was developed with.
  module Portable
    RUBY_DIRECTIVE = /^\s*ruby[ (]/
    TOOL_VERSIONS = /^(?:RUBY VERSION|BUNDLED WITH)\r?\n(?: .*\n?)*/
    PLACES = /^BUNDLE_(?:PATH|PATH__SYSTEM|DISABLE_SHARED_GEMS):.*\n?/

    class << self
      # On the first line, so that Bundler's messages keep their line numbers.
      def gemfile(text)
        text.match?(RUBY_DIRECTIVE) ? "def ruby(*) = nil; #{text.delete_prefix("\uFEFF")}" : text
      end

      def lock(text) = "#{text.gsub(TOOL_VERSIONS, "").rstrip}\n"

      def config(text) = "#{text.gsub(PLACES, "").rstrip}\nBUNDLE_PATH: \"vendor/bundle\"\n"

      # Each as "name version".
      def locked_gems(lock) = lock.scan(/^ {4}(\S+) \(([^-)]+)/).map { |parts| parts.join(" ") }.uniq
    end
  end
end
