# frozen_string_literal: true

require_relative "../failure"

module Hearth
  module Kubeless
    # Finds the method that a handler such as `src/api/user.get` names.
    module Handler
      # The function may define its own `method` and `extend`.
      FIND_METHOD = Kernel.instance_method(:method)
      EXTEND = Kernel.instance_method(:extend)

      class << self
        def find(folders, handler)
          path, _, name = handler.rpartition(".")
          if path.empty? || name.empty?
            raise LoadFailure, "the handler #{handler.inspect} must have the form module.method"
          end

          found = method_in(evaluate(source_file(folders, path)), name)
          raise LoadFailure, "#{path}.rb defines no top-level method #{name.inspect}" unless found
          raise LoadFailure, "#{handler} must take two arguments, (event, context)" unless takes_two?(found)

          found
        end

        private

        def source_file(folders, path)
          raise LoadFailure, "the handler's module #{path} is outside the code" if path.split("/").include?("..")

          files = folders.map { |folder| File.join(folder, "#{path}.rb") }
          files.find { |file| File.file?(file) } or raise LoadFailure, "the code has no file #{path}.rb"
        end

        # As the body of a module, whose methods can call each other.
        def evaluate(file)
          scope = Module.new
          EXTEND.bind_call(scope, scope)
          MODULE_EVAL.call(scope, File.read(file), file)
          scope
        end

        def method_in(scope, name)
          found = FIND_METHOD.bind_call(scope, name) if scope.respond_to?(name, true)
          found if [scope, scope.singleton_class].include?(found&.owner)
        end

        def takes_two?(method)
          kinds = method.parameters.map(&:first)
          required = kinds.count(:req)
          required <= 2 && (kinds.include?(:rest) || required + kinds.count(:opt) >= 2) && !kinds.include?(:keyreq)
        end
      end
    end
  end
end

# Evaluated code sees the constants and variables around the call, so this is outside hearth's modules.
Hearth::Kubeless::Handler::MODULE_EVAL = ->(hearth_scope, *hearth_source) { hearth_scope.module_eval(*hearth_source) }
