image: ghcr.io/fission/python-fastapi-env
builder: ghcr.io/fission/python-fastapi-builder
entrypoint: main.handle
wrongEntrypoint: main.absent
file: main.py
fault: {append: "def broken(:", message: SyntaxError}
