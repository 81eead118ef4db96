- &flask
  name: python
  family: python
  convention: fission
  title: Python
  imageNames: [python-env]
  defaultImage: ghcr.io/fission/python-env
  minimumVersion: "3.10"
  extensions: [py]
  dependencyFile: requirements.txt
  requestsPerInstance: 32
  toolchain:
    executables: ["python{}", python3]
    probe:
      - "{toolchain}"
      - -ISc
      - |
        import os, sys
        print('%d.%d.%d' % sys.version_info[:3])
        print(os.path.realpath(getattr(sys, '_base_executable', sys.executable)))
    variantProbe:
      - "{toolchain}"
      - -Ic
      - |
        import os, sys
        try:
            libc = 'gnu' if os.confstr('CS_GNU_LIBC_VERSION') else 'musl'
        except (OSError, ValueError):
            libc = 'musl'
        print(f'{sys.implementation.cache_tag}{sys.abiflags}-{libc}')
        print(*(path for path in sys.path if '-packages' in path), sep='\n')
    remedy: "install it (Debian: apt install python3 python3-pip)"
  installer:
    manifests: [requirements.txt]
    commands:
      - ["{toolchain}", -m, pip, install, --no-input, --target, ., -r, requirements.txt]
      - [pip3, --python, "{toolchain}", install, --target, ., -r, requirements.txt]
    remedy: &remedy check that pip is installed (python3-pip on Debian) and can reach its package index
  precompile: ["{toolchain}", -IS, -m, compileall, -q, "{worker}"]
  command: ["{toolchain}", -S, "{worker}/main.py", "{libraries}"]
  templateCommand: ["{toolchain}", -S, "{worker}/template.py", "{libraries}"]
  startupVariables: ["PYTHON*"]
  builder:
    script: build.sh
    aliases: [python3, python]
    wrappers: {pip3: python3 -m pip, pip: python3 -m pip}
    env:
      # Ties bytecode to the source's hash instead of its time, which an archive does not keep.
      SOURCE_DATE_EPOCH: "315532800"
      PYTHONUNBUFFERED: "1"
      PIP_CACHE_DIR: "{cache}/pip"
      PIP_NO_INPUT: "1"
      PIP_PROGRESS_BAR: "off"
      PIP_DISABLE_PIP_VERSION_CHECK: "1"
    iniSettings:
      files:
        - /etc/xdg/pip/pip.conf
        - /etc/pip.conf
        - ~/.pip/pip.conf
        - ~/.config/pip/pip.conf
        - $XDG_CONFIG_HOME/pip/pip.conf
        - $PIP_CONFIG_FILE
      sections: [global, install]
      variablePrefix: pip_
      passed: ["*index-url", no-index, find-links, trusted-host, proxy, "*cert", "*timeout", retries]
      ownFile: .config/pip/pip.conf

# The same worker, with FastAPI in the place of Flask.
- <<: *flask
  name: python-fastapi
  family: python-fastapi
  title: Python (FastAPI)
  imageNames: [python-fastapi-env]
  defaultImage: ghcr.io/fission/python-fastapi-env
  minimumVersion: "3.11"
  # No file's name tells it from Python.
  extensions: []
  installer:
    manifests: [requirements-fastapi.txt]
    commands:
      - ["{toolchain}", -m, pip, install, --no-input, --target, ., -r, requirements-fastapi.txt]
      - [pip3, --python, "{toolchain}", install, --target, ., -r, requirements-fastapi.txt]
    remedy: *remedy
  command: ["{toolchain}", -S, "{worker}/main.py", "{libraries}", --fastapi]
  templateCommand: ["{toolchain}", -S, "{worker}/template.py", "{libraries}", --fastapi]

# The same worker, with Bottle in the place of Flask.
- <<: *flask
  name: python-kubeless
  convention: kubeless
  imageNames: []
  extensions: []
  runtimeIds:
    - id: python
      versions: ["3.4", "3.6", "3.7", "3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]
  callsPerReplica: 10
  installer:
    manifests: [requirements-kubeless.txt]
    commands:
      - ["{toolchain}", -m, pip, install, --no-input, --target, ., -r, requirements-kubeless.txt]
      - [pip3, --python, "{toolchain}", install, --target, ., -r, requirements-kubeless.txt]
    remedy: *remedy
  command: ["{toolchain}", -S, "{worker}/main.py", "{libraries}", --kubeless]
  templateCommand: ["{toolchain}", -S, "{worker}/template.py", "{libraries}", --kubeless]
