# frozen_string_literal: true

# Stands for Bundler's file of this name: the function's gems are on the load path already.
autoload :Bundler, "bundler" unless defined?(Bundler)
