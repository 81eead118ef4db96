runtime: python3.8
entrypoint: main.handle
wrongEntrypoint: main.absent
file: main.py
fault: {append: "def broken(:", message: SyntaxError}
