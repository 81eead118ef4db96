image: ghcr.io/fission/python-env
builder: ghcr.io/fission/python-builder
entrypoint: main.handle
wrongEntrypoint: main.absent
file: main.py
fault: {append: "def broken(:", message: SyntaxError}
cluster: true
