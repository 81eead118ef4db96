# frozen_string_literal: true

module Sibling
  TEXT = "from another file"
end
