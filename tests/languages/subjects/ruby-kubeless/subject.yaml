runtime: ruby2.6
entrypoint: main.handle
wrongEntrypoint: main.absent
file: main.rb
fault: {append: "def broken(", message: syntax error}
