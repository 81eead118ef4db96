image: ghcr.io/fission/ruby-env
builder: ghcr.io/fission/ruby-builder
entrypoint: handle
wrongEntrypoint: absent
file: main.rb
fault: {append: "def broken(", message: syntax error}
